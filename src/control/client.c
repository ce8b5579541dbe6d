#include "control/client.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/text.h"
#include "common/util.h"

/* Copies all that the daemon sends, until it closes. */
static int receive(int fd, uint64_t deadline_usec, FILE *out)
{
	char buffer[65536];
	ssize_t n;

	do {
		struct timespec left = clock_timespec(usec_sub(deadline_usec, clock_now_usec()));

		if (ppoll(&(struct pollfd){ fd, POLLIN, 0 }, 1, &left, NULL) == 0)
			return -ETIMEDOUT;
		n = read(fd, buffer, sizeof(buffer));
	} while (n > 0 && fwrite(buffer, n, 1, out) == 1);
	return -ECONNRESET;
}

/* The reply is the first line. If it announces a "body" of so many bytes, that follows it. */
static int read_reply(int fd, uint64_t deadline_usec, json_t **reply)
{
	AUTO_FREE char *text = NULL;
	size_t size = 0, used;
	FILE *out = open_memstream(&text, &size);
	int r = out ? receive(fd, deadline_usec, out) : -ENOMEM;

	if (!out || fclose(out) != 0)
		return -ENOMEM;
	used = strcspn(text, "\n") + 1;
	*reply = used <= size ? json_loadb(text, used, 0, NULL) : NULL;
	if (*reply && (size_t)json_count(*reply, "body") != size - used) {
		json_decref(*reply);
		*reply = NULL;
	}
	if (*reply && size > used)
		json_object_set_new(*reply, "body", json_stringn_nocheck(text + used, size - used));
	return *reply ? 0 : r;
}

int client_send(json_t *request, uint64_t limit_usec)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval limit = { (time_t)(limit_usec / USEC_PER_SEC),
				 (long)(limit_usec % USEC_PER_SEC) };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char line[REQUEST_SIZE_MAX];
	size_t length = json_dumpb(request, line, sizeof(line) - 1, JSON_FLAGS);

	json_decref(request);
	if (length == 0 || length >= sizeof(line))
		return -EMSGSIZE;
	line[length++] = '\n';

	/* The limit on sending also covers connecting, which waits when a frozen daemon's queue is
	 * full. */
	COPY_STRING(address.sun_path, geteuid() == 0 ? CONTROL_SOCKET_PATH : PUBLIC_SOCKET_PATH);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return errno == ECONNREFUSED ? -ENOENT
		       : errno == EAGAIN     ? -ETIMEDOUT
					     : negative_errno();
	/* A daemon that refuses us may have answered and closed already. */
	send(fd, line, length, MSG_NOSIGNAL);
	return TAKE_FD(fd);
}

int client_call(json_t *request, uint64_t limit_usec, json_t **reply)
{
	uint64_t deadline_usec = clock_now_usec() + limit_usec;
	AUTO_CLOSE int fd = client_send(request, limit_usec);

	*reply = NULL;
	return fd < 0 ? fd : read_reply(fd, deadline_usec, reply);
}

bool client_text(const char *given, char *out, size_t size)
{
	char escaped[2 * JOB_ID_SIZE];
	int length;

	/* What was copied from our own output must not be escaped twice. */
	if (!text_is_escaped(given))
		given = text_escape(escaped, sizeof(escaped), given, strlen(given));
	length = snprintf(out, size, "%s", given);
	return length > 0 && (size_t)length < size;
}

bool client_job_id(const char *given, char *id, size_t size)
{
	/* Flux writes its IDs with either letter, and names its cgroups with the plain one. */
	if (strncmp(given, "ƒ", strlen("ƒ")) != 0)
		return client_text(given, id, size);
	id[0] = 'f';
	return client_text(given + strlen("ƒ"), id + 1, size - 1);
}
