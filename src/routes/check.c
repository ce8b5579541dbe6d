#include "routes/check.h"

#include "routes/formats/alloc.h"
#include "routes/formats/topology.h"
#include "routes/lmc.h"

const struct role_text check_roles[ROLE_COUNT] = {
	[ROLE_TOPOLOGY] = { "topology", "topology", "a subnet list or of ibnetdiscover's output",
			    "Reading the topology", 's' },
	[ROLE_UNICAST] = { "unicast", "unicast", "a unicast table", "Reading the unicast tables",
			   'f' },
	[ROLE_MULTICAST] = { "multicast", "multicast", "a multicast table",
			     "Reading the multicast tables", 'm' },
	[ROLE_PATH_SLS] = { "path_sls", "path SLs", "a file of path SLs", "Reading the path SLs",
			    'c' },
	[ROLE_SL2VL] = { "sl2vl", "SL2VL", "an SL2VL table", "Reading the SL2VL tables", 'd' },
	[ROLE_AGAINST] = { "against", "against", "a unicast table",
			   "Reading the second set of tables", 0 },
};

static int compare_with(struct check *c, struct input *in)
{
	struct unicast second = { .accept_strangers = true };
	int r = unicast_read(&second, &c->routing.fabric, in);

	if (r == 0)
		c->difference_count = compare_tables(&c->routing.fabric, &c->routing.unicast,
						     &second, &c->differences);
	unicast_free(&second);
	return r;
}

static int parse(struct check *c, enum role role, struct input *in)
{
	struct routing *r = &c->routing;

	switch (role) {
	case ROLE_TOPOLOGY:
		in->flaw = REMARK_ERROR;
		return topology_read(&r->fabric, in);
	case ROLE_UNICAST:
		return unicast_read(&r->unicast, &r->fabric, in);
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
	if (r == 0 && in.unterminated && !in.cut)
		input_remark(
			&in, REMARK_NOTE,
			"the last line has no newline; the file may have been cut short there");
	input_end(&in);
	return r;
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
	if (!c->tally.routes)
		remarks_note(
			&c->remarks,
			"the topology has fewer than two endpoints, so there is no route to check");
}

int check_run(struct check *c)
{
	struct routing *r = &c->routing;

	for (size_t role = 0; role < ROLE_COUNT; role++)
		if (c->dumps[role].file && read_dump(c, role) < 0)
			return -EINVAL;
	c->lmc = lmc_settle(&r->fabric, &r->unicast, c->lmc, &c->remarks);
	if (c->lmc < 0)
		return -EINVAL;

	graph_init(&c->graph, &r->fabric);
	trace_unicast(r, &c->graph, &c->tally);
	if (c->with_multicast)
		c->groups = trace_multicast(r, &c->graph, &c->remarks);
	if (graph_find_cycle(&c->graph)) {
		trace_unicast(r, &c->graph, NULL);
		if (c->graph.unexplained)
			trace_multicast(r, &c->graph, NULL);
	}
	note_assumptions(c);

	if (c->tally.broken || remarks_find(&c->remarks, REMARK_DAMAGE))
		c->verdict = VERDICT_BROKEN;
	else if (c->graph.cycle)
		c->verdict = VERDICT_LOOP;
	else
		c->verdict = c->difference_count ? VERDICT_DIFFERS : VERDICT_CLEAN;
	return 0;
}

void check_free(struct check *c)
{
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		cleanup_fclose(&c->dumps[role].file);
		free(c->dumps[role].name);
	}
	remarks_free(&c->remarks);
	graph_free(&c->graph);
	free(c->tally.faults);
	free(c->differences);
	unicast_free(&c->routing.unicast);
	multicast_free(&c->routing.multicast);
	path_sls_free(&c->routing.sls);
	sl2vl_free(&c->routing.sl2vl);
	fabric_free(&c->routing.fabric);
}
