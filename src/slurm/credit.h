/* Carries out a plan: reads a job from Slurm, raises its limits, and tells its owner. */
#pragma once

#include "common/limits.h"
#include "settings/settings.h"
#include "slurm/plan.h"

struct credit {
	/* For the caller to set. */
	char id[JOB_ID_SIZE];
	const json_t *intervals; /* the daemon's; may be NULL with advance_seconds */
	const json_t *uid; /* the ranks', if known: a rank can claim to be of another user's job */
	long long advance_seconds;

	/* From the last pass. */
	json_t *parts; /* as query_job() gives them */
	struct loss loss;
	long long told_until;
	bool has_written; /* in any pass */
	bool wrote;       /* then another pass must follow, to see whether a race undid it */
	long long look_in_seconds;
};

/*
 * -ESRCH: the job is not running, or these intervals are not its own. -ENOTSUP: its AdminComment
 * has no place for the account. Any other -errno is worth another try. See command_failure().
 */
int credit_pass(struct credit *c, const struct settings_slurm *s);

/* Reads parts and loss afresh, and changes nothing. Fails as credit_pass() does. */
int credit_look(struct credit *c);

/* The minutes that a pass would now add to this part's limit. */
long long credit_shortfall(const struct credit *c, const json_t *part,
			   const struct settings_slurm *s);

/* Whether an earlier pause or advance has been booked for the job. */
bool credit_has_account(const struct credit *c);

/* Whether max_credit leaves room for all of advance_seconds. */
bool credit_covers_advance(const struct credit *c, const struct settings_slurm *s);

/* Writes "psm-quiesce: TEXT" to the job's output, or to its terminal. */
int credit_notify(const struct credit *c, const char *text);
