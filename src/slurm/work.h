/* What a maintenance command concerns: the nodes, their jobs, and whether those can be held. */
#pragma once

#include "slurm/credit.h"
#include "slurm/maintenance.h"
#include "slurm/reservation.h"

/* A job, or a component of one, that the work affects. */
struct part {
	json_t *row;
	json_t *other_nodes; /* those of its nodes that are not under maintenance */
};

struct work {
	const struct maintenance_options *options;
	struct settings_slurm settings;
	json_t *nodes;
	char *list;
	struct reservation reservation;
	struct credit *jobs;
	struct part *parts;
	size_t job_count, part_count;
	json_t *reports; /* the daemons' answers to which the jobs' intervals belong */
	bool is_renewal; /* the reservation was there */
	bool is_held;    /* and so was a hold, unless the first command died before it made any */
	bool has_failed;
};

/* A signal handler. The work fails at its next step. */
void work_interrupt(int signal);
bool work_is_interrupted(void);
int work_unless_interrupted(void);

/* Runs psm-quiesce with these words on the nodes, and says what they had against it. */
int work_run_on(json_t *nodes, const char *const *words);

/* These change nothing on the cluster. */
int work_find_jobs(struct work *w);
int work_find_earlier_pauses(struct work *w);
void work_list_jobs(const struct work *w);
int work_refuse_gang_scheduling(const struct work *w);
int work_check_daemons(struct work *w);

void work_free(struct work *w);
