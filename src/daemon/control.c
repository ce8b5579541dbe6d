#include "daemon/control.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/json.h"
#include "common/paths.h"
#include "daemon/commands.h"
#include "daemon/daemon.h"
#include "runtime/memlock.h"

/* For a client to send its request, and to take each part of the reply. */
#define CLIENT_USEC (2 * USEC_PER_SEC)
#define TICK_USEC (10 * USEC_PER_MSEC)
#define REST_USEC (5 * USEC_PER_MSEC)
#define LONG_REPLY_SIZE ((size_t)32 * 1024)
#define ROOT_CLIENTS_MAX 256
#define PUBLIC_CLIENTS_MAX 32
#define CLIENTS_PER_USER_MAX 8

struct client {
	struct daemon *daemon;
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

struct control {
	sd_event_source *root, *public, *timer, *rest_timer;
	uint64_t rested_usec; /* when other users may connect again */
	TAILQ_HEAD(, client) clients;
};

static void drop(struct client *c)
{
	TAILQ_REMOVE(&c->daemon->control->clients, c, link);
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
	timer_by(c->daemon->control->timer, c->deadline_usec);
	return !events ||
	       sd_event_add_io(c->daemon->loop, &c->source, c->fd, events, on_client, c) >= 0;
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
	json_t *answer = commands_run(c->daemon, &c->session);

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
		return reply(c, commands_refusal("%s", cause));
	c->session.abandoned = poll(&peer, 1, 0) > 0;
	c->session.began_usec = clock_now_usec();
	return run_command(c);
}

static void rest(struct control *control, sd_event_source *listener, uint64_t span_usec)
{
	control->rested_usec = MAX(control->rested_usec, clock_now_usec()) + span_usec;
	sd_event_source_set_enabled(listener, SD_EVENT_OFF);
	timer_set(control->rest_timer, control->rested_usec);
}

/*
 * Takes a client one step on. Other users get a tenth of the thread's time at most, whenever they
 * choose to send: their socket rests for nine times what they used.
 */
static void attend(struct client *c, bool (*step)(struct client *c))
{
	uint64_t began_usec = clock_read_usec(CLOCK_THREAD_CPUTIME_ID);
	struct control *control = c->daemon->control;
	bool public = c->session.uid != 0;

	if (!step(c))
		drop(c);
	if (public)
		rest(control, control->public,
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
	return c->state == READING && reply(c, commands_refusal("no request came in time"));
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct daemon *d = data;

	for (struct client *c = TAILQ_FIRST(&d->control->clients), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		if (c->state == WAITING)
			attend(c, run_command);
		else if (clock_now_usec() >= c->deadline_usec)
			attend(c, time_out);
		else
			timer_by(d->control->timer, c->deadline_usec);
	}
	return 0;
}

void control_wake(struct daemon *d)
{
	if (d->control && !TAILQ_EMPTY(&d->control->clients))
		timer_within(d->control->timer, 0);
}

/* Root's oldest silent client makes way; another user is refused. */
static bool make_room(struct control *control, uid_t uid)
{
	struct client *c, *silent = NULL;
	unsigned own = 0, public = 0;

	TAILQ_FOREACH(c, &control->clients, link) {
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

static void serve(struct daemon *d, int fd)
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
	*c = (struct client){ d, fd, .session.uid = peer.uid,
			      .buffer = malloc(REQUEST_SIZE_MAX + 1) };
	room = make_room(d->control, peer.uid);
	TAILQ_INSERT_TAIL(&d->control->clients, c, link);
	if (!room)
		reply(c, commands_refusal("too many requests at once; try again"));
	if (room && c->buffer)
		attend(c, read_request);
	else
		drop(c);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *data)
{
	int client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct daemon *d = data;

	if (client >= 0)
		serve(d, client);
	/* Without descriptors, waiting is all we can do. */
	if (source == d->control->public || client < 0)
		rest(d->control, source, REST_USEC);
	return 0;
}

static int on_rested(sd_event_source *source, uint64_t usec, void *data)
{
	struct control *control = data;

	sd_event_source_set_enabled(control->root, SD_EVENT_ON);
	sd_event_source_set_enabled(control->public, SD_EVENT_ON);
	return 0;
}

static int listen_on(struct daemon *d, const char *path, mode_t mode, sd_event_source **source)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	COPY_STRING(address.sun_path, path);
	unlink(path); /* we hold the ledger, so it is a dead daemon's */
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chmod(path, mode) < 0 || listen(fd, SOMAXCONN) < 0)
		return negative_errno();
	return sd_event_add_io(d->loop, source, fd, EPOLLIN, on_connection, d);
}

int control_start(struct daemon *d)
{
	struct control *control = d->control = calloc(1, sizeof(*control));
	int r;

	if (!control)
		return -ENOMEM;
	TAILQ_INIT(&control->clients);
	if ((r = timer_new(d->loop, &control->timer, on_timer, d)) < 0 ||
	    (r = timer_new(d->loop, &control->rest_timer, on_rested, control)) < 0 ||
	    (r = listen_on(d, PUBLIC_SOCKET_PATH, 0666, &control->public)) < 0)
		return r;
	return listen_on(d, CONTROL_SOCKET_PATH, 0600, &control->root);
}

void control_stop(void)
{
	unlink(CONTROL_SOCKET_PATH);
	unlink(PUBLIC_SOCKET_PATH);
}
