/* What the daemon does for each request. */
#pragma once

#include "common/json.h"
#include "common/util.h"
#include "daemon/request.h"

struct daemon;

struct session {
	struct request request;
	uid_t uid;
	bool abandoned; /* the client had given up before we read its request */
	uint64_t began_usec;
	int stage;        /* 0 at first; for a command that has to wait */
	uint64_t awaited; /* the number of a sweep or a reload */
};

/* A command returns its reply, or NULL to be called again shortly. */
typedef json_t *command_fn(struct daemon *d, struct session *s);

command_fn commands_run;

/* A reply that says why not. */
json_t *commands_refusal(const char *format, ...) PRINTF_LIKE(1, 2);
json_t *commands_no_port(const struct portname *port);

/* How long the command has been in progress. */
uint64_t commands_elapsed_usec(const struct session *s);
