/* Passes each transition that the signaller reports to the parts that it concerns. */
#pragma once

#include "daemon/daemon.h"

int transitions_listen(struct daemon *d);

/* Handles those that are waiting. Not to be called from anything that handles a transition. */
void transitions_drain(struct daemon *d);

/* The `catch_up` of control/parts.h, with the daemon as its data. */
struct snapshot *transitions_catch_up(void *data, portset read_first, bool with_ranks);

/* Looks at ports and ranks afresh, as a reset may have changed anything about the device. */
void transitions_after_bounce(struct daemon *d);
