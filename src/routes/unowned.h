/*
 * LIDs that the tables route, but that no port in the topology owns. One may be a host that is
 * off, whose entries the subnet manager has kept, or a virtual port. It may as well be a part of
 * the fabric that discovery never reached, and ibnetdiscover says so only on standard error.
 */
#pragma once

#include "routes/graph.h"
#include "routes/routing.h"

struct unowned {
	size_t count;
	struct destination *delivered; /* those that some switch hands to a host or an empty port */
	size_t delivered_count;
	struct source *absentees; /* the empty ports, as hosts that could be there */
	size_t absentee_count;

	/* Where the tables show more behind an empty port than one host, or NULL. */
	const struct node *edge;
	unsigned edge_port;
};

/* Notes them. Fails if they show that the topology's file is cut short. */
int unowned_find(struct unowned *u, const struct routing *r, unsigned lmc, struct remarks *remarks);

/*
 * For a fabric in which nothing wrong was found: fails unless that holds whether or not the LIDs'
 * owners are there. Adds their dependencies to the graph.
 */
int unowned_rule_out(const struct unowned *u, const struct routing *r, const struct traffic *known,
		     struct graph *g, struct remarks *remarks);

void unowned_free(struct unowned *u);
