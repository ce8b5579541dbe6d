/* The switches' unicast tables: .fdbs, opensm-lfts.dump, and the output of dump_fts and ibroute. */
#pragma once

#include "routes/formats/fabric.h"

#define NO_PORT 255

#define UNICAST_SEVERAL_TABLES                                                               \
	"the switch has several tables (PLFT_NUM), as in Dragonfly+; such adaptive routing " \
	"cannot be checked"

struct unicast_table {
	uint8_t *port; /* by LID; NULL if the dump has nothing for the switch */
	uint8_t *seen; /* a bit for each LID that has had a line */
	unsigned size; /* at least fabric.lid_limit */
};

struct unicast {
	struct unicast_table *tables; /* by switch */
	size_t count;
	bool accept_strangers; /* set by the caller: a switch outside the topology is no damage */
	bool queried;          /* the layout is that of dump_fts, which asks the switches */
	uint64_t *strangers;
	size_t stranger_count;
};

int unicast_read(struct unicast *u, const struct fabric *f, struct input *in);
void unicast_free(struct unicast *u);

/*
 * Whether the block of the table that has the LID is a copy of the block before. That is what
 * dump_fts prints for a later block that it could not read, but a sound table can have it too.
 */
bool unicast_block_repeats(const struct unicast_table *table, unsigned lid);

/* For the readers. Gives the table room for every LID that a port could own, if it has none yet. */
void unicast_table_begin(struct unicast_table *table, const struct fabric *f);
void unicast_table_grow(struct unicast_table *table, unsigned lid);

/* Whether the dump has a line for the LID, though perhaps one that gives it no port. */
static inline bool unicast_has_line(const struct unicast_table *table, unsigned lid)
{
	return lid < table->size && table->seen[lid / 8] & 1U << lid % 8;
}

/* The table must have room for the LID. */
static inline void unicast_put(struct unicast_table *table, unsigned lid, unsigned port)
{
	table->seen[lid / 8] |= 1U << lid % 8;
	table->port[lid] = port;
}

static inline void unicast_set(struct unicast_table *table, unsigned lid, unsigned port)
{
	if (lid >= table->size)
		unicast_table_grow(table, lid);
	unicast_put(table, lid, port);
}

static inline unsigned unicast_port(const struct unicast_table *table, unsigned lid)
{
	return lid < table->size ? table->port[lid] : NO_PORT;
}
