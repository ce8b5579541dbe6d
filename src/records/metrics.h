/* The text of metrics.prom, for node_exporter's textfile collector. */
#pragma once

#include "records/health.h"

/* What the records do not know by themselves. */
struct gauges {
	bool up; /* false when the daemon is about to exit */
	unsigned holds, ranks_unprotected, devices_unprotected;
	bool record_behind;
};

void metrics_print(FILE *out, const struct health *health, const struct snapshot *s,
		   struct gauges gauges);
