/* One request, from when it has been read until it has its reply. */
#pragma once

#include "common/clock.h"
#include "common/json.h"
#include "common/util.h"
#include "control/request.h"

struct session {
	struct request request;
	uid_t uid;
	bool abandoned; /* the client had given up before we read its request */
	bool too_early; /* the daemon is still searching for its first ranks */
	uint64_t began_usec;
	int stage;        /* 0 at first; for a command that has to wait */
	uint64_t awaited; /* the number of a search or a reload */
	unsigned counted; /* ranks, when that search was asked for */
	pid_t last_pid;   /* that the kernel had given out by then */
	bool subscribed;  /* the command is run again after each sockets_publish() */
	char *body;       /* lines to send after the reply, or NULL; freed with the session */
};

static inline uint64_t session_elapsed_usec(const struct session *s)
{
	return clock_now_usec() - s->began_usec;
}

/* A reply that says why not. */
#define session_refusal(...) (json_pack("{s:o}", "error", json_sprintf(__VA_ARGS__)) ?: json_null())
