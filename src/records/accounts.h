/* Each job's account: when it was affected, why, and for how long it was stopped. */
#pragma once

#include "records/jobs.h"

const char *cause_name(enum cause cause);

void accounts_set_state(struct jobs *jobs, unsigned index, const struct job_state *state,
			uint64_t usec);

/* Adds up stopped time to this instant. */
void accounts_count_up(struct jobs *jobs, uint64_t usec);

/* After the first search: ends the inherited episodes that have not been taken up again. */
void accounts_settle_inherited(struct jobs *jobs, uint64_t now_usec);

/* Adds an episode that has ended to the job's past ones. */
void accounts_remember(struct job *job, const struct episode *e);

/* These return the account as a new object. The first is an epilog, and logs it once. */
json_t *accounts_end(struct jobs *jobs, const char *id, uint64_t now_usec);
json_t *accounts_describe(struct jobs *jobs, unsigned index, uint64_t now_usec);
