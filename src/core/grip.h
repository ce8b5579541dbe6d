/*
 * Stopping and resuming one rank among other people's signals: promises 1, 3 and 6.
 *
 * We never send SIGSTOP to a rank that we hold. So a SIGSTOP still pending on a stopped rank means
 * that two were sent, and that the other sender wants it stopped whatever we want.
 */
#pragma once

#include "common/hands.h"

enum grip_state {
	GRIP_FREE,
	GRIP_STOPPING, /* held, and not yet seen to stop */
	GRIP_LATE,     /* the same, and reported */
	GRIP_STOPPED,  /* held */
	GRIP_STUCK,    /* held, and our SIGCONT was refused */
	GRIP_RESUMING, /* not yet seen to run */
	GRIP_THEIRS,   /* stopped by someone else */
	GRIP_REFUSED,  /* our SIGSTOP was refused */
	GRIP_TRACED,
	GRIP_GONE,
};

/* What came of a call, for the log. */
enum grip_outcome {
	OUTCOME_NONE,
	OUTCOME_DONE,      /* the signal was sent */
	OUTCOME_CONFIRMED, /* it was seen to have stopped */
	OUTCOME_THEIRS,
	OUTCOME_WOKEN,     /* someone else resumed it */
	OUTCOME_SIGNALLED, /* resumed to handle a pending signal */
	OUTCOME_TRACED,
	OUTCOME_NOT_STOPPED,
	OUTCOME_NOT_RUNNING,
	OUTCOME_STOP_REFUSED,
	OUTCOME_RESUME_REFUSED,
};

struct grip {
	struct rank_memory memory;
	uint64_t signalled_usec;
	enum grip_state state;
	unsigned slot;
};

/* Whether the ledger has it as stopped by us. */
static inline bool grip_is_held(const struct grip *g)
{
	return g->state >= GRIP_STOPPING && g->state <= GRIP_STUCK;
}

static inline bool grip_is_unconfirmed(const struct grip *g)
{
	return g->state == GRIP_STOPPING || g->state == GRIP_RESUMING;
}

static inline bool grip_needs_watching(const struct grip *g)
{
	return g->state >= GRIP_STOPPING && g->state <= GRIP_THEIRS;
}

/* Does nothing unless the rank is free to be stopped. */
enum grip_outcome grip_stop(struct grip *g, const struct hands *h, uint64_t now_usec);

/* Does nothing unless the rank is held. */
enum grip_outcome grip_resume(struct grip *g, const struct hands *h, uint64_t now_usec);

/* Confirms our last signal, and gives way to anyone else's. */
enum grip_outcome grip_watch(struct grip *g, const struct hands *h, uint64_t now_usec);

/* For when the ledger is lost: resumes the rank if it may be one that we stopped. */
enum grip_outcome grip_rescue(struct grip *g, const struct hands *h, uint64_t now_usec);
