#include "control/sockets.h"

#include <poll.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/paths.h"
#include "runtime/memlock.h"
#include "runtime/timer.h"

/* For a client to send its request, and to take each part of the reply. */
#define CLIENT_USEC (2 * USEC_PER_SEC)
#define TICK_USEC (10 * USEC_PER_MSEC)
#define REST_USEC (5 * USEC_PER_MSEC)
#define LONG_REPLY_SIZE ((size_t)32 * 1024)
#define ROOT_CLIENTS_MAX 256
#define PUBLIC_CLIENTS_MAX 32
#define CLIENTS_PER_USER_MAX 8

struct client {
	struct sockets *sockets;
	int fd;
	enum {
		READING,
		WAITING,
		WRITING
	} state;
	uint64_t deadline_usec;
	sd_event_source *source;
	struct session session;
	char *buffer; /* the request, and later the reply */
	size_t length, sent;
	TAILQ_ENTRY(client) link;
};

struct sockets {
	sd_event *loop;
	sockets_fn *answer;
	void *data;
	sd_event_source *root, *public, *timer, *rest_timer;
	uint64_t rested_usec; /* when other users may connect again */
	TAILQ_HEAD(, client) clients;
};

static void drop(struct client *c)
{
	TAILQ_REMOVE(&c->sockets->clients, c, link);
	sd_event_source_unref(c->source);
	close(c->fd);
	free(c->buffer);
	if (c->length > LONG_REPLY_SIZE)
		memlock_trim();
	free(c);
}

static int on_client(sd_event_source *source, int fd, uint32_t events, void *data);

/* Returns false if it cannot be done. */
static bool wait_for(struct client *c, uint32_t events, uint64_t span_usec)
{
	c->source = sd_event_source_unref(c->source);
	c->deadline_usec = clock_now_usec() + span_usec;
	timer_by(c->sockets->timer, c->deadline_usec);
	return !events ||
	       sd_event_add_io(c->sockets->loop, &c->source, c->fd, events, on_client, c) >= 0;
}

/* These return whether the client is still to be served. */

static bool write_reply(struct client *c)
{
	ssize_t n = send(c->fd, c->buffer + c->sent, c->length - c->sent, MSG_NOSIGNAL);

	if (n < 0 && errno != EAGAIN)
		return false;
	c->sent += MAX(n, 0);
	return c->sent < c->length && wait_for(c, EPOLLOUT, CLIENT_USEC);
}

static bool reply(struct client *c, json_t *answer)
{
	free(c->buffer);
	c->buffer = json_dumps(answer, JSON_FLAGS);
	json_decref(answer);
	if (!c->buffer)
		return false;
	c->length = strlen(c->buffer);
	c->buffer[c->length++] = '\n'; /* in the terminator's place */
	c->state = WRITING;
	return write_reply(c);
}

static bool run_command(struct client *c)
{
	json_t *answer = c->sockets->answer(c->sockets->data, &c->session);

	if (answer)
		return reply(c, answer);
	c->state = WAITING;
	return wait_for(c, 0, TICK_USEC);
}

static bool read_request(struct client *c)
{
	ssize_t n = read(c->fd, c->buffer + c->length, REQUEST_SIZE_MAX + 1 - c->length);
	struct pollfd peer = { .fd = c->fd };
	const char *cause, *end;

	if (n < 0 && errno != EAGAIN)
		return false;
	c->length += MAX(n, 0);
	end = memchr(c->buffer, '\n', c->length);
	if (!end && n != 0 && c->length <= REQUEST_SIZE_MAX)
		return c->source || wait_for(c, EPOLLIN, CLIENT_USEC);

	if (request_parse(c->buffer, end ? (size_t)(end - c->buffer) : c->length,
			  &c->session.request, &cause) < 0)
		return reply(c, session_refusal("%s", cause));
	c->session.abandoned = poll(&peer, 1, 0) > 0;
	c->session.began_usec = clock_now_usec();
	return run_command(c);
}

static void rest(struct sockets *sockets, sd_event_source *listener, uint64_t span_usec)
{
	sockets->rested_usec = MAX(sockets->rested_usec, clock_now_usec()) + span_usec;
	sd_event_source_set_enabled(listener, SD_EVENT_OFF);
	timer_set(sockets->rest_timer, sockets->rested_usec);
}

/*
 * Takes a client one step on. Other users get a tenth of the thread's time at most, whenever they
 * choose to send: their socket rests for nine times what they used.
 */
static void attend(struct client *c, bool (*step)(struct client *c))
{
	uint64_t began_usec = clock_read_usec(CLOCK_THREAD_CPUTIME_ID);
	struct sockets *sockets = c->sockets;
	bool public = c->session.uid != 0;

	if (!step(c))
		drop(c);
	if (public)
		rest(sockets, sockets->public,
		     9 * (clock_read_usec(CLOCK_THREAD_CPUTIME_ID) - began_usec));
}

static int on_client(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct client *c = data;

	attend(c, c->state == READING ? read_request : write_reply);
	return 0;
}

static bool time_out(struct client *c)
{
	return c->state == READING && reply(c, session_refusal("no request came in time"));
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct sockets *sockets = data;

	for (struct client *c = TAILQ_FIRST(&sockets->clients), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		if (c->state == WAITING)
			attend(c, run_command);
		else if (clock_now_usec() >= c->deadline_usec)
			attend(c, time_out);
		else
			timer_by(sockets->timer, c->deadline_usec);
	}
	return 0;
}

void sockets_wake(struct sockets *sockets)
{
	if (sockets && !TAILQ_EMPTY(&sockets->clients))
		timer_within(sockets->timer, 0);
}

/* Root's oldest silent client makes way; another user is refused. */
static bool make_room(struct sockets *sockets, uid_t uid)
{
	struct client *c, *silent = NULL;
	unsigned own = 0, public = 0;

	TAILQ_FOREACH(c, &sockets->clients, link) {
		own += c->session.uid == uid;
		public += c->session.uid != 0;
		if (!silent && c->session.uid == 0 && c->state == READING)
			silent = c;
	}
	if (uid != 0)
		return own < CLIENTS_PER_USER_MAX && public < PUBLIC_CLIENTS_MAX;
	if (own >= ROOT_CLIENTS_MAX && silent)
		drop(silent);
	return own < ROOT_CLIENTS_MAX || silent;
}

static void serve(struct sockets *sockets, int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct client *c = NULL;
	bool room;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    !(c = malloc(sizeof(*c)))) {
		close(fd);
		return;
	}
	*c = (struct client){ sockets, fd, .session.uid = peer.uid,
			      .buffer = malloc(REQUEST_SIZE_MAX + 1) };
	room = make_room(sockets, peer.uid);
	TAILQ_INSERT_TAIL(&sockets->clients, c, link);
	if (!room)
		reply(c, session_refusal("too many requests at once; try again"));
	if (room && c->buffer)
		attend(c, read_request);
	else
		drop(c);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *data)
{
	int client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct sockets *sockets = data;

	if (client >= 0)
		serve(sockets, client);
	/* Without descriptors, waiting is all we can do. */
	if (source == sockets->public || client < 0)
		rest(sockets, source, REST_USEC);
	return 0;
}

static int on_rested(sd_event_source *source, uint64_t usec, void *data)
{
	struct sockets *sockets = data;

	sd_event_source_set_enabled(sockets->root, SD_EVENT_ON);
	sd_event_source_set_enabled(sockets->public, SD_EVENT_ON);
	return 0;
}

static int listen_on(struct sockets *sockets, const char *path, mode_t mode,
		     sd_event_source **source)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	COPY_STRING(address.sun_path, path);
	unlink(path); /* we hold the ledger, so it is a dead daemon's */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(path, mode) < 0 || listen(fd, SOMAXCONN) < 0)
		return negative_errno();
	return sd_event_add_io(sockets->loop, source, fd, EPOLLIN, on_connection, sockets);
}

int sockets_new(sd_event *loop, sockets_fn *answer, void *data, struct sockets **out)
{
	struct sockets *sockets = *out = calloc(1, sizeof(*sockets));
	int r;

	if (!sockets)
		return -ENOMEM;
	*sockets = (struct sockets){ loop, answer, .data = data };
	TAILQ_INIT(&sockets->clients);
	if ((r = timer_new(sockets->loop, &sockets->timer, on_timer, sockets)) < 0 ||
	    (r = timer_new(sockets->loop, &sockets->rest_timer, on_rested, sockets)) < 0 ||
	    (r = listen_on(sockets, PUBLIC_SOCKET_PATH, 0666, &sockets->public)) < 0)
		return r;
	return listen_on(sockets, CONTROL_SOCKET_PATH, 0600, &sockets->root);
}

void sockets_remove(void)
{
	unlink(CONTROL_SOCKET_PATH);
	unlink(PUBLIC_SOCKET_PATH);
}
