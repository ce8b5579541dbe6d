/* When one rank should be stopped, and when it should run. */
#pragma once

#include <stdbool.h>

#include "core/library.h"

enum action {
	ACTION_NONE, /* nothing until its ports are Active, or it is not affected */
	ACTION_STOP,
	ACTION_RESUME,
	ACTION_RELEASE,
	ACTION_HOLD_ENDS,
	ACTION_DRILL_ENDS,
	ACTION_GRACE_ENDS,
};

struct next {
	enum action action;
	uint64_t usec; /* USEC_NEVER with ACTION_NONE */
};

struct cycle_input {
	bool affected;
	bool trained;         /* a port that it waits for has just reached Init or Armed */
	bool drill;           /* every port that it waits for is down only in a drill */
	uint64_t outage_usec; /* when the outage began, by its ports */
	uint64_t stop_usec;   /* when its first stop is due */
	uint64_t hold_usec;   /* when its run periods end */
};

/*
 * Moves the cycle on; the rank should be stopped while the phase is PHASE_STOP. Returns when to
 * call again if the input stays the same, or USEC_NEVER.
 *
 * When a stop ends it asks to be called again at once, and counts the run period from that call:
 * resuming thousands of ranks takes time, and the last of them is owed a full period too.
 */
uint64_t cycle_step(struct cycle *c, const struct plan *p, const struct cycle_input *in,
		    uint64_t now_usec);

/* After a step: what the cycle does next if the input stays the same. */
struct next cycle_next(const struct cycle *c, const struct plan *p, const struct cycle_input *in,
		       uint64_t now_usec);

/* When release_after runs out, or ran out, for a rank that is affected. */
uint64_t cycle_release_usec(const struct cycle *c, const struct plan *p);

/* Whether it has neither a count of stops nor an outage's age, so that nothing is lost with it. */
bool cycle_is_at_rest(const struct cycle *c, uint64_t now_usec);

/* Leaves an affected rank alone until it is no longer affected. */
void cycle_release(struct cycle *c, uint64_t now_usec);

/* Makes a cycle from the ledger safe to step, whatever was written there. */
void cycle_repair(struct cycle *c, uint64_t now_usec);
