/* The switches' unicast tables: .fdbs, opensm-lfts.dump, and the output of dump_fts and ibroute. */
#pragma once

#include "routes/formats/fabric.h"

#define NO_PORT 255

struct unicast_table {
	uint8_t *port; /* by LID; NULL if the dump has nothing for the switch */
	uint8_t *seen; /* a bit for each LID that has had a line */
	unsigned size; /* at least fabric.lid_limit */
};

struct unicast {
	struct unicast_table *tables; /* by switch */
	size_t count;
	bool accept_strangers; /* set by the caller: a switch outside the topology is no damage */
	uint64_t *strangers;
	size_t stranger_count;
};

int unicast_read(struct unicast *u, const struct fabric *f, struct input *in);
void unicast_free(struct unicast *u);

static inline unsigned unicast_port(const struct unicast_table *table, unsigned lid)
{
	return lid < table->size ? table->port[lid] : NO_PORT;
}
