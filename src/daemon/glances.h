/*
 * An OPX rank that is stopped before it has seen its link down never sends again, so the core lets
 * it run for a moment first: a glance. But OPX looks only when it is called, and a rank may compute
 * for minutes. This watches each glancing rank, and has the core prolong the glance for as long as
 * the rank has not looked. Where that cannot be known, the glance simply runs out.
 */
#pragma once

#include <sys/queue.h>

#include "daemon/rank-table.h"
#include "runtime/workers.h"

struct glances {
	struct rank_table *ranks;
	struct workers *workers;

	LIST_HEAD(, glance) list;
	sd_event_source *timer;
	int error; /* why watchpoints were last refused; it is logged once */
};

/* The first two members must be set. */
int glances_init(struct glances *g, sd_event *loop);

/* For when an outage may have reached such a rank. It goes on by itself until none is affected. */
void glances_begin(struct glances *g);
