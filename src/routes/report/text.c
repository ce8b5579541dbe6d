#include "common/timespan.h"
#include "routes/report/report.h"

/* Switches listed under one heading; JSON has them all. */
#define LISTED_MAX 20

const char *const report_verdicts[] = {
	[VERDICT_CLEAN] = "clean",
	[VERDICT_DIFFERS] = "differs",
	[VERDICT_LOOP] = "loop",
	[VERDICT_BROKEN] = "broken-routes",
};

const struct cause_text report_causes[CAUSE_COUNT] = {
	[CAUSE_NO_TABLE] = { "no-table",
			     "No table: it is empty, as after a reset, or missing from the dump" },
	[CAUSE_NO_ENTRY] = { "no-entry", "No entry for the destination" },
	[CAUSE_DEAD_PORT] = { "dead-port",
			      "Dead port: the entry names a port with no working link" },
	[CAUSE_WRONG_HOST] = { "wrong-host",
			       "Wrong host: the packet is handed to another endpoint" },
	[CAUSE_FORWARDING_LOOP] = { "forwarding-loop",
				    "Forwarding loop: the packet keeps coming back to the switch" },
	[CAUSE_VL15] = { "vl15", "VL15: the path's SL is mapped to the lane that drops data" },
	[CAUSE_NO_VL] = { "no-vl", "No VL: the SL2VL file has no row for the ports" },
	[CAUSE_NO_SL] = { "no-sl",
			  "No SL: the file of path SLs has none for the source on the port" },
	[CAUSE_NO_LID] = { "no-lid", "No LID: the destination on the port has not been given one" },
};

static void print_count(FILE *out, uint64_t n, const char *noun, const char *after)
{
	const char *plural = noun[strlen(noun) - 1] == 'h' ? "es" : "s";

	fprintf(out, "%" PRIu64 " %s%s%s", n, noun, n == 1 ? "" : plural, after);
}

static void print_remarks(FILE *out, const struct remarks *remarks, enum remark_kind kind,
			  const char *label)
{
	if (remarks_find(remarks, kind))
		fputc('\n', out);
	for (size_t i = 0; i < remarks->count; i++)
		if (remarks->all[i].kind == kind) {
			fprintf(out, "%s: ", label);
			remark_print(out, &remarks->all[i]);
		}
}

static void print_inputs(FILE *out, const struct check *c)
{
	const struct fabric *f = &c->routing.fabric;

	print_count(out, f->host_count, "host", "");
	if (f->host_port_count != f->host_count)
		fprintf(out, " with %zu ports", f->host_port_count);
	fputs(", ", out);
	print_count(out, f->switch_count, "switch", "");
	if (f->aggregation_count) {
		fputs(", ", out);
		print_count(out, f->aggregation_count, "aggregation node", "");
	}
	fprintf(out, ", LMC %d\n", c->lmc);

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		const struct dump *dump = &c->dumps[role];
		uint64_t unit = dump->age_usec < USEC_PER_HOUR ? USEC_PER_SEC : USEC_PER_MIN;
		char age[TIMESPAN_SIZE];

		if (dump->file)
			fprintf(out, "  %-10s %s (age %s)\n", check_roles[role].label, dump->name,
				dump->regular ? timespan_format(age, dump->age_usec / unit * unit)
					      : "unknown");
	}
	fputs("Checked ", out);
	print_count(out, c->tally.routes, "route",
		    c->routing.all_paths ? " between hosts and switches" : " between hosts");
	if (c->routing.adaptive.tables) {
		fputs(", with adaptive routing on ", out);
		print_count(out, c->routing.adaptive.switches_in_use, "switch", "");
	}
	if (c->with_multicast) {
		fputs(", and ", out);
		print_count(out, c->groups, "multicast group", "");
	}
	fputs(".\n", out);
}

static void print_endpoint(FILE *out, const struct endpoint *e, unsigned lid)
{
	fprintf(out, "\"%s\" (", e->node->name);
	if (e->port > 1)
		fprintf(out, "port %u, ", e->port);
	fprintf(out, "LID %u)", lid);
}

static void print_witness(FILE *out, const struct fabric *f, const struct witness *w)
{
	const struct endpoint *source = &f->endpoints[w->source];

	print_endpoint(out, source, endpoint_port(source)->lid);
	fputs(" to ", out);
	if (w->destination == NONE)
		fprintf(out, "multicast group 0x%04x", w->lid);
	else
		print_endpoint(out, &f->endpoints[w->destination], w->lid);
}

/* ", ports 1-4, 7" */
static void print_ports(FILE *out, const struct fault *fault)
{
	unsigned count = 0;
	const char *lead;

	for (unsigned p = 0; p <= PORT_MAX; p++)
		count += fault_has_port(fault, p);
	lead = count == 1 ? ", port " : ", ports ";
	for (unsigned p = 0; p <= PORT_MAX; p++) {
		unsigned first = p;

		if (!fault_has_port(fault, p))
			continue;
		while (fault_has_port(fault, p + 1))
			p++;
		fprintf(out, "%s%u", lead, first);
		if (p > first)
			fprintf(out, "-%u", p);
		lead = ", ";
	}
}

static void print_unlisted(FILE *out, size_t count)
{
	if (count > LISTED_MAX)
		fprintf(out, "    and %zu more; --json lists them all\n", count - LISTED_MAX);
}

static void print_faults(FILE *out, const struct check *c)
{
	const struct fault *fault = c->tally.faults, *end = fault + c->tally.fault_count;

	fprintf(out, "\nBroken routes: %" PRIu64 " of %" PRIu64 "\n", c->tally.broken,
		c->tally.routes);
	while (fault < end) {
		enum cause cause = fault->cause;
		size_t count = 0;

		fprintf(out, "  %s\n", report_causes[cause].meaning);
		for (; fault < end && fault->cause == cause; fault++) {
			if (count++ >= LISTED_MAX)
				continue;
			fprintf(out, "    \"%s\" " GUID_FORMAT, fault->node->name,
				fault->node->guid);
			print_ports(out, fault);
			fputs(": ", out);
			print_count(out, fault->routes, "route", " to ");
			print_count(out, fault->lids, "LID", "\n        such as ");
			print_witness(out, &c->routing.fabric, &fault->example);
			fputc('\n', out);
		}
		print_unlisted(out, count);
	}
}

static void print_cycle(FILE *out, const struct check *c)
{
	const struct fabric *f = &c->routing.fabric;
	bool possible = graph_cycle_is_adaptive(&c->graph);

	fputs(possible ? "\nPossible credit loop of " : "\nCredit loop of ", out);
	print_count(out, c->graph.cycle_length, "link",
		    ". Each waits for the next, and the last for the first:\n");
	for (size_t i = 0; i < c->graph.cycle_length; i++) {
		const struct step *step = &c->graph.cycle[i];
		struct crossing x = report_crossing(f, step);

		fprintf(out, "%3zu. \"%s\" " GUID_FORMAT " port %u VL %u -> \"%s\" port %u\n",
			i + 1, x.from->name, x.from->guid, x.out, step->lane.vl, x.to->name, x.in);
		fputs("        because of ", out);
		print_witness(out, f, &step->witness);
		fprintf(out, " on SL %u\n", step->witness.sl);
		if (step->witness.chooser)
			fprintf(out, "        if \"%s\" picks another port of its group %u\n",
				step->witness.chooser->name, step->witness.group);
	}
	if (possible)
		fputs("The static routes alone have no loop. Adaptive routing closes this one, "
		      "unless the\n"
		      "fabric rules those choices out by means that the dump does not show.\n",
		      out);
}

static void print_differences(FILE *out, const struct check *c)
{
	const char *names[2] = { c->dumps[ROLE_UNICAST].name, c->dumps[ROLE_AGAINST].name };

	fprintf(out, "\nFrom %s to %s, the tables differ on ", names[0], names[1]);
	print_count(out, c->difference_count, "switch", c->difference_count ? ":\n" : ".\n");
	for (size_t i = 0; i < c->difference_count; i++) {
		const struct difference *d = &c->differences[i];

		if (!d->node) {
			fprintf(out,
				"    " GUID_FORMAT
				" has a table in %s, but is not in the topology\n",
				d->guid, names[1]);
			continue;
		}
		fprintf(out, "    \"%s\" " GUID_FORMAT, d->node->name, d->guid);
		if (!d->entries[0] || !d->entries[1])
			fprintf(out, " lost its table: no entries in %s, %u in %s\n",
				names[!d->entries[1]], d->entries[0] + d->entries[1],
				names[!d->entries[0]]);
		else
			fprintf(out,
				" changed its table: %u changed, %u lost, %u added, the first at "
				"LID %u\n",
				d->changed, d->lost, d->added, d->first_lid);
	}
}

void report_text(FILE *out, const struct check *c)
{
	print_inputs(out, c);
	print_remarks(out, &c->remarks, REMARK_DAMAGE, "Damaged");
	if (c->tally.broken)
		print_faults(out, c);
	if (c->graph.cycle)
		print_cycle(out, c);
	if (c->dumps[ROLE_AGAINST].file)
		print_differences(out, c);
	print_remarks(out, &c->remarks, REMARK_NOTE, "Note");
	fprintf(out, "\nVerdict: %s\n", report_verdicts[c->verdict]);
}
