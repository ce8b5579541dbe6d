/* The jobs we know, by the index that the core knows them by, and each one's account. */
#pragma once

#include "common/portname.h"
#include "core/transition.h"

struct daemon;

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
	unsigned ranks;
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
	struct job *table[JOBS_MAX];
	unsigned end;
	uint64_t stopped_usec[2][CAUSE_COUNT]; /* by observed, since boot */
};

int jobs_init(struct daemon *d);

const char *cause_name(enum cause cause);

/* By ID or SLUID. Returns the index, or -1. */
int jobs_find(const struct daemon *d, const char *id);

/* The same, adding it if it is new. Returns -1 if there is no room. */
int jobs_index(struct daemon *d, const char *id);

/* A prolog: starts its account afresh if an earlier run has ended. sluid may be empty. */
void jobs_start(struct daemon *d, const char *id, const char *sluid);

void jobs_set_state(struct daemon *d, unsigned index, const struct job_state *state, uint64_t usec);

/* Adds up stopped time to this instant. */
void jobs_count_up(struct daemon *d, uint64_t usec);

/* Its account for one cause, with the episode in progress. */
struct account jobs_account(const struct job *job, enum cause cause, uint64_t now_usec);

/* After the first sweep: ends the inherited episodes that have not been taken up again. */
void jobs_settle_inherited(struct daemon *d);

bool jobs_any_affected(const struct daemon *d);

/* Whether there is anything to remember about it besides its ranks. */
bool jobs_has_record(const struct job *job);
