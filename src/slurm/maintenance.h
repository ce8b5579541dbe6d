/* psm-quiesce-slurm maintenance: planned work on the links of some nodes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "settings/settings.h"

#define EXIT_USAGE 2

struct maintenance_options {
	const char *nodes, *switch_name; /* one of them */
	const char *reason;              /* or NULL */
	uint64_t for_usec;               /* 0: end it */
	bool dry_run, no_wait;
};

/* Returns the exit status. */
int maintenance_run(const struct maintenance_options *o, const struct settings_slurm *s);
