/*
 * What each library needs of the cycle, and our copy of the clock by which it gives up on a link.
 *
 * PSM2 and OPX abort if they run 70 s after they first saw the link down, and their clock goes on
 * during a stop. Only a reading of Active clears it, so a rank has to run for that.
 */
#pragma once

#include <stdbool.h>

#include "common/policy.h"
#include "core/stored.h"

/* The spans in force for one rank. All but the intervals and release_after are on its clock. */
struct plan {
	enum job_policy policy;
	uint64_t stop_after_usec, hold_after_usec, release_after_usec;
	uint64_t interval_usec, run_interval_usec;
	uint64_t budget_usec; /* how long it may be stopped between two full run periods */
	uint64_t safe_usec;   /* its library's limit less a margin, or USEC_NEVER */
	uint64_t limit_usec;
	bool must_see_down; /* stopped before it has seen the link down, it never sends again */
	bool glances_first; /* and the site has left it to us to wait for that */
	/*
	 * PSM2 queues a send that finds no credits while its status page says Active, and dies of
	 * one afterwards. So a stop before that page has changed could put a harmless send off to
	 * a run period. The driver's error comes after the change.
	 */
	bool awaits_error;
};

/* No library sees a drill, so there the table bends nothing but the interval. */
struct plan library_plan(const struct timing *t, const struct rank_traits *traits, bool drill);

struct clock_input {
	uint64_t down_usec; /* the earliest that it can have seen this outage; 0: there is none */
	uint64_t running_usec; /* since when it has run; USEC_NEVER: it is stopped */
	bool late_error;       /* the driver has only now announced the outage */
};

void library_clock_step(struct library_clock *k, const struct plan *p, const struct clock_input *in,
			uint64_t now_usec);

/* A glance that has ended stays so, as the rank may have been stopped since. */
void library_clock_prolong_glance(struct library_clock *k, uint64_t now_usec);

/* Makes a clock from the ledger safe to step, whatever was written there. */
void library_clock_repair(struct library_clock *k, uint64_t now_usec);
