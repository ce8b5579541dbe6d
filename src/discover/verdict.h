/* What an inspection makes of a process. */
#pragma once

#include <stdbool.h>

enum verdict {
	VERDICT_NO_DEVICE,
	VERDICT_RANK,

	/* It does not use PSM. */
	VERDICT_NO_UD_PAIR,
	VERDICT_NO_PSM3,

	/* It is meant to be left alone. */
	VERDICT_LISTED_USER,
	VERDICT_LISTED_COMMAND,
	VERDICT_LISTED_CGROUP,
	VERDICT_SERVICE,

	/* It cannot be protected. */
	VERDICT_JOB_CONTROL,
	VERDICT_FISH,
	VERDICT_WRAPPER,
	VERDICT_FOREGROUND,
	VERDICT_TRACED,
	VERDICT_OVER_LIMIT,

	/* It may be a rank. */
	VERDICT_STUCK,
	VERDICT_UNDECIDED,
};

/* For ps: why it is not a rank. NULL for a rank. */
const char *verdict_reason(enum verdict verdict);

/* Whether it is, or may be, a PSM process that we would stop in an outage and cannot. */
bool verdict_is_unprotected(enum verdict verdict);

/* Whether it is a PSM process that is meant to be left alone. */
bool verdict_is_exempt(enum verdict verdict);

/* Whether the inspection failed to tell what it is. */
bool verdict_is_undecided(enum verdict verdict);
