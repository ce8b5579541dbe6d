#include "routes/routing.h"

#include "routes/formats/alloc.h"

bool routing_treats_alike(const struct routing *r, uint32_t sw, unsigned in, unsigned other_in,
			  unsigned sl)
{
	const struct sl2vl *v = &r->sl2vl;

	for (unsigned out = 1; v->switches && out <= r->fabric.switches[sw]->ports; out++)
		if (sl2vl_hop(v, sw, in, out, sl) != sl2vl_hop(v, sw, other_in, out, sl))
			return false;
	return true;
}

/*
 * Merges the endpoint into one of the sources from `first` on, if every path has SL 0 and it can.
 */
static void add_source(struct traffic *t, const struct routing *r, uint32_t endpoint, uint32_t sw,
		       unsigned in, size_t first)
{
	const struct endpoint *e = &r->fabric.endpoints[endpoint];
	struct source s = {
		.sls = r->sls.rows ? path_sls_row(&r->sls, e) : NULL,
		.sw = sw,
		.count = 1,
		.members = { endpoint },
		.dropped = sl2vl_dropped_at(&r->sl2vl, &r->fabric, e),
		.in = in,
	};

	for (size_t i = first; !r->sls.rows && i < t->source_count; i++) {
		struct source *other = &t->sources[i];

		/* A host that drops its packets is blamed by its own port. */
		if (!((s.dropped | other->dropped) & 1) &&
		    routing_treats_alike(r, sw, in, other->in, 0)) {
			other->members[1] = endpoint;
			other->count++;
			t->source_of[endpoint] = i;
			return;
		}
	}
	t->source_of[endpoint] = t->source_count;
	t->sources[t->source_count++] = s;
}

static void list_sources(struct traffic *t, const struct routing *r)
{
	const struct fabric *f = &r->fabric;

	t->sources = zeroed(t->endpoint_count, sizeof(*t->sources));
	t->source_of = zeroed(t->endpoint_count, sizeof(*t->source_of));
	for (uint32_t sw = 0; sw < f->switch_count; sw++) {
		const struct node *node = f->switches[sw];
		size_t first = t->source_count;

		/* Port 0 comes last, so that the examples given are hosts where they can be. */
		for (unsigned i = 1; i <= node->ports + 1; i++) {
			unsigned in = i % (node->ports + 1);
			uint32_t endpoint = f->channels[node->first_port + in].to_endpoint;

			if (endpoint < t->endpoint_count)
				add_source(t, r, endpoint, sw, in, first);
		}
	}
	for (uint32_t i = 0; i < f->host_port_count; i++)
		if (endpoint_port(&f->endpoints[i])->peer->kind == NODE_HOST)
			add_source(t, r, i, NONE, 0, t->source_count);
}

static int compare_destinations(const void *x, const void *y)
{
	const struct destination *a = x, *b = y;

	return a->lid != b->lid ? (int)a->lid - (int)b->lid : (int)a->endpoint - (int)b->endpoint;
}

static void list_destinations(struct traffic *t, const struct fabric *f)
{
	for (uint32_t i = 0; i < t->endpoint_count; i++) {
		const struct port *port = endpoint_port(&f->endpoints[i]);

		for (unsigned n = 0; n < (port->lid ? 1U << port->lmc : 1); n++)
			APPEND(t->destinations, t->destination_count,
			       (struct destination){ i, port->lid + n });
	}
	if (t->destination_count)
		qsort(t->destinations, t->destination_count, sizeof(*t->destinations),
		      compare_destinations);
}

void traffic_init(struct traffic *t, const struct routing *r)
{
	const struct fabric *f = &r->fabric;

	*t = (struct traffic){ .endpoint_count =
				       r->all_paths ? f->endpoint_count : f->host_port_count };
	list_sources(t, r);
	list_destinations(t, f);
}

void traffic_free(struct traffic *t)
{
	free(t->sources);
	free(t->source_of);
	free(t->destinations);
}

void routing_free(struct routing *r)
{
	unicast_free(&r->unicast);
	adaptive_free(&r->adaptive);
	multicast_free(&r->multicast);
	path_sls_free(&r->sls);
	sl2vl_free(&r->sl2vl);
	fabric_free(&r->fabric);
}
