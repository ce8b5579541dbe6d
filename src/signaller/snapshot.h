/* Copies of the core's view, for the main thread to read at leisure. */
#pragma once

#include "core/core.h"

struct job_ranks {
	unsigned count;
	portset ports;
};

struct snapshot {
	uint64_t usec;
	enum mode mode;
	struct port_memory ports[PORTS_MAX];
	struct core_drill drills[PORTS_MAX];
	unsigned on_port[PORTS_MAX];
	portset present, drilled;
	unsigned known, stopped;
	unsigned unstoppable;          /* should have stopped, and have not */
	unsigned counted[CAUSE_COUNT]; /* stopped, by cause; in observe mode, those that would be */
	unsigned rank_end;
	struct core_rank ranks[]; /* by slot */
};

/* NULL if the slot has no rank, or the snapshot no ranks. */
static inline const struct core_rank *snapshot_rank(const struct snapshot *s, int slot)
{
	return slot >= 0 && (unsigned)slot < s->rank_end && s->ranks[slot].pid ? &s->ranks[slot]
									       : NULL;
}
