/* metrics.prom, for node_exporter's textfile collector. */
#pragma once

struct daemon;
struct snapshot;

int metrics_write(const struct daemon *d, const struct snapshot *s);
