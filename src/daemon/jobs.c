#include "daemon/jobs.h"

#include <string.h>

#include "daemon/daemon.h"
#include "daemon/events.h"

/* Accounts kept for an epilog that may never come. */
#define IDLE_JOBS_MAX 128

const char *cause_name(enum cause cause)
{
	return cause == CAUSE_LINK ? "link" : cause == CAUSE_DRILL ? "drill" : "hold";
}

int jobs_init(struct daemon *d)
{
	d->jobs.table[0] = calloc(1, sizeof(struct job));
	d->jobs.end = 1;
	return d->jobs.table[0] ? 0 : -ENOMEM;
}

int jobs_find(const struct daemon *d, const char *id)
{
	if (!id[0])
		return 0;
	for (unsigned i = 1; i < d->jobs.end; i++) {
		const struct job *job = d->jobs.table[i];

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
static int find_room(struct daemon *d, uint64_t now_usec)
{
	int empty = d->jobs.end < JOBS_MAX ? (int)d->jobs.end : -1, oldest = -1, idle = 0;

	for (unsigned i = 1; i < d->jobs.end; i++) {
		const struct job *job = d->jobs.table[i];

		if (job->ranks || job->state.causes || now_usec < job->pinned_usec)
			continue;
		/* Notes of its last ranks may still be on their way. */
		if (!jobs_has_record(job) && now_usec - job->used_usec > 10 * USEC_PER_SEC)
			return (int)i;
		/* A job that has started, and has no rank yet, still needs its SLUID. */
		if (job->sluid[0] && !job->ended && empty >= 0)
			continue;
		idle++;
		if (oldest < 0 || job->used_usec < d->jobs.table[oldest]->used_usec)
			oldest = (int)i;
	}
	return empty < 0 || idle >= IDLE_JOBS_MAX ? oldest : empty;
}

int jobs_index(struct daemon *d, const char *id)
{
	uint64_t now_usec = clock_now_usec();
	int index = jobs_find(d, id);

	if (index < 0) {
		index = find_room(d, now_usec);
		if (index < 0)
			return -1;
		if (!d->jobs.table[index] && !(d->jobs.table[index] = malloc(sizeof(struct job))))
			return -1;
		*d->jobs.table[index] = (struct job){ 0 };
		COPY_STRING(d->jobs.table[index]->id, id);
		d->jobs.end = MAX(d->jobs.end, (unsigned)index + 1);
	}
	d->jobs.table[index]->used_usec = now_usec;
	return index;
}

void jobs_start(struct daemon *d, const char *id, const char *sluid)
{
	int index = jobs_find(d, id), by_sluid = sluid[0] ? jobs_find(d, sluid) : -1;
	struct job *job;

	/* With PrologFlags=NoHold its ranks can be there first, known by their cgroup's name. */
	if (by_sluid >= 0) {
		/* An earlier run of a requeued job gives up the ID, and goes by its own SLUID. */
		if (index >= 0 && index != by_sluid)
			memcpy(d->jobs.table[index]->id, d->jobs.table[index]->sluid,
			       sizeof(job->sluid));
		index = by_sluid;
	} else if (index < 0 && (!sluid[0] || (index = jobs_index(d, id)) < 0)) {
		return;
	}
	job = d->jobs.table[index];
	COPY_STRING(job->id, id);
	if (sluid[0])
		COPY_STRING(job->sluid, sluid);
	begin_run(job);
}

static void count_up(struct daemon *d, struct job *job, uint64_t usec)
{
	uint64_t span_usec = usec_sub(usec, job->counted_usec);

	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		if (!(job->state.stopped & 1 << cause))
			continue;
		job->episodes[cause].stopped_usec += span_usec;
		d->jobs.stopped_usec[job->state.observed][cause] += span_usec;
	}
	job->counted_usec += span_usec;
}

void jobs_count_up(struct daemon *d, uint64_t usec)
{
	for (unsigned i = 0; i < d->jobs.end; i++)
		count_up(d, d->jobs.table[i], usec);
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

static void end_episode(struct daemon *d, struct job *job, enum cause cause, uint64_t usec)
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
	events_emit(d, EVENT_JOB_OUTAGE, usec, fields,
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

void jobs_set_state(struct daemon *d, unsigned index, const struct job_state *state, uint64_t usec)
{
	struct job *job = d->jobs.table[index];

	count_up(d, job, usec);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		struct episode *e = &job->episodes[cause];
		bool affected = state->causes & 1 << cause;

		if (e->start_usec && (!affected || e->observed != state->observed))
			end_episode(d, job, cause, usec);
		if (e->start_usec || !affected)
			continue;
		begin_run(job); /* there may be no prolog to say so */
		*e = (struct episode){ .start_usec = usec, .observed = state->observed };
		if (cause != CAUSE_HOLD)
			portname_format(e->port, &d->fabric.ports[state->port[cause]].sysfs.name);
	}
	job->state = *state;
	job->inherited = false;
	job->used_usec = usec;
}

void jobs_settle_inherited(struct daemon *d)
{
	for (unsigned i = 0; i < d->jobs.end; i++)
		if (d->jobs.table[i]->inherited)
			jobs_set_state(d, i, &(struct job_state){ 0 }, clock_now_usec());
}

bool jobs_any_affected(const struct daemon *d)
{
	for (unsigned i = 0; i < d->jobs.end; i++)
		if (d->jobs.table[i]->state.causes)
			return true;
	return false;
}
