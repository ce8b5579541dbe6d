/* Decides, from /proc, whether one process is a rank. It may block, so it runs on a worker. */
#pragma once

#include "common/proctext.h"
#include "discover/nodes.h"
#include "settings/settings.h"

enum verdict {
	VERDICT_NO_NODE,
	VERDICT_RANK,
	VERDICT_NO_UD_PAIR,
	VERDICT_NO_PSM3,
	VERDICT_LISTED_USER,
	VERDICT_LISTED_COMMAND,
	VERDICT_LISTED_CGROUP,
	VERDICT_SERVICE,
	VERDICT_JOB_CONTROL,
	VERDICT_WRAPPER,
	VERDICT_FOREGROUND,
	VERDICT_TRACED,
	VERDICT_OVER_LIMIT,
};

/* What inspections go by. It does not change while one is using it. */
struct rules {
	struct node *nodes;
	int node_count;
	struct portname ports[PORTS_MAX]; /* by slot; port 0 where a slot is empty */
	const struct settings *settings;
};

struct findings {
	enum verdict verdict;
	bool has_uverbs, is_psm3;
	uid_t uid;
	uint64_t start_ticks;
	portset ports;
	struct rank_traits traits;
	char node[NODE_PATH_SIZE];
	char name[PROC_NAME_SIZE]; /* any bytes */
	char job[JOB_ID_SIZE];
};

struct inspection {
	pid_t pid;
	uint64_t asked_usec;
	const struct rules *rules;
	bool pinned; /* the caller has a handle on the process described by findings */

	struct findings findings; /* the earlier ones, and afterwards the new */
	int handle;               /* afterwards: on a rank that the caller had none for, else -1 */
};

/* Returns -ESRCH if the process is gone, or another -errno if there is no telling. */
int inspect(struct inspection *i);

/* For ps: why it is not a rank. */
const char *verdict_reason(enum verdict verdict);

/* Whether it is a PSM job's process that we would stop if we safely could. */
bool verdict_is_unprotected(enum verdict verdict);
