/*
 * One round for each destination LID. The ways to a LID branch and merge, but all that decides a
 * packet's future is its SL, its switch, and how that switch maps the port it came in by to lanes.
 * So a round visits each such state once, and each cable once from there.
 */
#include "routes/explore.h"

#include "routes/formats/alloc.h"
#include "routes/formats/progress.h"

/* The working ports by which a switch may send this round's LID. */
struct ways {
	struct port_set ports;
	const struct port_group *group;
	unsigned fixed; /* the static port */
};

struct visit {
	uint32_t sw;
	unsigned in;
	const struct node *chooser; /* as in a witness */
	unsigned group;
};

/* What is known about one SL. */
struct level {
	uint32_t *
		state_of; /* by a switch's port as a way in: the first of its ports that is alike */
	uint32_t *leads_to; /* by channel: the state at its far end */
	uint32_t *reached;  /* by state: the last round that was there */
	/* By VL, `words` for each channel: the next switch's ports whose dependency is in the
	 * graph. */
	uint64_t *added[VL_DROP];
};

struct explorer {
	const struct routing *routing;
	const struct fabric *fabric;
	struct graph *graph;
	struct remarks *remarks;
	unsigned words;           /* of a port set, that this fabric's switches need */
	struct port_set *working; /* by switch */
	struct ways *ways;        /* by switch */
	struct level levels[SL_COUNT];
	struct visit *pending;
	size_t pending_count;
	uint32_t round;
	struct witness packet;
};

static struct level *level_of(struct explorer *e, unsigned sl)
{
	const struct fabric *f = e->fabric;
	struct level *level = &e->levels[sl];

	if (level->reached)
		return level;
	level->reached = zeroed(f->channel_count, sizeof(*level->reached));
	level->state_of = zeroed(f->channel_count, sizeof(*level->state_of));
	for (uint32_t i = 0; i < f->channel_count; i++) {
		uint32_t sw = f->channels[i].from, first = f->switches[sw]->first_port;
		unsigned like = 0;

		while (!routing_treats_alike(e->routing, sw, i - first, like, sl))
			like++;
		level->state_of[i] = first + like;
	}
	level->leads_to = zeroed(f->channel_count, sizeof(*level->leads_to));
	for (uint32_t i = 0; i < f->channel_count; i++) {
		const struct channel *c = &f->channels[i];

		if (c->to_switch != NONE)
			level->leads_to[i] =
				level->state_of[f->switches[c->to_switch]->first_port + c->to_port];
	}
	return level;
}

static void look_up_ways(struct explorer *e, unsigned lid)
{
	for (uint32_t sw = 0; sw < e->fabric->switch_count; sw++) {
		struct ways *ways = &e->ways[sw];

		ways->group = adaptive_group(&e->routing->adaptive, sw, lid);
		ways->fixed = unicast_port(&e->routing->unicast.tables[sw], lid);
		ways->ports = ways->group ? ways->group->ports : (struct port_set){ 0 };
		port_set_add(&ways->ports, ways->fixed);
		/* A switch does not pick a port whose link is down. */
		for (unsigned i = 0; i < PORT_SET_WORDS; i++)
			ways->ports.words[i] &= e->working[sw].words[i];
	}
}

static void lose(const struct explorer *e, const struct visit *v, const char *trouble)
{
	if (e->remarks && v->chooser)
		remarks_add(e->remarks, REMARK_DAMAGE, NULL,
			    "adaptive routing can lose packets: by group %u of \"%s\", those for "
			    "LID %u reach \"%s\", which %s",
			    v->group, v->chooser->name, e->packet.lid,
			    e->fabric->switches[v->sw]->name, trouble);
}

/* The packet that is at v, once it has been given this port. */
static inline struct visit choose(const struct explorer *e, struct visit v, unsigned port)
{
	const struct ways *ways = &e->ways[v.sw];

	if (port != ways->fixed) {
		v.chooser = e->fabric->switches[v.sw];
		v.group = ways->group->number;
	}
	return v;
}

static void reach(struct explorer *e, struct level *level, uint32_t state, const struct visit *v)
{
	if (level->reached[state] != e->round) {
		level->reached[state] = e->round;
		e->pending[e->pending_count++] = *v;
	}
}

/* The packet has come to v on this lane, and may leave by any of 64 ports from `first`. */
static void depend(struct explorer *e, struct lane from, const struct visit *v, unsigned first,
		   uint64_t ports)
{
	const struct channel *channels =
		&e->fabric->channels[e->fabric->switches[v->sw]->first_port];

	for (; ports; ports &= ports - 1) {
		unsigned port = first + __builtin_ctzll(ports), vl;
		struct visit chosen = choose(e, *v, port);

		if (channels[port].to_switch == NONE)
			continue;
		vl = sl2vl_hop(&e->routing->sl2vl, v->sw, v->in, port, e->packet.sl);
		e->packet.chooser = chosen.chooser;
		e->packet.group = chosen.group;
		if (vl < VL_DROP)
			graph_add(e->graph, from, port, vl, &e->packet);
	}
}

static void leave(struct explorer *e, struct level *level, const struct visit *v, unsigned port,
		  unsigned vl)
{
	uint32_t channel = e->fabric->switches[v->sw]->first_port + port;
	const struct channel *c = &e->fabric->channels[channel];
	struct visit next = choose(e, *v, port);
	uint64_t *added;

	if (vl >= VL_DROP) {
		lose(e, &next, "has no data VL for them");
		return;
	}
	if (c->to_switch == NONE) {
		if (c->to_endpoint != e->packet.destination)
			lose(e, &next, "hands them to another endpoint");
		return;
	}
	next.sw = c->to_switch;
	next.in = c->to_port;
	if (!level->added[vl])
		level->added[vl] = zeroed(e->fabric->channel_count * e->words, sizeof(*added));
	added = level->added[vl] + (size_t)channel * e->words;
	for (unsigned i = 0; i < e->words; i++) {
		uint64_t fresh = e->ways[next.sw].ports.words[i] & ~added[i];

		if (fresh) {
			added[i] |= fresh;
			depend(e, (struct lane){ channel, vl }, &next, 64 * i, fresh);
		}
	}
	reach(e, level, level->leads_to[channel], &next);
}

/* Nearly always, leave() would find that another packet has been this way and add nothing. */
static inline bool is_trodden(const struct explorer *e, const struct level *level, uint32_t channel,
			      unsigned vl)
{
	uint32_t next = e->fabric->channels[channel].to_switch;
	const uint64_t *added;

	if (next == NONE || vl >= VL_DROP || !level->added[vl] ||
	    level->reached[level->leads_to[channel]] != e->round)
		return false;
	added = level->added[vl] + (size_t)channel * e->words;
	for (unsigned i = 0; i < e->words; i++)
		if (e->ways[next].ports.words[i] & ~added[i])
			return false;
	return true;
}

static void expand(struct explorer *e, struct level *level, const struct visit *v)
{
	uint32_t first = e->fabric->switches[v->sw]->first_port;
	const uint64_t *words = e->ways[v->sw].ports.words;
	uint64_t any = 0;

	for (unsigned i = 0; i < e->words; i++) {
		any |= words[i];
		for (uint64_t left = words[i]; left; left &= left - 1) {
			unsigned port = 64 * i + __builtin_ctzll(left);
			unsigned vl = port ? sl2vl_hop(&e->routing->sl2vl, v->sw, v->in, port,
						       e->packet.sl)
					   : 0;

			if (!is_trodden(e, level, first + port, vl))
				leave(e, level, v, port, vl);
		}
	}
	if (!any)
		lose(e, v, "has no working port for them");
}

static void send(struct explorer *e, const struct source *s, unsigned sl)
{
	struct level *level = level_of(e, sl);

	e->packet.sl = sl;
	reach(e, level, level->state_of[e->fabric->switches[s->sw]->first_port + s->in],
	      &(struct visit){ .sw = s->sw, .in = s->in });
	while (e->pending_count) {
		struct visit v = e->pending[--e->pending_count];

		expand(e, level, &v);
	}
}

static void run_round(struct explorer *e, const struct traffic *t, const struct destination *to)
{
	e->round++;
	e->packet = (struct witness){ .destination = to->endpoint, .lid = to->lid };
	look_up_ways(e, to->lid);
	for (const struct source *s = t->sources; s < t->sources + t->source_count; s++) {
		bool own = s->members[0] == to->endpoint && to->endpoint != NONE;

		if (s->sw == NONE || (own && s->count == 1))
			continue;
		e->packet.source = s->members[own];
		for (unsigned sls = source_sls(e->routing, s, to->lid) & ~s->dropped; sls;
		     sls &= sls - 1)
			send(e, s, __builtin_ctz(sls));
	}
}

void explore(const struct routing *r, const struct traffic *traffic, const bool *skipped,
	     struct graph *g, struct remarks *remarks)
{
	const struct fabric *f = &r->fabric;
	AUTO_FREE struct port_set *working = zeroed(f->switch_count, sizeof(*working));
	AUTO_FREE struct ways *ways = zeroed(f->switch_count, sizeof(*ways));
	AUTO_FREE struct visit *pending = zeroed(f->channel_count, sizeof(*pending));
	struct explorer e = { .routing = r,
			      .fabric = f,
			      .graph = g,
			      .remarks = remarks,
			      .working = working,
			      .ways = ways,
			      .pending = pending };

	for (uint32_t i = 0; i < f->channel_count; i++) {
		const struct channel *c = &f->channels[i];
		unsigned port = i - f->switches[c->from]->first_port;

		if (c->to_switch != NONE || c->to_endpoint != NONE) {
			port_set_add(&working[c->from], port);
			e.words = MAX(e.words, port / 64 + 1);
		}
	}
	for (size_t i = 0; i < traffic->destination_count; i++) {
		const struct destination *to = &traffic->destinations[i];

		progress_show("Following every choice of port", i, traffic->destination_count);
		if (to->lid && !(skipped && skipped[to->lid]))
			run_round(&e, traffic, to);
	}
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		free(e.levels[sl].state_of);
		free(e.levels[sl].leads_to);
		free(e.levels[sl].reached);
		for (unsigned vl = 0; vl < VL_DROP; vl++)
			free(e.levels[sl].added[vl]);
	}
}
