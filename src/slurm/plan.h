/*
 * What one node should do to a job's account. No node leads: each looks at the account now and
 * then, at a time of its own, and writes only if it has fallen behind. Makes no system call.
 */
#pragma once

#include "slurm/account.h"

/* While a pause lasts, the job has this much in hand beyond what it has lost. */
#define PLAN_AHEAD_SECONDS 60
#define PLAN_NEVER (-1)

struct plan_input {
	const struct loss *loss;
	const char *node;
	long long now;
	long long advance_seconds; /* to credit for a pause that is still to come */
	long long max_minutes;
	bool notify;
	long long told_until; /* by this node, whether or not that reached the account */
	bool is_suspended;    /* then Slurm takes no line for the job */
};

struct plan {
	struct account account; /* as it should be, but for its credit */
	long long due_minutes;  /* the credit that the job should have */
	bool write;             /* even if it has that credit */
	bool tell;
	long long look_in_seconds; /* if nothing is written; or PLAN_NEVER */
};

void plan_make(struct plan *p, const struct account *stored, const struct plan_input *in);
