#include "daemon/holds.h"

#include <string.h>

#include "common/text.h"
#include "daemon/daemon.h"
#include "daemon/events.h"
#include "daemon/notes.h"
#include "daemon/publish.h"
#include "daemon/reports.h"
#include "daemon/snapshot.h"

#define HOLD_LIMIT_USEC (8 * USEC_PER_SEC)

struct order {
	unsigned job;
	uint64_t until_usec;
	portset ports;
	unsigned resumed;
};

static unsigned count_held(const struct core *core)
{
	unsigned held = 0;

	for (unsigned i = 0; i < core->rank_end; i++)
		held += sigstop_is_held(&core->ranks[i].sigstop);
	return held;
}

static void order_hold(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	core_hold(core, o->job, o->until_usec);
}

static void order_release(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct order *o = data;
	unsigned held = count_held(core);

	core_hold(core, o->job, 0);
	o->ports = core_end_drills(core, o->job);
	core_step(core, now_usec);
	o->resumed = held - MIN(held, count_held(core));
}

static void order_drill(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	core_drill(core, o->ports, o->job, o->until_usec, now_usec);
}

static void order_resume_all(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct order *o = data;
	unsigned held = count_held(core);

	core_release_all(core, now_usec);
	o->resumed = held - count_held(core);
}

/* Where the ledger keeps the end of this job's hold, or with may_add a free place for it. */
static uint64_t *stored_hold(struct daemon *d, unsigned job, bool may_add)
{
	struct ledger_file *ledger = d->ledger.file;
	uint64_t now_usec = clock_now_usec();
	struct ledger_hold *unused = NULL, *found = NULL;

	if (job == WHOLE_NODE)
		return &ledger->node_hold_until_usec;
	for (struct ledger_hold *h = ledger->holds; h < ledger->holds + JOB_HOLDS_MAX; h++) {
		if (h->until_usec <= now_usec) {
			unused = unused ?: h;
		} else if (jobs_find(d, h->job) == (int)job) {
			/* It was held by its ID and by its SLUID before the two were paired. */
			if (found) {
				h->until_usec = MAX(h->until_usec, found->until_usec);
				found->until_usec = 0;
			}
			found = h;
		}
	}
	if (found)
		return &found->until_usec;
	if (!may_add || !unused)
		return NULL;
	COPY_STRING(unused->job, d->jobs.table[job]->id);
	return &unused->until_usec;
}

static void pin(struct daemon *d, const struct order *o)
{
	struct job *job = d->jobs.table[o->job];

	job->pinned_usec = MAX(job->pinned_usec, o->until_usec);
}

static void take_up(struct daemon *d, const char *id, uint64_t until_usec)
{
	uint64_t left_usec = usec_sub(until_usec, clock_now_usec());
	int job;

	/* No command could have made a longer one. */
	if (!left_usec || left_usec > HOLD_USEC_MAX || !text_is_escaped(id) ||
	    (job = jobs_index(d, id)) < 0)
		return;
	pin(d, &(struct order){ job, .until_usec = until_usec });
	guard_call(d->guard, 0, order_hold, &(struct order){ job, .until_usec = until_usec });
}

void holds_inherit(struct daemon *d)
{
	const struct ledger_file *ledger = d->ledger.file;

	take_up(d, "", ledger->node_hold_until_usec);
	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		if (ledger->holds[i].job[0])
			take_up(d, ledger->holds[i].job, ledger->holds[i].until_usec);
}

static void list_hold(json_t *list, const char *job, uint64_t until_usec)
{
	uint64_t left_usec = usec_sub(until_usec, clock_now_usec());

	if (left_usec)
		json_array_append_new(list, json_pack("{s:s?, s:f}", "job", job, "seconds_left",
						      clock_seconds(left_usec)));
}

json_t *holds_list(const struct daemon *d, bool privileged)
{
	const struct ledger_file *ledger = d->ledger.file;
	json_t *list = json_array();

	list_hold(list, NULL, ledger->node_hold_until_usec);
	for (size_t i = 0; privileged && i < JOB_HOLDS_MAX; i++)
		list_hold(list, ledger->holds[i].job, ledger->holds[i].until_usec);
	return list;
}

static json_t *job_field(const struct request *r)
{
	return json_pack("{s:s?}", "job", r->job[0] ? r->job : NULL);
}

static const char *scope(const char *job)
{
	return job[0] ? "job " : "the node";
}

struct roll_call {
	struct daemon *daemon;
	const struct snapshot *snapshot;
	int job;
	unsigned stopped, pending;
	json_t *running;
};

static void call_process(void *data, const struct process *p)
{
	struct roll_call *call = data;
	const struct core_rank *r = snapshot_rank(call->snapshot, p->slot);
	const char *reason = verdict_reason(p->findings.verdict);

	if (call->job != WHOLE_NODE && jobs_find(call->daemon, p->findings.job) != call->job)
		return;
	if (r ? r->sigstop.state == SIGSTOP_GONE : !verdict_is_unprotected(p->findings.verdict))
		return;
	if (r && (r->sigstop.state == SIGSTOP_STOPPED || r->sigstop.state == SIGSTOP_THEIRS)) {
		call->stopped++;
		return;
	}
	if (r) {
		call->pending += r->sigstop.state == SIGSTOP_STOPPING;
		reason = daemon_mode(call->daemon) == MODE_OBSERVE ? "observe mode signals nobody"
			 : sigstop_is_held(&r->sigstop) ? "frozen, or in an uninterruptible wait"
			 : r->sigstop.state == SIGSTOP_REFUSED ? "the kernel refused the signal"
			 : r->sigstop.state == SIGSTOP_TRACED  ? "a debugger is attached"
			 : r->on_hold || r->waits_for ? "woken by someone else; in its wake_grace"
						      : "the hold is already over";
	}
	json_array_append_new(call->running, json_pack("{s:i, s:o, s:s}", "pid", p->pid, "name",
						       reports_name(p), "reason", reason));
}

/* Waits for the stops, sweeps for forks that were in flight, and waits for those. */
static json_t *await_stops(struct daemon *d, struct session *s, int job)
{
	bool late = commands_elapsed_usec(s) > HOLD_LIMIT_USEC;
	AUTO_FREE struct snapshot *snapshot = NULL;
	AUTO_JSON json_t *running = json_array();
	struct roll_call call = { d, .job = job, .running = running };

	if (discover_last_sweep(d->discover) < s->awaited && !late)
		return NULL;
	call.snapshot = snapshot = snapshot_take(d, 0, true);
	if (!snapshot)
		return commands_refusal("%s", strerror(ENOMEM));
	discover_foreach(d->discover, call_process, &call);
	if (!late && (call.pending || !s->awaited)) {
		if (!call.pending)
			s->awaited = discover_sweep(d->discover, SWEEP_PROMPT);
		return NULL;
	}
	return json_pack("{s:s?, s:f, s:i, s:O, s:b, s:s}", "job",
			 s->request.job[0] ? s->request.job : NULL, "seconds",
			 clock_seconds(s->request.for_usec), "stopped", (int)call.stopped,
			 "left_running", running, "swept",
			 s->awaited && discover_last_sweep(d->discover) >= s->awaited, "mode",
			 mode_name(daemon_mode(d)));
}

json_t *holds_hold(struct daemon *d, struct session *s)
{
	const struct request *r = &s->request;
	int job = jobs_index(d, r->job);
	char span[TIMESPAN_SIZE];

	if (s->stage == 0) {
		struct order order = { job, .until_usec = clock_now_usec() + r->for_usec };
		uint64_t *stored = job < 0 ? NULL : stored_hold(d, job, true);

		if (!stored)
			return commands_refusal(
				"there are too many jobs to hold one by one (the limit "
				"is %d); hold the node instead",
				JOB_HOLDS_MAX);
		s->stage = 1;
		*stored = order.until_usec;
		pin(d, &order);
		events_emit(d, EVENT_HOLD, 0, job_field(r), "Holding %s%s for %s", scope(r->job),
			    r->job, timespan_format(span, r->for_usec));
		guard_call(d->guard, 0, order_hold, &order);
	}
	return await_stops(d, s, job);
}

/* Returns whether there was a hold. */
static bool release(struct daemon *d, struct order *order)
{
	uint64_t *stored = stored_hold(d, order->job, false);
	const char *id = d->jobs.table[order->job]->id;
	bool held = stored && *stored > clock_now_usec();

	if (stored)
		*stored = 0;
	guard_call(d->guard, 0, order_release, order);
	d->jobs.table[order->job]->pinned_usec = 0;
	if (held || order->ports)
		events_emit(d, EVENT_RELEASE, 0,
			    json_pack("{s:s?, s:b}", "job", id[0] ? id : NULL, "drill",
				      order->ports != 0),
			    "Ended the %s on %s%s",
			    !held          ? "drill"
			    : order->ports ? "hold and the drill"
					   : "hold",
			    scope(id), id);
	return held;
}

void holds_end_job(struct daemon *d, unsigned job)
{
	if (d->jobs.table[job]->pinned_usec || stored_hold(d, job, false))
		release(d, &(struct order){ .job = job });
}

static json_t *after_resuming(struct daemon *d, const struct order *order)
{
	AUTO_FREE struct snapshot *snapshot = snapshot_take(d, 0, false);

	publish_soon(d);
	return json_pack("{s:i, s:i, s:o}", "resumed", (int)order->resumed, "still_stopped",
			 snapshot ? (int)snapshot->stopped : 0, "holds", holds_list(d, true));
}

json_t *holds_release(struct daemon *d, struct session *s)
{
	int job = jobs_find(d, s->request.job);
	struct order order = { .job = job };
	bool held = job >= 0 && release(d, &order);
	json_t *reply;

	reply = after_resuming(d, &order);
	json_object_set_new(reply, "ended_hold", json_boolean(held));
	json_object_set_new(reply, "ended_drill", json_boolean(order.ports));
	return reply;
}

json_t *holds_resume_all(struct daemon *d, struct session *s)
{
	struct order order = { 0 };

	d->ledger.file->node_hold_until_usec = 0;
	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		d->ledger.file->holds[i].until_usec = 0;
	events_emit(d, EVENT_RELEASE, 0, NULL,
		    "resume-all: every hold and drill ends, and ranks are left alone until their "
		    "ports have been Active again");
	roster_flush(d);
	guard_call(d->guard, 0, order_resume_all, &order);
	return after_resuming(d, &order);
}

static int count_drilled(const struct snapshot *s, portset ports)
{
	int count = 0;

	for (const struct core_rank *r = s->ranks; r < s->ranks + s->rank_end; r++)
		count += r->wanted && (r->waits_for & ports);
	return count;
}

json_t *holds_drill(struct daemon *d, struct session *s)
{
	const struct request *r = &s->request;
	struct order order = { .ports = fabric_match(d, &r->port) & d->fabric.watched };
	AUTO_FREE struct snapshot *snapshot = snapshot_take(d, order.ports, false);
	char names[PORT_LIST_SIZE], span[TIMESPAN_SIZE];
	json_t *fields;
	int job;

	portname_format(names, &r->port);
	if (!order.ports || !snapshot)
		return commands_no_port(&r->port);
	portset_foreach(slot, order.ports) {
		if (snapshot->ports[slot].state != PORT_ACTIVE)
			order.ports &= ~PORTSET_OF(slot);
	}
	if (!order.ports)
		return commands_refusal("%s is not active, and a drill needs a healthy link",
					names);
	if (order.ports & snapshot->drilled)
		return commands_refusal("%s is in a drill already; psm-quiesce release ends it",
					names);
	job = jobs_index(d, r->job);
	if (job < 0)
		return commands_refusal("there are too many jobs to name one");

	order.job = job;
	order.until_usec = clock_now_usec() + r->for_usec;
	pin(d, &order);
	fields = job_field(r);
	json_object_set_new(fields, "port", json_string(fabric_names(d, order.ports, names)));
	json_object_set_new(fields, "drill", json_true());
	events_emit(d, EVENT_DRILL, 0, fields,
		    "Drill on %s for %s: %s%s will act as if it were down", names,
		    timespan_format(span, r->for_usec), scope(r->job), r->job);
	guard_call(d->guard, 0, order_drill, &order);
	/* As when a port really drops. */
	discover_sweep(d->discover, SWEEP_PROMPT);

	free(snapshot);
	snapshot = snapshot_take(d, 0, true);
	return json_pack("{s:b, s:o, s:i, s:s}", "drill", true, "ports",
			 reports_port_list(d, order.ports), "ranks",
			 snapshot ? count_drilled(snapshot, order.ports) : 0, "mode",
			 mode_name(daemon_mode(d)));
}
