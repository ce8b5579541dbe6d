/* The jobs we know, by the index that the core knows them by, and each one's account. */
#pragma once

#include "ports/port-table.h"
#include "records/events.h"
#include "signaller/snapshot.h"

/* A stretch during which a job was affected for one cause. */
struct episode {
	uint64_t start_usec; /* 0: none in progress */
	uint64_t stopped_usec;
	bool observed;
	char port[PORTNAME_SIZE];
};

struct account {
	uint64_t episodes, affected_usec, stopped_usec;
	uint64_t observed_usec; /* would have been stopped */
};

struct job {
	char id[JOB_ID_SIZE]; /* escaped text; empty for ranks of no known job */
	char sluid[SLUID_SIZE];
	uint64_t pinned_usec; /* until when a hold or a drill names its index */
	uint64_t used_usec;
	bool ended;     /* job-end has logged its account */
	bool inherited; /* state is a predecessor's, and the core has yet to speak of it */

	struct job_state state;
	uint64_t counted_usec; /* up to when stopped time has been added up */
	struct episode episodes[CAUSE_COUNT];
	struct account accounts[CAUSE_COUNT];
};

struct jobs {
	struct events *events;
	const struct port_table *ports;
	struct job *table[JOBS_MAX];
	struct job_ranks ranks[JOBS_MAX]; /* as ORDER_CHANGE_RANKS last counted them */
	unsigned end;
	uint64_t stopped_usec[MODE_COUNT][CAUSE_COUNT]; /* since boot */
};

int jobs_init(struct jobs *jobs, struct events *events, const struct port_table *ports);

const char *cause_name(enum cause cause);

/* By ID or SLUID. Returns the index, or -1. */
int jobs_find(const struct jobs *jobs, const char *id);

/* The same, adding it if it is new. Returns -1 if there is no room. */
int jobs_index(struct jobs *jobs, const char *id, uint64_t now_usec);

/* A prolog: starts its account afresh if an earlier run has ended. sluid may be empty. */
void jobs_start(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec);

/* An epilog: logs its account, once, and returns that as a new object. */
json_t *jobs_end(struct jobs *jobs, const char *id, uint64_t now_usec);

void jobs_set_state(struct jobs *jobs, unsigned index, const struct job_state *state,
		    uint64_t usec);

/* Adds up stopped time to this instant. */
void jobs_count_up(struct jobs *jobs, uint64_t usec);

/* Its account for one cause, with the episode in progress. */
struct account jobs_account(const struct job *job, enum cause cause, uint64_t now_usec);

/* After the first sweep: ends the inherited episodes that have not been taken up again. */
void jobs_settle_inherited(struct jobs *jobs, uint64_t now_usec);

/* The IDs of the jobs that have a rank on the port, as a new array. */
json_t *jobs_on_port(const struct jobs *jobs, unsigned port);

/* Whether there is anything to remember about it besides its ranks. */
bool jobs_has_record(const struct job *job);
