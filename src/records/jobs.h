/* The jobs we know, by the index that the core knows them by. accounts.h has what befell them. */
#pragma once

#include "ports/port-table.h"
#include "records/events.h"
#include "signaller/snapshot.h"

#define JOB_PAST_MAX 32

/* A stretch during which a job was affected for one cause. */
struct episode {
	uint64_t start_usec; /* 0: none in progress */
	uint64_t end_usec;   /* 0 while it lasts */
	uint64_t stopped_usec;
	enum cause cause;
	bool observed, maintenance;
	char port[PORTNAME_SIZE];
};

struct account {
	uint64_t episodes, affected_usec, stopped_usec;
	uint64_t observed_usec; /* would have been stopped */
};

/* What its ranks have shown, since it last had none. */
struct job_facts {
	uid_t uid;
	enum library library;
	unsigned nodes;        /* as its environment says; 0: not said */
	uint64_t start_usec;   /* of its oldest rank */
	struct job_ranks last; /* when it last had any */
	uint64_t gone_usec;    /* when it was found to have none, or 0 */
	bool several_users;
	bool left_alive; /* the last process that ceased to be a rank did not exit */
};

struct job {
	char id[JOB_ID_SIZE]; /* escaped text; empty for ranks of no known job */
	char sluid[SLUID_SIZE];
	uint64_t owner;       /* the UID of its ranks; 0: root's, or not known */
	uint64_t pinned_usec; /* until when a hold or a drill names its index */
	uint64_t used_usec;
	bool started;   /* job-start has announced this run, and no job-end has followed */
	bool ended;     /* job-end has logged its account */
	bool inherited; /* state is a predecessor's, and the core has yet to speak of it */

	struct job_facts facts;
	struct job_state state;
	uint64_t stopped_usec[MODE_COUNT][CAUSE_COUNT]; /* as far as this daemon has counted */
	uint64_t counted_usec; /* up to when stopped time has been added up */
	struct episode episodes[CAUSE_COUNT];
	struct account accounts[CAUSE_COUNT];
	struct episode *past; /* the last that have ended, oldest first */
	unsigned past_count;
};

struct jobs {
	struct events *events;
	const struct port_table *ports;
	bool maintenance; /* kept by the holds */
	struct job *table[JOBS_MAX];
	struct job_ranks ranks[JOBS_MAX]; /* as ORDER_CHANGE_RANKS last counted them */
	unsigned end;
	uint64_t stopped_usec[MODE_COUNT][CAUSE_COUNT]; /* since boot */
};

int jobs_init(struct jobs *jobs, struct events *events, const struct port_table *ports);

/* By ID or SLUID. Returns the index, or -1. */
int jobs_find(const struct jobs *jobs, const char *id);

/* The same, adding it if it is new. Returns -1 if there is no room. */
int jobs_index(struct jobs *jobs, const char *id, uint64_t now_usec);

/* The index for a rank of this job and user, or 0 if there is no room for the job. */
unsigned jobs_take_rank(struct jobs *jobs, const char *id, const struct job_facts *rank,
			bool is_new, uint64_t now_usec);

/* Makes the ID and the SLUID, which may be empty, name one job. Returns as jobs_index(). */
int jobs_pair(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec);

/* A prolog. A requeued job has the same ID, and gets an account of its own. */
void jobs_start(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec);

/* Takes what is known of a rank, before it is counted in jobs->ranks. */
void jobs_note_rank(struct jobs *jobs, unsigned index, const struct job_facts *rank);

/* Call it when jobs->ranks has been counted. */
void jobs_follow_ranks(struct jobs *jobs, uint64_t now_usec);

void jobs_begin_run(struct job *job);

/* Whether a prolog has run for it, and no epilog since. */
bool jobs_is_announced(const struct job *job);

/* Whether there is anything to remember about it besides its ranks. */
bool jobs_has_record(const struct job *job);

/* Whether this user may see the job at this index, which may be -1. */
bool jobs_is_visible(const struct jobs *jobs, int index, uid_t uid);

/* These return new arrays of IDs: of the jobs with a rank on the port, and of a user's jobs. */
json_t *jobs_on_port(const struct jobs *jobs, unsigned port);
json_t *jobs_of_user(const struct jobs *jobs, uid_t uid);
