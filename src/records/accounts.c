#include "records/accounts.h"

#include <inttypes.h>
#include <string.h>

#include "common/clock.h"
#include "common/json.h"

const char *cause_name(enum cause cause)
{
	return cause == CAUSE_LINK ? "link" : cause == CAUSE_DRILL ? "drill" : "hold";
}

static void count_up(struct jobs *jobs, struct job *job, uint64_t usec)
{
	uint64_t span_usec = usec_sub(usec, job->counted_usec);
	enum mode mode = job->state.observed ? MODE_OBSERVE : MODE_ENFORCE;

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		if (!(job->state.stopped & 1 << cause))
			continue;
		job->episodes[cause].stopped_usec += span_usec;
		job->stopped_usec[mode][cause] += span_usec;
		jobs->stopped_usec[mode][cause] += span_usec;
	}
	job->counted_usec += span_usec;
}

void accounts_count_up(struct jobs *jobs, uint64_t usec)
{
	for (unsigned i = 0; i < jobs->end; i++)
		count_up(jobs, jobs->table[i], usec);
}

/* With the episode in progress. */
static struct account account_of(const struct job *job, enum cause cause, uint64_t now_usec)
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

void accounts_remember(struct job *job, const struct episode *e)
{
	struct episode *past;

	if (job->past_count == JOB_PAST_MAX)
		memmove(job->past, job->past + 1, --job->past_count * sizeof(*e));
	past = reallocarray(job->past, job->past_count + 1, sizeof(*e));
	if (!past)
		return;
	job->past = past;
	past[job->past_count++] = *e;
}

static void end_episode(struct jobs *jobs, struct job *job, enum cause cause, uint64_t usec)
{
	struct episode *e = &job->episodes[cause];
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

	job->accounts[cause] = account_of(job, cause, usec);
	e->end_usec = usec;
	accounts_remember(job, e);
	*e = (struct episode){ 0 };
}

void accounts_set_state(struct jobs *jobs, unsigned index, const struct job_state *state,
			uint64_t usec)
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
		if (job->ended) /* requeued, with no prolog to say so */
			jobs_begin_run(job);
		*e = (struct episode){ .start_usec = usec,
				       .cause = cause,
				       .observed = state->observed,
				       .maintenance = jobs->maintenance };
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

void accounts_settle_inherited(struct jobs *jobs, uint64_t now_usec)
{
	for (unsigned i = 0; i < jobs->end; i++)
		if (jobs->table[i]->inherited)
			accounts_set_state(jobs, i, &(struct job_state){ 0 }, now_usec);
}

/* The members of job-end. tense joins the job's ID to the rest of the message. */
static json_t *sum_up(const struct job *job, const char *id, const char *tense, uint64_t now_usec)
{
	struct account link = account_of(job, CAUSE_LINK, now_usec);
	struct account hold = account_of(job, CAUSE_HOLD, now_usec);
	struct account drill = account_of(job, CAUSE_DRILL, now_usec);
	double stopped = clock_seconds(link.stopped_usec + hold.stopped_usec + drill.stopped_usec);
	double observed =
		clock_seconds(link.observed_usec + hold.observed_usec + drill.observed_usec);
	char planned[80] = "", spared[96] = "";

	if (hold.episodes || drill.episodes)
		snprintf(planned, sizeof(planned), ", holds %" PRIu64 ", drills %" PRIu64,
			 hold.episodes, drill.episodes);
	if (observed > 0)
		snprintf(spared, sizeof(spared),
			 "; in observe mode, where enforcing would have stopped it for %.1f s",
			 observed);
	return json_pack(
		"{s:s, s:I, s:I, s:I, s:f, s:f, s:f, s:o}", "job", id, "outages",
		(json_int_t)link.episodes, "holds", (json_int_t)hold.episodes, "drills",
		(json_int_t)drill.episodes, "seconds_affected", clock_seconds(link.affected_usec),
		"seconds_stopped", stopped, "seconds_observed", observed, "message",
		json_sprintf("Job %s %s: %" PRIu64 " outage%s lasting %.1f s%s, stopped %.1f s%s",
			     id, tense, link.episodes, link.episodes == 1 ? "" : "s",
			     clock_seconds(link.affected_usec), planned, stopped, spared));
}

json_t *accounts_end(struct jobs *jobs, const char *id, uint64_t now_usec)
{
	int index = jobs_find(jobs, id);
	struct job unknown = { 0 }, *job = index > 0 ? jobs->table[index] : &unknown;
	json_t *sum, *fields;

	count_up(jobs, job, now_usec);
	sum = sum_up(job, id, "ended", now_usec);
	if (!job->ended) {
		/* Untroubled jobs are logged, but would crowd the outages out of the history. */
		bool troubled = json_count(sum, "outages") || json_count(sum, "holds") ||
				json_count(sum, "drills");

		fields = json_copy(sum);
		json_object_del(fields, "message");
		events_emit(jobs->events, troubled ? EVENT_JOB_END : EVENT_JOB_END_QUIET, now_usec,
			    fields, "%s", json_text(sum, "message"));
	}
	job->ended = true;
	job->started = false;
	return sum;
}

static json_t *describe_episode(const struct episode *e)
{
	return json_pack(
		"{s:s, s:s?, s:f, s:o?, s:b, s:b, s:f}", "cause", cause_name(e->cause), "port",
		e->port[0] ? e->port : NULL, "start", clock_seconds(clock_real_usec(e->start_usec)),
		"end", e->end_usec ? json_real(clock_seconds(clock_real_usec(e->end_usec))) : NULL,
		"observed", e->observed, "maintenance", e->maintenance, "seconds_stopped",
		clock_seconds(e->stopped_usec));
}

static json_t *list_intervals(const struct job *job)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < job->past_count; i++)
		json_array_append_new(list, describe_episode(&job->past[i]));
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		if (job->episodes[cause].start_usec)
			json_array_append_new(list, describe_episode(&job->episodes[cause]));
	return list;
}

json_t *accounts_describe(struct jobs *jobs, unsigned index, uint64_t now_usec)
{
	struct job *job = jobs->table[index];
	json_t *sum;

	count_up(jobs, job, now_usec);
	sum = sum_up(job, job->id, job->ended ? "ended" : "so far", now_usec);
	json_object_set_new(sum, "sluid", job->sluid[0] ? json_string(job->sluid) : json_null());
	json_object_set_new(sum, "uid",
			    job->owner ? json_integer((json_int_t)job->owner) : json_null());
	json_object_set_new(sum, "ended", json_boolean(job->ended));
	json_object_set_new(sum, "intervals", list_intervals(job));
	return sum;
}
