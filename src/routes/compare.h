/* --against: how two sets of unicast tables differ. */
#pragma once

#include "routes/formats/unicast.h"

/* How a switch's table in the second set differs from that in the first. */
struct difference {
	uint64_t guid;
	const struct node *node; /* NULL for a stranger, of which nothing more is known */
	unsigned entries[2];
	unsigned lost, added, changed;
	unsigned first_lid, first_ports[2];
};

/* Returns the number of switches that differ, and an array that the caller frees. */
size_t compare_tables(const struct fabric *f, const struct unicast *first,
		      const struct unicast *second, struct difference **differences);
