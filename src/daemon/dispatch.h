/* The wiring: passes what each part on the main thread reports to those that it concerns. */
#pragma once

#include "daemon/daemon.h"

/* Makes the parts and joins them, once the loop, the ledger and the signaller are there. */
int dispatch_init(struct daemon *d, unsigned rank_limit);

/* Puts the settings and the mode in force. */
void dispatch_configure(struct daemon *d);

sockets_fn dispatch_request;
