#include "control/status.h"

#include <string.h>

#include "control/reports.h"
#include "control/standing.h"

#define SEARCH_LIMIT_USEC (8 * USEC_PER_SEC)

struct job_row {
	unsigned ranks, stopped;
	const struct core_rank *example; /* of its highest standing */
};

struct listing {
	const struct parts *parts;
	const struct session *session;
	const struct snapshot *snapshot;
	json_t *list;
};

static json_t *job_id(const struct parts *p, unsigned job)
{
	return job ? json_string(p->records->jobs.table[job]->id) : json_null();
}

static json_t *describe_job(const struct parts *p, const struct snapshot *s,
			    const struct job_row *row)
{
	const struct core_rank *r = row->example;
	json_t *job = json_pack("{s:o, s:i, s:i, s:o}", "job", job_id(p, r->job), "ranks",
				(int)row->ranks, "stopped", (int)row->stopped, "waiting_for",
				reports_port_list(p, r->waits_for));

	standing_describe(job, s, r);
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
		if (row->ranks++ == 0 || standing_of(s, r) > standing_of(s, row->example))
			row->example = r;
		row->stopped += core_rank_is_stopped(r);
	}
	for (unsigned i = 0; rows && i < p->records->jobs.end; i++)
		if (rows[i].example && jobs_is_visible(&p->records->jobs, (int)i, uid))
			json_array_append_new(list, describe_job(p, s, &rows[i]));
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

json_t *status_summary(const struct parts *p, struct session *session)
{
	bool privileged = session->uid == 0;
	AUTO_FREE struct snapshot *s = p->catch_up(p->data, p->ports->watched, true);
	AUTO_JSON json_t *own = privileged ? NULL : jobs_of_user(&p->records->jobs, session->uid);
	struct listing ranks = { p, session, s, NULL };
	unsigned omitted;
	json_t *report;

	if (!s)
		return session_refusal("%s", strerror(ENOMEM));
	report = reports_describe_ports(p, s);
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
	json_t *item;
	int job;

	if ((only && only != process->pid) || (l->session->uid != 0 && l->session->uid != f->uid) ||
	    (f->verdict == VERDICT_RANK && !f->device_file[0]))
		return;
	job = jobs_find(&l->parts->records->jobs, f->job);
	item = json_pack("{s:i, s:I, s:o, s:o, s:s, s:s?, s:o, s:b, s:b, s:n, s:n, s:n, s:n, s:s?}",
			 "pid", process->pid, "uid", (json_int_t)f->uid, "name",
			 reports_name(process), "job",
			 job < 0 ? json_string(f->job) : job_id(l->parts, job), "node",
			 f->device_file, "library", library_name(f->traits.library), "ports",
			 reports_port_list(l->parts, f->ports), "rank", r != NULL, "stopped",
			 r && core_rank_is_stopped(r), "state", "cause", "policy", "next", "reason",
			 verdict_reason(f->verdict));
	if (r)
		standing_describe(item, l->snapshot, r);
	json_array_append_new(l->list, item);
}

json_t *status_processes(const struct parts *p, struct session *session)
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
