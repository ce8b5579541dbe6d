#include "routes/formats/topology.h"

#include <inttypes.h>

static int parse_line(void *state, struct scan s)
{
	struct topology_parser *t = state;
	struct scan port_list = s;
	uint64_t lid;

	/* ibnetdiscover -s tells of each node as it finds it, and lists them all again afterwards.
	 */
	if (scan_starts(&s, "DR path ") &&
	    (scan_find(&s, " -> new ") || scan_find(&s, " -> known ")))
		return 0;
	if (t->parse)
		return t->parse(t, s);

	if (scan_starts(&s, "{"))
		t->parse = subnet_list_line;
	else if (scan_word(&port_list) && scan_decimal(&port_list, &lid) &&
		 scan_decimal(&port_list, &lid))
		t->parse = netdiscover_ports_line;
	else if (scan_starts(&s, "ibwarn: "))
		return input_other_line(t->in);
	else
		t->parse = netdiscover_line;
	return t->parse(t, s);
}

/* ibnetdiscover gives a node's LIDs in its own section, so a section that is missing matters. */
static int check_sections(const struct fabric *f, struct input *in)
{
	for (size_t i = 0; i < f->node_count; i++) {
		const struct node *node = f->nodes[i];
		bool complete = node->name;

		for (unsigned p = 1; p <= node->ports; p++)
			complete &= !node->port[p].peer || node->port[p].listed;
		if (!complete) {
			in->number = node->line;
			input_remark(in, REMARK_ERROR,
				     "the section of node 0x%016" PRIx64
				     " is missing or incomplete; was the file cut short?",
				     node->guid);
			return -EINVAL;
		}
	}
	return 0;
}

int topology_read(struct fabric *f, struct input *in)
{
	struct topology_parser t = { .fabric = f, .in = in };
	int r = input_parse(in, parse_line, &t);

	if (r < 0)
		return r;
	if (!f->node_count)
		return remarks_error(in->remarks, in->name, "the topology is empty");
	f->states_lmc = t.parse == netdiscover_line;
	f->lacks_node_guids = t.parse == netdiscover_ports_line;
	if (t.parse == netdiscover_line && check_sections(f, in) < 0)
		return -EINVAL;
	fabric_finish(f);
	if (f->endpoint_count > LID_MAX)
		return remarks_error(in->remarks, in->name,
				     "more ports than InfiniBand's %d unicast LIDs", LID_MAX);
	return 0;
}
