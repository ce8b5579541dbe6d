/*
 * Adds to a graph the dependencies of every way that a packet may take, adaptive choices included.
 */
#pragma once

#include "routes/graph.h"
#include "routes/routing.h"

/*
 * Leaves out the LIDs for which `skipped`, which may be NULL, is set. A choice that loses the
 * packet is damage, if there are remarks to add it to.
 */
void explore(const struct routing *r, const struct traffic *traffic, const bool *skipped,
	     struct graph *g, struct remarks *remarks);
