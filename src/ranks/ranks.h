/*
 * The ranks we know, by slot: a handle on each and its place in the ledger. Nothing here allocates,
 * and nothing but ranks_inherit() waits on a process or a file system.
 */
#pragma once

#include "core/rank-ops.h"
#include "ranks/ledger.h"

struct ranks {
	struct ledger_file *ledger;
	int spare_fds[2]; /* given up to read /proc when descriptors have run out */
	unsigned status_slots;
	int handles[RANKS_MAX], status_fds[RANKS_MAX];
};

/*
 * Returns the ops that act on these ranks. The status file of a rank in one of the first
 * status_slots stays open from the look after its stop until the look after its resume. Opening
 * and closing it would otherwise be a third of the time that a resume takes.
 */
struct rank_ops ranks_init(struct ranks *r, struct ledger_file *ledger, unsigned status_slots);

/* Enters a process in a free slot. The handle, from proc_pin(), stays the caller's to close. */
void ranks_enter(struct ranks *r, unsigned slot, pid_t pid, uint64_t start_ticks, int handle);

/*
 * Takes a handle on the process that a predecessor left in this slot, and returns it for the caller
 * to close. -ESRCH: there is none, or it is gone, and the slot is now free. May block.
 */
int ranks_inherit(struct ranks *r, unsigned slot);

void ranks_erase(struct ranks *r, unsigned slot);
