/* How a rank stands and what happens to it next, as status and ps tell it. */
#pragma once

#include "common/json.h"
#include "signaller/snapshot.h"

/* From the least remarkable to the most. A job is shown by the highest among its ranks. */
enum standing {
	STANDING_RUNNING,
	STANDING_SUSPENDED,
	STANDING_LEFT_RUNNING,
	STANDING_RELEASED,
	STANDING_RUN_PERIOD,
	STANDING_GRACE,
	STANDING_THEIRS,
	STANDING_UNSTOPPABLE,
	STANDING_WOULD_STOP,
	STANDING_STOPPED,
};

/* By the snapshot alone, which does not show a suspension. */
enum standing standing_of(const struct snapshot *s, const struct core_rank *r);

/*
 * Sets state, cause, library, policy and next. Looks in /proc at a rank that we have not stopped.
 */
void standing_describe(json_t *object, const struct snapshot *s, const struct core_rank *r);
