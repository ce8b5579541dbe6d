/* All that the dumps say about how packets travel, and who sends them to whom. */
#pragma once

#include "routes/formats/adaptive.h"
#include "routes/formats/lanes.h"
#include "routes/formats/multicast.h"
#include "routes/formats/unicast.h"

struct routing {
	struct fabric fabric;
	struct unicast unicast;
	struct adaptive adaptive;
	struct multicast multicast;
	struct path_sls sls;
	struct sl2vl sl2vl;
	bool all_paths; /* switches and aggregation nodes are endpoints too */
};

/* Endpoints that a switch cannot tell apart, and that are followed as one. */
struct source {
	const uint8_t *sls;  /* its row of path SLs */
	uint32_t sw;         /* where its packets enter; NONE if it is cabled to another host */
	uint32_t count;      /* endpoints that it stands for */
	uint32_t members[2]; /* the second serves when the first is the destination */
	uint16_t dropped;    /* SLs that never leave the host */
	uint8_t in;
};

struct destination {
	uint32_t endpoint;
	unsigned lid;
};

struct traffic {
	size_t endpoint_count;
	struct source *sources;
	size_t source_count;
	uint32_t *source_of; /* by endpoint */
	/*
	 * In the order of LIDs, so that one after another reads the same cache line of each table.
	 */
	struct destination *destinations;
	size_t destination_count;
};

void traffic_init(struct traffic *t, const struct routing *r);
void traffic_free(struct traffic *t);

/* The SLs, a bit for each, on which the source sends to the LID. */
static inline unsigned source_sls(const struct routing *r, const struct source *s, unsigned lid)
{
	return !r->sls.rows ? 1 : s->sls ? r->sls.sets[s->sls[lid]] : 0;
}

/* Whether packets on this SL that enter by either port leave the switch on the same lanes. */
bool routing_treats_alike(const struct routing *r, uint32_t sw, unsigned in, unsigned other_in,
			  unsigned sl);

void routing_free(struct routing *r);
