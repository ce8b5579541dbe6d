/*
 * Each outage, bounce, hold and drill, and what became of the jobs in it, as the lines of the
 * record. This does no I/O: recorder.h takes the lines to the disk.
 */
#pragma once

#include <sys/queue.h>

#include "common/outage.h"
#include "records/jobs.h"

/* Of one outage. Further jobs are only counted. */
#define OUTAGE_JOBS_MAX 1024

enum job_outcome {
	JOB_SURVIVED,
	JOB_EXITED,
	JOB_OUTCOME_COUNT,
};

/* How things stood when a port dropped. */
struct outage_drop {
	unsigned slot;
	uint64_t usec;
	enum mode mode;
	const char *guid, *rate; /* empty if not known */
	bool planned;            /* a hold was in force */
};

TAILQ_HEAD(outage_list, outage);

struct outages {
	struct jobs *jobs;
	struct outage_list list; /* those not yet handed over as finished */
	char boot[BOOT_ID_SIZE];
	uint64_t last_start_usec[PORTS_MAX];
	uint64_t changes; /* rises when one begins or ends, and when a job joins one or exits */
	bool ranks_known; /* the owner sets it once the first search is over */

	/* Since boot, of the links' outages. */
	uint64_t down_usec[PORTS_MAX];
	uint64_t outcomes[MODE_COUNT][JOB_OUTCOME_COUNT];
};

void outages_init(struct outages *all, struct jobs *jobs);
void outages_free(struct outages *all);

const char *job_outcome_name(enum job_outcome outcome);

/* A port that is down already is left as it is. */
void outages_port_down(struct outages *all, const struct outage_drop *drop);

/* The same for a drop that a predecessor saw, and did not live to record. */
void outages_port_was_down(struct outages *all, const struct outage_drop *drop);

/* They were over before they could be seen, at some time from from_usec on. */
void outages_port_bounced(struct outages *all, const struct outage_drop *drop, uint64_t count,
			  uint64_t from_usec);

void outages_port_up(struct outages *all, unsigned slot, uint64_t usec);
void outages_port_gone(struct outages *all, unsigned slot, uint64_t usec);

/* A successor finds the port of an outage in progress by its name. */
void outages_port_renamed(struct outages *all, unsigned slot, const char *name);

/* The rate of a port that is Active, or empty. Returns whether an outage was waiting for it. */
bool outages_take_rate(struct outages *all, unsigned slot, const char *rate);

/* Call it when jobs->ranks has been counted. */
void outages_follow_ranks(struct outages *all, uint64_t now_usec);

/* Begins and ends holds and drills. holds lists those in force, as "status" does for root. */
void outages_follow_orders(struct outages *all, const json_t *holds, const struct snapshot *s);

/*
 * Prints a line for each outage that is finished, and forgets it, and one for each that is not.
 * Call it when all transitions have been taken. Returns when it should be called again.
 */
uint64_t outages_print(struct outages *all, uint64_t now_usec, FILE *finished, FILE *ongoing);

/* Takes over the lines that a predecessor printed as ongoing. */
void outages_inherit(struct outages *all, const char *text, size_t length);
