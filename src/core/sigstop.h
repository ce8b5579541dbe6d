/*
 * Stopping and resuming one rank among other people's signals: promises 1, 3 and 6.
 *
 * We never send SIGSTOP to a rank that we hold. So a SIGSTOP still pending on a stopped rank means
 * that two were sent, and that the other sender wants it stopped whatever we want.
 */
#pragma once

#include "core/rank-ops.h"

enum sigstop_state {
	SIGSTOP_FREE,
	SIGSTOP_STOPPING, /* held, and not yet seen to stop */
	SIGSTOP_LATE,     /* the same, and reported */
	SIGSTOP_STOPPED,  /* held */
	SIGSTOP_STUCK,    /* held, and our SIGCONT was refused */
	SIGSTOP_RESUMING, /* not yet seen to run */
	SIGSTOP_THEIRS,   /* stopped by someone else */
	SIGSTOP_REFUSED,  /* our SIGSTOP was refused */
	SIGSTOP_TRACED,
	SIGSTOP_GONE,
};

/* What came of a call, for the log. */
enum sigstop_outcome {
	OUTCOME_NONE,
	OUTCOME_DONE,      /* the signal was sent */
	OUTCOME_CONFIRMED, /* it was seen to have stopped */
	OUTCOME_THEIRS,
	OUTCOME_WOKEN,     /* someone else resumed it */
	OUTCOME_SIGNALLED, /* resumed to handle a pending signal */
	OUTCOME_TRACED,
	OUTCOME_UNTRACED,
	OUTCOME_NOT_STOPPED,
	OUTCOME_NOT_RUNNING,
	OUTCOME_STOP_REFUSED,
	OUTCOME_RESUME_REFUSED,
};

struct sigstop {
	struct rank_memory memory;
	uint64_t signalled_usec;
	enum sigstop_state state;
	unsigned slot;
	bool looked;        /* since this stop began */
	bool term_was_open; /* at the last look, SIGTERM's handler was not running */
};

/* Whether the ledger has it as stopped by us. */
static inline bool sigstop_is_held(const struct sigstop *g)
{
	return g->state == SIGSTOP_STOPPING || g->state == SIGSTOP_LATE ||
	       g->state == SIGSTOP_STOPPED || g->state == SIGSTOP_STUCK;
}

/* Whether it is held, and past the point where a SIGCONT could kill it. */
static inline bool sigstop_is_kept(const struct sigstop *g, uint64_t now_usec)
{
	return sigstop_is_held(g) && keep_applies(&g->memory.keep, now_usec);
}

/* Whether we leave it to someone who has stopped it, or to a debugger. */
static inline bool sigstop_is_theirs(const struct sigstop *g)
{
	return g->state == SIGSTOP_THEIRS || g->state == SIGSTOP_TRACED;
}

static inline bool sigstop_is_unconfirmed(const struct sigstop *g)
{
	return g->state == SIGSTOP_STOPPING || g->state == SIGSTOP_RESUMING;
}

static inline bool sigstop_needs_watching(const struct sigstop *g)
{
	return sigstop_is_held(g) || sigstop_is_theirs(g) || g->state == SIGSTOP_RESUMING;
}

/* Notes how a new rank has its signals, by which to know later that it is handling SIGTERM. */
void sigstop_meet(struct sigstop *g, const struct rank_ops *ops);

/* Does nothing unless the rank is free to be stopped. */
enum sigstop_outcome sigstop_stop(struct sigstop *g, const struct rank_ops *ops, uint64_t now_usec);

/* Does nothing unless the rank is held. */
enum sigstop_outcome sigstop_resume(struct sigstop *g, const struct rank_ops *ops,
				    uint64_t now_usec);

/* Confirms our last signal, and gives way to anyone else's. */
enum sigstop_outcome sigstop_watch(struct sigstop *g, const struct rank_ops *ops,
				   uint64_t now_usec);

/* For when the ledger is lost: resumes the rank if it may be one that we stopped. */
enum sigstop_outcome sigstop_rescue(struct sigstop *g, const struct rank_ops *ops,
				    uint64_t now_usec);
