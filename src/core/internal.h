/* Shared by the files of the core. */
#pragma once

#include "common/timespan.h"
#include "common/util.h"
#include "core/core.h"

/* How a rank stands with its ports. */
struct exposure {
	portset waits_for;
	uint64_t outage_usec; /* when the outage began, moments of Active notwithstanding */
	uint64_t down_usec;   /* the earliest that it can have seen them down; 0: none reads so */
	uint64_t error_usec;  /* until when the driver's error is worth awaiting; 0: one has come */
	uint64_t drill_end_usec;
	bool drill;      /* they are down only in a drill */
	bool trained;    /* one has just reached Init or Armed */
	bool late_error; /* the error of one has only just come */
};

struct exposure ports_assess(const struct core *c, const struct core_rank *r, uint64_t now_usec);

struct decision {
	portset waits_for;
	struct next next;
	uint64_t wake_usec;                       /* when to decide again if nothing changes */
	bool wanted, on_hold, glancing, in_grace; /* as in struct core_rank */
};

/* Moves the rank's memory on, which the caller then records. */
struct decision decide(const struct core *c, struct core_rank *r, uint64_t now_usec);

/* When the operator's holds on the rank end, or ended. */
uint64_t decide_hold_end(const struct core *c, const struct core_rank *r);

/* Ends the drills that are over, and returns when the next one will be. */
uint64_t ports_expire_drills(struct core *c, uint64_t now_usec);

/* Counts a rank toward the next transition of this move. */
void tally_add(struct core *c, const struct core_rank *r, enum move move, uint64_t now_usec);

/* The same for what came of a signal; move is what OUTCOME_DONE stands for. */
void tally_outcome(struct core *c, const struct core_rank *r, enum sigstop_outcome outcome,
		   enum move move, uint64_t now_usec);

/* Asks for a look at ranks that have just been signalled. */
void watch_signalled(struct core *c, unsigned count, uint64_t now_usec);

/* Asks for a look at every rank that needs watching. */
void watch_soon(struct core *c, uint64_t now_usec);

/* Looks at a few ranks, if that is due. Returns when to call again. */
uint64_t watch_step(struct core *c, uint64_t now_usec);
