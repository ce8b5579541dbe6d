#include "cli/outages/analysis.h"

#include "common/util.h"
#include "routes/formats/alloc.h"

#define FEWEST_FOR_EVENT 3
#define FALSE_EVENTS 0.01 /* expected in a whole report */
#define SHORTEST_PERIOD_MSEC (7 * 86400e3)
/* A rank's clock starts when it sees the link down, which can be before we do. */
#define LIMIT_SLACK_SECONDS 10

static struct fleet_outage *nth(const struct fleet *f, size_t place)
{
	return &f->outages[f->by_start[place]];
}

static int64_t start_of(const struct fleet_outage *o)
{
	return (int64_t)o->start_msec;
}

static bool can_be_shared(const struct fleet_outage *o)
{
	return o->kind != OUTAGE_PLANNED && !o->vague;
}

/*
 * In a fleet with many outages, a few will coincide by chance. If others fall in a window at a mean
 * rate r, the chance that n or more do is below r^n / n!.
 */
static unsigned nodes_for_event(const struct fleet *f)
{
	int64_t first_msec = 0, last_msec = 0;
	double rate, expected;
	unsigned nodes = 1;
	size_t count = 0;

	for (size_t i = 0; i < f->distinct_count; i++) {
		if (!can_be_shared(nth(f, i)))
			continue;
		last_msec = start_of(nth(f, i));
		if (count++ == 0)
			first_msec = last_msec;
	}
	expected = (double)count;
	rate = expected * FLEET_TOGETHER_MSEC /
	       MAX((double)(last_msec - first_msec), SHORTEST_PERIOD_MSEC);
	for (; (expected > FALSE_EVENTS || nodes < FEWEST_FOR_EVENT) &&
	       nodes < count + FEWEST_FOR_EVENT;
	     nodes++)
		expected *= rate / nodes;
	return nodes;
}

/* Slides a window over the outages. Windows with enough nodes in them join up into events. */
static void find_events(struct analysis *a, struct fleet *f)
{
	uint32_t *in_window = zeroed(json_object_size(f->node_numbers), sizeof(*in_window));
	size_t from = 0, nodes = 0;

	for (size_t to = 0; to < f->distinct_count; to++) {
		struct shared_event *last = a->event_count ? &a->events[a->event_count - 1] : NULL;

		if (!can_be_shared(nth(f, to)))
			continue;
		nodes += in_window[f->ports[nth(f, to)->port].node]++ == 0;
		for (; start_of(nth(f, to)) - start_of(nth(f, from)) > FLEET_TOGETHER_MSEC; from++)
			if (can_be_shared(nth(f, from)))
				nodes -= --in_window[f->ports[nth(f, from)->port].node] == 0;
		if (nodes < a->nodes_for_event)
			continue;
		if (last && from <= last->to)
			last->to = to;
		else
			APPEND(a->events, a->event_count,
			       (struct shared_event){ .from = from, .to = to });
	}
	free(in_window);
}

static void mark_events(struct analysis *a, struct fleet *f)
{
	uint32_t *last_event = zeroed(json_object_size(f->node_numbers), sizeof(*last_event));

	for (size_t e = 0; e < a->event_count; e++)
		for (size_t i = a->events[e].from; i <= a->events[e].to; i++) {
			struct fleet_outage *o = nth(f, i);

			if (!can_be_shared(o))
				continue;
			o->event = e + 1;
			a->events[e].nodes += last_event[f->ports[o->port].node] != o->event;
			last_event[f->ports[o->port].node] = o->event;
		}
	free(last_event);
}

static struct cost *culprit_of(struct analysis *a, const struct fleet_outage *o)
{
	return o->event ? &a->events[o->event - 1].cost : &a->cables[o->port];
}

static void count_outage(struct cost *c, const struct fleet_outage *o)
{
	c->first_msec = c->outages ? c->first_msec : start_of(o);
	c->last_msec = start_of(o);
	c->outages += o->count;
	c->seconds_down += o->seconds;
	c->longest_seconds = MAX(c->longest_seconds, o->seconds);
	c->came_back_slower += o->came_back_slower;
}

/* A stretch during which one job had a link down, on however many of its nodes. */
struct stretch {
	const struct fleet_outage *longest; /* of its outages, and so the one to blame */
	double from_seconds, to_seconds;
	double seconds_before, seconds_affected, seconds_stopped, seconds_observed;
	size_t nodes_claimed, nodes_seen;
	bool has_limit, exited, survived, enforced, end_unseen;
};

struct job_walk {
	struct analysis *analysis;
	const struct fleet *fleet;
	uint64_t job, stretch;  /* serial numbers */
	uint64_t *last_stretch; /* by node */
	unsigned classes;       /* of this job so far, as bits */
};

static void extend(struct job_walk *w, struct stretch *s, const struct fleet_job *job)
{
	const struct fleet_outage *o = &w->fleet->outages[job->outage];
	uint64_t *last_stretch = &w->last_stretch[w->fleet->ports[o->port].node];
	double start_seconds = (double)start_of(o) / 1000;
	double *stopped = job->was_stopped ? &s->seconds_stopped : &s->seconds_observed;

	if (!s->longest) {
		*s = (struct stretch){ o, .from_seconds = start_seconds };
		w->stretch++;
	}
	s->longest = o->seconds > s->longest->seconds ? o : s->longest;
	s->to_seconds = MAX(s->to_seconds, start_seconds + job->seconds_affected);
	s->seconds_before = MAX(s->seconds_before, job->seconds_before);
	s->seconds_affected = MAX(s->seconds_affected, job->seconds_affected);
	*stopped = MAX(*stopped, job->seconds_stopped);
	s->nodes_claimed = MAX(s->nodes_claimed, (size_t)job->nodes);
	s->nodes_seen += *last_stretch != w->stretch;
	*last_stretch = w->stretch;
	s->has_limit |= job->has_limit;
	s->exited |= job->exited;
	s->survived |= job->survived;
	s->enforced |= !o->observed || job->was_stopped; /* the mode may have changed since */
	s->end_unseen |= o->ending != ENDING_SEEN;
}

static enum job_class class_of_exit(const struct stretch *s)
{
	double seconds = s->longest->seconds;

	if (s->enforced)
		return JOBS_EXITED_ENFORCED;
	if (s->has_limit && !s->end_unseen && seconds > LIBRARY_LIMIT_SECONDS &&
	    seconds <= RELEASE_SECONDS &&
	    s->seconds_affected >= LIBRARY_LIMIT_SECONDS - LIMIT_SLACK_SECONDS)
		return JOBS_COVERABLE;
	return JOBS_EXITED_OBSERVED;
}

/* All of a job's nodes wait for the one without a link, and if it exits its work is lost. */
static void charge(struct job_walk *w, struct stretch *s)
{
	struct analysis *a = w->analysis;
	struct cost *c = culprit_of(a, s->longest);
	double nodes = (double)MAX(s->nodes_claimed, s->nodes_seen);

	c->node_seconds +=
		nodes * (s->to_seconds - s->from_seconds + (s->exited ? s->seconds_before : 0));
	c->jobs += c->last_job != w->job;
	c->last_job = w->job;
	a->stopped_node_seconds += nodes * s->seconds_stopped;
	a->observed_node_seconds += nodes * s->seconds_observed;
	w->classes |= 1U << JOBS_AFFECTED | 1U << (s->enforced ? JOBS_ENFORCED : JOBS_OBSERVED);

	if (s->exited) {
		c->jobs_exited += c->last_exited_job != w->job;
		c->last_exited_job = w->job;
		w->classes |= 1U << JOBS_EXITED | 1U << class_of_exit(s);
		if (class_of_exit(s) == JOBS_COVERABLE)
			a->coverable_node_seconds += nodes * s->seconds_before;
	} else if (s->survived && s->has_limit && s->seconds_stopped > 0 &&
		   s->seconds_affected > LIBRARY_LIMIT_SECONDS) {
		w->classes |= 1U << JOBS_SAVED;
	}
	s->longest = NULL;
}

/* Takes all that is on record of one job, in order of time. */
static void walk_job(struct job_walk *w, const struct fleet_job *jobs, size_t count)
{
	struct stretch s = { 0 };

	w->job++;
	w->classes = 0;
	for (size_t i = 0; i < count; i++) {
		const struct fleet_outage *o = &w->fleet->outages[jobs[i].outage];
		bool same_event = s.longest && o->event && o->event == s.longest->event;

		if (o->repeated)
			continue;
		if (s.longest && !same_event && (double)start_of(o) / 1000 > s.to_seconds)
			charge(w, &s);
		extend(w, &s, &jobs[i]);
	}
	if (s.longest)
		charge(w, &s);
	for (size_t class = 0; class < JOB_CLASS_COUNT; class ++)
		w->analysis->jobs[class] += w->classes >> class & 1;
}

static int compare_jobs(const void *x, const void *y, void *data)
{
	const struct fleet_outage *outages = data;
	const struct fleet_job *a = x, *b = y;

	return COMPARE((uint64_t)a->key, (uint64_t)b->key)
		       ?: COMPARE(start_of(&outages[a->outage]), start_of(&outages[b->outage]));
}

static void walk_jobs(struct analysis *a, struct fleet *f)
{
	struct job_walk w = { a, f,
			      .last_stretch =
				      zeroed(json_object_size(f->node_numbers), sizeof(uint64_t)) };

	for (size_t bin = 0; bin < FLEET_JOB_BINS; bin++) {
		struct fleet_job *jobs = f->bins[bin].jobs;
		size_t count = f->bins[bin].count;

		if (count)
			qsort_r(jobs, count, sizeof(*jobs), compare_jobs, f->outages);
		for (size_t from = 0, to = 0; from < count; from = to) {
			while (to < count && jobs[to].key == jobs[from].key)
				to++;
			walk_job(&w, jobs + from, to - from);
		}
	}
	free(w.last_stretch);
}

void analysis_run(struct analysis *a, struct fleet *f)
{
	*a = (struct analysis){ zeroed(f->port_count + 1, sizeof(*a->cables)),
				.nodes_for_event = FEWEST_FOR_EVENT };
	if (!f->distinct_count)
		return;
	a->nodes_for_event = nodes_for_event(f);
	find_events(a, f);
	mark_events(a, f);
	for (size_t i = 0; i < f->distinct_count; i++)
		if (nth(f, i)->kind != OUTAGE_PLANNED)
			count_outage(culprit_of(a, nth(f, i)), nth(f, i));
	walk_jobs(a, f);
}

void analysis_free(struct analysis *a)
{
	free(a->cables);
	free(a->events);
}
