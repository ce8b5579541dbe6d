/* An operator's holds and drills. Holds are kept in the ledger; a drill ends with the daemon. */
#pragma once

#include "records/jobs.h"
#include "signaller/signaller.h"

struct holds {
	struct ledger_file *ledger;
	struct signaller *signaller;
	struct jobs *jobs;
};

/* Takes up the holds in the ledger, for the jobs that their IDs now name. */
void holds_inherit(struct holds *h);

/* An empty ID is the node. Returns false if there is no room. */
bool holds_begin(struct holds *h, const char *id, uint64_t for_usec);
bool holds_drill(struct holds *h, const char *id, portset ports, uint64_t for_usec);

/* Ends the hold and the drills of a job or the node. *held: there was a hold. */
struct order_result holds_end(struct holds *h, unsigned job, bool *held);

/* Ends them all, and has every rank left alone until its ports have been Active again. */
struct order_result holds_resume_all(struct holds *h);

/* The holds in force, as a new array. Without privilege, the node's alone. */
json_t *holds_list(const struct holds *h, bool privileged);
