/*
 * Reads the ports' link_downed, GUID and rate on a worker, since the driver may ask its firmware.
 */
#pragma once

#include "ports/port-table.h"

struct counters {
	const struct port_table *table;
	/* downed may be -errno. */
	void (*on_read)(void *data, unsigned slot, int64_t downed, const struct sysfs_link *link);
	void *data;
	portset reading, again;
	portset disturbed; /* the owner adds a port that changes, and a new reading takes it out */
};

void counters_read(struct counters *c, portset ports);
