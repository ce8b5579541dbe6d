/* Shared by the files of the core. */
#pragma once

#include "common/timespan.h"
#include "common/util.h"
#include "core/core.h"

/* How a rank stands with its ports. Fills *in, and returns the ports that it waits for. */
portset ports_assess(const struct core *c, const struct core_rank *r, struct cycle_input *in,
		     uint64_t now_usec);

/* Ends the drills that are over, and returns when the next one will be. */
uint64_t ports_expire_drills(struct core *c, uint64_t now_usec);

/* Counts a rank toward the next transition of this move. */
void tally_add(struct core *c, const struct core_rank *r, enum move move, uint64_t now_usec);

/* The same for what came of a signal; move is what OUTCOME_DONE stands for. */
void tally_outcome(struct core *c, const struct core_rank *r, enum sigstop_outcome outcome,
		   enum move move, uint64_t now_usec);

/* Asks for a look at ranks that have just been signalled. */
void watch_signalled(struct core *c, unsigned count, uint64_t now_usec);

/* Looks at a few ranks, if that is due. Returns when to call again. */
uint64_t watch_step(struct core *c, uint64_t now_usec);
