#include "control/sockets.h"

#include <poll.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/paths.h"
#include "control/shares.h"
#include "runtime/memlock.h"
#include "runtime/timer.h"

#define BACKLOG 4096 /* not SOMAXCONN, which RHEL 8's headers have as 128 */
/* For a client to send its request, and to take each part of the reply. */
#define CLIENT_USEC (2 * USEC_PER_SEC)
#define TICK_USEC (10 * USEC_PER_MSEC)
#define REST_USEC (5 * USEC_PER_MSEC)
#define LONG_REPLY_SIZE ((size_t)32 * 1024)
#define ROOT_CLIENTS_MAX 256
#define PUBLIC_CLIENTS_MAX 128
#define CLIENTS_PER_USER_MAX 8
#define ACCEPT_BATCH 64

struct client {
	struct sockets *sockets;
	int fd;
	enum {
		READING,
		WAITING,
		WRITING,
		SUBSCRIBED,
	} state;
	bool resting;   /* until its user has paid for earlier requests */
	bool stale;     /* a subscriber has yet to hear of the last change */
	unsigned place; /* how many connections its user had when it was admitted */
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
	struct shares shares;
	TAILQ_HEAD(, client) clients;
};

static void drop(struct client *c)
{
	TAILQ_REMOVE(&c->sockets->clients, c, link);
	sd_event_source_unref(c->source);
	close(c->fd);
	free(c->buffer);
	free(c->session.body);
	if (c->length > LONG_REPLY_SIZE)
		memlock_trim();
	free(c);
}

static int on_client(sd_event_source *source, int fd, uint32_t events, void *data);

/* Returns false if it cannot be done. */
static bool wait_for(struct client *c, uint32_t events, uint64_t span_usec)
{
	c->source = sd_event_source_unref(c->source);
	c->deadline_usec = usec_add(clock_now_usec(), span_usec);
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
	if (c->sent < c->length)
		return wait_for(c, EPOLLOUT, CLIENT_USEC);
	c->state = SUBSCRIBED;
	return c->session.subscribed && wait_for(c, EPOLLHUP, c->stale ? 0 : USEC_NEVER);
}

static bool reply(struct client *c, json_t *answer)
{
	AUTO_FREE char *line = json_dumps(answer, JSON_FLAGS);
	int length = -1;

	json_decref(answer);
	free(c->buffer);
	if (!line || (length = asprintf(&c->buffer, "%s\n%s", line, c->session.body ?: "")) < 0) {
		c->buffer = NULL;
		return false;
	}
	c->length = length;
	c->sent = 0;
	c->state = WRITING;
	return write_reply(c);
}

static bool run_command(struct client *c)
{
	json_t *answer = c->sockets->answer(c->sockets->data, &c->session);

	c->stale = false;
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

static bool take_step(struct client *c)
{
	switch (c->state) {
	case READING:
		return read_request(c);
	case WAITING:
		return run_command(c);
	case WRITING:
		return write_reply(c);
	case SUBSCRIBED:
		break;
	}
	return c->stale && run_command(c); /* or else it has hung up */
}

static uint64_t cpu_usec(void)
{
	return clock_read_usec(CLOCK_THREAD_CPUTIME_ID);
}

/* Takes a client one step on, once its user's share allows. */
static void attend(struct client *c)
{
	struct shares *shares = &c->sockets->shares;
	uid_t uid = c->session.uid;
	uint64_t wait_usec = uid ? usec_sub(shares_due_usec(shares, uid), clock_now_usec()) : 0;
	uint64_t began_usec = cpu_usec();

	c->resting = wait_usec > 0;
	if (!(c->resting ? wait_for(c, 0, wait_usec) : take_step(c)))
		drop(c);
	if (uid && !wait_usec)
		shares_charge(shares, uid, cpu_usec() - began_usec, clock_now_usec());
}

static int on_client(sd_event_source *source, int fd, uint32_t events, void *data)
{
	attend(data);
	return 0;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct sockets *sockets = data;

	for (struct client *c = TAILQ_FIRST(&sockets->clients), *next; c; c = next) {
		next = TAILQ_NEXT(c, link);
		if (clock_now_usec() < c->deadline_usec && c->state != WAITING)
			timer_by(sockets->timer, c->deadline_usec);
		else if (c->resting || c->state == WAITING || c->state == SUBSCRIBED)
			attend(c);
		else if (c->state == WRITING ||
			 !reply(c, session_refusal("no request came in time")))
			drop(c);
	}
	return 0;
}

void sockets_wake(struct sockets *sockets)
{
	if (sockets && !TAILQ_EMPTY(&sockets->clients))
		timer_within(sockets->timer, 0);
}

void sockets_publish(struct sockets *sockets)
{
	struct client *c;

	if (!sockets)
		return;
	TAILQ_FOREACH(c, &sockets->clients, link) {
		c->stale = c->session.subscribed;
		if (c->state == SUBSCRIBED)
			timer_by(sockets->timer, c->deadline_usec = 0);
	}
}

/*
 * When root has used up its places, its oldest silent client makes way. When the other users have,
 * a user who has the most connections gives one up. Returns the new client's place, or -1.
 */
static int make_room(struct sockets *sockets, uid_t uid)
{
	struct client *c, *loser = NULL;
	unsigned own = 0, alike = 0;

	TAILQ_FOREACH(c, &sockets->clients, link) {
		if (!c->session.uid != !uid)
			continue;
		alike++;
		own += c->session.uid == uid;
		if (uid ? !loser || c->place > loser->place : !loser && c->state == READING)
			loser = c;
	}
	if (uid && own >= CLIENTS_PER_USER_MAX)
		return -1;
	if (alike < (uid ? PUBLIC_CLIENTS_MAX : ROOT_CLIENTS_MAX))
		return (int)own;
	if (!loser || (uid && own > loser->place))
		return -1;
	drop(loser);
	return (int)own;
}

/* Its request is read later, so that what it costs is charged to its user alone. */
static void admit(struct sockets *sockets, int fd)
{
	static const char busy[] = "{\"error\":\"too many requests at once; try again\"}\n";
	struct ucred peer;
	socklen_t size = sizeof(peer);
	struct client *c;
	int place;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
	    (place = make_room(sockets, peer.uid)) < 0 || !(c = malloc(sizeof(*c)))) {
		send(fd, busy, strlen(busy), MSG_NOSIGNAL);
		close(fd);
		return;
	}
	*c = (struct client){ sockets, fd, .place = place, .session.uid = peer.uid,
			      .buffer = malloc(REQUEST_SIZE_MAX + 1) };
	TAILQ_INSERT_TAIL(&sockets->clients, c, link);
	if (!c->buffer || !wait_for(c, EPOLLIN, CLIENT_USEC))
		drop(c);
}

static void rest(struct sockets *sockets, sd_event_source *listener, uint64_t span_usec)
{
	sd_event_source_set_enabled(listener, SD_EVENT_OFF);
	timer_within(sockets->rest_timer, span_usec);
}

/*
 * The queue is shared, so one user's flood is cleared in batches, and turning a connection away is
 * kept cheap.
 */
static int on_connection(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct sockets *sockets = data;
	bool public = source == sockets->public;
	uint64_t began_usec = cpu_usec();
	int client = 0;

	for (int n = public ? ACCEPT_BATCH : 1; n > 0 && client >= 0; n--)
		if ((client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
			admit(sockets, client);
	if (client < 0 && errno != EAGAIN) /* without descriptors, waiting is all we can do */
		rest(sockets, source, REST_USEC);
	else if (public)
		rest(sockets, source, SHARES_REST_FACTOR * (cpu_usec() - began_usec));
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
	    chmod(path, mode) < 0 || listen(fd, BACKLOG) < 0)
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
