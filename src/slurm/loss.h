/*
 * The time that one job has lost on this node, from the daemon's intervals. Makes no system call.
 */
#pragma once

#include <stddef.h>

#include "common/json.h"

#define LOSS_SPANS_MAX 64

/* In Unix seconds. */
struct span {
	long long from, until;
};

struct loss {
	struct span spans[LOSS_SPANS_MAX];
	size_t span_count;
	bool lasting, is_held;
	/* The latest interval's, and valid as long as the intervals are. */
	const char *cause, *port;
	/* Since when a link has been down with no operator at work on it, or 0; and which. */
	long long unattended_since;
	const char *unattended_port;
};

/*
 * Leaves out what was only observed, what belongs to a run before the one that Slurm started at
 * run_start (0: unknown), and a loss that is over and was shorter than a second in all.
 */
void loss_read(struct loss *l, const json_t *intervals, long long run_start, double now);
