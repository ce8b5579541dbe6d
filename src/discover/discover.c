/* Follows each process from its open, through inspections, to its close or exit. */
#include <search.h>
#include <string.h>

#include "discover/internal.h"
#include "ranks/proc.h"
#include "runtime/log.h"

/*
 * The kernel announces an open before the descriptor is in /proc, and PSM3 makes its queue pair
 * later still. So an opener is looked at again after these many milliseconds: through the short
 * part of the table until what it opened shows, and through all of it if that is a uverbs node.
 */
static const unsigned recheck_msec[] = { 1,    2,    4,    8,    16,   32,   64,  128,
					 256,  512,  512,  512,  512,  512,  512, 1024,
					 1024, 1024, 1024, 2048, 2048, 4096, 8192 };
#define SHORT_RECHECKS 11
/* Of those, how many follow a find: a second rail may have been announced with the first. */
#define LAST_RECHECKS 2

/* The same where the opener is not named, and each look is a sweep. */
static const unsigned rescan_msec[] = { 50, 200, 750, 2000, 4000, 16000 };

#define RETRY_USEC USEC_PER_SEC
#define STUCK_USEC USEC_PER_SEC
/* A process that costs more than this to inspect may have a tenth of a core, whatever it does. */
#define COSTLY_USEC (2 * USEC_PER_MSEC)

struct task {
	struct work work;
	struct discover *discover;
	struct tracked *entry;
	struct rules_use *use;
	struct inspection inspection;
	uint64_t cost_usec;
	int bequest; /* as in struct tracked; unless it is -1, there is no inspection */
	int error;   /* or for a bequest, the handle */
};

static int compare_pids(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

static struct tracked *find(const struct discover *d, pid_t pid)
{
	struct tracked **found = tfind(&(struct process){ .pid = pid }, &d->by_pid, compare_pids);

	return found ? *found : NULL;
}

static struct tracked *find_or_add(struct discover *d, pid_t pid)
{
	struct tracked *e = find(d, pid);

	if (e || pid == d->self || !(e = malloc(sizeof(*e))))
		return e;
	*e = (struct tracked){ .process = { .pid = pid, .handle = -1, .slot = -1 }, .bequest = -1 };
	if (!tsearch(e, &d->by_pid, compare_pids)) {
		free(e);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&d->entries, e, all);
	return e;
}

static void free_if_idle(struct discover *d, struct tracked *e)
{
	if (e->process.findings.verdict != VERDICT_NO_NODE || e->task || e->recheck_usec ||
	    e->bequest >= 0)
		return;
	tdelete(e, &d->by_pid, compare_pids);
	TAILQ_REMOVE(&d->entries, e, all);
	free(e);
}

static void cancel_recheck(struct discover *d, struct tracked *e)
{
	if (e->recheck_usec)
		TAILQ_REMOVE(&d->rechecks, e, waiting);
	e->recheck_usec = 0;
}

static void recheck_at(struct discover *d, struct tracked *e, uint64_t usec)
{
	cancel_recheck(d, e);
	e->recheck_usec = usec;
	TAILQ_INSERT_TAIL(&d->rechecks, e, waiting);
	timer_by(d->recheck_timer, usec);
}

/* On a grid, so that ranks which started together share one listing of the queue pairs. */
static void recheck_within(struct discover *d, struct tracked *e, uint64_t span_usec)
{
	recheck_at(d, e, (clock_now_usec() / span_usec + 1) * span_usec);
}

static void release_rules(struct discover *d, struct rules_use *use)
{
	if (--use->users > 0)
		return;
	d->hooks.rules_done(d->hooks.data, use->rules);
	free(use);
}

static void take_handle(struct discover *d, struct tracked *e, int handle)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = e };

	e->process.handle = handle;
	e->heir = !e->announced;
	d->heirs += e->heir;
	/* Failing this, as without pidfds, the close or the next sweep shows the exit. */
	if (proc_has_pidfd())
		epoll_ctl(d->exits, EPOLL_CTL_ADD, handle, &event);
}

static void drop_rank(struct discover *d, struct tracked *e, enum verdict verdict)
{
	struct process *p = &e->process;

	p->findings.verdict = verdict;
	if (p->handle < 0)
		return;
	d->heirs -= e->heir;
	epoll_ctl(d->exits, EPOLL_CTL_DEL, p->handle, NULL);
	if (p->slot >= 0)
		d->hooks.not_rank(d->hooks.data, p);
	else
		close(p->handle);
	p->handle = p->slot = -1;
}

/* Returns whether anything that matters has changed. */
static bool take_findings(struct discover *d, struct tracked *e, const struct inspection *i)
{
	const struct findings *f = &i->findings;
	struct process *p = &e->process;
	bool changed = e->report || i->handle >= 0 || f->verdict != p->findings.verdict ||
		       f->ports != p->findings.ports || strcmp(f->job, p->findings.job) != 0;

	/* A new handle on a PID that had one: the PID has been reused. */
	if (f->verdict != VERDICT_RANK || i->handle >= 0)
		drop_rank(d, e, f->verdict);
	p->findings = *f;
	e->report = false;
	if (i->handle >= 0)
		take_handle(d, e, i->handle);
	if (f->verdict == VERDICT_RANK && changed && !d->hooks.rank(d->hooks.data, p))
		drop_rank(d, e, VERDICT_OVER_LIMIT);
	return changed;
}

static void follow_opener(struct discover *d, struct tracked *e, bool changed)
{
	const struct findings *f = &e->process.findings;
	bool may_be_psm3 = f->has_uverbs && (!f->traits.library || f->is_psm3);

	if (changed && !may_be_psm3 && !e->again)
		e->rechecks = MAX(e->rechecks, SHORT_RECHECKS - LAST_RECHECKS);
	e->opening &= e->rechecks < (may_be_psm3 ? ARRAY_SIZE(recheck_msec) : SHORT_RECHECKS);
	if (!e->opening)
		cancel_recheck(d, e);
	else if (!e->recheck_usec)
		recheck_within(d, e, recheck_msec[e->rechecks++] * USEC_PER_MSEC);
}

static void run_task(struct work *work)
{
	struct task *t = (struct task *)work;
	const struct discover_hooks *hooks = &t->discover->hooks;
	uint64_t before_usec = work->bulk ? 0 : clock_read_usec(CLOCK_THREAD_CPUTIME_ID);

	t->error = t->bequest < 0 ? inspect(&t->inspection) : hooks->pin(hooks->data, t->bequest);
	if (!work->bulk)
		t->cost_usec = clock_read_usec(CLOCK_THREAD_CPUTIME_ID) - before_usec;
}

static void start_task(struct discover *d, struct tracked *e, uint64_t asked_usec, bool bulk);

static void end_task(struct work *work)
{
	struct task *t = (struct task *)work;
	struct inspection *i = &t->inspection;
	struct discover *d = t->discover;
	struct tracked *e = t->entry;
	bool outdated =
		t->bequest < 0 && (t->use != d->use || i->pinned != (e->process.handle >= 0));
	bool awaited = e->awaited;

	e->task = NULL;
	if (t->cost_usec > COSTLY_USEC)
		e->rest_usec = clock_now_usec() + 9 * t->cost_usec;
	if (outdated) {
		cleanup_close(&i->handle);
	} else if (t->bequest >= 0 && (t->error >= 0 || t->error == -ESRCH)) {
		e->bequest = -1;
		e->again = true;
		d->hooks.pinned(d->hooks.data, t->bequest, t->error);
	} else if (t->error == -ESRCH) {
		e->opening = false;
		cancel_recheck(d, e);
		drop_rank(d, e, VERDICT_NO_NODE);
	} else if (t->error < 0) {
		/* Out of descriptors, most likely. It stays what it was. */
		if (clock_now_usec() >= d->complain_usec) {
			log_errno(t->error, "Cannot tell whether PID %d is a rank; trying again",
				  i->pid);
			d->complain_usec = clock_now_usec() + USEC_PER_MIN;
		}
		recheck_within(d, e, RETRY_USEC);
	} else {
		follow_opener(d, e, take_findings(d, e, i));
	}

	if (outdated || e->again)
		start_task(d, e, clock_now_usec(), work->bulk && e->awaited);
	if (e->task)
		awaited = false;
	else
		e->awaited = false;
	release_rules(d, t->use);
	free(t);
	free_if_idle(d, e);
	sweep_continue(d, awaited);
}

static void start_task(struct discover *d, struct tracked *e, uint64_t asked_usec, bool bulk)
{
	e->again = e->task;
	/* The first rules will bring a sweep. */
	if (e->task || !d->use)
		return;
	if (!bulk && !e->awaited && asked_usec < e->rest_usec) {
		recheck_at(d, e, e->rest_usec);
		return;
	}
	e->task = malloc(sizeof(*e->task));
	if (!e->task) {
		recheck_within(d, e, RETRY_USEC);
		return;
	}
	*e->task = (struct task){
		.work = { .run = run_task, .done = end_task, .bulk = bulk },
		.discover = d,
		.entry = e,
		.use = d->use,
		.bequest = e->bequest,
		.inspection = { .pid = e->process.pid,
				.asked_usec = asked_usec,
				.rules = d->use->rules,
				.pinned = e->process.handle >= 0,
				.findings = e->process.findings },
	};
	d->use->users++;
	workers_submit(d->workers, &e->task->work);
}

void discover_visit(struct discover *d, pid_t pid)
{
	struct tracked *e = find_or_add(d, pid);

	if (!e)
		return;
	e->sweep = d->sweep.started;
	start_task(d, e, d->sweep.began_usec, true);
	if (e->task && !e->awaited &&
	    e->task->inspection.asked_usec + STUCK_USEC > d->sweep.began_usec) {
		e->awaited = true;
		d->sweep.awaited++;
	}
}

static int on_recheck_timer(sd_event_source *source, uint64_t usec, void *data)
{
	uint64_t now_usec = clock_now_usec(), next_usec = USEC_NEVER;
	struct discover *d = data;

	for (struct tracked *e = TAILQ_FIRST(&d->rechecks), *next; e; e = next) {
		next = TAILQ_NEXT(e, waiting);
		if (e->recheck_usec > now_usec) {
			next_usec = MIN(next_usec, e->recheck_usec);
			continue;
		}
		cancel_recheck(d, e);
		start_task(d, e, now_usec, false);
	}
	timer_by(source, next_usec);
	return 0;
}

static int on_rescan_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct discover *d = data;

	discover_sweep(d, SWEEP_LAZY);
	if (d->rescans < ARRAY_SIZE(rescan_msec))
		timer_within(source, rescan_msec[d->rescans++] * USEC_PER_MSEC);
	return 0;
}

static void on_opener(void *data, pid_t pid, bool opened)
{
	struct discover *d = data;
	struct tracked *e;

	if (pid == d->self)
		return;
	if (pid == 0) {
		discover_sweep(d, SWEEP_LAZY);
		if (opened) {
			d->rescans = 0;
			timer_within(d->rescan_timer, 0);
		}
		return;
	}
	e = find_or_add(d, pid);
	if (!e)
		return;
	/* Of a descriptor shared by fork only the last close is announced, so others may be stale.
	 */
	if (!opened && (!e->announced || d->heirs))
		discover_sweep(d, SWEEP_LAZY);
	if (opened) {
		e->announced = true;
		e->opening = true;
		e->rechecks = 0;
		cancel_recheck(d, e);
	}
	start_task(d, e, clock_now_usec(), false);
}

static int on_exits(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct epoll_event exits[256];
	struct discover *d = data;
	int n = epoll_wait(fd, exits, ARRAY_SIZE(exits), 0);

	for (int i = 0; i < n; i++) {
		struct tracked *e = exits[i].data.ptr;

		drop_rank(d, e, VERDICT_NO_NODE);
		/* Kept for a moment, so that its close is not taken for a stranger's. */
		if (!e->recheck_usec)
			recheck_within(d, e, 256 * USEC_PER_MSEC);
	}
	return 0;
}

int discover_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		 struct discover **out)
{
	struct discover *d = *out = malloc(sizeof(*d));
	int r;

	if (!d)
		return -ENOMEM;
	*d = (struct discover){ .hooks = *hooks, .workers = workers, .self = getpid() };
	TAILQ_INIT(&d->entries);
	TAILQ_INIT(&d->rechecks);
	d->exits = epoll_create1(EPOLL_CLOEXEC);
	if (d->exits < 0)
		return negative_errno();

	if ((r = sd_event_add_io(loop, NULL, d->exits, EPOLLIN, on_exits, d)) < 0 ||
	    (r = timer_new(loop, &d->recheck_timer, on_recheck_timer, d)) < 0 ||
	    (r = timer_new(loop, &d->rescan_timer, on_rescan_timer, d)) < 0 ||
	    (r = sweep_init(d, loop)) < 0)
		return r;
	return openers_new(loop, on_opener, d, &d->openers);
}

int discover_set_rules(struct discover *d, struct rules *rules)
{
	struct rules_use *use = malloc(sizeof(*use));

	if (!use)
		return -ENOMEM;
	*use = (struct rules_use){ .rules = rules, .users = 1 };
	if (d->use)
		release_rules(d, d->use);
	d->use = use;
	/* Subscribe first and enumerate second, so that no open falls between. */
	openers_watch(d->openers, rules->nodes, rules->node_count);
	/* A port's slot may now be another's, so findings that look the same may not be. */
	discover_review(d);
	return 0;
}

int discover_adopt(struct discover *d, pid_t pid, uint64_t start_ticks, int handle, int slot)
{
	struct tracked *e = find_or_add(d, pid);

	if (!e || e->process.handle >= 0)
		return e ? -EEXIST : -ENOMEM;
	e->process.findings =
		(struct findings){ .verdict = VERDICT_RANK, .start_ticks = start_ticks };
	e->process.slot = slot;
	e->report = true;
	take_handle(d, e, handle);
	return 0;
}

bool discover_adopt_later(struct discover *d, pid_t pid, int slot)
{
	struct tracked *e = find_or_add(d, pid);

	if (!e || e->bequest >= 0)
		return false;
	e->bequest = slot;
	return true;
}

void discover_review(struct discover *d)
{
	struct tracked *e;

	TAILQ_FOREACH(e, &d->entries, all)
		e->report = true;
	discover_sweep(d, SWEEP_PROMPT);
}

/* twalk() passes no argument before glibc 2.30. */
static struct {
	void (*visit)(void *data, const struct process *p);
	void *data;
} walk;

static void walk_node(const void *node, VISIT order, int depth)
{
	const struct process *p = *(const struct process *const *)node;

	if ((order == postorder || order == leaf) && p->findings.verdict != VERDICT_NO_NODE)
		walk.visit(walk.data, p);
}

void discover_foreach(const struct discover *d, void (*visit)(void *data, const struct process *p),
		      void *data)
{
	walk.visit = visit;
	walk.data = data;
	twalk(d->by_pid, walk_node);
}
