/* What the outages cost, and whose fault each was. */
#pragma once

#include "cli/outages/fleet.h"

/* PSM2 and OPX give up after this, and by default the daemon does after the second. */
#define LIBRARY_LIMIT_SECONDS 70
#define RELEASE_SECONDS 900

/* What one cable did, or one outage of many nodes. */
struct cost {
	uint64_t outages, jobs, jobs_exited, came_back_slower;
	double seconds_down, longest_seconds, node_seconds;
	int64_t first_msec, last_msec;
	uint64_t last_job, last_exited_job; /* so that each counts once */
};

struct shared_event {
	struct cost cost;
	size_t from, to; /* its outages lie between these, in fleet.by_start */
	size_t nodes;
};

/* Jobs, each counted once in each class that it is in. */
enum job_class {
	JOBS_AFFECTED,
	JOBS_EXITED,
	JOBS_ENFORCED, /* in an outage in mode enforce */
	JOBS_SAVED,    /* stopped, and outlived its library's limit */
	JOBS_EXITED_ENFORCED,
	JOBS_OBSERVED,
	JOBS_COVERABLE,       /* exited at that limit, in an outage that enforcing would cover */
	JOBS_EXITED_OBSERVED, /* in any other outage in mode observe */
	JOB_CLASS_COUNT,
};

struct analysis {
	struct cost *cables; /* by port */
	struct shared_event *events;
	size_t event_count;
	unsigned nodes_for_event; /* how many must drop together */
	uint64_t jobs[JOB_CLASS_COUNT];
	double stopped_node_seconds, observed_node_seconds, coverable_node_seconds;
};

/* Marks the fleet's outages with their events, and reorders its jobs. */
void analysis_run(struct analysis *a, struct fleet *f);

void analysis_free(struct analysis *a);
