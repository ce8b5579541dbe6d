#include "routes/check.h"

#include "routes/explore.h"
#include "routes/formats/alloc.h"
#include "routes/formats/topology.h"
#include "routes/lmc.h"

const struct role_text check_roles[ROLE_COUNT] = {
	[ROLE_TOPOLOGY] = { "topology", "topology", TOPOLOGY_CONTENT, "Reading the topology", 's' },
	[ROLE_UNICAST] = { "unicast", "unicast", "a unicast table", "Reading the unicast tables",
			   'f' },
	[ROLE_ADAPTIVE] = { "adaptive", "adaptive", ADAPTIVE_CONTENT,
			    "Reading the adaptive routing tables", 0 },
	[ROLE_MULTICAST] = { "multicast", "multicast", "a multicast table",
			     "Reading the multicast tables", 'm' },
	[ROLE_PATH_SLS] = { "path_sls", "path SLs", "a file of path SLs", "Reading the path SLs",
			    'c' },
	[ROLE_SL2VL] = { "sl2vl", "SL2VL", "an SL2VL table", "Reading the SL2VL tables", 'd' },
	[ROLE_AGAINST] = { "against", "against", "a unicast table",
			   "Reading the second set of tables", 0 },
};

/* A .far file has the static tables too, so it serves wherever they are wanted. */
static int read_tables(struct unicast *u, struct adaptive *a, const struct fabric *f,
		       struct input *in)
{
	int far = input_opens_with(in, ADAPTIVE_OPENING);

	if (far < 0)
		return far;
	return far ? adaptive_read(a, u, f, in) : unicast_read(u, f, in);
}

static int compare_with(struct check *c, struct input *in)
{
	struct unicast second = { .accept_strangers = true };
	struct adaptive unused = { 0 };
	int r = read_tables(&second, &unused, &c->routing.fabric, in);

	if (r == 0)
		c->difference_count = compare_tables(&c->routing.fabric, &c->routing.unicast,
						     &second, &c->differences);
	unicast_free(&second);
	adaptive_free(&unused);
	return r;
}

static int parse(struct check *c, enum role role, struct input *in)
{
	struct routing *r = &c->routing;

	switch (role) {
	case ROLE_TOPOLOGY:
		return topology_read(&r->fabric, in);
	case ROLE_UNICAST:
		return read_tables(&r->unicast, &r->adaptive, &r->fabric, in);
	case ROLE_ADAPTIVE:
		if (r->adaptive.tables)
			return remarks_error(
				&c->remarks, in->name,
				"the unicast tables are from a .far file already; give only one");
		return adaptive_read(&r->adaptive, &r->unicast, &r->fabric, in);
	case ROLE_MULTICAST:
		if (!c->with_multicast)
			in->flaw = REMARK_NOTE;
		return multicast_read(&r->multicast, &r->fabric, in);
	case ROLE_PATH_SLS:
		return path_sls_read(&r->sls, &r->fabric, in);
	case ROLE_SL2VL:
		return sl2vl_read(&r->sl2vl, &r->fabric, in);
	case ROLE_AGAINST:
		return compare_with(c, in);
	case ROLE_COUNT:
		break;
	}
	abort();
}

static int read_dump(struct check *c, enum role role)
{
	const struct dump *dump = &c->dumps[role];
	struct input in = {
		.file = dump->file,
		.name = dump->name,
		.content = check_roles[role].content,
		.activity = check_roles[role].activity,
		.size = dump->size,
		.remarks = &c->remarks,
		.flaw = REMARK_DAMAGE,
	};
	int r;

	input_begin(&in);
	r = parse(c, role, &in);
	if (r == 0 && in.unterminated && !in.cut && !in.stray_line)
		input_remark(
			&in, REMARK_NOTE,
			"the last line has no newline; the file may have been cut short there");
	input_end(&in);
	return r;
}

/* From Switch-IB on, NVIDIA's switches can, and its subnet manager has them do so by default. */
static bool can_route_adaptively(const struct fabric *f)
{
	static const unsigned devices[] = { 0xcb20, 0xcf08, 0xd2f0, 0xd2f2, 0xd2f4 };

	for (size_t i = 0; i < f->switch_count; i++)
		for (size_t d = 0; d < ARRAY_SIZE(devices); d++)
			if (f->switches[i]->device == devices[d])
				return true;
	return false;
}

static void note_assumptions(struct check *c)
{
	bool sls = c->dumps[ROLE_PATH_SLS].file, sl2vl = c->dumps[ROLE_SL2VL].file;

	if (c->graph.cycle && !sls)
		remarks_note(&c->remarks, "no path SLs were given, so every route was put on SL 0. "
					  "lash, dfsssp, nue and torus-2QoS avoid loops with other "
					  "SLs, and need the SL files (-c and -d)");
	if (sls && !sl2vl)
		remarks_note(&c->remarks, "no SL2VL tables were given (-d), so each SL was put on "
					  "the VL of the same number");
	if (c->with_multicast && !c->groups)
		remarks_note(&c->remarks, "there is no multicast group to check; OpenSM's file is "
					  "empty until a port joins one, and before each rewrite");
	if (!c->graph.cycle && !c->routing.adaptive.tables &&
	    can_route_adaptively(&c->routing.fabric))
		remarks_note(
			&c->remarks,
			"only the static routes were checked. If these switches also pick "
			"ports by load, run ibdiagnet -r and check the directory that it writes");
}

/* The switch, on the way that a LID takes from this one, whose table repeats itself there. */
static const struct node *find_repeater(const struct routing *r, const struct node *node,
					unsigned lid)
{
	for (size_t hops = 0; node && node->kind == NODE_SWITCH && hops < r->fabric.switch_count;
	     hops++) {
		const struct unicast_table *table = &r->unicast.tables[node->index];
		unsigned port = unicast_port(table, lid);

		if (unicast_block_repeats(table, lid))
			return node;
		node = port <= node->ports ? node->port[port].peer : NULL;
	}
	return NULL;
}

/* A sound table can repeat itself too, so only a fault that no failed link explains counts. */
static void note_unread_blocks(struct check *c)
{
	for (size_t i = 0; c->routing.unicast.queried && i < c->tally.fault_count; i++) {
		const struct fault *fault = &c->tally.faults[i];
		const struct node *node;

		if (fault->cause != CAUSE_NO_ENTRY && fault->cause != CAUSE_WRONG_HOST &&
		    fault->cause != CAUSE_FORWARDING_LOOP)
			continue;
		node = find_repeater(&c->routing, fault->node, fault->example.lid);
		if (node) {
			remarks_note(&c->remarks,
				     "around LID %u, the table of \"%s\" repeats its previous 64 "
				     "entries, which is what dump_fts prints when a switch stops "
				     "answering. Capture the tables again with 2>&1",
				     fault->example.lid, node->name);
			return;
		}
	}
}

/* Looks for a cycle, and follows the routes again to find those that cause it. */
static void find_loop(struct check *c)
{
	const struct routing *r = &c->routing;

	if (c->graph.cycle || !graph_find_cycle(&c->graph))
		return;
	trace_unicast(r, &c->traffic, &c->graph, NULL);
	if (c->graph.unexplained && c->with_multicast)
		trace_multicast(r, &c->graph, NULL);
	if (c->graph.unexplained)
		explore(r, &c->traffic, c->tally.lid_broken, &c->graph, NULL);
}

/* The static routes come first, so that a certain loop is never reported as a possible one. */
static void follow_routes(struct check *c)
{
	const struct routing *r = &c->routing;

	traffic_init(&c->traffic, r);
	graph_init(&c->graph, &r->fabric);
	trace_unicast(r, &c->traffic, &c->graph, &c->tally);
	if (c->with_multicast)
		c->groups = trace_multicast(r, &c->graph, &c->remarks);
	find_loop(c);
	if (r->adaptive.switches_in_use) {
		explore(r, &c->traffic, c->tally.lid_broken, &c->graph, &c->remarks);
		find_loop(c);
	}
	c->dependencies = c->graph.edge_count;
}

static enum verdict worst_found(const struct check *c)
{
	if (c->tally.broken || remarks_find(&c->remarks, REMARK_DAMAGE))
		return VERDICT_BROKEN;
	if (c->graph.cycle)
		return VERDICT_LOOP;
	return c->difference_count ? VERDICT_DIFFERS : VERDICT_CLEAN;
}

static int reach_verdict(struct check *c)
{
	struct routing *r = &c->routing;
	bool narrowed = false;

	for (size_t role = 0; role < ROLE_COUNT; role++)
		if (c->dumps[role].file && read_dump(c, role) < 0)
			return -EINVAL;
	c->lmc = lmc_settle(&r->fabric, &r->unicast, c->lmc, &narrowed, &c->remarks);
	if (c->lmc < 0 || unowned_find(&c->unowned, r, c->lmc, &c->remarks) < 0)
		return -EINVAL;
	follow_routes(c);
	if (!c->tally.routes)
		return remarks_error(
			&c->remarks, c->dumps[ROLE_TOPOLOGY].name,
			"nothing was checked: the topology has fewer than two host ports with "
			"a link. Was it captured on a host whose own link is down?");
	note_assumptions(c);
	note_unread_blocks(c);
	c->verdict = worst_found(c);

	/* A loop is real whatever else is missing, and nothing in the tables hints that anything
	 * is. */
	if (c->verdict == VERDICT_LOOP && !c->unowned.count)
		remarks_reclass(&c->remarks, REMARK_GAP, REMARK_NOTE);
	if (remarks_find(&c->remarks, REMARK_GAP))
		return -EINVAL;
	if (c->verdict == VERDICT_BROKEN || c->verdict == VERDICT_LOOP)
		return 0;
	/* The LIDs that a low -l leaves without an owner were left out on purpose. */
	if (narrowed && !c->unowned.edge)
		return 0;
	return unowned_rule_out(&c->unowned, r, &c->traffic, &c->graph, &c->remarks);
}

int check_run(struct check *c)
{
	int r = reach_verdict(c);

	/* A gap comes before any error that followed from it, and so is the cause that is given. */
	remarks_reclass(&c->remarks, REMARK_GAP, REMARK_ERROR);
	return r;
}

void check_free(struct check *c)
{
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		cleanup_fclose(&c->dumps[role].file);
		free(c->dumps[role].name);
	}
	remarks_free(&c->remarks);
	graph_free(&c->graph);
	tally_free(&c->tally);
	traffic_free(&c->traffic);
	unowned_free(&c->unowned);
	free(c->differences);
	routing_free(&c->routing);
}
