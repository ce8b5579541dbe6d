/* Whether a PSM process is to be left alone. */
#pragma once

#include "common/proctext.h"
#include "discover/verdict.h"
#include "settings/settings.h"

struct candidate {
	pid_t pid;
	int dir; /* in /proc */
	const struct proc_stat *stat;
	const struct proc_status *status;
	const char *cgroups; /* the text of /proc/PID/cgroup */
	bool in_job;         /* even one that has no name */
};

/* Learns where the site's system accounts end. Call it before the first check. */
void exempt_read_login_defs(void);

/* Sets *verdict to VERDICT_RANK, or to the reason for sparing it. Returns 0 or -errno. */
int exempt_check(const struct candidate *c, const struct settings *s, enum verdict *verdict);
