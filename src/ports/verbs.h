/* Port events from libibverbs. An open device pins its driver: promise 8. */
#pragma once

#include <stdbool.h>

struct ibv_context;

struct verbs_event {
	enum {
		VERBS_PORT_ERROR,
		VERBS_PORT_ACTIVE,
		VERBS_OTHER, /* says nothing of the state, but is a reason to read it */
		VERBS_FATAL,
	} kind;
	unsigned port;
};

/* Opens "uverbsN", a name that outlasts a rename. May block, as may closing. */
int verbs_open(const char *uverbs, struct ibv_context **out);
void verbs_close(struct ibv_context *context);

/* Polls readable when there is an event. */
int verbs_fd(const struct ibv_context *context);

/* Never blocks. Returns false when the queue is empty; a broken queue reads as VERBS_FATAL. */
bool verbs_next_event(struct ibv_context *context, struct verbs_event *out);
