#include "daemon/reports.h"

#include <string.h>

#include "common/text.h"
#include "daemon/daemon.h"
#include "daemon/holds.h"
#include "daemon/snapshot.h"

#define COUNTER_LIMIT_USEC (1500 * USEC_PER_MSEC)
#define SWEEP_LIMIT_USEC (8 * USEC_PER_SEC)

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

struct job_row {
	unsigned ranks, stopped;
	enum standing standing;
	const struct core_rank *example;
};

struct listing {
	const struct daemon *daemon;
	const struct session *session;
	const struct snapshot *snapshot;
	json_t *list;
};

json_t *reports_mode(const struct daemon *d)
{
	return json_pack("{s:s, s:s}", "mode", mode_name(daemon_mode(d)), "mode_from",
			 d->ledger.file->mode == LEDGER_MODE_DEFAULT ? "settings" : "command");
}

json_t *reports_name(const struct process *p)
{
	char name[TEXT_ESCAPED_SIZE(PROC_NAME_SIZE)];

	return json_string(
		text_escape(name, sizeof(name), p->findings.name, strlen(p->findings.name)));
}

static json_t *job_id(const struct daemon *d, unsigned job)
{
	return job ? json_string(d->jobs.table[job]->id) : json_null();
}

static enum standing standing_of(const struct daemon *d, const struct core_rank *r)
{
	enum phase phase = r->sigstop.memory.cycle.phase;

	if (sigstop_is_held(&r->sigstop))
		return STANDING_STOPPED;
	if (r->sigstop.state == SIGSTOP_THEIRS)
		return STANDING_THEIRS;
	if (r->wanted)
		return daemon_mode(d) == MODE_OBSERVE ? STANDING_WOULD_STOP : STANDING_UNSTOPPABLE;
	if (r->in_grace)
		return STANDING_GRACE;
	return phase == PHASE_RUN        ? STANDING_RUN_PERIOD
	       : phase == PHASE_RELEASED ? STANDING_RELEASED
					 : STANDING_RUNNING;
}

json_t *reports_port_list(const struct daemon *d, portset ports)
{
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	portset_foreach(slot, ports)
		json_array_append_new(list, json_string(portname_format(
						    name, &d->fabric.ports[slot].sysfs.name)));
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

static json_t *describe_port(const struct daemon *d, const struct snapshot *s, unsigned slot)
{
	const struct portname *name = &d->fabric.ports[slot].sysfs.name;
	const struct health_port *h = &d->health.ports[slot];
	json_t *port =
		json_pack("{s:s, s:i, s:s, s:f, s:I, s:b, s:b, s:i, s:b}", "device", name->device,
			  "port", (int)name->port, "state", port_state_name(s->ports[slot].state),
			  "seconds", clock_seconds(usec_sub(s->usec, s->ports[slot].changed_usec)),
			  "outages", (json_int_t)h->outages, "flapping", h->flapping, "seen_active",
			  h->seen_active, "ranks", (int)d->roster.on_port[slot], "drill",
			  (s->drilled & PORTSET_OF(slot)) != 0);

	if (s->drilled & PORTSET_OF(slot))
		json_object_set_new(
			port, "drill_seconds_left",
			json_real(clock_seconds(usec_sub(s->drills[slot].until_usec, s->usec))));
	return port;
}

static json_t *describe_ports(const struct daemon *d, const struct snapshot *s)
{
	const struct settings *settings = daemon_settings(d);
	json_t *report = reports_mode(d), *ports = json_array();

	portset_foreach(slot, s->present)
		json_array_append_new(ports, describe_port(d, s, slot));
	json_object_set_new(report, "ports", ports);
	json_object_set_new(report, "missing", reports_port_list(d, health_missing(d, s->present)));
	json_object_set_new(report, "require", setting_list(&settings->require));
	json_object_set_new(report, "ignore", setting_list(&settings->ignore));
	return report;
}

json_t *reports_ports(struct daemon *d, struct session *session)
{
	AUTO_FREE struct snapshot *s = snapshot_take(d, d->fabric.watched, false);

	return s ? describe_ports(d, s) : commands_refusal("%s", strerror(ENOMEM));
}

json_t *reports_check(struct daemon *d, struct session *s)
{
	/* On hfi1 this asks the firmware, so no other user may cause it. */
	if (s->stage++ == 0 && s->uid == 0)
		health_read_counters(d, d->fabric.watched);
	if (s->uid == 0 && d->health.reading && commands_elapsed_usec(s) < COUNTER_LIMIT_USEC)
		return NULL;
	return reports_ports(d, s);
}

static const char *cause_of(const struct core_rank *r)
{
	return r && (r->waits_for || r->on_hold) ? cause_name(core_rank_cause(r)) : NULL;
}

static json_t *describe_job(const struct daemon *d, const struct snapshot *s, unsigned index,
			    const struct job_row *row)
{
	const struct core_rank *r = row->example;
	json_t *job = json_pack("{s:o, s:i, s:i, s:s, s:s?, s:o, s:n}", "job", job_id(d, index),
				"ranks", (int)row->ranks, "stopped", (int)row->stopped, "state",
				standing_names[row->standing], "cause", cause_of(r), "waiting_for",
				reports_port_list(d, r->waits_for), "next");

	if (cause_of(r) && r->next_usec != USEC_NEVER && row->standing != STANDING_THEIRS)
		json_object_set_new(job, "next",
				    json_pack("{s:s, s:f}", "action",
					      r->in_grace  ? "grace-ends"
					      : r->on_hold ? "hold-ends"
					      : r->wanted  ? "resume"
							   : "stop",
					      "seconds",
					      clock_seconds(usec_sub(r->next_usec, s->usec))));
	return job;
}

static json_t *describe_jobs(const struct daemon *d, const struct snapshot *s)
{
	struct job_row *rows = calloc(d->jobs.end, sizeof(*rows));
	json_t *list = json_array();

	for (const struct core_rank *r = s->ranks; rows && r < s->ranks + s->rank_end; r++) {
		struct job_row *row = &rows[r->job];

		if (!r->placed)
			continue;
		if (row->ranks++ == 0 || standing_of(d, r) > row->standing) {
			row->standing = standing_of(d, r);
			row->example = r;
		}
		row->stopped += sigstop_is_held(&r->sigstop);
	}
	for (unsigned i = 0; rows && i < d->jobs.end; i++)
		if (rows[i].example)
			json_array_append_new(list, describe_job(d, s, i, &rows[i]));
	free(rows);
	return list;
}

static void list_rank(void *data, const struct process *p)
{
	const struct listing *l = data;
	const struct core_rank *r = snapshot_rank(l->snapshot, p->slot);

	if (r && r->placed)
		json_array_append_new(l->list, json_pack("{s:i, s:o, s:b}", "pid", r->pid, "job",
							 job_id(l->daemon, r->job), "stopped",
							 sigstop_is_held(&r->sigstop)));
}

static json_t *list_warnings(const struct daemon *d, bool privileged)
{
	json_t *list = json_array();

	if (d->roster.full)
		json_array_append_new(list,
				      json_sprintf("the limit of %u ranks was reached; ps lists "
						   "those refused",
						   d->roster.limit));
	if (d->fabric.unwatched)
		json_array_append_new(list,
				      json_sprintf("%d ports past the limit of %d are not watched",
						   d->fabric.unwatched, PORTS_MAX));
	if (guard_priority_error(d->guard))
		json_array_append_new(list, json_string("real-time priority was refused"));
	if (d->publish.failing)
		json_array_append_new(list,
				      json_string("metrics cannot be written; is /run full?"));
	if (d->reload.error[0] && privileged)
		json_array_append_new(list,
				      json_sprintf("the last reload failed: %s", d->reload.error));
	return list;
}

json_t *reports_status(struct daemon *d, struct session *session)
{
	bool privileged = session->uid == 0;
	AUTO_FREE struct snapshot *s = snapshot_take(d, d->fabric.watched, privileged);
	struct listing ranks = { d, session, s, NULL };
	unsigned omitted;
	json_t *report;

	if (!s)
		return commands_refusal("%s", strerror(ENOMEM));
	report = describe_ports(d, s);
	json_object_set_new(report, "version", json_string(PSMQ_VERSION));
	json_object_set_new(report, "ranks_known", json_integer(d->roster.ranks));
	json_object_set_new(report, "ranks_stopped", json_integer(s->stopped));
	json_object_set_new(report, "holds", holds_list(d, privileged));
	json_object_set_new(report, "jobs", describe_jobs(d, s));

	ranks.list = json_array();
	if (session->request.with_ranks && privileged)
		discover_foreach(d->discover, list_rank, &ranks);
	json_object_set_new(report, "ranks", ranks.list);
	json_object_set_new(report, "timeline",
			    history_timeline(&d->history, privileged, &omitted));
	json_object_set_new(report, "timeline_omitted", json_integer(omitted));
	json_object_set_new(report, "warnings", list_warnings(d, privileged));
	return report;
}

static void list_process(void *data, const struct process *p)
{
	const struct listing *l = data;
	const struct core_rank *r = snapshot_rank(l->snapshot, p->slot);
	const struct findings *f = &p->findings;
	pid_t only = l->session->request.pid;
	int job;

	if ((only && only != p->pid) || (l->session->uid != 0 && l->session->uid != f->uid) ||
	    !f->node[0])
		return;
	job = jobs_find(l->daemon, f->job);
	json_array_append_new(
		l->list,
		json_pack("{s:i, s:I, s:o, s:o, s:s, s:s?, s:o, s:b, s:b, s:s?, s:s?, s:s?}", "pid",
			  p->pid, "uid", (json_int_t)f->uid, "name", reports_name(p), "job",
			  job < 0 ? json_string(f->job) : job_id(l->daemon, job), "node", f->node,
			  "library", library_name(f->traits.library), "ports",
			  reports_port_list(l->daemon, f->ports), "rank", r != NULL, "stopped",
			  r && sigstop_is_held(&r->sigstop), "state",
			  r ? standing_names[standing_of(l->daemon, r)] : NULL, "cause",
			  cause_of(r), "reason", verdict_reason(f->verdict)));
}

json_t *reports_ps(struct daemon *d, struct session *session)
{
	AUTO_FREE struct snapshot *s = NULL;
	struct listing processes = { d, session, NULL, NULL };

	if (session->stage++ == 0) {
		if (session->uid == 0)
			fabric_rescan(d);
		session->awaited =
			discover_sweep(d->discover, session->uid ? SWEEP_LAZY : SWEEP_PROMPT);
	}
	if (discover_last_sweep(d->discover) < session->awaited &&
	    commands_elapsed_usec(session) < SWEEP_LIMIT_USEC)
		return NULL;

	processes.snapshot = s = snapshot_take(d, 0, true);
	if (!s)
		return commands_refusal("%s", strerror(ENOMEM));
	processes.list = json_array();
	discover_foreach(d->discover, list_process, &processes);
	return json_pack("{s:o}", "processes", processes.list);
}

json_t *reports_events(struct daemon *d, struct session *s)
{
	const char *id = s->request.job[0] ? s->request.job : NULL, *alias = "";
	int job = id ? jobs_find(d, id) : -1;

	if (id && s->uid != 0)
		return commands_refusal("only root may see a job's events");
	if (job > 0) {
		id = d->jobs.table[job]->id;
		alias = d->jobs.table[job]->sluid;
	}
	return json_pack("{s:o}", "events", history_list(&d->history, s->uid == 0, id, alias));
}
