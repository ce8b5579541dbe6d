/* Multicast: a switch copies a packet to each of the group's ports but the one it came in by. */
#include "routes/formats/alloc.h"
#include "routes/formats/progress.h"
#include "routes/trace.h"

struct flood {
	const struct routing *routing;
	struct graph *graph;
	struct remarks *remarks;
	uint16_t *reached_by; /* by vertex: the MLID that was there last */
	struct lane *pending;
	size_t pending_count;
	struct witness packet;
};

static void note(const struct flood *f, const struct node *node, const char *trouble)
{
	if (f->remarks)
		remarks_note(f->remarks,
			     "multicast group 0x%04x loses packets at switch \"%s\", %s",
			     f->packet.lid, node->name, trouble);
}

/* `from` is the lane that the packet came on, or NULL if it comes from a member. */
static void copy(struct flood *f, uint32_t sw, unsigned in, const struct lane *from)
{
	const struct routing *r = f->routing;
	const struct node *node = r->fabric.switches[sw];
	uint8_t ports[PORT_MAX + 1];
	unsigned count =
		multicast_ports(&r->multicast.tables[sw], f->packet.lid - MLID_FIRST, ports);

	if (!count)
		note(f, node, "which has no entry for it");
	for (unsigned i = 0; i < count; i++) {
		struct lane to = { .channel = node->first_port + ports[i] };
		const struct channel *c = &r->fabric.channels[to.channel];
		uint16_t *reached_by;

		if (!ports[i] || ports[i] == in)
			continue;
		to.vl = sl2vl_hop(&r->sl2vl, sw, in, ports[i], 0);
		if (c->to_switch == NONE && c->to_endpoint == NONE)
			note(f, node, "on a dead port");
		else if (to.vl >= VL_DROP)
			note(f, node, "which has no data VL for SL 0");
		if (c->to_switch == NONE || to.vl >= VL_DROP)
			continue;

		if (from)
			graph_add(f->graph, *from, ports[i], to.vl, &f->packet);
		reached_by = &f->reached_by[graph_vertex(f->graph, to)];
		if (*reached_by != f->packet.lid) {
			*reached_by = f->packet.lid;
			f->pending[f->pending_count++] = to;
		}
	}
}

static void send_from(struct flood *f, uint32_t sw, unsigned in)
{
	const struct fabric *fabric = &f->routing->fabric;

	f->packet.source = fabric->channels[fabric->switches[sw]->first_port + in].to_endpoint;
	if (f->packet.source == NONE ||
	    sl2vl_dropped_at(&f->routing->sl2vl, fabric, &fabric->endpoints[f->packet.source]) & 1)
		return;
	copy(f, sw, in, NULL);
	while (f->pending_count) {
		struct lane lane = f->pending[--f->pending_count];
		const struct channel *c = &fabric->channels[lane.channel];

		copy(f, c->to_switch, c->to_port, &lane);
	}
}

unsigned trace_multicast(const struct routing *r, struct graph *g, struct remarks *remarks)
{
	size_t vertices = VL_DROP * r->fabric.channel_count;
	AUTO_FREE uint16_t *reached_by = zeroed(vertices, sizeof(*reached_by));
	AUTO_FREE struct lane *pending = zeroed(vertices, sizeof(*pending));
	struct flood f = { .routing = r,
			   .graph = g,
			   .remarks = remarks,
			   .reached_by = reached_by,
			   .pending = pending };
	unsigned groups = 0;

	for (unsigned group = 0; group < r->multicast.groups; group++) {
		bool used = false;

		progress_show("Following multicast groups", group, r->multicast.groups);
		f.packet = (struct witness){ .destination = NONE, .lid = MLID_FIRST + group };
		for (uint32_t sw = 0; sw < r->fabric.switch_count; sw++) {
			uint8_t ports[PORT_MAX + 1];
			unsigned count = multicast_ports(&r->multicast.tables[sw], group, ports);

			used |= count > 0;
			for (unsigned i = 0; i < count; i++)
				send_from(&f, sw, ports[i]);
		}
		groups += used;
	}
	return groups;
}
