/* The switches' multicast tables: .mcfdbs, and the output of dump_fts -M and ibroute -M. */
#pragma once

#include "routes/formats/fabric.h"

#define MLID_FIRST 0xc000
#define MLID_LAST 0xfffe

struct multicast_table {
	uint8_t *masks; /* for each group from MLID_FIRST, `width` bytes with a bit for each port */
	unsigned width, groups;
};

struct multicast {
	struct multicast_table *tables; /* by switch */
	size_t count;
	unsigned groups; /* one more than the highest in use, counted from MLID_FIRST */
};

int multicast_read(struct multicast *m, const struct fabric *f, struct input *in);
void multicast_free(struct multicast *m);

/* Lists the ports to which a switch copies a group's packets, and returns how many. */
unsigned multicast_ports(const struct multicast_table *table, unsigned group,
			 uint8_t ports[static PORT_MAX + 1]);
