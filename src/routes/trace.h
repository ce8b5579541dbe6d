/* Follows packets through the tables, and adds the dependencies of those that arrive to a graph. */
#pragma once

#include "routes/graph.h"
#include "routes/routing.h"

enum cause {
	CAUSE_NO_TABLE,
	CAUSE_NO_ENTRY,
	CAUSE_DEAD_PORT,
	CAUSE_WRONG_HOST,
	CAUSE_FORWARDING_LOOP,
	CAUSE_VL15,
	CAUSE_NO_VL,
	CAUSE_NO_SL,
	CAUSE_NO_LID,
	CAUSE_COUNT,
};

/* The routes that fail at one switch for one cause. A route is a source port and a LID. */
struct fault {
	enum cause cause;
	const struct node *node; /* a host only if it is cabled to no switch */
	uint64_t routes;
	unsigned lids;
	uint8_t ports[(NO_PORT + 1) / 8]; /* a bit for each port involved */
	struct witness example;
	uint32_t last_round; /* in which a route was counted; see trace.c */
};

struct tally {
	uint64_t routes, broken;
	struct fault *faults; /* by cause, then the worst first */
	size_t fault_count;
	bool *lid_broken; /* by LID: some route to it is */
};

/* Without a tally, stops as soon as the graph's cycle has all its witnesses. */
void trace_unicast(const struct routing *r, const struct traffic *traffic, struct graph *g,
		   struct tally *tally);
void tally_free(struct tally *tally);

/*
 * Sends from each member of each group, on SL 0. Returns the number of groups; remarks may be NULL.
 */
unsigned trace_multicast(const struct routing *r, struct graph *g, struct remarks *remarks);

static inline bool fault_has_port(const struct fault *fault, unsigned port)
{
	return fault->ports[port / 8] & 1U << port % 8;
}
