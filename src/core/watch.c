/* Schedules the looks at ranks, in slices so that a port event never waits for long. */
#include "core/internal.h"

/* Looking sooner competes for the cores with the ranks that are on their way to stopping. */
#define CONFIRM_DELAY_USEC (20 * USEC_PER_MSEC)
#define CONFIRM_DELAY_PER_RANK_USEC 20
/* From the end of one round to the next; with the round itself, under promise 3's second. */
#define WATCH_PERIOD_USEC (400 * USEC_PER_MSEC)
#define SLICE 16

void watch_signalled(struct core *c, unsigned count, uint64_t now_usec)
{
	uint64_t delay_usec = CONFIRM_DELAY_USEC + (uint64_t)count * CONFIRM_DELAY_PER_RANK_USEC;

	c->confirm_usec = MIN(c->confirm_usec, now_usec + delay_usec);
}

void watch_soon(struct core *c, uint64_t now_usec)
{
	c->watch_usec = MIN(c->watch_usec, now_usec + CONFIRM_DELAY_USEC);
}

static void look_at(struct core *c, struct core_rank *r, uint64_t now_usec)
{
	bool held = sigstop_is_held(&r->sigstop), stopped = core_rank_is_stopped(r);
	enum sigstop_outcome outcome = sigstop_watch(&r->sigstop, &c->ops, now_usec);

	tally_outcome(c, r, outcome, MOVE_LET_GO, now_usec);
	c->round.confirmed |= outcome == OUTCOME_CONFIRMED || outcome == OUTCOME_NOT_STOPPED;
	c->dirty |= held != sigstop_is_held(&r->sigstop) || stopped != core_rank_is_stopped(r) ||
		    outcome == OUTCOME_WOKEN || outcome == OUTCOME_UNTRACED;
}

static void end_round(struct core *c, uint64_t now_usec)
{
	unsigned unconfirmed = 0;
	bool any = false;

	for (unsigned i = 0; i < c->rank_end; i++) {
		unconfirmed += sigstop_is_unconfirmed(&c->ranks[i].sigstop);
		any |= sigstop_needs_watching(&c->ranks[i].sigstop);
	}
	if (unconfirmed)
		watch_signalled(c, unconfirmed, now_usec + CONFIRM_DELAY_USEC);
	c->watch_usec = any ? MIN(c->watch_usec, now_usec + WATCH_PERIOD_USEC) : USEC_NEVER;
	c->confirmed |= c->round.confirmed;
	c->round.running = false;
}

uint64_t watch_step(struct core *c, uint64_t now_usec)
{
	unsigned looks = 0;

	if (!c->round.running) {
		if (now_usec < MIN(c->confirm_usec, c->watch_usec))
			return MIN(c->confirm_usec, c->watch_usec);
		c->round.running = true;
		c->round.all = now_usec >= c->watch_usec;
		c->round.confirmed = false;
		c->round.next = 0;
		c->confirm_usec = USEC_NEVER;
		if (c->round.all)
			c->watch_usec = USEC_NEVER;
	}

	while (c->round.next < c->rank_end && looks < SLICE) {
		struct core_rank *r = &c->ranks[c->round.next++];

		if (c->round.all ? sigstop_needs_watching(&r->sigstop)
				 : sigstop_is_unconfirmed(&r->sigstop)) {
			look_at(c, r, now_usec);
			looks++;
		}
	}
	if (c->round.next < c->rank_end)
		return now_usec;
	end_round(c, now_usec);
	return MIN(c->confirm_usec, c->watch_usec);
}
