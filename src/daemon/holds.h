/* An operator's holds and drills. Holds are kept in the ledger; a drill ends with the daemon. */
#pragma once

#include "daemon/commands.h"

command_fn holds_hold, holds_release, holds_drill, holds_resume_all;

/* Takes up the holds in the ledger, for the jobs that their IDs now name. */
void holds_inherit(struct daemon *d);

/* Ends the hold and the drills of a job that is over. */
void holds_end_job(struct daemon *d, unsigned job);

/* The holds in force, as a new array. Without privilege, the node's alone. */
json_t *holds_list(const struct daemon *d, bool privileged);
