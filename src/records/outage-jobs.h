/*
 * The jobs in one outage: when each joined it, for how long it was stopped, and whether it exited.
 */
#pragma once

#include "records/outages.h"

struct outage_job {
	json_t *entry; /* as in the record */
	int index;     /* -1 once it has no rank here */
	uint64_t joined_usec, counted_usec;
	uint64_t gone_usec; /* when its last rank was found to have gone, or 0 */
	uint64_t affected_usec, stopped_usec[MODE_COUNT];
	uint64_t seen_stopped_usec[MODE_COUNT]; /* the job's own totals, when last counted */
	bool exited, survived;
};

struct outage_jobs {
	enum cause cause;
	int slot;      /* whose users are in it; -1: any port's */
	unsigned only; /* the one job that is in it, or WHOLE_NODE */
	uint64_t start_usec;
	struct outage_job *items;
	size_t count;
	bool full;
};

/* Notes which jobs have joined or gone by now. Returns whether any has. */
bool outage_jobs_follow(struct outage_jobs *list, struct jobs *jobs, uint64_t now_usec,
			bool ranks_known);

/* Adds up their time to this instant, and settles the fate of those that had gone by then. */
void outage_jobs_count(struct outage_jobs *list, struct jobs *jobs, uint64_t usec);

/* The outage is over. If its end was seen, those that are left have survived it. */
void outage_jobs_end(struct outage_jobs *list, uint64_t usec, bool seen);

/* Returns a new array. */
json_t *outage_jobs_describe(const struct outage_jobs *list);

/* Takes over such an array, which was counted up to usec. */
void outage_jobs_inherit(struct outage_jobs *list, struct jobs *jobs, const json_t *entries,
			 uint64_t usec);

void outage_jobs_free(struct outage_jobs *list);
