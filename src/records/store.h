/*
 * All that the daemon records of ports and jobs, and the files that keep it: the totals, which a
 * successor reads, and the metrics.
 */
#pragma once

#include "records/metrics.h"

#define TOTALS_FORMAT 1

struct records {
	struct events events;
	struct jobs jobs;
	struct health health;
};

/* r must be zeroed. */
int store_init(struct records *r, const struct port_table *ports);

/* Replaces the totals and the metrics. */
int store_save(struct records *r, const struct snapshot *s, struct gauges gauges);

/* still_stopped: the ledger showed that the ranks were not resumed while there was no daemon. */
void store_load(struct records *r, struct port_table *ports, bool still_stopped, uint64_t now_usec);
