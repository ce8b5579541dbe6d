/* Adaptive routing, from ibdiagnet2's .far file: the ports that a switch may pick for each LID. */
#pragma once

#include "routes/formats/unicast.h"

#define ADAPTIVE_CONTENT "an adaptive routing table in the layout that is understood"

/* The first line of a .far file that is not a comment starts with this. */
#define ADAPTIVE_OPENING "File version:"

#define PORT_SET_WORDS (PORT_MAX / 64 + 1)

struct port_set {
	uint64_t words[PORT_SET_WORDS];
};

struct port_group {
	unsigned number;
	struct port_set ports; /* of all its subgroups */
};

struct adaptive_table {
	struct port_group *groups;
	size_t group_count;
	uint16_t *group_of; /* by LID: an index into groups plus one, or 0 for a static route */
	unsigned size;
};

struct adaptive {
	struct adaptive_table *tables; /* by switch; NULL if there is no file */
	size_t count;
	size_t switches_in_use; /* those with a LID that is not static */
};

/*
 * The file has the static tables too. They fill `u` if that is empty, and must otherwise agree
 * with it. Whatever is not understood is an error.
 */
int adaptive_read(struct adaptive *a, struct unicast *u, const struct fabric *f, struct input *in);
void adaptive_free(struct adaptive *a);

/* NULL if the switch routes the LID statically. */
static inline const struct port_group *adaptive_group(const struct adaptive *a, uint32_t sw,
						      unsigned lid)
{
	const struct adaptive_table *table = a->tables ? &a->tables[sw] : NULL;

	if (!table || lid >= table->size || !table->group_of[lid])
		return NULL;
	return &table->groups[table->group_of[lid] - 1];
}

static inline void port_set_add(struct port_set *set, unsigned port)
{
	set->words[port / 64] |= UINT64_C(1) << port % 64;
}
