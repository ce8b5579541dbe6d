/* Who a process is, and whether that spares it. */
#pragma once

#include "discover/inspect.h"

/* Fills in the user and the job, and turns VERDICT_RANK into an exemption if one applies. */
int exempt_check(int dir, pid_t pid, const struct proc_stat *stat, const struct settings *s,
		 struct findings *f);
