/* The text of metrics.prom, for node_exporter's textfile collector. */
#pragma once

#include "records/health.h"

/* up is false when the daemon is about to exit. */
void metrics_print(FILE *out, const struct health *health, const struct snapshot *s, bool up);
