#include "discover/process-table.h"

#include <search.h>
#include <sys/epoll.h>

#include "common/util.h"
#include "discover/job.h"
#include "ranks/proc.h"

static int compare_pids(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

int process_table_init(struct process_table *table, const struct discover_hooks *hooks)
{
	*table = (struct process_table){ .hooks = *hooks, .self = getpid() };
	TAILQ_INIT(&table->entries);
	table->exits = epoll_create1(EPOLL_CLOEXEC);
	return table->exits < 0 ? negative_errno() : 0;
}

struct tracked *process_table_get(struct process_table *table, pid_t pid)
{
	struct tracked **found =
		tfind(&(struct process){ .pid = pid }, &table->by_pid, compare_pids);
	struct tracked *e;

	if (found)
		return *found;
	if (pid == table->self || !(e = malloc(sizeof(*e))))
		return NULL;
	*e = (struct tracked){ .process = { .pid = pid, .handle = -1, .slot = -1 }, .bequest = -1 };
	if (!tsearch(e, &table->by_pid, compare_pids)) {
		free(e);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&table->entries, e, all);
	return e;
}

void process_table_remove(struct process_table *table, struct tracked *e)
{
	tdelete(e, &table->by_pid, compare_pids);
	TAILQ_REMOVE(&table->entries, e, all);
	free(e);
}

static void take_handle(struct process_table *table, struct tracked *e, int handle)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = e };

	e->process.handle = handle;
	e->heir = !e->announced;
	table->heirs += e->heir;
	/* Failing this, as without pidfds, the close or the next search shows the exit. */
	if (proc_has_pidfd())
		epoll_ctl(table->exits, EPOLL_CTL_ADD, handle, &event);
}

static void drop_handle(struct process_table *table, struct tracked *e)
{
	struct process *p = &e->process;

	if (p->handle < 0)
		return;
	table->heirs -= e->heir;
	epoll_ctl(table->exits, EPOLL_CTL_DEL, p->handle, NULL);
	if (p->slot >= 0)
		table->hooks.not_rank(table->hooks.data, p);
	else
		close(p->handle);
	p->handle = p->slot = -1;
}

static void tell_if_unprotected(struct process_table *table, enum verdict was, enum verdict is)
{
	if (table->hooks.unprotected && was != is &&
	    (verdict_is_unprotected(was) || verdict_is_unprotected(is)))
		table->hooks.unprotected(table->hooks.data);
}

void process_table_adopt(struct process_table *table, struct tracked *e, uint64_t start_ticks,
			 int handle, int slot)
{
	enum verdict was = e->process.findings.verdict;

	e->process.findings =
		(struct findings){ .verdict = VERDICT_RANK, .start_ticks = start_ticks };
	e->process.slot = slot;
	e->report = true;
	take_handle(table, e, handle);
	tell_if_unprotected(table, was, VERDICT_RANK);
}

void process_table_demote(struct process_table *table, struct tracked *e, enum verdict verdict)
{
	enum verdict was = e->process.findings.verdict;

	e->process.findings.verdict = verdict;
	drop_handle(table, e);
	tell_if_unprotected(table, was, verdict);
}

static bool are_rivals(const struct findings *a, const struct findings *b)
{
	return a->uid != b->uid && b->verdict != VERDICT_NO_DEVICE &&
	       (job_id_matches(a->job, b->job) || job_id_matches(b->job, a->job));
}

static void forget_job(struct findings *f)
{
	f->job[0] = '\0';
	f->job_is_claimed = false;
}

/*
 * A job belongs to one user. A claim to it fails where another user's process has it already, and
 * gives way to a process that the scheduler vouches for.
 */
static void settle_claims(struct process_table *table, const struct tracked *e, struct findings *f)
{
	struct tracked *other;

	table->any_claim |= f->job_is_claimed;
	if (!table->any_claim || !f->job[0] || strcmp(f->job, e->process.findings.job) == 0)
		return;
	TAILQ_FOREACH(other, &table->entries, all) {
		struct process *p = &other->process;

		if (other == e || !are_rivals(f, &p->findings))
			continue;
		if (f->job_is_claimed) {
			forget_job(f);
			return;
		}
		if (!p->findings.job_is_claimed)
			continue;
		forget_job(&p->findings);
		if (p->slot >= 0)
			table->hooks.rank(table->hooks.data, p);
	}
}

static bool differ(const struct findings *a, const struct findings *b)
{
	return a->verdict != b->verdict || a->ports != b->ports || strcmp(a->job, b->job) != 0 ||
	       a->traits.library != b->traits.library || a->traits.policy != b->traits.policy ||
	       a->traits.limit_usec != b->traits.limit_usec ||
	       a->traits.psm2_route != b->traits.psm2_route ||
	       a->traits.answers_late != b->traits.answers_late || a->job_nodes != b->job_nodes;
}

bool process_table_update(struct process_table *table, struct tracked *e,
			  const struct findings *findings, int handle)
{
	struct process *p = &e->process;
	enum verdict was = p->findings.verdict;
	struct findings f = *findings;
	bool changed;

	settle_claims(table, e, &f);
	changed = e->report || handle >= 0 || differ(&f, &p->findings);
	p->findings.verdict = f.verdict; /* so that the hook can tell why it is no longer a rank */
	/* A new handle on a PID that had one: the PID has been reused. */
	if (f.verdict != VERDICT_RANK || handle >= 0)
		drop_handle(table, e);
	p->findings = f;
	e->report = false;
	if (handle >= 0)
		take_handle(table, e, handle);
	if (f.verdict == VERDICT_RANK && changed && !table->hooks.rank(table->hooks.data, p)) {
		p->findings.verdict = VERDICT_OVER_LIMIT;
		drop_handle(table, e);
	}
	table->ranks_found += handle >= 0 && p->handle >= 0;
	tell_if_unprotected(table, was, p->findings.verdict);
	return changed;
}

/* twalk() passes no argument before glibc 2.30. */
static struct {
	process_visitor *visit;
	void *data;
} walk;

static void walk_entry(const void *entry, VISIT order, int depth)
{
	const struct process *p = *(const struct process *const *)entry;

	if ((order == postorder || order == leaf) && p->findings.verdict != VERDICT_NO_DEVICE)
		walk.visit(walk.data, p);
}

void process_table_foreach(const struct process_table *table, process_visitor *visit, void *data)
{
	walk.visit = visit;
	walk.data = data;
	twalk(table->by_pid, walk_entry);
}
