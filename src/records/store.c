#include "records/store.h"

#include <string.h>

#include "common/file.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/text.h"
#include "records/accounts.h"
#include "runtime/log.h"

/* One member of a structure, under its name in the file. The same rows write it and read it. */
struct member {
	const char *key;
	enum {
		NUMBERS,
		FLAG,
		TEXT
	} type;
	size_t offset, size;
};

#define MEMBER(structure, key, type, member)                                             \
	{                                                                                \
		key, type, offsetof(structure, member), sizeof(((structure *)0)->member) \
	}

static const struct member port_members[] = {
	MEMBER(struct health_port, "outages", NUMBERS, outages),
	MEMBER(struct health_port, "outages_total", NUMBERS, outages_total),
	MEMBER(struct health_port, "recent_usec", NUMBERS, recent_usec),
	MEMBER(struct health_port, "flapping", FLAG, flapping),
	MEMBER(struct health_port, "seen_active", FLAG, seen_active),
	MEMBER(struct health_port, "used", FLAG, used),
	MEMBER(struct health_port, "incidental", FLAG, incidental),
	MEMBER(struct health_port, "link_downed", NUMBERS, downed),
	MEMBER(struct health_port, "link_downed_usec", NUMBERS, downed_usec),
	MEMBER(struct health_port, "seen_since", NUMBERS, seen_since),
	MEMBER(struct health_port, "dropped_usec", NUMBERS, dropped_usec),
	MEMBER(struct health_port, "flapping_until_usec", NUMBERS, flapping_until_usec),
	MEMBER(struct health_port, "guid", TEXT, guid),
	MEMBER(struct health_port, "rate", TEXT, rate),
	MEMBER(struct health_port, "best_rate", TEXT, best_rate),
	MEMBER(struct health_port, "degraded", FLAG, degraded),
	MEMBER(struct health_port, "cleared", FLAG, cleared),
	{ 0 },
};

static const struct member job_members[] = {
	MEMBER(struct job, "id", TEXT, id),
	MEMBER(struct job, "sluid", TEXT, sluid),
	MEMBER(struct job, "owner", NUMBERS, owner),
	MEMBER(struct job, "started", FLAG, started),
	MEMBER(struct job, "ended", FLAG, ended),
	MEMBER(struct job, "counted_usec", NUMBERS, counted_usec),
	{ 0 },
};

static const struct member episode_members[] = {
	MEMBER(struct episode, "start_usec", NUMBERS, start_usec),
	MEMBER(struct episode, "episode_stopped_usec", NUMBERS, stopped_usec),
	MEMBER(struct episode, "end_usec", NUMBERS, end_usec),
	MEMBER(struct episode, "maintenance", FLAG, maintenance),
	MEMBER(struct episode, "observed", FLAG, observed),
	MEMBER(struct episode, "port", TEXT, port),
	{ 0 },
};

static const struct member account_members[] = {
	MEMBER(struct account, "episodes", NUMBERS, episodes),
	MEMBER(struct account, "affected_usec", NUMBERS, affected_usec),
	MEMBER(struct account, "stopped_usec", NUMBERS, stopped_usec),
	MEMBER(struct account, "observed_usec", NUMBERS, observed_usec),
	{ 0 },
};

static const struct member node_members[] = {
	MEMBER(struct records, "enforce_buckets", NUMBERS, health.lengths[MODE_ENFORCE].buckets),
	MEMBER(struct records, "enforce_count", NUMBERS, health.lengths[MODE_ENFORCE].count),
	MEMBER(struct records, "enforce_sum_usec", NUMBERS, health.lengths[MODE_ENFORCE].sum_usec),
	MEMBER(struct records, "enforce_stopped_usec", NUMBERS, jobs.stopped_usec[MODE_ENFORCE]),
	MEMBER(struct records, "observe_buckets", NUMBERS, health.lengths[MODE_OBSERVE].buckets),
	MEMBER(struct records, "observe_count", NUMBERS, health.lengths[MODE_OBSERVE].count),
	MEMBER(struct records, "observe_sum_usec", NUMBERS, health.lengths[MODE_OBSERVE].sum_usec),
	MEMBER(struct records, "observe_stopped_usec", NUMBERS, jobs.stopped_usec[MODE_OBSERVE]),
	MEMBER(struct records, "outcomes", NUMBERS, health.outages.outcomes),
	MEMBER(struct records, "down_usec", NUMBERS, health.outages.down_usec),
	MEMBER(struct records, "held_until_usec", NUMBERS, health.held_until_usec),
	{ 0 },
};

/* One number stands alone; several are an array, less the zeros at its end. */
static json_t *write_numbers(const uint64_t *numbers, size_t count)
{
	json_t *array;

	if (count == 1)
		return json_integer((json_int_t)*numbers);
	array = json_array();
	while (count > 0 && numbers[count - 1] == 0)
		count--;
	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_integer((json_int_t)numbers[i]));
	return array;
}

static json_t *write_members(json_t *object, const struct member *m, const void *structure)
{
	for (; m->key; m++) {
		const void *p = (const char *)structure + m->offset;

		json_object_set_new(object, m->key,
				    m->type == FLAG ? json_boolean(*(const bool *)p)
				    : m->type == TEXT
					    ? json_string(p)
					    : write_numbers(p, m->size / sizeof(uint64_t)));
	}
	return object;
}

static void read_members(const json_t *object, const struct member *m, void *structure)
{
	for (; m->key; m++) {
		const json_t *value = json_object_get(object, m->key);
		const char *text = json_text(object, m->key);
		void *p = (char *)structure + m->offset;

		if (m->type == FLAG)
			*(bool *)p = json_is_true(value);
		if (m->type == TEXT && strlen(text) < m->size && text_is_escaped(text))
			memcpy(p, text, strlen(text) + 1);
		for (size_t i = 0; m->type == NUMBERS && i < m->size / sizeof(uint64_t); i++)
			((uint64_t *)p)[i] = MAX(
				json_integer_value(json_is_array(value) ? json_array_get(value, i)
									: value),
				0);
	}
}

static json_t *write_job(const struct job *job)
{
	json_t *object = write_members(json_object(), job_members, job);
	json_t *past = json_array();

	for (const struct episode *e = job->past; e && e < job->past + job->past_count; e++)
		json_array_append_new(
			past, write_members(json_pack("{s:s}", "cause", cause_name(e->cause)),
					    episode_members, e));
	json_object_set_new(object, "past", past);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		json_t *part;

		if (!job->episodes[cause].start_usec && !job->accounts[cause].episodes)
			continue;
		part = json_pack("{s:b}", "stopped", job->state.stopped & 1 << cause);
		write_members(part, episode_members, &job->episodes[cause]);
		write_members(part, account_members, &job->accounts[cause]);
		json_object_set_new(object, cause_name(cause), part);
	}
	return object;
}

static void read_past(struct job *job, const json_t *object)
{
	struct episode e = { 0 };

	read_members(object, episode_members, &e);
	for (e.cause = 0; e.cause < CAUSE_COUNT; e.cause++)
		if (strcmp(json_text(object, "cause"), cause_name(e.cause)) == 0)
			accounts_remember(job, &e);
}

static void read_job(struct records *r, const json_t *object, uint64_t now_usec)
{
	const char *id = json_text(object, "id");
	int index = strlen(id) < JOB_ID_SIZE && text_is_escaped(id)
			    ? jobs_index(&r->jobs, id, now_usec)
			    : -1;
	struct job *job;
	json_t *past;
	size_t i;

	if (index < 0)
		return;
	job = r->jobs.table[index];
	read_members(object, job_members, job);
	json_array_foreach(json_object_get(object, "past"), i, past)
		read_past(job, past);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		const json_t *part = json_object_get(object, cause_name(cause));

		read_members(part, episode_members, &job->episodes[cause]);
		read_members(part, account_members, &job->accounts[cause]);
		if (!job->episodes[cause].start_usec)
			continue;
		job->episodes[cause].cause = cause;
		job->inherited = r->events.jobs_affected = true;
		job->state.causes |= 1 << cause;
		job->state.stopped |= json_flag(part, "stopped") << cause;
		job->state.observed = job->episodes[cause].observed;
	}
}

static int save_totals(const struct records *r)
{
	AUTO_JSON json_t *all =
		json_pack("{s:i, s:{}, s:[]}", "format", TOTALS_FORMAT, "ports", "jobs");
	AUTO_FREE char *text = NULL;
	char name[PORTNAME_SIZE];

	write_members(all, node_members, r);
	for (unsigned slot = 0; slot < PORTS_MAX; slot++)
		if (port_table_name(r->jobs.ports, slot)->port)
			json_object_set_new(
				json_object_get(all, "ports"),
				portname_format(name, port_table_name(r->jobs.ports, slot)),
				write_members(json_object(), port_members, &r->health.ports[slot]));
	for (unsigned i = 0; i < r->jobs.end; i++)
		if (jobs_has_record(r->jobs.table[i]))
			json_array_append_new(json_object_get(all, "jobs"),
					      write_job(r->jobs.table[i]));

	text = json_dumps(all, JSON_FLAGS);
	return text ? file_replace(TOTALS_PATH, 0600, text, strlen(text)) : -ENOMEM;
}

static int save_metrics(const struct records *r, const struct snapshot *s, struct gauges gauges)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -ENOMEM;
	metrics_print(out, &r->health, s, gauges);
	return fclose(out) == 0 ? file_replace(METRICS_PATH, 0644, text, size) : -ENOMEM;
}

int store_save(struct records *r, const struct snapshot *s, struct gauges gauges)
{
	int error;

	accounts_count_up(&r->jobs, s->usec);
	/* The totals first, so that a crash takes back nothing that the metrics have shown. */
	error = save_totals(r);
	return save_metrics(r, s, gauges) ?: error;
}

int store_init(struct records *r, const struct port_table *ports)
{
	r->health.jobs = &r->jobs;
	outages_init(&r->health.outages, &r->jobs);
	return jobs_init(&r->jobs, &r->events, ports);
}

void store_load(struct records *r, struct port_table *ports, bool still_stopped, uint64_t now_usec)
{
	AUTO_JSON json_t *all = json_load_file(TOTALS_PATH, 0, NULL);
	const char *key, *cause;
	json_t *value;
	size_t i;

	if (json_count(all, "format") != TOTALS_FORMAT) {
		if (access(TOTALS_PATH, F_OK) == 0)
			log_warning(TOTALS_PATH
				    " is damaged or from a later release; counts start afresh");
		return;
	}
	read_members(all, node_members, r);
	json_object_foreach(json_object_get(all, "ports"), key, value) {
		struct portname name;
		int slot = portname_parse(key, &name, &cause) == 0 && name.port
				   ? port_table_slot(ports, &name)
				   : -1;

		if (slot >= 0)
			read_members(value, port_members, &r->health.ports[slot]);
	}
	json_array_foreach(json_object_get(all, "jobs"), i, value)
		read_job(r, value, now_usec);

	if (still_stopped)
		accounts_count_up(&r->jobs, now_usec);
	for (i = 0; i < r->jobs.end; i++)
		r->jobs.table[i]->state.stopped = 0;
}
