#include <jansson.h>

#include "common/timespan.h"
#include "routes/formats/alloc.h"
#include "routes/report/report.h"

#define PACK(...) ((json_t *)must(json_pack(__VA_ARGS__)))

/* Jansson's "I" takes exactly this type. */
static json_int_t integer(uint64_t n)
{
	return (json_int_t)n;
}

static json_t *number_if(bool known, uint64_t n)
{
	return known ? must(json_integer(integer(n))) : json_null();
}

static void append(json_t *array, json_t *value)
{
	if (json_array_append_new(array, value) < 0)
		out_of_memory();
}

/* A string, since many readers of JSON keep only 53 bits of a number. */
static json_t *guid_json(uint64_t guid)
{
	char text[sizeof("0x") + 16];

	snprintf(text, sizeof(text), GUID_FORMAT, guid);
	return PACK("s", text);
}

static json_t *remark_json(const struct remark *r)
{
	return PACK("{s:s?, s:o, s:s, s:I}", "file", r->file, "line", number_if(r->line, r->line),
		    "message", r->text, "count", integer(r->count));
}

static json_t *remarks_json(const struct remarks *remarks, enum remark_kind kind)
{
	json_t *all = PACK("[]");

	for (size_t i = 0; i < remarks->count; i++)
		if (remarks->all[i].kind == kind)
			append(all, remark_json(&remarks->all[i]));
	return all;
}

static json_t *files_json(const struct check *c)
{
	json_t *all = PACK("[]");

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		const struct dump *dump = &c->dumps[role];

		if (dump->file)
			append(all, PACK("{s:s, s:s, s:o}", "role", check_roles[role].key, "path",
					 dump->name, "age_seconds",
					 number_if(dump->regular, dump->age_usec / USEC_PER_SEC)));
	}
	return all;
}

static json_t *endpoint_json(const struct endpoint *e)
{
	return PACK("{s:s, s:o, s:i, s:i}", "name", e->node->name, "guid", guid_json(e->node->guid),
		    "port", e->port, "lid", endpoint_port(e)->lid);
}

static json_t *choice_json(const struct witness *w)
{
	if (!w->chooser)
		return json_null();
	return PACK("{s:s, s:o, s:i}", "switch", w->chooser->name, "guid",
		    guid_json(w->chooser->guid), "group", w->group);
}

static json_t *witness_json(const struct fabric *f, const struct witness *w, bool has_sl)
{
	return PACK("{s:o, s:o, s:i, s:o, s:o}", "source", endpoint_json(&f->endpoints[w->source]),
		    "destination",
		    w->destination == NONE ? json_null()
					   : endpoint_json(&f->endpoints[w->destination]),
		    "dlid", w->lid, "sl", number_if(has_sl, w->sl), "choice", choice_json(w));
}

static json_t *faults_json(const struct check *c)
{
	json_t *all = PACK("[]");

	for (size_t i = 0; i < c->tally.fault_count; i++) {
		const struct fault *fault = &c->tally.faults[i];
		bool has_sl = fault->cause != CAUSE_NO_SL && fault->cause != CAUSE_NO_LID;
		json_t *ports = PACK("[]");

		for (unsigned p = 0; p <= PORT_MAX; p++)
			if (fault_has_port(fault, p))
				append(ports, PACK("i", p));
		append(all, PACK("{s:s, s:s, s:o, s:o, s:I, s:i, s:o}", "cause",
				 report_causes[fault->cause].key, "switch", fault->node->name,
				 "guid", guid_json(fault->node->guid), "ports", ports, "routes",
				 integer(fault->routes), "lids", fault->lids, "example",
				 witness_json(&c->routing.fabric, &fault->example, has_sl)));
	}
	return all;
}

static json_t *cycle_json(const struct check *c)
{
	json_t *all = PACK("[]");

	for (size_t i = 0; i < c->graph.cycle_length; i++) {
		const struct step *step = &c->graph.cycle[i];
		struct crossing x = report_crossing(&c->routing.fabric, step);

		append(all, PACK("{s:s, s:o, s:i, s:i, s:i, s:o}", "switch", x.from->name, "guid",
				 guid_json(x.from->guid), "port", x.out, "vl", step->lane.vl,
				 "next_port", x.in, "route",
				 witness_json(&c->routing.fabric, &step->witness, true)));
	}
	return all;
}

static json_t *difference_json(const struct difference *d)
{
	if (!d->node)
		return PACK("{s:s, s:n, s:o}", "kind", "not-in-topology", "switch", "guid",
			    guid_json(d->guid));
	return PACK("{s:s, s:s, s:o, s:i, s:i, s:i, s:i, s:i, s:{s:i, s:o, s:o}}", "kind",
		    d->entries[0] && d->entries[1] ? "changed" : "lost", "switch", d->node->name,
		    "guid", guid_json(d->guid), "entries", d->entries[0], "entries_against",
		    d->entries[1], "changed", d->changed, "lost", d->lost, "added", d->added,
		    "first", "lid", d->first_lid, "port",
		    number_if(d->first_ports[0] != NO_PORT, d->first_ports[0]), "port_against",
		    number_if(d->first_ports[1] != NO_PORT, d->first_ports[1]));
}

static json_t *differences_json(const struct check *c)
{
	json_t *all = PACK("[]");

	for (size_t i = 0; i < c->difference_count; i++)
		append(all, difference_json(&c->differences[i]));
	return all;
}

static void *allocate(size_t size)
{
	return must(malloc(size));
}

/* Whole or not at all, should memory run out. A failed write shows in the stream's error flag. */
static void print(FILE *out, json_t *root)
{
	AUTO_FREE char *text = NULL;

	/* Jansson goes on after some failures of its own allocations, and leaves text out. */
	json_set_alloc_funcs(allocate, free);
	text = must(json_dumps(root, JSON_INDENT(2)));
	json_decref(root);
	fprintf(out, "%s\n", text);
}

static void set(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) < 0)
		out_of_memory();
}

void report_json(FILE *out, const struct check *c)
{
	const struct fabric *f = &c->routing.fabric;
	json_t *root = PACK("{}");

	set(root, "hosts", number_if(true, f->host_count));
	set(root, "host_ports", number_if(true, f->host_port_count));
	set(root, "aggregation_nodes", number_if(true, f->aggregation_count));
	set(root, "switches", number_if(true, f->switch_count));
	set(root, "files", files_json(c));
	set(root, "verdict", PACK("s", report_verdicts[c->verdict]));
	set(root, "lmc", PACK("i", c->lmc));
	set(root, "routes", number_if(true, c->tally.routes));
	set(root, "broken_routes", number_if(true, c->tally.broken));
	set(root, "multicast_groups", number_if(c->with_multicast, c->groups));
	set(root, "adaptive_switches",
	    number_if(c->routing.adaptive.tables, c->routing.adaptive.switches_in_use));
	set(root, "dependencies", number_if(true, c->dependencies));
	set(root, "damage", remarks_json(&c->remarks, REMARK_DAMAGE));
	set(root, "broken", faults_json(c));
	set(root, "loop", cycle_json(c));
	set(root, "loop_is_adaptive", json_boolean(graph_cycle_is_adaptive(&c->graph)));
	set(root, "differences", differences_json(c));
	set(root, "notes", remarks_json(&c->remarks, REMARK_NOTE));
	print(out, root);
}

void report_json_error(FILE *out, const struct remark *error)
{
	print(out, PACK("{s:o}", "error", remark_json(error)));
}

void report_json_out_of_memory(FILE *out)
{
	fputs("{\"error\": {\"file\": null, \"line\": null, \"message\": \"out of memory\", "
	      "\"count\": 1}}\n",
	      out);
}
