/* Gathers the daemon's condition from its parts, for the stored files and for `status`. */
#pragma once

#include "daemon/daemon.h"

/* Also fills in the members of d->parts that tell of the condition. */
int condition_init(struct daemon *d);

/* Writes the totals, the metrics and the record, and sets the time for doing so again. */
void condition_store(struct daemon *d);
