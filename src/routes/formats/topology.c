#include "routes/formats/topology.h"

#include <inttypes.h>

#include "routes/formats/noise.h"
#include "routes/formats/topology-lines.h"

static const struct marks marks = {
	.starts = (const char *const[]){ "{ ", NULL },
	.anywhere = (const char *const[]){ "\"S-", "\"H-", "\"R-", "\" lid ", "# lid ",
					   "NodeGUID:", "} LID:", " LOG=", "' - '", NULL },
};

static int parse_line(void *state, struct scan s)
{
	struct topology_parser *t = state;
	int (*parse)(struct topology_parser *, struct scan);

	if (scan_starts(&s, "{") && (scan_starts(&s, "{ ") || scan_find(&s, "Ports:")))
		parse = subnet_list_line;
	else if (netdiscover_claims(t, s))
		parse = netdiscover_line;
	else if (netdiscover_ports_claims(s))
		parse = netdiscover_ports_line;
	/* ibnetdiscover -s tells of each node as it finds it, and lists it again afterwards. */
	else if (scan_starts(&s, "DR path ") &&
		 (scan_find(&s, " -> new ") || scan_find(&s, " -> known ")))
		return 0;
	else
		return noise_line(t->in, s, &marks);

	/* A topology is the output of one command, so nothing else has a place inside it. */
	if (!t->parse)
		noise_allow(t->in);
	else if (t->parse != parse)
		return input_reject(t->in);
	t->parse = parse;
	return noise_forbid(t->in) < 0 ? -EINVAL : parse(t, s);
}

/* ibnetdiscover gives a node's LIDs in its own section, so a section that is missing matters. */
static int check_sections(const struct fabric *f, struct input *in)
{
	for (size_t i = 0; i < f->node_count; i++) {
		const struct node *node = f->nodes[i];
		bool complete = node->name;

		for (unsigned p = 1; p <= node->ports; p++)
			complete &= !node->port[p].peer || node->port[p].listings;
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

/*
 * Two captures in one file would add up to a fabric that has every cable of either. A node may
 * come twice, as ibnetdiscover -g repeats those of a chassis, but then so must all its cables.
 */
static int check_repeats(const struct fabric *f, struct input *in)
{
	for (size_t i = 0; i < f->node_count; i++) {
		const struct node *node = f->nodes[i];
		unsigned times = 0;

		for (unsigned p = 0; p <= node->ports; p++) {
			if (!node->port[p].listings)
				continue;
			if (times && times != node->port[p].listings)
				return remarks_error(
					in->remarks, in->name,
					"\"%s\" is listed more than once, with different cables; "
					"if the file holds several captures, keep only the last",
					node->name);
			times = node->port[p].listings;
		}
	}
	return 0;
}

int topology_read(struct fabric *f, struct input *in)
{
	struct topology_parser t = { .fabric = f, .in = in };
	int r;

	in->flaw = REMARK_ERROR;
	in->is_topology = true;
	r = input_parse(in, parse_line, &t);
	if (r < 0 || (!t.parse && noise_forbid(in) < 0))
		return -EINVAL;
	if (!f->node_count)
		return remarks_error(in->remarks, in->name, "the topology is empty");
	f->states_lmc = t.parse == netdiscover_line;
	f->lacks_node_guids = t.parse == netdiscover_ports_line;
	if (t.parse == netdiscover_line && check_sections(f, in) < 0)
		return -EINVAL;
	if (check_repeats(f, in) < 0)
		return -EINVAL;
	fabric_finish(f);
	if (f->endpoint_count > LID_MAX)
		return remarks_error(in->remarks, in->name,
				     "more ports than InfiniBand's %d unicast LIDs", LID_MAX);
	return 0;
}

int topology_load(struct fabric *f, FILE *file, const char *name, struct remarks *remarks)
{
	struct input in = {
		.file = file, .name = name, .content = TOPOLOGY_CONTENT, .remarks = remarks
	};
	int r;

	input_begin(&in);
	r = topology_read(f, &in);
	input_end(&in);
	return r;
}
