#include "control/reports.h"

#include <string.h>

#include "common/text.h"
#include "records/accounts.h"

#define COUNTER_LIMIT_USEC (1500 * USEC_PER_MSEC)
#define SEARCH_LIMIT_USEC (8 * USEC_PER_SEC)

/* How a rank stands, from the least remarkable to the most. A job is shown by its highest. */
enum standing {
	STANDING_RUNNING,
	STANDING_RELEASED,
	STANDING_RUN_PERIOD,
	STANDING_GRACE,
	STANDING_THEIRS,
	STANDING_UNSTOPPABLE,
	STANDING_WOULD_STOP,
	STANDING_STOPPED,
};

static const char *const standing_names[] = { "running", "released",    "run-period", "grace",
					      "theirs",  "unstoppable", "would-stop", "stopped" };

static const char *const action_names[] = {
	[ACTION_STOP] = "stop",
	[ACTION_RESUME] = "resume",
	[ACTION_RELEASE] = "release",
	[ACTION_HOLD_ENDS] = "hold-ends",
	[ACTION_DRILL_ENDS] = "drill-ends",
	[ACTION_GRACE_ENDS] = "grace-ends",
};

struct job_row {
	unsigned ranks, stopped;
	enum standing standing;
	const struct core_rank *example;
};

struct listing {
	const struct parts *parts;
	const struct session *session;
	const struct snapshot *snapshot;
	json_t *list;
};

json_t *reports_mode(const struct parts *p)
{
	return json_pack("{s:s, s:s}", "mode", mode_name(p->records->health.mode), "mode_from",
			 p->ledger->mode == LEDGER_MODE_DEFAULT ? "settings" : "command");
}

json_t *reports_no_port(const struct portname *port)
{
	char name[PORTNAME_SIZE];

	return session_refusal("there is no port %s; psm-quiesce status lists them",
			       portname_format(name, port));
}

json_t *reports_name(const struct process *process)
{
	char name[TEXT_ESCAPED_SIZE(PROC_NAME_SIZE)];

	return json_string(text_escape(name, sizeof(name), process->findings.name,
				       strlen(process->findings.name)));
}

static json_t *job_id(const struct parts *p, unsigned job)
{
	return job ? json_string(p->records->jobs.table[job]->id) : json_null();
}

static enum standing standing_of(const struct parts *p, const struct core_rank *r)
{
	enum phase phase = r->sigstop.memory.cycle.phase;

	if (core_rank_is_stopped(r))
		return STANDING_STOPPED;
	if (r->sigstop.state == SIGSTOP_THEIRS)
		return STANDING_THEIRS;
	if (r->wanted)
		return p->records->health.mode == MODE_OBSERVE ? STANDING_WOULD_STOP
							       : STANDING_UNSTOPPABLE;
	if (r->in_grace)
		return STANDING_GRACE;
	return phase == PHASE_RUN        ? STANDING_RUN_PERIOD
	       : phase == PHASE_RELEASED ? STANDING_RELEASED
					 : STANDING_RUNNING;
}

json_t *reports_port_list(const struct parts *p, portset ports)
{
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	portset_foreach(slot, ports)
		json_array_append_new(
			list, json_string(portname_format(name, port_table_name(p->ports, slot))));
	return list;
}

static json_t *setting_list(const struct settings_ports *ports)
{
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	for (size_t i = 0; i < ports->count; i++)
		json_array_append_new(list, json_string(portname_format(name, &ports->items[i])));
	return list;
}

static json_t *describe_port(const struct parts *p, const struct snapshot *s, unsigned slot)
{
	const struct portname *name = port_table_name(p->ports, slot);
	const struct health_port *h = &p->records->health.ports[slot];
	json_t *port = json_pack(
		"{s:s, s:i, s:s, s:f, s:I, s:b, s:b, s:i, s:b}", "device", name->device, "port",
		(int)name->port, "state", port_state_name(s->ports[slot].state), "seconds",
		clock_seconds(usec_sub(s->usec, s->ports[slot].changed_usec)), "outages",
		(json_int_t)h->outages, "flapping", h->flapping, "seen_active", h->seen_active,
		"ranks", (int)s->on_port[slot], "drill", (s->drilled & PORTSET_OF(slot)) != 0);

	json_object_set_new(port, "used", json_boolean(h->used));
	json_object_set_new(port, "incidental", json_boolean(h->incidental));
	if (s->drilled & PORTSET_OF(slot))
		json_object_set_new(
			port, "drill_seconds_left",
			json_real(clock_seconds(usec_sub(s->drills[slot].until_usec, s->usec))));
	return port;
}

static json_t *describe_ports(const struct parts *p, const struct snapshot *s)
{
	const struct settings *settings = p->reload->current->settings;
	json_t *report = reports_mode(p), *ports = json_array();

	portset_foreach(slot, s->present)
		json_array_append_new(ports, describe_port(p, s, slot));
	json_object_set_new(report, "ports", ports);
	json_object_set_new(report, "missing",
			    reports_port_list(p, health_missing(&p->records->health, s->present)));
	holds_review(p->holds);
	json_object_set_new(report, "maintenance", json_boolean(p->records->jobs.maintenance));
	json_object_set_new(report, "unprotected", p->unprotected_devices(p->data));
	json_object_set_new(report, "require", setting_list(&settings->require));
	json_object_set_new(report, "ignore", setting_list(&settings->ignore));
	return report;
}

json_t *reports_ports(const struct parts *p, struct session *session)
{
	AUTO_FREE struct snapshot *s = p->catch_up(p->data, p->ports->watched, false);

	return s ? describe_ports(p, s) : session_refusal("%s", strerror(ENOMEM));
}

json_t *reports_check(const struct parts *p, struct session *s)
{
	/* On hfi1 this asks the firmware, so no other user may cause it. */
	if (s->stage++ == 0 && s->uid == 0)
		counters_read(p->counters, p->ports->watched);
	if (s->uid == 0 && p->counters->reading && session_elapsed_usec(s) < COUNTER_LIMIT_USEC)
		return NULL;
	return reports_ports(p, s);
}

static const char *cause_of(const struct core_rank *r)
{
	return r && (r->waits_for || r->on_hold) ? cause_name(core_rank_cause(r)) : NULL;
}

static json_t *describe_job(const struct parts *p, const struct snapshot *s, unsigned index,
			    const struct job_row *row)
{
	const struct core_rank *r = row->example;
	json_t *job = json_pack("{s:o, s:i, s:i, s:s, s:s?, s:o, s:n}", "job", job_id(p, index),
				"ranks", (int)row->ranks, "stopped", (int)row->stopped, "state",
				standing_names[row->standing], "cause", cause_of(r), "waiting_for",
				reports_port_list(p, r->waits_for), "next");

	if (cause_of(r) && r->next.usec != USEC_NEVER && row->standing != STANDING_THEIRS)
		json_object_set_new(job, "next",
				    json_pack("{s:s, s:f}", "action", action_names[r->next.action],
					      "seconds",
					      clock_seconds(usec_sub(r->next.usec, s->usec))));
	return job;
}

static json_t *describe_jobs(const struct parts *p, const struct snapshot *s, uid_t uid)
{
	struct job_row *rows = calloc(p->records->jobs.end, sizeof(*rows));
	json_t *list = json_array();

	for (const struct core_rank *r = s->ranks; rows && r < s->ranks + s->rank_end; r++) {
		struct job_row *row = &rows[r->job];

		if (!r->placed)
			continue;
		if (row->ranks++ == 0 || standing_of(p, r) > row->standing) {
			row->standing = standing_of(p, r);
			row->example = r;
		}
		row->stopped += core_rank_is_stopped(r);
	}
	for (unsigned i = 0; rows && i < p->records->jobs.end; i++)
		if (rows[i].example && jobs_is_visible(&p->records->jobs, (int)i, uid))
			json_array_append_new(list, describe_job(p, s, i, &rows[i]));
	free(rows);
	return list;
}

static void list_rank(void *data, const struct process *process)
{
	const struct listing *l = data;
	const struct core_rank *r = snapshot_rank(l->snapshot, process->slot);

	if (r && r->placed && (!l->session->uid || l->session->uid == process->findings.uid))
		json_array_append_new(l->list, json_pack("{s:i, s:o, s:b}", "pid", r->pid, "job",
							 job_id(l->parts, r->job), "stopped",
							 core_rank_is_stopped(r)));
}

json_t *reports_status(const struct parts *p, struct session *session)
{
	bool privileged = session->uid == 0;
	AUTO_FREE struct snapshot *s = p->catch_up(p->data, p->ports->watched, true);
	AUTO_JSON json_t *own = privileged ? NULL : jobs_of_user(&p->records->jobs, session->uid);
	struct listing ranks = { p, session, s, NULL };
	unsigned omitted;
	json_t *report;

	if (!s)
		return session_refusal("%s", strerror(ENOMEM));
	report = describe_ports(p, s);
	json_object_set_new(report, "version", json_string(PSMQ_VERSION));
	json_object_set_new(report, "ranks_known", json_integer(s->known));
	json_object_set_new(report, "ranks_stopped", json_integer(s->stopped));
	json_object_set_new(report, "ranks_unprotected",
			    json_integer(p->unprotected_ranks(p->data, s)));
	json_object_set_new(report, "holds", holds_list(p->holds, session->uid));
	json_object_set_new(report, "jobs", describe_jobs(p, s, session->uid));

	ranks.list = json_array();
	if (session->request.json)
		discover_foreach(p->discover, list_rank, &ranks);
	json_object_set_new(report, "ranks", ranks.list);
	json_object_set_new(report, "timeline",
			    history_timeline(&p->records->events.history,
					     (struct history_view){ .own = own }, &omitted));
	json_object_set_new(report, "timeline_omitted", json_integer(omitted));
	json_object_set_new(report, "warnings", p->warnings(p->data, privileged));
	return report;
}

static void list_process(void *data, const struct process *process)
{
	const struct listing *l = data;
	const struct core_rank *r = snapshot_rank(l->snapshot, process->slot);
	const struct findings *f = &process->findings;
	pid_t only = l->session->request.pid;
	int job;

	if ((only && only != process->pid) || (l->session->uid != 0 && l->session->uid != f->uid) ||
	    (f->verdict == VERDICT_RANK && !f->device_file[0]))
		return;
	job = jobs_find(&l->parts->records->jobs, f->job);
	json_array_append_new(
		l->list,
		json_pack("{s:i, s:I, s:o, s:o, s:s, s:s?, s:o, s:b, s:b, s:s?, s:s?, s:s?}", "pid",
			  process->pid, "uid", (json_int_t)f->uid, "name", reports_name(process),
			  "job", job < 0 ? json_string(f->job) : job_id(l->parts, job), "node",
			  f->device_file, "library", library_name(f->traits.library), "ports",
			  reports_port_list(l->parts, f->ports), "rank", r != NULL, "stopped",
			  r && core_rank_is_stopped(r), "state",
			  r ? standing_names[standing_of(l->parts, r)] : NULL, "cause", cause_of(r),
			  "reason", verdict_reason(f->verdict)));
}

json_t *reports_ps(const struct parts *p, struct session *session)
{
	AUTO_FREE struct snapshot *s = NULL;
	struct listing processes = { p, session, NULL, NULL };

	if (session->stage++ == 0) {
		if (session->uid == 0)
			port_table_rescan(p->ports);
		session->awaited =
			discover_search(p->discover, session->uid ? SEARCH_LAZY : SEARCH_PROMPT);
	}
	if (discover_last_search(p->discover).number < session->awaited &&
	    session_elapsed_usec(session) < SEARCH_LIMIT_USEC)
		return NULL;

	processes.snapshot = s = p->catch_up(p->data, 0, true);
	if (!s)
		return session_refusal("%s", strerror(ENOMEM));
	processes.list = json_array();
	discover_foreach(p->discover, list_process, &processes);
	return json_pack("{s:o, s:b}", "processes", processes.list, "swept",
			 discover_last_search(p->discover).number >= session->awaited);
}

static json_t *unknown_job(const struct session *s)
{
	return session_refusal("no job %s%s is known on this node", s->request.job,
			       s->uid ? " of yours" : "");
}

json_t *reports_events(const struct parts *p, struct session *s)
{
	const struct jobs *jobs = &p->records->jobs;
	const char *id = s->request.job;
	int index = jobs_find(jobs, id);
	AUTO_JSON json_t *own = s->uid ? jobs_of_user(jobs, s->uid) : NULL;
	AUTO_JSON json_t *about = NULL;
	size_t size;
	FILE *out;

	if (id[0] && s->uid && !jobs_is_visible(jobs, index, s->uid))
		return unknown_job(s);
	if (index > 0)
		about = json_pack("[s, s, s]", id, jobs->table[index]->id,
				  jobs->table[index]->sluid);
	else if (id[0])
		about = json_pack("[s]", id);

	out = open_memstream(&s->body, &size);
	if (out)
		history_print(&p->records->events.history, (struct history_view){ own, about },
			      s->request.json, out);
	if (!out || fclose(out) != 0)
		return session_refusal("%s", strerror(ENOMEM));
	return json_pack("{s:I}", "body", (json_int_t)size);
}

json_t *reports_job(const struct parts *p, struct session *s)
{
	int index = jobs_find(&p->records->jobs, s->request.job);

	if (!jobs_is_visible(&p->records->jobs, index, s->uid))
		return unknown_job(s);
	return accounts_describe(&p->records->jobs, index, clock_now_usec()) ?: json_null();
}

json_t *reports_subscribe(const struct parts *p, struct session *s)
{
	struct jobs *jobs = &p->records->jobs;
	json_t *list = json_array();

	s->subscribed = true;
	for (unsigned i = 1; i < jobs->end; i++)
		if (jobs->table[i]->past_count || jobs->table[i]->state.causes)
			json_array_append_new(list, accounts_describe(jobs, i, clock_now_usec()));
	return json_pack("{s:s, s:o}", "mode", mode_name(p->records->health.mode), "jobs", list)
		       ?: json_null();
}
