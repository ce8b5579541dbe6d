/* The cycle as a Graphviz graph: a box for each switch and an arrow for each step. */
#include "routes/report/report.h"

/* Inside quotes, Graphviz still acts on backslashes and on entities such as &lt;. */
static void print_name(FILE *out, const struct node *node)
{
	for (const char *p = node->name; *p; p++) {
		if (*p == '"' || *p == '\\')
			fputc('\\', out);
		fputc(*p, out);
		if (*p == '&')
			fputs("amp;", out);
	}
}

static void print_step(FILE *out, const struct fabric *f, const struct step *step, size_t number)
{
	struct crossing x = report_crossing(f, step);
	const struct witness *w = &step->witness;

	fprintf(out, "\t\"" GUID_FORMAT "\" [label=\"", x.from->guid);
	print_name(out, x.from);
	fprintf(out, "\\n" GUID_FORMAT "\"];\n", x.from->guid);

	fprintf(out,
		"\t\"" GUID_FORMAT "\" -> \"" GUID_FORMAT
		"\" [label=\"  %zu. port %u to port %u, VL %u\\l  from ",
		x.from->guid, x.to->guid, number, x.out, x.in, step->lane.vl);
	print_name(out, f->endpoints[w->source].node);
	fputs("\\l  to ", out);
	if (w->destination == NONE)
		fprintf(out, "multicast group 0x%04x", w->lid);
	else
		print_name(out, f->endpoints[w->destination].node);
	if (w->chooser) {
		fprintf(out, "\\l  by group %u of ", w->group);
		print_name(out, w->chooser);
	}
	fputs("\\l\"];\n", out);
}

static const char *title(const struct graph *g)
{
	if (graph_cycle_is_adaptive(g))
		return "Possible credit loop, by adaptive routing: each link waits for the next";
	return g->cycle_length ? "Credit loop: each link waits for the next" : "No credit loop";
}

void report_dot(FILE *out, const struct check *c)
{
	fprintf(out,
		"digraph credit_loop {\n"
		"\tgraph [label=\"%s\\nVerdict: %s\\n \", labelloc=t, fontname=Helvetica, "
		"pad=0.2];\n"
		"\tnode [shape=box, style=\"rounded,filled\", fillcolor=gray95, "
		"fontname=Helvetica, fontsize=11];\n"
		"\tedge [color=firebrick, penwidth=1.5, fontname=Helvetica, fontsize=10];\n",
		title(&c->graph), report_verdicts[c->verdict]);
	for (size_t i = 0; i < c->graph.cycle_length; i++)
		print_step(out, &c->routing.fabric, &c->graph.cycle[i], i + 1);
	fputs("}\n", out);
}
