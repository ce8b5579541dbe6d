#include "slurm/subscription.h"

#include <string.h>
#include <sys/socket.h>

#include "common/paths.h"
#include "common/util.h"
#include "control/client.h"
#include "runtime/log.h"
#include "runtime/timer.h"

#define CHUNK_SIZE 65536

/* A socket appears a moment before it is listened to, and nothing announces the second step. */
#define RETRIES 10
#define RETRY_USEC (500 * USEC_PER_MSEC)

#define REFUSED_RETRY_USEC (30 * USEC_PER_SEC)

static void look_for_daemon(struct subscription *s, uint64_t within_usec)
{
	s->retries_left = RETRIES;
	timer_within(s->retry, within_usec);
}

static int on_file(sd_event_source *source, const struct inotify_event *event, void *data)
{
	const char *name = event->len ? event->name : "";

	if (!name[0] || !strcmp(name, basename(RUN_DIR)) ||
	    !strcmp(name, basename(CONTROL_SOCKET_PATH)))
		look_for_daemon(data, 0);
	return 0;
}

static void watch_files(struct subscription *s, bool on)
{
	const uint32_t appears = IN_CREATE | IN_MOVED_TO;

	s->directory = sd_event_source_unref(s->directory);
	s->socket = sd_event_source_unref(s->socket);
	if (!on)
		return;
	/* With no inotify instance to be had, the timer goes on. */
	if (sd_event_add_inotify(s->loop, &s->directory, "/run", appears, on_file, s) < 0)
		s->retries_left = RETRIES;
	sd_event_add_inotify(s->loop, &s->socket, RUN_DIR, appears, on_file, s);
}

static void disconnect(struct subscription *s)
{
	s->connection = sd_event_source_unref(s->connection);
	s->length = 0;
	look_for_daemon(s, s->was_refused ? REFUSED_RETRY_USEC : RETRY_USEC);
	s->handler(NULL, s->data);
}

/* Each line is the whole state, so only the last complete one matters. */
static void deliver(struct subscription *s)
{
	char *end = memrchr(s->buffer, '\n', s->length), *start;
	AUTO_JSON json_t *state = NULL;

	if (!end)
		return;
	start = memrchr(s->buffer, '\n', end - s->buffer) ?: s->buffer;
	state = json_loadb(start, end - start, 0, NULL);
	s->length -= end + 1 - s->buffer;
	memmove(s->buffer, end + 1, s->length);
	s->was_refused = !json_is_array(json_object_get(state, "jobs"));
	if (!s->was_refused)
		s->handler(state, s->data);
	else
		log_error("The daemon does not list its jobs: %s", json_text(state, "error"));
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct subscription *s = data;
	bool is_open;
	ssize_t n;

	do {
		char *larger = realloc(s->buffer, s->length + CHUNK_SIZE);

		if (!larger)
			return sd_event_exit(s->loop, -ENOMEM);
		s->buffer = larger;
		n = recv(fd, s->buffer + s->length, CHUNK_SIZE, MSG_DONTWAIT);
		s->length += MAX(n, 0);
	} while (n > 0);
	is_open = n < 0 && errno == EAGAIN;
	deliver(s);
	if (!is_open)
		disconnect(s);
	return 0;
}

static int on_retry(sd_event_source *timer, uint64_t usec, void *data)
{
	struct subscription *s = data;
	int fd, r;

	/* Watch first and try second, or a daemon that starts between the two would be missed. */
	watch_files(s, true);
	fd = client_send(json_pack("{s:s}", "command", "subscribe"), USEC_PER_SEC);
	if (fd < 0) {
		if (s->retries_left)
			s->retries_left--;
		/* A daemon that is there but cannot be reached will make no new socket. */
		if (s->retries_left || fd != -ENOENT)
			timer_within(s->retry, RETRY_USEC);
		else
			log_info("Waiting for psm-quiesced to start");
		return 0;
	}
	watch_files(s, false);
	r = sd_event_add_io(s->loop, &s->connection, fd, EPOLLIN, on_readable, s);
	if (r < 0) {
		close(fd);
		return sd_event_exit(s->loop, r);
	}
	/* Ahead of the timers, so that no pass works from a state that is already replaced. */
	sd_event_source_set_priority(s->connection, SD_EVENT_PRIORITY_IMPORTANT);
	return sd_event_source_set_io_fd_own(s->connection, true);
}

int subscription_start(struct subscription *s, sd_event *loop)
{
	int r = timer_new(loop, &s->retry, on_retry, s);

	s->loop = loop;
	if (r >= 0)
		look_for_daemon(s, 0);
	return r;
}
