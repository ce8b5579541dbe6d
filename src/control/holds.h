/* An operator's holds and drills. Holds are kept in the ledger; a drill ends with the daemon. */
#pragma once

#include "control/request.h"
#include "records/jobs.h"
#include "signaller/signaller.h"

struct holds {
	struct ledger_file *ledger;
	struct signaller *signaller;
	struct jobs *jobs;
};

/* What came of ending holds and drills. */
struct holds_ended {
	bool hold, drill;
	unsigned resumed;
};

/* At start: takes up the holds in the ledger. */
void holds_inherit(struct holds *h);

/* After an ID has been paired with a SLUID: puts each hold on the job that it now names. */
void holds_follow_jobs(struct holds *h);

/* A request with no job is for the node. These return false if there is no room. */
bool holds_begin(struct holds *h, const struct request *r);
bool holds_drill(struct holds *h, const struct request *r, portset ports);

/* Ends the hold and the drills of a job or the node, and adds to *ended. */
void holds_end(struct holds *h, unsigned job, struct holds_ended *ended);
void holds_end_all(struct holds *h, struct holds_ended *ended);

/* The same, and has every rank left alone until its ports have been Active again. */
unsigned holds_resume_all(struct holds *h);

/* Counts the holds in force, and tells the jobs whether one of them is for maintenance. */
unsigned holds_review(struct holds *h);

/* The holds in force that this user may see, as a new array. */
json_t *holds_list(const struct holds *h, uid_t uid);
