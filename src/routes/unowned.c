#include "routes/unowned.h"

#include "routes/explore.h"
#include "routes/formats/alloc.h"

#define EDGE "nothing is listed on port %u of \"%s\", where the tables lead to a switch"
#define ADVICE                                                                                  \
	"Capture the topology again with 2>&1 to see whether discovery fails. If that part of " \
	"the fabric is off, have the subnet manager reroute"

static void mark_owned(const struct fabric *f, bool *owned)
{
	for (size_t i = 0; i < f->endpoint_count; i++) {
		const struct port *port = endpoint_port(&f->endpoints[i]);

		if (port->lid)
			memset(owned + port->lid, true, 1U << port->lmc);
	}
}

/* Returns whether any switch routes the LID. lids_behind counts them for each empty port. */
static bool follow(struct unowned *u, const struct routing *r, unsigned lid, unsigned lmc,
		   unsigned *lids_behind)
{
	const struct fabric *f = &r->fabric;
	bool routed = false, delivered = false;
	unsigned exits = 0;

	for (uint32_t sw = 0; sw < f->switch_count; sw++) {
		const struct node *node = f->switches[sw];
		unsigned port = unicast_port(&r->unicast.tables[sw], lid), lids;

		routed |= port != NO_PORT;
		if (!port || port > node->ports || node->port[port].down)
			continue;
		delivered |= f->channels[node->first_port + port].to_switch == NONE;
		if (node->port[port].peer)
			continue;
		lids = ++lids_behind[node->first_port + port];
		if (lids == 1)
			APPEND(u->absentees, u->absentee_count,
			       (struct source){
				       .sw = sw, .in = port, .count = 1, .members = { NONE } });
		/* A host's port has 2^LMC LIDs and one cable. */
		if ((++exits > 1 || lids > 1U << lmc) && !u->edge) {
			u->edge = node;
			u->edge_port = port;
		}
	}
	/* A file of path SLs keeps none for a LID past the limit. */
	if (delivered && (!r->sls.rows || lid < f->lid_limit))
		APPEND(u->delivered, u->delivered_count, (struct destination){ NONE, lid });
	return routed;
}

int unowned_find(struct unowned *u, const struct routing *r, unsigned lmc, struct remarks *remarks)
{
	const struct fabric *f = &r->fabric;
	AUTO_FREE bool *owned = zeroed(LID_MAX + 1 + (1U << LMC_MAX), sizeof(bool));
	AUTO_FREE unsigned *lids_behind = zeroed(f->channel_count, sizeof(*lids_behind));
	unsigned example = 0, size = 0;

	mark_owned(f, owned);
	for (size_t i = 0; i < r->unicast.count; i++)
		size = MAX(size, r->unicast.tables[i].size);
	for (unsigned lid = 1; lid < size && lid <= LID_MAX; lid++)
		if (!owned[lid] && follow(u, r, lid, lmc, lids_behind) && !u->count++)
			example = lid;

	/* Tools list every cable twice or every cable once, so a mix means missing lines. */
	if (u->count && f->listed_twice && f->listed_once)
		return remarks_error(remarks, NULL,
				     "the topology seems cut short: it lists some cables from one "
				     "end only, and no port for LID %u, which the tables route",
				     example);
	if (u->count)
		remarks_note(
			remarks,
			"the tables route %zu LID%s that no port in the topology owns, such as "
			"%u; whether those routes arrive is not checked",
			u->count, u->count == 1 ? "" : "s", example);
	if (u->edge)
		remarks_note(remarks,
			     "discovery stopped short, or a switch went down after the last "
			     "sweep: " EDGE,
			     u->edge_port, u->edge->name);
	return 0;
}

int unowned_rule_out(const struct unowned *u, const struct routing *r, const struct traffic *known,
		     struct graph *g, struct remarks *remarks)
{
	struct traffic among = { .sources = u->absentees,
				 .source_count = u->absentee_count,
				 .destinations = u->delivered,
				 .destination_count = u->delivered_count };
	struct traffic to = among, from = among;

	if (u->edge)
		return remarks_error(remarks, NULL, "the topology is incomplete: " EDGE ". " ADVICE,
				     u->edge_port, u->edge->name);
	if (!u->delivered_count)
		return 0;
	to.sources = known->sources;
	to.source_count = known->source_count;
	from.destinations = known->destinations;
	from.destination_count = u->absentee_count ? known->destination_count : 0;
	explore(r, &among, NULL, g, NULL);
	explore(r, &to, NULL, g, NULL);
	explore(r, &from, NULL, g, NULL);
	if (graph_find_cycle(g))
		return remarks_error(
			remarks, NULL,
			"the topology may be incomplete: the tables route LIDs that it lacks, "
			"such as %u, and hold a credit loop if those are in use. " ADVICE,
			u->delivered[0].lid);
	return 0;
}

void unowned_free(struct unowned *u)
{
	free(u->delivered);
	free(u->absentees);
}
