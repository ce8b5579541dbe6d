#include "records/jobs.h"

#include <string.h>

#include "common/clock.h"

/* Accounts kept for an epilog that may never come. */
#define IDLE_JOBS_MAX 128

const char *cause_name(enum cause cause)
{
	return cause == CAUSE_LINK ? "link" : cause == CAUSE_DRILL ? "drill" : "hold";
}

int jobs_init(struct jobs *jobs, struct events *events, const struct port_table *ports)
{
	jobs->events = events;
	jobs->ports = ports;
	jobs->table[0] = calloc(1, sizeof(struct job));
	jobs->end = 1;
	return jobs->table[0] ? 0 : -ENOMEM;
}

int jobs_find(const struct jobs *jobs, const char *id)
{
	if (!id[0])
		return 0;
	for (unsigned i = 1; i < jobs->end; i++) {
		const struct job *job = jobs->table[i];

		if (strcmp(job->id, id) == 0 || strcmp(job->sluid, id) == 0)
			return (int)i;
	}
	return -1;
}

bool jobs_has_record(const struct job *job)
{
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (job->accounts[cause].episodes)
			return true;
	return job->state.causes || (job->sluid[0] && !job->ended);
}

/* A requeued job has the same ID, and an account of its own. */
static void begin_run(struct job *job)
{
	if (job->ended)
		memset(job->accounts, 0, sizeof(job->accounts));
	job->ended = false;
}

/* An unused index, or that of the idle job that matters least. */
static int find_room(struct jobs *jobs, uint64_t now_usec)
{
	int empty = jobs->end < JOBS_MAX ? (int)jobs->end : -1, oldest = -1, idle = 0;

	for (unsigned i = 1; i < jobs->end; i++) {
		const struct job *job = jobs->table[i];

		if (jobs->ranks[i].count || job->state.causes || now_usec < job->pinned_usec)
			continue;
		/* Transitions of its last ranks may still be on their way. */
		if (!jobs_has_record(job) && now_usec - job->used_usec > 10 * USEC_PER_SEC)
			return (int)i;
		/* A job that has started, and has no rank yet, still needs its SLUID. */
		if (job->sluid[0] && !job->ended && empty >= 0)
			continue;
		idle++;
		if (oldest < 0 || job->used_usec < jobs->table[oldest]->used_usec)
			oldest = (int)i;
	}
	return empty < 0 || idle >= IDLE_JOBS_MAX ? oldest : empty;
}

int jobs_index(struct jobs *jobs, const char *id, uint64_t now_usec)
{
	int index = jobs_find(jobs, id);

	if (index < 0) {
		index = find_room(jobs, now_usec);
		if (index < 0)
			return -1;
		if (!jobs->table[index] && !(jobs->table[index] = malloc(sizeof(struct job))))
			return -1;
		*jobs->table[index] = (struct job){ 0 };
		COPY_STRING(jobs->table[index]->id, id);
		jobs->end = MAX(jobs->end, (unsigned)index + 1);
	}
	jobs->table[index]->used_usec = now_usec;
	return index;
}

void jobs_start(struct jobs *jobs, const char *id, const char *sluid, uint64_t now_usec)
{
	int index = jobs_find(jobs, id), by_sluid = sluid[0] ? jobs_find(jobs, sluid) : -1;
	struct job *job;

	/* With PrologFlags=NoHold its ranks can be there first, known by their cgroup's name. */
	if (by_sluid >= 0) {
		/* An earlier run of a requeued job gives up the ID, and goes by its own SLUID. */
		if (index >= 0 && index != by_sluid)
			memcpy(jobs->table[index]->id, jobs->table[index]->sluid,
			       sizeof(job->sluid));
		index = by_sluid;
	} else if (index < 0 && (!sluid[0] || (index = jobs_index(jobs, id, now_usec)) < 0)) {
		return;
	}
	job = jobs->table[index];
	COPY_STRING(job->id, id);
	if (sluid[0])
		COPY_STRING(job->sluid, sluid);
	begin_run(job);
}

static void count_up(struct jobs *jobs, struct job *job, uint64_t usec)
{
	uint64_t span_usec = usec_sub(usec, job->counted_usec);

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		if (!(job->state.stopped & 1 << cause))
			continue;
		job->episodes[cause].stopped_usec += span_usec;
		jobs->stopped_usec[job->state.observed ? MODE_OBSERVE : MODE_ENFORCE][cause] +=
			span_usec;
	}
	job->counted_usec += span_usec;
}

void jobs_count_up(struct jobs *jobs, uint64_t usec)
{
	for (unsigned i = 0; i < jobs->end; i++)
		count_up(jobs, jobs->table[i], usec);
}

struct account jobs_account(const struct job *job, enum cause cause, uint64_t now_usec)
{
	const struct episode *e = &job->episodes[cause];
	struct account a = job->accounts[cause];

	if (e->start_usec) {
		a.episodes++;
		a.affected_usec += usec_sub(now_usec, e->start_usec);
		*(e->observed ? &a.observed_usec : &a.stopped_usec) += e->stopped_usec;
	}
	return a;
}

static void end_episode(struct jobs *jobs, struct job *job, enum cause cause, uint64_t usec)
{
	const struct episode *e = &job->episodes[cause];
	double affected = clock_seconds(usec_sub(usec, e->start_usec));
	char start[EVENT_TIME_SIZE], end[EVENT_TIME_SIZE];
	json_t *fields;

	events_format_time(start, e->start_usec);
	events_format_time(end, usec);
	fields =
		json_pack("{s:s?, s:s?, s:s, s:s, s:s, s:f, s:f, s:s}", "job",
			  job->id[0] ? job->id : NULL, "port", e->port[0] ? e->port : NULL, "start",
			  start, "end", end, "cause", cause_name(cause), "seconds_affected",
			  affected, "seconds_stopped", clock_seconds(e->stopped_usec), "mode",
			  mode_name(e->observed ? MODE_OBSERVE : MODE_ENFORCE));
	json_object_set_new(fields, "drill", json_boolean(cause == CAUSE_DRILL));
	events_emit(jobs->events, EVENT_JOB_OUTAGE, usec, fields,
		    "%s%s: %s%s from %s to %s, affected %.1f s, %s %.1f s",
		    job->id[0] ? "Job " : "Ranks of no known job", job->id,
		    cause == CAUSE_LINK    ? "link outage on "
		    : cause == CAUSE_DRILL ? "drill on "
					   : "hold",
		    e->port, start, end, affected,
		    e->observed ? "in observe mode, would have been stopped" : "stopped",
		    clock_seconds(e->stopped_usec));

	job->accounts[cause] = jobs_account(job, cause, usec);
	job->episodes[cause] = (struct episode){ 0 };
}

void jobs_set_state(struct jobs *jobs, unsigned index, const struct job_state *state, uint64_t usec)
{
	struct job *job = jobs->table[index];

	count_up(jobs, job, usec);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		struct episode *e = &job->episodes[cause];
		bool affected = state->causes & 1 << cause;

		if (e->start_usec && (!affected || e->observed != state->observed))
			end_episode(jobs, job, cause, usec);
		if (e->start_usec || !affected)
			continue;
		begin_run(job); /* there may be no prolog to say so */
		*e = (struct episode){ .start_usec = usec, .observed = state->observed };
		if (cause != CAUSE_HOLD)
			portname_format(e->port, port_table_name(jobs->ports, state->port[cause]));
	}
	job->state = *state;
	job->inherited = false;
	job->used_usec = usec;
	jobs->events->jobs_affected = false;
	for (unsigned i = 0; i < jobs->end; i++)
		jobs->events->jobs_affected |= jobs->table[i]->state.causes != 0;
}

void jobs_settle_inherited(struct jobs *jobs, uint64_t now_usec)
{
	for (unsigned i = 0; i < jobs->end; i++)
		if (jobs->table[i]->inherited)
			jobs_set_state(jobs, i, &(struct job_state){ 0 }, now_usec);
}

json_t *jobs_end(struct jobs *jobs, const char *id, uint64_t now_usec)
{
	static const struct job unaffected;
	int index = jobs_find(jobs, id);
	struct job *job = index > 0 ? jobs->table[index] : NULL;
	char observed[64] = "", planned[80] = "", message[JOB_ID_SIZE + 256];
	uint64_t stopped_usec = 0, observed_usec = 0;
	struct account a[CAUSE_COUNT];
	json_t *fields;

	jobs_count_up(jobs, now_usec);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		a[cause] = jobs_account(job ?: &unaffected, cause, now_usec);
		stopped_usec += a[cause].stopped_usec;
		observed_usec += a[cause].observed_usec;
	}
	if (a[CAUSE_HOLD].episodes || a[CAUSE_DRILL].episodes)
		snprintf(planned, sizeof(planned), ", holds %llu, drills %llu",
			 (unsigned long long)a[CAUSE_HOLD].episodes,
			 (unsigned long long)a[CAUSE_DRILL].episodes);
	if (observed_usec)
		snprintf(observed, sizeof(observed), " (and %.1f s more but for observe mode)",
			 clock_seconds(observed_usec));
	snprintf(message, sizeof(message),
		 "Job %s ended: %llu outage%s lasting %.1f s%s, stopped %.1f s%s", id,
		 (unsigned long long)a[CAUSE_LINK].episodes, a[CAUSE_LINK].episodes == 1 ? "" : "s",
		 clock_seconds(a[CAUSE_LINK].affected_usec), planned, clock_seconds(stopped_usec),
		 observed);

	fields = json_pack(
		"{s:s, s:I, s:I, s:I, s:f, s:f, s:f}", "job", id, "outages",
		(json_int_t)a[CAUSE_LINK].episodes, "holds", (json_int_t)a[CAUSE_HOLD].episodes,
		"drills", (json_int_t)a[CAUSE_DRILL].episodes, "seconds_affected",
		clock_seconds(a[CAUSE_LINK].affected_usec), "seconds_stopped",
		clock_seconds(stopped_usec), "seconds_observed", clock_seconds(observed_usec));
	/* Untroubled jobs are logged, but would crowd the outages out of the history. */
	if (!job || !job->ended)
		events_emit(jobs->events,
			    a[CAUSE_LINK].episodes || planned[0] ? EVENT_JOB_END
								 : EVENT_JOB_END_QUIET,
			    now_usec, json_incref(fields), "%s", message);
	if (job)
		job->ended = true;
	json_object_set_new(fields, "message", json_string(message));
	return fields;
}

json_t *jobs_on_port(const struct jobs *jobs, unsigned port)
{
	json_t *list = json_array();

	for (unsigned i = 1; i < jobs->end; i++)
		if (jobs->ranks[i].ports & PORTSET_OF(port))
			json_array_append_new(list, json_string(jobs->table[i]->id));
	return list;
}
