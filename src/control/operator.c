#include "control/operator.h"

#include <string.h>

#include "control/reports.h"

#define HOLD_LIMIT_USEC (8 * USEC_PER_SEC)

struct roll_call {
	const struct jobs *jobs;
	const struct snapshot *snapshot;
	int job;
	unsigned stopped, pending;
	json_t *running;
};

static void call_process(void *data, const struct process *process)
{
	struct roll_call *call = data;
	const struct core_rank *r = snapshot_rank(call->snapshot, process->slot);
	const char *reason = verdict_reason(process->findings.verdict);

	if (call->job != WHOLE_NODE && jobs_find(call->jobs, process->findings.job) != call->job)
		return;
	if (r ? r->sigstop.state == SIGSTOP_GONE
	      : !verdict_is_unprotected(process->findings.verdict))
		return;
	if (r && (r->sigstop.state == SIGSTOP_STOPPED || r->sigstop.state == SIGSTOP_THEIRS)) {
		call->stopped++;
		return;
	}
	if (r) {
		call->pending += r->sigstop.state == SIGSTOP_STOPPING;
		reason = call->snapshot->mode == MODE_OBSERVE ? "observe mode signals nobody"
			 : sigstop_is_held(&r->sigstop) ? "frozen, or in an uninterruptible wait"
			 : r->sigstop.state == SIGSTOP_REFUSED ? "the kernel refused the signal"
			 : r->sigstop.state == SIGSTOP_TRACED  ? "a debugger is attached"
			 : r->on_hold || r->waits_for ? "woken by someone else; in its wake_grace"
						      : "the hold is already over";
	}
	json_array_append_new(call->running,
			      json_pack("{s:i, s:o, s:s}", "pid", process->pid, "name",
					reports_name(process), "reason", reason));
}

/* Waits for the stops, searches for forks that were in flight, and waits for those. */
static json_t *await_stops(const struct parts *p, struct session *s, int job)
{
	bool late = session_elapsed_usec(s) > HOLD_LIMIT_USEC;
	AUTO_FREE struct snapshot *snapshot = NULL;
	AUTO_JSON json_t *running = json_array();
	struct roll_call call = { &p->records->jobs, .job = job, .running = running };

	if (discover_last_search(p->discover).number < s->awaited && !late)
		return NULL;
	call.snapshot = snapshot = p->catch_up(p->data, 0, true);
	if (!snapshot)
		return session_refusal("%s", strerror(ENOMEM));
	discover_foreach(p->discover, call_process, &call);
	if (!late && (call.pending || !s->awaited)) {
		if (!call.pending)
			s->awaited = discover_search(p->discover, SEARCH_PROMPT);
		return NULL;
	}
	return json_pack("{s:s?, s:f, s:i, s:O, s:b, s:s}", "job",
			 s->request.job[0] ? s->request.job : NULL, "seconds",
			 clock_seconds(s->request.for_usec), "stopped", (int)call.stopped,
			 "left_running", running, "swept",
			 s->awaited && discover_last_search(p->discover).number >= s->awaited,
			 "mode", mode_name(p->records->health.mode));
}

json_t *operator_hold(const struct parts *p, struct session *s)
{
	const struct request *r = &s->request;

	if (s->stage == 0 && !holds_begin(p->holds, r->job, r->for_usec))
		return session_refusal("there are too many jobs to hold one by one (the limit is "
				       "%d); hold the node instead",
				       JOB_HOLDS_MAX);
	s->stage = 1;
	return await_stops(p, s, jobs_find(&p->records->jobs, r->job));
}

static json_t *after_resuming(const struct parts *p, unsigned resumed)
{
	AUTO_FREE struct snapshot *snapshot = p->catch_up(p->data, 0, false);

	p->store(p->data, false);
	return json_pack("{s:i, s:i, s:o}", "resumed", (int)resumed, "still_stopped",
			 snapshot ? (int)snapshot->stopped : 0, "holds",
			 holds_list(p->holds, true));
}

json_t *operator_release(const struct parts *p, struct session *s)
{
	int job = jobs_find(&p->records->jobs, s->request.job);
	bool held = false;
	struct order_result result =
		job < 0 ? (struct order_result){ 0 } : holds_end(p->holds, job, &held);
	json_t *reply = after_resuming(p, result.resumed);

	json_object_set_new(reply, "ended_hold", json_boolean(held));
	json_object_set_new(reply, "ended_drill", json_boolean(result.drills_ended));
	return reply;
}

json_t *operator_resume_all(const struct parts *p, struct session *s)
{
	free(p->catch_up(p->data, 0, false));
	return after_resuming(p, holds_resume_all(p->holds).resumed);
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
	if (!holds_drill(p->holds, r->job, ports, r->for_usec))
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
