#include "cli/outages/summary.h"

#include <inttypes.h>
#include <time.h>

#include "cli/outages/analysis.h"
#include "cli/outages/cabling.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

/* The upper ends of the histogram's rows, in seconds. A last row has the rest. */
static const int row_ends[] = {
	1, 5, 13, 30, LIBRARY_LIMIT_SECONDS, 120, 300, RELEASE_SECONDS, 3600
};

static json_t *rounded(double number)
{
	return json_real(number < 1e12 ? (double)(long long)(number * 1000 + 0.5) / 1000 : number);
}

static json_t *time_text(int64_t msec)
{
	time_t seconds = msec / 1000;
	char text[32];
	struct tm tm;

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &tm));
	return json_sprintf("%s.%03dZ", text, (int)(msec % 1000));
}

static json_t *with_cost(json_t *object, const struct cost *c)
{
	AUTO_JSON json_t *more = json_pack(
		"{s:I, s:o, s:I, s:I, s:o, s:o, s:I}", "outages", (json_int_t)c->outages,
		"node_hours", rounded(c->node_seconds / 3600), "jobs", (json_int_t)c->jobs,
		"jobs_exited", (json_int_t)c->jobs_exited, "seconds_down", rounded(c->seconds_down),
		"seconds_longest", rounded(c->longest_seconds), "came_back_slower",
		(json_int_t)c->came_back_slower);

	if (json_object_update(object, more) < 0)
		out_of_memory();
	return object;
}

struct ranked {
	const struct cost *cost;
	const struct fleet_port *port;
};

static int worst_first(const void *x, const void *y)
{
	const struct fleet_port *p = ((const struct ranked *)x)->port,
				*q = ((const struct ranked *)y)->port;
	const struct cost *a = ((const struct ranked *)x)->cost,
			  *b = ((const struct ranked *)y)->cost;
	int order = COMPARE(b->node_seconds, a->node_seconds)
			    ?: COMPARE(b->jobs_exited, a->jobs_exited);

	order = order ?: COMPARE(b->outages, a->outages) ?: COMPARE(b->seconds_down, a->seconds_down);
	return order ?: strverscmp(p->node_name, q->node_name) ?: strverscmp(p->name, q->name);
}

static json_t *list_ports(const struct fleet *f, const struct analysis *a, const json_t *cabling)
{
	struct ranked *order = zeroed(f->port_count + 1, sizeof(*order));
	json_t *list = json_array();
	size_t count = 0;

	for (size_t i = 0; i < f->port_count; i++)
		if (a->cables[i].outages)
			order[count++] = (struct ranked){ &a->cables[i], &f->ports[i] };
	qsort(order, count, sizeof(*order), worst_first);
	for (const struct ranked *r = order; r < order + count; r++) {
		json_t *port = json_pack(
			"{s:s, s:s, s:o?, s:n, s:n, s:n, s:o}", "node", r->port->node_name, "port",
			r->port->name, "guid",
			r->port->guid ? json_sprintf("0x%016" PRIx64, r->port->guid) : NULL,
			"switch", "switch_guid", "switch_port", "last",
			time_text(r->cost->last_msec));

		json_object_update(port, cabling_find(cabling, r->port));
		json_array_append_new(list, with_cost(port, r->cost));
	}
	free(order);
	return list;
}

static int most_ports_first(const void *x, const void *y)
{
	const json_t *a = *(json_t *const *)x, *b = *(json_t *const *)y;

	return COMPARE(json_count(b, "ports"), json_count(a, "ports"))
		       ?: strverscmp(json_text(a, "switch"), json_text(b, "switch"));
}

static void count_switch(json_t *switches, const json_t *place)
{
	const char *guid = json_text(place, "switch_guid");
	json_int_t ports = json_count(json_object_get(switches, guid), "ports");

	json_object_set_new(switches, guid,
			    json_pack("{s:s, s:s, s:I}", "switch", json_text(place, "switch"),
				      "switch_guid", guid, "ports", ports + 1));
}

static json_t *sorted_switches(json_t *switches)
{
	void **order = zeroed(json_object_size(switches) + 1, sizeof(*order));
	json_t *list = json_array(), *item;
	size_t count = 0;
	const char *guid;

	json_object_foreach(switches, guid, item)
		order[count++] = item;
	qsort(order, count, sizeof(*order), most_ports_first);
	for (size_t i = 0; i < count; i++)
		json_array_append(list, order[i]);
	free(order);
	return list;
}

static json_t *list_events(const struct fleet *f, const struct analysis *a, const json_t *cabling)
{
	uint32_t *last_event = zeroed(f->port_count + 1, sizeof(*last_event));
	json_t *list = json_array();

	for (size_t n = 0; n < a->event_count; n++) {
		const struct shared_event *e = &a->events[n];
		AUTO_JSON json_t *switches = json_object();
		AUTO_JSON json_t *seen = json_object();
		json_t *names = json_array();

		for (size_t i = e->from; i <= e->to; i++) {
			const struct fleet_outage *o = &f->outages[f->by_start[i]];
			const struct fleet_port *port = &f->ports[o->port];

			if (!o->event || last_event[o->port] == o->event)
				continue;
			last_event[o->port] = o->event;
			if (cabling_find(cabling, port))
				count_switch(switches, cabling_find(cabling, port));
			if (json_array_size(names) < SUMMARY_NODES_NAMED &&
			    !json_object_get(seen, port->node_name)) {
				json_object_set_new(seen, port->node_name, json_true());
				json_array_append_new(names, json_string(port->node_name));
			}
		}
		json_array_append_new(list,
				      with_cost(json_pack("{s:o, s:I, s:o, s:o}", "start",
							  time_text(e->cost.first_msec), "nodes",
							  (json_int_t)e->nodes, "node_names", names,
							  "switches", sorted_switches(switches)),
						&e->cost));
	}
	free(last_event);
	return list;
}

/* The totals and the histogram, which leave out what was planned. */
static json_t *count_outages(const struct fleet *f)
{
	json_int_t rows[ARRAY_SIZE(row_ends) + 1] = { 0 }, outages = 0, planned = 0, unended = 0;
	const struct fleet_outage *first = NULL, *last = NULL;
	json_t *lengths = json_array();

	for (size_t i = 0; i < f->distinct_count; i++) {
		const struct fleet_outage *o = &f->outages[f->by_start[i]];
		size_t row = 0;

		first = first ?: o;
		last = o;
		planned += o->kind == OUTAGE_PLANNED;
		if (o->kind == OUTAGE_PLANNED)
			continue;
		while (row < ARRAY_SIZE(row_ends) && o->seconds > row_ends[row])
			row++;
		rows[row] += o->count;
		outages += o->count;
		unended += o->ending != ENDING_SEEN;
	}
	for (size_t row = 0; row < ARRAY_SIZE(rows); row++)
		json_array_append_new(
			lengths,
			json_pack("{s:o?, s:I}", "seconds_up_to",
				  row < ARRAY_SIZE(row_ends) ? json_integer(row_ends[row]) : NULL,
				  "outages", rows[row]));
	return json_pack("{s:o?, s:o?, s:I, s:I, s:I, s:I, s:o}", "first",
			 first ? time_text((int64_t)first->start_msec) : NULL, "last",
			 last ? time_text((int64_t)last->start_msec) : NULL, "nodes",
			 (json_int_t)json_object_size(f->node_numbers), "outages", outages,
			 "planned", planned, "end_unseen", unended, "lengths", lengths);
}

static json_t *count_jobs(const struct analysis *a)
{
	static const char *const names[JOB_CLASS_COUNT] = {
		[JOBS_AFFECTED] = "affected",
		[JOBS_EXITED] = "exited",
		[JOBS_ENFORCED] = "enforced",
		[JOBS_SAVED] = "saved",
		[JOBS_EXITED_ENFORCED] = "exited_enforced",
		[JOBS_OBSERVED] = "observed",
		[JOBS_COVERABLE] = "coverable",
		[JOBS_EXITED_OBSERVED] = "exited_observed",
	};
	json_t *jobs = json_pack("{s:o, s:o, s:o}", "node_hours_stopped",
				 rounded(a->stopped_node_seconds / 3600), "node_hours_observed",
				 rounded(a->observed_node_seconds / 3600), "node_hours_coverable",
				 rounded(a->coverable_node_seconds / 3600));

	for (size_t i = 0; i < JOB_CLASS_COUNT; i++)
		json_object_set_new(jobs, names[i], json_integer((json_int_t)a->jobs[i]));
	return jobs;
}

json_t *summary_make(const struct gather *g, const json_t *cabling)
{
	struct fleet *f = g->fleet;
	struct analysis a;
	json_t *summary;

	fleet_finish(f);
	analysis_run(&a, f);
	summary = must(count_outages(f));
	json_object_set_new(summary, "ports", list_ports(f, &a, cabling));
	json_object_set_new(summary, "nodes_for_shared", json_integer(a.nodes_for_event));
	json_object_set_new(summary, "shared", list_events(f, &a, cabling));
	json_object_set_new(summary, "jobs", count_jobs(&a));
	analysis_free(&a);
	json_object_set_new(summary, "input", gather_describe(g));
	return summary;
}
