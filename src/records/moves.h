/* Words what has been done to ranks, as one event for each kind of move. */
#pragma once

#include "records/jobs.h"

void moves_tell(const struct jobs *all, const struct rank_transition *n, uint64_t usec);
