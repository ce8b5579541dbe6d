#include "cli/outages/fleet.h"

#include "common/text.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

void fleet_init(struct fleet *f, int64_t since_msec)
{
	*f = (struct fleet){ since_msec, must(json_object()), .port_numbers = must(json_object()) };
}

char *fleet_printable(struct piece name)
{
	size_t size = TEXT_ESCAPED_SIZE(name.length);
	char *text = must(strndup(name.at, name.length));

	if (strlen(text) == name.length && text_is_escaped(text))
		return text;
	return text_escape(must(realloc(text, size)), size, name.at, name.length);
}

/* Names are numbered in the order in which they are first seen. */
static size_t number_of(json_t *numbers, const char *name)
{
	const json_t *known = json_object_get(numbers, name);
	size_t next = json_object_size(numbers);

	if (known)
		return json_integer_value(known);
	if (json_object_set_new_nocheck(numbers, name, json_integer((json_int_t)next)) < 0)
		out_of_memory();
	return next;
}

static size_t find_port(struct fleet *f, const struct line *l)
{
	char name[sizeof(f->last_name)], *end = name;
	struct fleet_port port = { 0 };
	size_t number;

	*end++ = (char)(l->node.length ?: 1); /* so that no two pairs give one name */
	end = mempcpy(mempcpy(end, l->node.at, l->node.length), l->port.at, l->port.length);
	*end = '\0';
	/* A node's records come one after another. */
	if (f->outage_count && strcmp(name, f->last_name) == 0)
		return f->outages[f->outage_count - 1].port;
	memcpy(f->last_name, name, end + 1 - name);
	number = number_of(f->port_numbers, name);
	if (number == f->port_count) {
		port.node_name = fleet_printable(l->node);
		port.name = fleet_printable(l->port);
		port.node = number_of(f->node_numbers, port.node_name);
		APPEND(f->ports, f->port_count, port);
	}
	return number;
}

/* FNV-1a, and then a mix so that the top byte depends on the last character. */
static uint64_t hash(const void *bytes, size_t length, uint64_t seed)
{
	uint64_t h = 0xcbf29ce484222325 ^ seed;

	for (size_t i = 0; i < length; i++)
		h = (h ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return (h ^ h >> 32) * 0x9e3779b97f4a7c15;
}

static void add_job(struct fleet *f, const struct line_job *job)
{
	size_t outage = f->outage_count - 1;
	/* Ranks of no known job cannot be tied to any others. */
	uint64_t h = job->id.length ? hash(job->id.at, job->id.length, 0)
				    : hash(&outage, sizeof(outage), 1);
	size_t bin = h >> 56;

	APPEND(f->bins[bin].jobs, f->bins[bin].count,
	       (struct fleet_job){
		       .key = h >> 8,
		       .nodes = MIN(job->nodes, UINT16_MAX),
		       .outage = outage,
		       .has_limit = job->has_limit,
		       .exited = job->exited,
		       .survived = job->survived,
		       .was_stopped = job->seconds_stopped > 0,
		       .seconds_before = (float)job->seconds_before,
		       .seconds_affected = (float)job->seconds_affected,
		       .seconds_stopped = (float)(job->seconds_stopped > 0 ? job->seconds_stopped
									   : job->seconds_observed),
	       });
}

const char *fleet_add(struct fleet *f, const struct line *l)
{
	struct fleet_port *port;
	size_t number;

	if ((double)l->start_msec + l->seconds * 1000 < (double)f->since_msec)
		return NULL;
	if (f->port_count == FLEET_PORTS_MAX || f->outage_count == FLEET_OUTAGES_MAX)
		return "a report takes at most 1,048,576 ports and 268,435,456 outages";
	number = find_port(f, l);
	port = &f->ports[number];
	if (l->guid && l->start_msec >= port->guid_msec) {
		port->guid = l->guid;
		port->guid_msec = l->start_msec;
	}
	APPEND(f->outages, f->outage_count,
	       (struct fleet_outage){
		       .start_msec = l->start_msec,
		       .port = number,
		       .seconds = l->seconds,
		       .count = l->count,
		       .kind = l->kind,
		       .ending = l->ending,
		       .job_count = MIN(l->job_count, 7),
		       .observed = l->observed,
		       .came_back_slower = l->came_back_slower,
		       .vague = l->seconds_uncertain * 1000 > FLEET_TOGETHER_MSEC,
	       });
	for (size_t i = 0; l->kind != OUTAGE_PLANNED && i < l->job_count; i++)
		add_job(f, &l->jobs[i]);
	return NULL;
}

static int compare_identity(const struct fleet_outage *a, const struct fleet_outage *b)
{
	return COMPARE((uint64_t)a->start_msec, (uint64_t)b->start_msec) ?: COMPARE(a->port, b->port) ?: COMPARE(a->kind, b->kind);
}

/* Among the versions of one outage, the fullest comes first. */
static int compare_outages(const void *x, const void *y, void *data)
{
	const struct fleet_outage *all = data;
	const struct fleet_outage *a = &all[*(const uint32_t *)x], *b = &all[*(const uint32_t *)y];

	return compare_identity(a, b) ?: COMPARE(b->ending, a->ending) ?: COMPARE(b->seconds, a->seconds) ?: COMPARE(b->job_count, a->job_count);
}

void fleet_finish(struct fleet *f)
{
	uint32_t *order = zeroed(f->outage_count + 1, sizeof(*order));

	for (size_t i = 0; i < f->outage_count; i++)
		order[i] = i;
	qsort_r(order, f->outage_count, sizeof(*order), compare_outages, f->outages);
	for (size_t i = 0; i < f->outage_count; i++) {
		struct fleet_outage *o = &f->outages[order[i]];

		o->repeated =
			i && compare_identity(o, &f->outages[order[f->distinct_count - 1]]) == 0;
		if (!o->repeated)
			order[f->distinct_count++] = order[i];
	}
	f->by_start = order;
}

void fleet_free(struct fleet *f)
{
	for (size_t i = 0; i < f->port_count; i++) {
		free(f->ports[i].node_name);
		free(f->ports[i].name);
	}
	for (size_t i = 0; i < FLEET_JOB_BINS; i++)
		free(f->bins[i].jobs);
	json_decref(f->node_numbers);
	json_decref(f->port_numbers);
	free(f->ports);
	free(f->outages);
	free(f->by_start);
}
