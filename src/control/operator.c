#include "control/operator.h"

#include <string.h>

#include "control/reports.h"
#include "control/roll-call.h"
#include "discover/census.h"

#define HOLD_LIMIT_USEC (8 * USEC_PER_SEC)
#define REPEAT_LIMIT_USEC USEC_PER_SEC

enum hold_stage {
	HOLD_NEW,
	HOLD_SEEKING_JOB,
	HOLD_STOPPING,
	HOLD_SEEKING_FORKS, /* all that were known have stopped, and a search has been asked for */
};

static json_t *search(const struct parts *p, struct session *s, enum hold_stage stage)
{
	s->stage = stage;
	s->last_pid = census_last_pid();
	s->awaited = discover_search(p->discover, SEARCH_PROMPT);
	return NULL;
}

static json_t *begin_hold(const struct parts *p, struct session *s)
{
	s->stage = HOLD_STOPPING;
	if (!holds_begin(p->holds, &s->request))
		return session_refusal("there are too many jobs to hold one by one (the limit is "
				       "%d); hold the node instead",
				       JOB_HOLDS_MAX);
	p->store(p->data, false);
	return NULL;
}

static json_t *report_hold(const struct request *r, const struct roll_call *call, bool whole,
			   enum mode mode)
{
	return json_pack("{s:s?, s:f, s:i, s:O, s:b, s:s}", "job", r->job[0] ? r->job : NULL,
			 "seconds", clock_seconds(r->for_usec), "stopped", (int)call->stopped,
			 "left_running", call->running, "swept", whole, "mode", mode_name(mode));
}

/* A search has found nothing of the job. That is a failure, even if those in doubt go away. */
static json_t *hold_unknown_job(const struct parts *p, struct session *s,
				const struct roll_call *call, enum mode mode)
{
	if (!json_array_size(call->running))
		return session_refusal("job %s is not known on this node, so nothing is held: it "
				       "has no rank here, and no prolog has announced it",
				       s->request.job);
	return begin_hold(p, s) ?: report_hold(&s->request, call, true, mode);
}

/*
 * A rank that forks and exits during a search can leave a child that was not listed. A busy node
 * may never be without new processes, but such a rank does not escape a second of searches.
 */
static bool needs_repeating(const struct session *s)
{
	return census_last_pid() != s->last_pid &&
	       session_elapsed_usec(s) < MIN(REPEAT_LIMIT_USEC, s->request.for_usec / 2);
}

/* A stopped rank forks no more, so the hold is whole once a search has added none to them. */
json_t *operator_hold(const struct parts *p, struct session *s)
{
	const struct request *r = &s->request;
	bool late = session_elapsed_usec(s) > HOLD_LIMIT_USEC;
	bool searched = discover_last_search(p->discover).number >= s->awaited, whole;
	AUTO_FREE struct snapshot *snapshot = NULL;
	__attribute__((cleanup(roll_call_free))) struct roll_call call = { 0 };

	if (s->stage == HOLD_NEW && (!r->job[0] || r->if_present))
		return begin_hold(p, s);
	if (!searched && !late)
		return NULL;
	snapshot = p->catch_up(p->data, 0, true);
	if (!snapshot)
		return session_refusal("%s", strerror(ENOMEM));
	call = roll_call_take(p, snapshot, s);

	if (s->stage == HOLD_NEW && !call.job_is_here)
		return search(p, s, HOLD_SEEKING_JOB);
	if (s->stage == HOLD_SEEKING_JOB && searched && !call.job_is_here)
		return hold_unknown_job(p, s, &call, snapshot->mode);
	if (s->stage == HOLD_NEW || s->stage == HOLD_SEEKING_JOB)
		return begin_hold(p, s);

	whole = s->stage == HOLD_SEEKING_FORKS && searched && !call.pending &&
		call.stopped == s->counted && !needs_repeating(s);
	if (!whole && !late) {
		s->stage = HOLD_STOPPING;
		s->counted = call.stopped;
		return call.pending ? NULL : search(p, s, HOLD_SEEKING_FORKS);
	}
	return report_hold(r, &call, whole, snapshot->mode);
}

static json_t *after_resuming(const struct parts *p, unsigned resumed)
{
	AUTO_FREE struct snapshot *snapshot = p->catch_up(p->data, 0, false);

	p->store(p->data, false);
	return json_pack("{s:i, s:i, s:o}", "resumed", (int)resumed, "still_stopped",
			 snapshot ? (int)snapshot->stopped : 0, "holds", holds_list(p->holds, 0));
}

json_t *operator_release(const struct parts *p, struct session *s)
{
	int job = jobs_find(&p->records->jobs, s->request.job);
	struct holds_ended ended = { 0 };
	json_t *reply;

	if (s->request.all)
		holds_end_all(p->holds, &ended);
	else if (job >= 0)
		holds_end(p->holds, job, &ended);
	reply = after_resuming(p, ended.resumed);
	json_object_set_new(reply, "ended_hold", json_boolean(ended.hold));
	json_object_set_new(reply, "ended_drill", json_boolean(ended.drill));
	return reply;
}

json_t *operator_resume_all(const struct parts *p, struct session *s)
{
	free(p->catch_up(p->data, 0, false));
	return after_resuming(p, holds_resume_all(p->holds));
}

static int count_drilled(const struct snapshot *s, portset ports)
{
	int count = 0;

	for (const struct core_rank *r = s->ranks; r < s->ranks + s->rank_end; r++)
		count += r->wanted && (r->waits_for & ports);
	return count;
}

json_t *operator_drill(const struct parts *p, struct session *s)
{
	const struct request *r = &s->request;
	portset ports = port_table_match(p->ports, &r->port) & p->ports->watched;
	AUTO_FREE struct snapshot *snapshot = p->catch_up(p->data, ports, false);
	char names[PORTNAME_SIZE];

	portname_format(names, &r->port);
	if (!ports || !snapshot)
		return reports_no_port(&r->port);
	portset_foreach(slot, ports) {
		if (snapshot->ports[slot].state != PORT_ACTIVE)
			ports &= ~PORTSET_OF(slot);
	}
	if (!ports)
		return session_refusal("%s is not active, and a drill needs a healthy link", names);
	if (ports & snapshot->drilled)
		return session_refusal("%s is in a drill already; psm-quiesce release ends it",
				       names);
	if (!holds_drill(p->holds, r, ports))
		return session_refusal("there are too many jobs to name one");
	/* As when a port really drops. */
	discover_search(p->discover, SEARCH_PROMPT);

	free(snapshot);
	snapshot = p->catch_up(p->data, 0, true);
	return json_pack("{s:b, s:o, s:i, s:s}", "drill", true, "ports",
			 reports_port_list(p, ports), "ranks",
			 snapshot ? count_drilled(snapshot, ports) : 0, "mode",
			 mode_name(p->records->health.mode));
}
