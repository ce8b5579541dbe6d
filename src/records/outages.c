#include "records/outages.h"

#include <string.h>
#include <sys/utsname.h>

#include "common/clock.h"
#include "common/text.h"
#include "records/accounts.h"
#include "records/outage-jobs.h"

#define RATE_WAIT_USEC (2 * USEC_PER_SEC)
#define REFRESH_USEC (5 * USEC_PER_SEC)
/* An end that fell while no daemon ran is taken as seen if the gap was no longer than this. */
#define GAP_USEC (2 * REFRESH_USEC)
/* An outage is known by its port and its start, which is written to the millisecond. */
#define APART_USEC (2 * USEC_PER_MSEC)

struct outage {
	json_t *record; /* all but what changes while it lasts */
	struct outage_jobs jobs;
	uint64_t start_usec, counted_usec;
	uint64_t until_usec; /* of a hold or a drill: when it will end by itself */
	uint64_t end_usec;   /* 0 while it lasts */
	bool inherited;      /* and it has not yet been found to go on */
	bool unsettled;      /* it has ended, but which ranks are left is not known yet */
	bool awaits_rate, in_force;
	TAILQ_ENTRY(outage) link;
};

void outages_init(struct outages *all, struct jobs *jobs)
{
	all->jobs = jobs;
	TAILQ_INIT(&all->list);
	file_read_boot_id(all->boot);
}

static void forget(struct outages *all, struct outage *o)
{
	TAILQ_REMOVE(&all->list, o, link);
	outage_jobs_free(&o->jobs);
	json_decref(o->record);
	free(o);
}

void outages_free(struct outages *all)
{
	for (struct outage *o = TAILQ_FIRST(&all->list), *next; o; o = next) {
		next = TAILQ_NEXT(o, link);
		forget(all, o);
	}
}

const char *job_outcome_name(enum job_outcome outcome)
{
	return outcome == JOB_EXITED ? "exited" : "survived";
}

/* The one of this scope that has not ended. */
static struct outage *find(const struct outages *all, enum cause cause, int slot, unsigned only)
{
	struct outage *o;

	TAILQ_FOREACH(o, &all->list, link)
		if (!o->end_usec && o->jobs.cause == cause && o->jobs.slot == slot &&
		    o->jobs.only == only)
			return o;
	return NULL;
}

/* Takes the record. */
static struct outage *add(struct outages *all, json_t *record, struct outage_jobs scope,
			  uint64_t usec)
{
	struct outage *o = record ? malloc(sizeof(*o)) : NULL;

	if (!o) {
		json_decref(record);
		return NULL;
	}
	scope.start_usec = usec;
	*o = (struct outage){ record, scope, usec, usec, .until_usec = USEC_NEVER };
	TAILQ_INSERT_TAIL(&all->list, o, link);
	all->changes++;
	return o;
}

static struct outage *begin(struct outages *all, struct outage_jobs scope,
			    const struct outage_drop *d)
{
	char node[TEXT_ESCAPED_SIZE(sizeof(((struct utsname *)0)->nodename))];
	char port[PORTNAME_SIZE], start[EVENT_TIME_SIZE];
	uint64_t *last_usec = &all->last_start_usec[d->slot];
	struct utsname names;
	struct outage *o;

	uname(&names);
	*last_usec = MAX(d->usec, *last_usec + APART_USEC);
	o = add(all,
		json_pack("{s:i, s:s, s:s?, s:s?, s:s, s:f, s:s, s:s, s:s, s:b, s:s?, s:n}",
			  "format", OUTAGE_FORMAT, "node",
			  text_escape(node, sizeof(node), names.nodename, strlen(names.nodename)),
			  "port",
			  scope.slot < 0 ? NULL
					 : portname_format(port, port_table_name(all->jobs->ports,
										 d->slot)),
			  "guid", d->guid[0] ? d->guid : NULL, "start",
			  events_format_time(start, *last_usec), "seconds", 0.0, "cause",
			  cause_name(scope.cause), "mode", mode_name(d->mode), "end", "ongoing",
			  "planned", d->planned, "rate_before", d->rate[0] ? d->rate : NULL,
			  "rate_after"),
		scope, d->usec);
	if (!o)
		return NULL;
	if (scope.only != WHOLE_NODE)
		json_object_set_new(o->record, "only_job",
				    json_string(all->jobs->table[scope.only]->id));
	outage_jobs_follow(&o->jobs, all->jobs, d->usec, all->ranks_known);
	return o;
}

static void count_up(struct outages *all, struct outage *o, uint64_t usec)
{
	if (o->jobs.cause == CAUSE_LINK)
		all->down_usec[o->jobs.slot] += usec_sub(usec, o->counted_usec);
	o->counted_usec = MAX(o->counted_usec, usec);
	outage_jobs_count(&o->jobs, all->jobs, usec);
}

static bool is(const json_t *object, const char *key, const char *text)
{
	return strcmp(json_text(object, key), text) == 0;
}

static void settle(struct outages *all, struct outage *o)
{
	enum mode mode = is(o->record, "mode", "observe") ? MODE_OBSERVE : MODE_ENFORCE;
	AUTO_JSON json_t *entries = NULL;
	json_t *entry;
	size_t i;

	/* Of a job that has gone since the last daemon looked, nobody can say when. */
	for (i = 0; o->unsettled && i < o->jobs.count; i++)
		if (o->jobs.items[i].index >= 0 && !all->jobs->ranks[o->jobs.items[i].index].count)
			o->jobs.items[i].index = -1;
	o->unsettled = false;
	outage_jobs_end(&o->jobs, o->end_usec, !is(o->record, "end", "gone"));

	entries = is(o->record, "cause", "link") ? outage_jobs_describe(&o->jobs) : NULL;
	json_array_foreach(entries, i, entry)
		for (size_t outcome = 0; outcome < JOB_OUTCOME_COUNT; outcome++)
			all->outcomes[mode][outcome] +=
				is(entry, "outcome", job_outcome_name(outcome));
}

static void end(struct outages *all, struct outage *o, uint64_t usec, const char *how)
{
	if (o->inherited && usec_sub(usec, o->counted_usec) > GAP_USEC && usec != o->until_usec) {
		usec = o->counted_usec;
		how = "unknown";
	}
	count_up(all, o, usec);
	o->end_usec = o->counted_usec;
	json_object_set_new(o->record, "end", json_string(how));
	all->changes++;
	o->unsettled = o->inherited;
	if (!o->unsettled)
		settle(all, o);
}

bool outages_take_rate(struct outages *all, unsigned slot, const char *rate)
{
	bool awaited = false;
	struct outage *o;

	TAILQ_FOREACH(o, &all->list, link) {
		if (!o->awaits_rate || o->jobs.slot != (int)slot)
			continue;
		if (rate[0])
			json_object_set_new(o->record, "rate_after", json_string(rate));
		o->awaits_rate = false;
		awaited = true;
	}
	return awaited;
}

static struct outage_jobs users_of(unsigned slot)
{
	return (struct outage_jobs){ CAUSE_LINK, (int)slot, .only = WHOLE_NODE };
}

void outages_port_down(struct outages *all, const struct outage_drop *drop)
{
	struct outage *o = find(all, CAUSE_LINK, (int)drop->slot, WHOLE_NODE);

	if (o) {
		o->inherited &= !all->ranks_known;
		return;
	}
	outages_take_rate(all, drop->slot, "");
	begin(all, users_of(drop->slot), drop);
}

void outages_port_was_down(struct outages *all, const struct outage_drop *drop)
{
	struct outage *o;

	if (!find(all, CAUSE_LINK, (int)drop->slot, WHOLE_NODE) &&
	    (o = begin(all, users_of(drop->slot), drop)))
		o->inherited = true;
}

void outages_port_bounced(struct outages *all, const struct outage_drop *drop, uint64_t count,
			  uint64_t from_usec)
{
	struct outage *o = begin(all, users_of(drop->slot), drop);

	if (!o)
		return;
	json_object_set_new(o->record, "cause", json_string("bounce"));
	json_object_set_new(o->record, "count", json_integer((json_int_t)count));
	json_object_set_new(o->record, "seconds_uncertain",
			    json_real(clock_seconds(drop->usec - from_usec)));
	/* A job that began since may have missed it. */
	for (size_t i = 0; i < o->jobs.count; i++)
		if (all->jobs->table[o->jobs.items[i].index]->facts.start_usec > from_usec)
			o->jobs.items[i].joined_usec = USEC_NEVER;
	end(all, o, drop->usec, "over");
	o->awaits_rate = true;
}

void outages_port_up(struct outages *all, unsigned slot, uint64_t usec)
{
	struct outage *o = find(all, CAUSE_LINK, (int)slot, WHOLE_NODE);

	if (!o)
		return;
	end(all, o, usec, "over");
	o->awaits_rate = true;
}

void outages_port_gone(struct outages *all, unsigned slot, uint64_t usec)
{
	struct outage *o = find(all, CAUSE_LINK, (int)slot, WHOLE_NODE);

	if (o)
		end(all, o, usec, "gone");
}

void outages_port_renamed(struct outages *all, unsigned slot, const char *name)
{
	struct outage *o = find(all, CAUSE_LINK, (int)slot, WHOLE_NODE);

	if (!o)
		return;
	json_object_set_new(o->record, "port", json_string(name));
	all->changes++;
}

void outages_follow_ranks(struct outages *all, uint64_t now_usec)
{
	struct outage *o;

	jobs_follow_ranks(all->jobs, now_usec);
	TAILQ_FOREACH(o, &all->list, link)
		if (!o->end_usec)
			all->changes += outage_jobs_follow(&o->jobs, all->jobs, now_usec,
							   all->ranks_known && !o->inherited);
}

static struct outage *keep_in_force(struct outages *all, struct outage_jobs scope,
				    uint64_t from_usec, uint64_t until_usec, enum mode mode)
{
	struct outage *o = find(all, scope.cause, scope.slot, scope.only);

	o = o
		    ?: begin(all, scope,
			     &(struct outage_drop){ MAX(scope.slot, 0), from_usec, mode, "", "",
						    .planned = true });
	if (o) {
		o->until_usec = until_usec;
		o->in_force = true;
		o->inherited &= !all->ranks_known;
	}
	return o;
}

void outages_follow_orders(struct outages *all, const json_t *holds, const struct snapshot *s)
{
	struct outage *o;
	json_t *hold;
	size_t i;

	TAILQ_FOREACH(o, &all->list, link)
		o->in_force = false;
	json_array_foreach(holds, i, hold) {
		int job = jobs_find(all->jobs, json_text(hold, "job"));
		uint64_t left_usec = outage_usec(hold, "seconds_left");

		o = job < 0 ? NULL
			    : keep_in_force(all,
					    (struct outage_jobs){ CAUSE_HOLD, -1, .only = job },
					    s->usec, s->usec + left_usec, s->mode);
		if (o && json_text(hold, "reason")[0])
			json_object_set(o->record, "reason", json_object_get(hold, "reason"));
	}
	portset_foreach(slot, s->drilled) {
		const struct core_drill *drill = &s->drills[slot];

		keep_in_force(all,
			      (struct outage_jobs){ CAUSE_DRILL, (int)slot, .only = drill->job },
			      drill->from_usec, drill->until_usec, s->mode);
	}
	TAILQ_FOREACH(o, &all->list, link)
		if (!o->end_usec && o->jobs.cause != CAUSE_LINK && !o->in_force)
			end(all, o, MIN(s->usec, o->until_usec), "over");
}

static void print(const struct outages *all, const struct outage *o, FILE *out)
{
	AUTO_JSON json_t *line = json_copy(o->record);

	json_object_set_new(line, "seconds",
			    json_real(clock_seconds(o->counted_usec - o->start_usec)));
	if (!o->end_usec) {
		json_object_set_new(line, "boot", json_string(all->boot));
		json_object_set_new(line, "uptime_usec", json_integer((json_int_t)o->start_usec));
	}
	if (o->jobs.full)
		json_object_set_new(line, "jobs_left_out", json_true());
	json_object_set_new(line, "jobs", outage_jobs_describe(&o->jobs));
	if (json_dumpf(line, out, JSON_FLAGS) == 0)
		fputc('\n', out);
}

uint64_t outages_print(struct outages *all, uint64_t now_usec, FILE *finished, FILE *ongoing)
{
	uint64_t again_usec = USEC_NEVER;

	for (struct outage *o = TAILQ_FIRST(&all->list), *next; o; o = next) {
		next = TAILQ_NEXT(o, link);
		if (!o->end_usec && !o->inherited)
			count_up(all, o, MIN(now_usec, o->until_usec));
		if (o->unsettled && all->ranks_known)
			settle(all, o);
		o->awaits_rate &= now_usec < o->end_usec + RATE_WAIT_USEC;

		if (o->end_usec && !o->unsettled && !o->awaits_rate) {
			print(all, o, finished);
			forget(all, o);
			all->changes++;
			continue;
		}
		print(all, o, ongoing);
		again_usec =
			MIN(again_usec, now_usec + (o->end_usec ? RATE_WAIT_USEC : REFRESH_USEC));
		again_usec = MIN(again_usec, o->end_usec ? USEC_NEVER : o->until_usec);
	}
	return again_usec;
}

static void inherit(struct outages *all, json_t *record)
{
	const char *only = json_text(record, "only_job"), *cause;
	struct outage_jobs scope = { CAUSE_LINK, -1, .only = WHOLE_NODE };
	bool going_on = is(record, "end", "ongoing");
	uint64_t start_usec = MAX(json_count(record, "uptime_usec"), 1);
	struct portname port;
	struct outage *o;
	portset ports = portname_parse(json_text(record, "port"), &port, &cause) == 0
				? port_table_match(all->jobs->ports, &port)
				: 0;
	int job = strlen(only) < JOB_ID_SIZE && text_is_escaped(only)
			  ? jobs_index(all->jobs, only, clock_now_usec())
			  : -1;

	scope.slot = ports ? __builtin_ctzll(ports) : -1;
	scope.cause = is(record, "cause", "hold")    ? CAUSE_HOLD
		      : is(record, "cause", "drill") ? CAUSE_DRILL
						     : CAUSE_LINK;
	scope.only = MAX(job, 0);
	if (going_on &&
	    (!is(record, "boot", all->boot) || job < 0 || (!ports && scope.cause != CAUSE_HOLD))) {
		outage_cut_short(record, !is(record, "boot", all->boot));
		going_on = false;
	}
	json_object_del(record, "boot");
	json_object_del(record, "uptime_usec");
	o = add(all, json_incref(record), scope, start_usec);
	if (!o)
		return;
	o->counted_usec += outage_usec(record, "seconds");
	outage_jobs_inherit(&o->jobs, all->jobs, json_object_get(record, "jobs"), o->counted_usec);
	json_object_del(record, "jobs");
	o->inherited = going_on;
	o->end_usec = going_on ? 0 : o->counted_usec;
}

void outages_inherit(struct outages *all, const char *text, size_t length)
{
	for (const char *p = text; p < text + length;) {
		AUTO_JSON json_t *record = outage_next(&p, text + length);

		if (json_count(record, "format") == OUTAGE_FORMAT)
			inherit(all, record);
	}
}
