#include "control/roll-call.h"

#include <ctype.h>
#include <string.h>

#include "control/reports.h"
#include "discover/job.h"
#include "ranks/proc.h"

struct caller {
	const struct jobs *jobs;
	const struct snapshot *snapshot;
	const char *id;
	uint64_t asked_usec;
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

/* A stop for an outage or a drill does not count, as a run period or Active would end it. */
static bool is_held(const struct core_rank *r)
{
	return r && r->on_hold &&
	       (r->sigstop.state == SIGSTOP_STOPPED || r->sigstop.state == SIGSTOP_THEIRS);
}

/* The core's last look at a rank that was stopped already may be older than the request. */
static bool has_woken(const struct caller *c, const struct core_rank *r)
{
	AUTO_CLOSE int fd = -1;
	struct proc_status status;

	if (r->sigstop.signalled_usec >= c->asked_usec)
		return false;
	fd = proc_open_status(r->pid);
	return fd >= 0 && proc_reread_status(fd, &status) == 0 &&
	       (status.state == 'R' || status.state == 'S');
}

static bool is_at_stake(const struct core_rank *r, const struct findings *f)
{
	return r ? r->sigstop.state != SIGSTOP_GONE : verdict_is_unprotected(f->verdict);
}

static const char *why_running(const struct core_rank *r, enum mode mode)
{
	if (mode == MODE_OBSERVE)
		return "observe mode signals nobody";
	if (!r->on_hold)
		return "the hold is already over, or does not cover it";
	if (sigstop_is_held(&r->sigstop) && !is_held(r))
		return "frozen, or in an uninterruptible wait";
	if (r->sigstop.state == SIGSTOP_REFUSED)
		return "the kernel refused the signal";
	if (r->sigstop.state == SIGSTOP_TRACED)
		return "a debugger is attached";
	if (r->glancing)
		return "OPX must see its link down before it is stopped";
	return "woken by someone else; in its wake_grace";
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
	if (is_held(r) && !has_woken(c, r)) {
		c->call.stopped++;
	} else if (is_at_stake(r, f)) {
		c->call.pending +=
			r && (r->sigstop.state == SIGSTOP_STOPPING || r->glancing || is_held(r));
		list(c->call.running, process,
		     r ? why_running(r, c->snapshot->mode) : verdict_reason(f->verdict));
	}
}

/* Slurm names a cgroup by SLUID, and only the prolog says which job ID that is. */
static bool is_unpaired(const struct caller *c, const char *name)
{
	const struct job *asked = c->index < 0 ? NULL : c->jobs->table[c->index];
	int index = jobs_find(c->jobs, name);

	/* A job that is requeued gets a new SLUID. */
	if (job_is_sluid(c->id) || (asked && asked->sluid[0] && !asked->ended))
		return false;
	return job_is_sluid(name) && (index < 0 || strcmp(c->jobs->table[index]->id, name) == 0);
}

static bool has_index(const char *rest)
{
	return (rest[0] == '[' || rest[0] == '.') && isdigit((unsigned char)rest[1]);
}

/* 12[3] is of the array 12 or 12[], and so is 12.4, as PBS names it on cgroup v2. */
static bool is_element_of(const char *name, const char *id)
{
	size_t length = strspn(id, "0123456789");

	return length > 0 && strncmp(name, id, length) == 0 && has_index(name + length) &&
	       !has_index(id + length) && strchr("[.", id[length]);
}

static void call_stranger(void *data, const struct process *process)
{
	struct caller *c = data;
	const struct core_rank *r = snapshot_rank(c->snapshot, process->slot);
	const struct findings *f = &process->findings;

	if (is_asked_for(c, f) || !is_at_stake(r, f) || (is_held(r) && !has_woken(c, r)))
		return;
	if (verdict_is_undecided(f->verdict) && !f->job[0])
		list(c->call.running, process, verdict_reason(f->verdict));
	else if (is_element_of(f->job, c->id))
		list(c->call.running, process, "each element of an array needs a hold of its own");
	else if (c->vouched || (c->owner && c->owner != f->uid))
		return;
	else if (!f->job[0])
		list(c->call.running, process, "its job is not known, and may be this one");
	else if (is_unpaired(c, f->job))
		list(c->call.running, process,
		     "no prolog has paired its SLUID with a job ID, so it may be this job");
}

struct roll_call roll_call_take(const struct parts *p, const struct snapshot *snapshot,
				const struct session *s)
{
	const char *id = s->request.job;
	const struct jobs *jobs = &p->records->jobs;
	AUTO_JSON json_t *exempt = json_array();
	struct caller c = { jobs,
			    snapshot,
			    id,
			    s->began_usec,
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
	c.call.job_is_here |= c.index > 0 && jobs_is_announced(jobs->table[c.index]);
	return c.call;
}
