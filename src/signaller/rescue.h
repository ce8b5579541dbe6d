/* Resuming the ranks in the ledger without the daemon, by the daemon's own rules. */
#pragma once

#include "core/sigstop.h"
#include "ranks/ledger.h"

struct toll {
	int resumed, theirs, stuck;
	int kept; /* left stopped, because a SIGCONT could kill them */
};

void toll_count(struct toll *toll, enum sigstop_outcome outcome);

struct toll rescue_ranks(struct ledger_file *file, bool but_the_kept);

/* Whether the last daemon failed to exit in order. If there is no ledger then, it has been lost. */
bool rescue_follows_a_crash(void);
