/* Whether a hold has held: promise 11. It goes through every process that is or may be a rank. */
#pragma once

#include "control/parts.h"

struct roll_call {
	unsigned stopped;
	unsigned pending; /* on their way to stopping */
	bool job_is_here; /* some process, or a prolog, says so */
	json_t *running;  /* a new array: those that run, and are or may be what was asked for */
};

/* For the job that the session's request names, or else for the node. */
struct roll_call roll_call_take(const struct parts *p, const struct snapshot *snapshot,
				const struct session *s);

static inline void roll_call_free(struct roll_call *call)
{
	json_decref(call->running);
}
