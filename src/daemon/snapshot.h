/* A copy of the core's view, for the main thread to read at leisure. */
#pragma once

#include "core/core.h"

struct daemon;

struct snapshot {
	uint64_t usec;
	struct port_memory ports[PORTS_MAX];
	struct core_drill drills[PORTS_MAX];
	portset present, drilled;
	unsigned stopped;              /* ranks that we really hold */
	unsigned counted[CAUSE_COUNT]; /* the same by cause, or in observe mode those we would hold
					*/
	unsigned rank_end;
	struct core_rank ranks[]; /* by slot */
};

/* Has the guard read these ports first. Returns a new snapshot, or NULL. */
struct snapshot *snapshot_take(struct daemon *d, portset read_first, bool with_ranks);

/* NULL if the slot has no rank, or the snapshot no ranks. */
static inline const struct core_rank *snapshot_rank(const struct snapshot *s, int slot)
{
	return slot >= 0 && (unsigned)slot < s->rank_end && s->ranks[slot].pid ? &s->ranks[slot]
									       : NULL;
}
