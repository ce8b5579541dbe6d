#include "control/roll-call.h"

#include <string.h>

#include "control/reports.h"
#include "discover/job.h"

struct caller {
	const struct jobs *jobs;
	const struct snapshot *snapshot;
	const char *id;
	int index;    /* of the job, or -1 */
	bool vouched; /* the scheduler has marked out its processes, so no other is of it */
	uid_t owner;
	json_t *exempt;
	struct roll_call call;
};

static bool is_asked_for(const struct caller *c, const struct findings *f)
{
	if (!c->id[0] || job_id_matches(c->id, f->job))
		return true;
	return c->index > 0 && jobs_find(c->jobs, f->job) == c->index;
}

static bool is_stopped(const struct core_rank *r)
{
	return r && (r->sigstop.state == SIGSTOP_STOPPED || r->sigstop.state == SIGSTOP_THEIRS);
}

static bool is_at_stake(const struct core_rank *r, const struct findings *f)
{
	return r ? r->sigstop.state != SIGSTOP_GONE : verdict_is_unprotected(f->verdict);
}

static const char *why_running(const struct core_rank *r, enum mode mode)
{
	if (mode == MODE_OBSERVE)
		return "observe mode signals nobody";
	if (sigstop_is_held(&r->sigstop))
		return "frozen, or in an uninterruptible wait";
	if (r->sigstop.state == SIGSTOP_REFUSED)
		return "the kernel refused the signal";
	if (r->sigstop.state == SIGSTOP_TRACED)
		return "a debugger is attached";
	if (r->glancing)
		return "OPX must see its link down before it is stopped";
	return r->on_hold || r->waits_for ? "woken by someone else; in its wake_grace"
					  : "the hold is already over";
}

static void list(json_t *to, const struct process *process, const char *reason)
{
	json_array_append_new(to, json_pack("{s:i, s:o, s:s}", "pid", process->pid, "name",
					    reports_name(process), "reason", reason));
}

static void call_member(void *data, const struct process *process)
{
	struct caller *c = data;
	const struct core_rank *r = snapshot_rank(c->snapshot, process->slot);
	const struct findings *f = &process->findings;

	if (!is_asked_for(c, f))
		return;
	c->call.job_is_here = true;
	c->vouched |= !f->job_is_claimed;
	c->owner = f->uid;
	if (!r && f->traits.library != LIBRARY_NONE && !is_at_stake(r, f))
		list(c->exempt, process, verdict_reason(f->verdict));
	if (is_stopped(r)) {
		c->call.stopped++;
	} else if (is_at_stake(r, f)) {
		c->call.pending += r && (r->sigstop.state == SIGSTOP_STOPPING || r->glancing);
		list(c->call.running, process,
		     r ? why_running(r, c->snapshot->mode) : verdict_reason(f->verdict));
	}
}

/* Slurm names a cgroup by SLUID, and only the prolog says which job ID that is. */
static bool is_unpaired(const struct caller *c, const char *name)
{
	int index = jobs_find(c->jobs, name);

	return job_is_sluid(name) && (index < 0 || strcmp(c->jobs->table[index]->id, name) == 0) &&
	       (c->index < 0 || !c->jobs->table[c->index]->sluid[0]);
}

static void call_stranger(void *data, const struct process *process)
{
	struct caller *c = data;
	const struct core_rank *r = snapshot_rank(c->snapshot, process->slot);
	const struct findings *f = &process->findings;

	if (is_asked_for(c, f) || !is_at_stake(r, f) || is_stopped(r))
		return;
	if (verdict_is_undecided(f->verdict) && !f->job[0])
		list(c->call.running, process, verdict_reason(f->verdict));
	else if (c->vouched || (c->owner && c->owner != f->uid))
		return;
	else if (!f->job[0])
		list(c->call.running, process, "its job is not known, and may be this one");
	else if (is_unpaired(c, f->job))
		list(c->call.running, process,
		     "no prolog has paired its SLUID with a job ID, so it may be this job");
}

struct roll_call roll_call_take(const struct parts *p, const struct snapshot *snapshot,
				const char *id)
{
	const struct jobs *jobs = &p->records->jobs;
	AUTO_JSON json_t *exempt = json_array();
	struct caller c = { jobs,
			    snapshot,
			    id,
			    jobs_find(jobs, id),
			    .exempt = exempt,
			    .call.running = json_array() };

	discover_foreach(p->discover, call_member, &c);
	if (!id[0])
		return c.call;
	/* A job that is wholly exempt was asked for by name, and runs on. */
	if (c.call.stopped == 0)
		json_array_extend(c.call.running, exempt);
	discover_foreach(p->discover, call_stranger, &c);
	c.call.job_is_here |= c.index > 0 && jobs->table[c.index]->started;
	return c.call;
}
