/*
 * Unicast, in one round for each destination LID. All the routes to a LID merge into a tree, so
 * each switch is resolved once for each SL, and a packet is followed only until it meets the track
 * of an earlier one.
 */
#include "routes/trace.h"

#include <assert.h>

#include "routes/formats/alloc.h"
#include "routes/formats/progress.h"

/* What becomes of a packet: one of these, or a fault's number above the port that it concerns. */
typedef uint32_t fate_t;
#define ARRIVES UINT32_MAX
#define UNDECIDED (UINT32_MAX - 1)

/* A switch in one round and on one SL. */
struct hop {
	uint32_t round; /* the rest is stale unless this is the current one */
	fate_t fate;    /* of a packet that has been given a lane out */
	uint32_t channel;
	uint32_t next;     /* switch, or NONE */
	uint16_t followed; /* VLs from which the dependencies onward are in the graph */
	uint8_t out;       /* 0 unless the packet leaves by a working cable */
	uint8_t next_in;
};

/* What a round needs of a switch, packed for the cache. */
struct forwarder {
	const uint8_t *table; /* NULL if it has no entry at all */
	uint32_t first_port, ports;
};

struct tracer {
	const struct routing *routing;
	const struct fabric *fabric;
	struct graph *graph;
	struct tally tally;
	struct forwarder *forwarders;
	const struct traffic *traffic;
	struct hop *hops; /* [SL][switch] */
	uint32_t *path;
	uint32_t (*fault_of)[CAUSE_COUNT]; /* by first port: a fault's number plus one, or 0 */
	uint32_t round;
	struct witness packet;
};

static fate_t blame(struct tracer *t, const struct node *node, enum cause cause, unsigned port)
{
	uint32_t *number = &t->fault_of[node->first_port][cause];

	if (!*number) {
		APPEND(t->tally.faults, t->tally.fault_count,
		       (struct fault){ .cause = cause, .node = node });
		*number = t->tally.fault_count;
	}
	return (*number - 1) << 8 | port;
}

static fate_t blame_switch(struct tracer *t, uint32_t sw, enum cause cause, unsigned port)
{
	return blame(t, t->fabric->switches[sw], cause, port);
}

static fate_t blame_lane(struct tracer *t, uint32_t sw, unsigned vl, unsigned port)
{
	return blame_switch(t, sw, vl == VL_DROP ? CAUSE_VL15 : CAUSE_NO_VL, port);
}

/* Faults of an endpoint go to its switch, so that a thousand hosts do not make a thousand lines. */
static fate_t blame_endpoint(struct tracer *t, uint32_t endpoint, enum cause cause)
{
	const struct endpoint *e = &t->fabric->endpoints[endpoint];
	const struct port *port = endpoint_port(e);

	if (e->port && port->peer->kind == NODE_SWITCH)
		return blame(t, port->peer, cause, port->peer_port);
	return blame(t, e->node, cause, e->port);
}

/* Reads the switch's table. The fate stays undecided if the packet goes on to another switch. */
static inline void look_up(struct tracer *t, uint32_t sw, struct hop *hop)
{
	const struct forwarder *f = &t->forwarders[sw];
	unsigned port = f->table ? f->table[t->packet.lid] : NO_PORT;
	const struct channel *c;

	*hop = (struct hop){ .round = t->round, .next = NONE };
	if (port > f->ports) {
		hop->fate = blame_switch(t, sw,
					 port != NO_PORT ? CAUSE_DEAD_PORT
					 : f->table      ? CAUSE_NO_ENTRY
							 : CAUSE_NO_TABLE,
					 port);
		return;
	}
	hop->channel = f->first_port + port;
	c = &t->fabric->channels[hop->channel];
	if (c->to_switch == NONE && c->to_endpoint == NONE) {
		hop->fate = blame_switch(t, sw, CAUSE_DEAD_PORT, port);
		return;
	}
	hop->out = port;
	hop->next = c->to_switch;
	hop->next_in = c->to_port;
	if (c->to_switch != NONE)
		hop->fate = UNDECIDED;
	else if (c->to_endpoint == t->packet.destination)
		hop->fate = ARRIVES;
	else
		hop->fate = blame_switch(t, sw, CAUSE_WRONG_HOST, port);
}

/* A forwarding loop goes to its switch with the lowest GUID, wherever the packet came into it. */
static fate_t blame_circle(struct tracer *t, const struct hop *hops, uint32_t entry)
{
	struct node *const *switches = t->fabric->switches;
	uint32_t lowest = entry;

	for (uint32_t sw = hops[entry].next; sw != entry; sw = hops[sw].next)
		if (switches[sw]->guid < switches[lowest]->guid)
			lowest = sw;
	return blame_switch(t, lowest, CAUSE_FORWARDING_LOOP, hops[lowest].out);
}

/* Decides the fate of this switch, which has been looked up, and of those after it. */
static inline void resolve(struct tracer *t, struct hop *hops, uint32_t sw, unsigned sl)
{
	size_t depth = 0;
	fate_t fate;

	for (;;) {
		const struct hop *hop = &hops[sw];
		struct hop *next = &hops[hop->next];
		bool fresh = next->round != t->round;
		unsigned vl;

		t->path[depth++] = sw;
		sw = hop->next;
		if (fresh)
			look_up(t, sw, next);
		vl = next->out ? sl2vl_hop(&t->routing->sl2vl, sw, hop->next_in, next->out, sl) : 0;
		if (vl >= VL_DROP)
			fate = blame_lane(t, sw, vl, next->out);
		else if (next->fate != UNDECIDED)
			fate = next->fate;
		else if (!fresh && next->followed)
			fate = blame_circle(t, hops, sw);
		else {
			/* While a fate is undecided, `followed` marks the switches on this path. */
			hops[t->path[depth - 1]].followed = next->followed = 1;
			continue;
		}
		break;
	}
	while (depth--) {
		hops[t->path[depth]].fate = fate;
		hops[t->path[depth]].followed = 0;
	}
}

/* Adds the dependencies of a packet that arrives, up to where an earlier one has been. */
static inline void add_dependencies(struct tracer *t, struct hop *hops, struct hop *hop,
				    unsigned vl, unsigned sl)
{
	while (hop->next != NONE && !(hop->followed & 1U << vl)) {
		struct hop *next = &hops[hop->next];
		struct lane from = { hop->channel, vl };

		hop->followed |= 1U << vl;
		if (next->next == NONE)
			break;
		vl = sl2vl_hop(&t->routing->sl2vl, hop->next, hop->next_in, next->out, sl);
		graph_add(t->graph, from, next->out, vl, &t->packet);
		hop = next;
	}
}

static inline fate_t send(struct tracer *t, const struct source *s, unsigned sl)
{
	struct hop *hops = t->hops + sl * t->fabric->switch_count, *hop;
	unsigned vl;

	t->packet.sl = sl;
	if (s->dropped & 1U << sl)
		return blame_endpoint(t, t->packet.source, CAUSE_VL15);
	if (s->sw == NONE) {
		const struct port *port = endpoint_port(&t->fabric->endpoints[t->packet.source]);
		const struct endpoint *to = &t->fabric->endpoints[t->packet.destination];

		return port->peer == to->node && port->peer_port == to->port
			       ? ARRIVES
			       : blame_endpoint(t, t->packet.source, CAUSE_WRONG_HOST);
	}

	hop = &hops[s->sw];
	if (hop->round != t->round)
		look_up(t, s->sw, hop);
	if (!hop->out)
		return hop->fate;
	vl = sl2vl_hop(&t->routing->sl2vl, s->sw, s->in, hop->out, sl);
	if (vl >= VL_DROP)
		return blame_lane(t, s->sw, vl, hop->out);
	if (hop->fate == UNDECIDED)
		resolve(t, hops, s->sw, sl);
	if (hop->fate == ARRIVES)
		add_dependencies(t, hops, hop, vl, sl);
	return hop->fate;
}

static void count_broken(struct tracer *t, fate_t fate, uint32_t routes)
{
	struct fault *fault;
	unsigned port = fate & 0xff;

	assert(t->tally.faults);
	fault = &t->tally.faults[fate >> 8];
	if (!fault->routes)
		fault->example = t->packet;
	fault->routes += routes;
	fault->lids += fault->last_round != t->round;
	fault->last_round = t->round;
	if (port != NO_PORT)
		fault->ports[port / 8] |= 1U << port % 8;
	t->tally.broken += routes;
	t->tally.lid_broken[t->packet.lid] = true;
}

static void run_round(struct tracer *t, uint32_t destination, unsigned lid)
{
	const struct source *sources = t->traffic->sources,
			    *end = sources + t->traffic->source_count;
	const struct source *own = &sources[t->traffic->source_of[destination]];

	t->round++;
	t->packet = (struct witness){ .destination = destination, .lid = lid };
	for (const struct source *s = sources; s < end; s++) {
		uint32_t routes = s->count - (s == own);
		unsigned sls = source_sls(t->routing, s, lid);
		fate_t fate = ARRIVES;

		if (!routes)
			continue;
		t->packet.source = s->members[s->members[0] == destination];
		if (!lid)
			fate = blame_endpoint(t, destination, CAUSE_NO_LID);
		else if (!sls)
			fate = blame_endpoint(t, t->packet.source, CAUSE_NO_SL);
		for (; lid && sls; sls &= sls - 1) {
			fate_t outcome = send(t, s, __builtin_ctz(sls));

			if (fate == ARRIVES)
				fate = outcome;
		}
		if (fate != ARRIVES)
			count_broken(t, fate, routes);
	}
}

static void prepare(struct tracer *t)
{
	const struct fabric *f = t->fabric;

	for (uint32_t sw = 0; sw < f->switch_count; sw++) {
		const struct unicast_table *table = &t->routing->unicast.tables[sw];
		const struct node *node = f->switches[sw];
		unsigned lid = 1;

		while (lid < table->size && table->port[lid] == NO_PORT)
			lid++;
		t->forwarders[sw] = (struct forwarder){ lid < table->size ? table->port : NULL,
							node->first_port, node->ports };
	}
}

static int compare_faults(const void *x, const void *y)
{
	const struct fault *a = x, *b = y;

	if (a->cause != b->cause)
		return a->cause < b->cause ? -1 : 1;
	if (a->routes != b->routes)
		return a->routes > b->routes ? -1 : 1;
	return (a->node->guid > b->node->guid) - (a->node->guid < b->node->guid);
}

/* A fault has no routes if all its packets met another one first. */
static void sort_faults(struct tally *tally)
{
	size_t kept = 0;

	for (size_t i = 0; i < tally->fault_count; i++)
		if (tally->faults[i].routes)
			tally->faults[kept++] = tally->faults[i];
	tally->fault_count = kept;
	if (kept)
		qsort(tally->faults, kept, sizeof(*tally->faults), compare_faults);
}

void trace_unicast(const struct routing *r, const struct traffic *traffic, struct graph *g,
		   struct tally *tally)
{
	const struct fabric *f = &r->fabric;
	const struct destination *destinations = traffic->destinations;
	size_t rounds = traffic->destination_count;
	struct tracer t = {
		.routing = r,
		.fabric = f,
		.graph = g,
		.forwarders = zeroed(f->switch_count, sizeof(*t.forwarders)),
		.traffic = traffic,
		.tally.lid_broken = zeroed(f->lid_limit, sizeof(bool)),
		.hops = zeroed(SL_COUNT * f->switch_count, sizeof(*t.hops)),
		.path = zeroed(f->switch_count + 1, sizeof(*t.path)),
		.fault_of = zeroed(f->port_count, sizeof(*t.fault_of)),
	};

	prepare(&t);
	for (size_t i = 0; i < rounds && (tally || g->unexplained); i++) {
		progress_show(tally ? "Following routes" : "Finding the routes of the loop", i,
			      rounds);
		run_round(&t, destinations[i].endpoint, destinations[i].lid);
		t.tally.routes += traffic->endpoint_count - 1;
	}
	if (tally) {
		sort_faults(&t.tally);
		*tally = t.tally;
	} else {
		tally_free(&t.tally);
	}
	free(t.forwarders);
	free(t.hops);
	free(t.path);
	free(t.fault_of);
}

void tally_free(struct tally *tally)
{
	free(tally->faults);
	free(tally->lid_broken);
}
