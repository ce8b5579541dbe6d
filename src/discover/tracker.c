#include "discover/tracker.h"

#include <limits.h>

#include "common/file.h"
#include "discover/process-table.h"
#include "ranks/proc.h"
#include "runtime/log.h"
#include "runtime/timer.h"

/*
 * The kernel announces an open before the descriptor is in /proc, and a library makes its shared
 * memory or its queue pair later still. So an opener is looked at again after these many
 * milliseconds: through the short part of the table until what it opened shows, and through all of
 * it while more may come.
 */
static const unsigned recheck_msec[] = { 1,    2,    4,    8,    16,   32,   64,  128,
					 256,  512,  512,  512,  512,  512,  512, 1024,
					 1024, 1024, 1024, 2048, 2048, 4096, 8192 };
#define SHORT_RECHECKS 11
/* Of those, how many follow a find: a second rail may have been announced with the first. */
#define LAST_RECHECKS 2

#define RETRY_USEC USEC_PER_SEC
/* A process that costs more than this to inspect may have a tenth of a core, as bulk work. */
#define COSTLY_USEC (2 * USEC_PER_MSEC)
#define COSTLY_DESCRIPTORS 2048

/* Rules, and the inspections that are using them. */
struct rules_use {
	struct rules *rules;
	unsigned users;
};

struct tracker {
	struct process_table table;
	struct workers *workers;
	struct rules_use *use;
	struct tracked_list rechecks;
	sd_event_source *recheck_timer;
	uint64_t complain_usec; /* when a failed inspection may next be logged */
	uint64_t search_usec;   /* when the latest search began */
	unsigned awaited;
	void (*progress)(void *data);
	void *progress_data;
};

struct task {
	struct work work;
	struct tracker *tracker;
	struct tracked *entry;
	struct rules_use *use;
	struct inspection inspection;
	bool for_search;
	uint64_t cost_usec;
	int bequest; /* as in struct tracked; unless it is -1, there is no inspection */
	int error;   /* or for a bequest, the handle */
};

static void free_if_idle(struct tracker *t, struct tracked *e)
{
	if (e->process.findings.verdict == VERDICT_NO_DEVICE && !e->task && !e->abandoned &&
	    !e->recheck_usec && e->bequest < 0)
		process_table_remove(&t->table, e);
}

static void cancel_recheck(struct tracker *t, struct tracked *e)
{
	if (e->recheck_usec)
		TAILQ_REMOVE(&t->rechecks, e, waiting);
	e->recheck_usec = 0;
}

static void recheck_at(struct tracker *t, struct tracked *e, uint64_t usec)
{
	cancel_recheck(t, e);
	e->recheck_usec = usec;
	TAILQ_INSERT_TAIL(&t->rechecks, e, waiting);
	timer_by(t->recheck_timer, usec);
}

/* On a grid, so that ranks which started together share one listing of the queue pairs. */
static void recheck_within(struct tracker *t, struct tracked *e, uint64_t span_usec)
{
	recheck_at(t, e, (clock_now_usec() / span_usec + 1) * span_usec);
}

static void release_rules(struct tracker *t, struct rules_use *use)
{
	if (--use->users > 0)
		return;
	t->table.hooks.rules_done(t->table.hooks.data, use->rules);
	free(use);
}

static void set_awaited(struct tracker *t, struct tracked *e, bool awaited)
{
	t->awaited += awaited - e->awaited;
	e->awaited = awaited;
}

static void plan_recheck(struct tracker *t, struct tracked *e, bool changed)
{
	bool may_change = e->notes.may_change;

	if (changed && !may_change && !e->again)
		e->rechecks = MAX(e->rechecks, SHORT_RECHECKS - LAST_RECHECKS);
	e->opening &= e->rechecks < (may_change ? ARRAY_SIZE(recheck_msec) : SHORT_RECHECKS);
	if (e->opening && !e->recheck_usec)
		recheck_within(t, e, recheck_msec[e->rechecks++] * USEC_PER_MSEC);
	else if (!e->opening && e->notes.pairs_missed_usec)
		recheck_within(t, e, RETRY_USEC);
	else if (!e->opening)
		cancel_recheck(t, e);
}

static void take_findings(struct tracker *t, struct tracked *e, const struct inspection *i)
{
	bool is_new = i->handle >= 0 || (i->notes.may_change && !e->notes.may_change);

	/* Its marks or queue pair may be yet to come, and a forked child may be about to exec. */
	if (is_new && !e->opening && e->process.findings.verdict != VERDICT_OVER_LIMIT) {
		e->opening = true;
		e->rechecks = 0;
	}
	e->notes = i->notes;
	plan_recheck(t, e, process_table_update(&t->table, e, &i->findings, i->handle));
}

/* A known rank stays one. Any other process gets a name and an owner, which never block. */
static void give_up(struct tracker *t, struct tracked *e, struct findings f, enum verdict verdict)
{
	AUTO_CLOSE int dir = -1;
	struct proc_status status;

	if (e->process.handle >= 0)
		return;
	dir = proc_open(e->process.pid);
	if (dir >= 0 && proc_read_status(dir, "status", &status) == 0) {
		f.uid = status.uid;
		file_read_line(dir, "comm", f.name, sizeof(f.name));
	}
	f.verdict = verdict;
	process_table_update(&t->table, e, &f, -1);
}

static void take_failure(struct tracker *t, struct tracked *e, const struct inspection *i,
			 int error)
{
	if (error != -EAGAIN && error != -EBUSY && clock_now_usec() >= t->complain_usec) {
		log_errno(error, "Cannot tell whether PID %d is a rank; trying again", i->pid);
		t->complain_usec = clock_now_usec() + USEC_PER_MIN;
	}
	e->notes = i->notes;
	give_up(t, e, i->findings, error == -EBUSY ? VERDICT_STUCK : VERDICT_UNDECIDED);
	recheck_within(t, e, RETRY_USEC);
}

/* Returns false if the process has to be inspected over again. */
static bool take_result(struct tracker *t, struct tracked *e, struct task *task)
{
	struct inspection *i = &task->inspection;

	if (task->bequest >= 0 && (task->error >= 0 || task->error == -ESRCH)) {
		e->bequest = -1;
		t->table.hooks.pinned(t->table.hooks.data, task->bequest, task->error);
		return false;
	}
	if (task->bequest < 0 && (task->use != t->use || i->pinned != (e->process.handle >= 0) ||
				  task->error == -E2BIG)) {
		cleanup_close(&i->handle);
		return false;
	}
	if (task->error == -ESRCH) {
		e->opening = false;
		cancel_recheck(t, e);
		process_table_demote(&t->table, e, VERDICT_NO_DEVICE);
	} else if (task->error < 0) {
		take_failure(t, e, i, task->error);
	} else {
		if (i->findings.verdict == VERDICT_TRACED && i->pinned &&
		    t->table.hooks.is_kept(t->table.hooks.data, &e->process))
			i->findings.verdict = VERDICT_RANK;
		take_findings(t, e, i);
	}
	return true;
}

static void run_task(struct work *work)
{
	struct task *task = (struct task *)work;
	const struct discover_hooks *hooks = &task->tracker->table.hooks;
	uint64_t before_usec = task->for_search ? 0 : clock_read_usec(CLOCK_THREAD_CPUTIME_ID);

	task->error = task->bequest < 0 ? inspect(&task->inspection)
					: hooks->pin(hooks->data, task->bequest);
	if (!task->for_search)
		task->cost_usec = clock_read_usec(CLOCK_THREAD_CPUTIME_ID) - before_usec;
}

static void start_task(struct tracker *t, struct tracked *e, uint64_t asked_usec);

static void end_task(struct work *work)
{
	struct task *task = (struct task *)work;
	struct tracker *t = task->tracker;
	struct tracked *e = task->entry;
	bool repeat = true;

	if (task == e->abandoned) {
		e->abandoned = NULL;
		cleanup_close(&task->inspection.handle);
	} else {
		e->task = NULL;
		e->stuck = false;
		if (!task->for_search)
			e->costly = task->error == -E2BIG || task->cost_usec > COSTLY_USEC;
		if (task->cost_usec > COSTLY_USEC && task->error != -E2BIG)
			e->rest_usec = clock_now_usec() + 9 * task->cost_usec;
		repeat = !take_result(t, e, task);
		/* What it has opened since the search began is not the search's to wait for. */
		if (!repeat && task->inspection.asked_usec >= t->search_usec)
			set_awaited(t, e, false);
		repeat |= e->again;
	}
	if (repeat)
		start_task(t, e, clock_now_usec());
	if (!e->task)
		set_awaited(t, e, false);
	release_rules(t, task->use);
	free(task);
	free_if_idle(t, e);
	t->progress(t->progress_data);
}

/* Most of what a process is can be told without its memory, so a rank is protected even so. */
static void on_stuck(struct work *work)
{
	struct task *task = (struct task *)work;
	struct tracker *t = task->tracker;
	struct tracked *e = task->entry;

	if (task->inspection.in_memory && !e->abandoned) {
		e->abandoned = task;
		e->task = NULL;
		start_task(t, e, clock_now_usec());
		if (e->task)
			return;
	}
	e->stuck = e->task;
	give_up(t, e, e->process.findings, VERDICT_STUCK);
	set_awaited(t, e, false);
	t->progress(t->progress_data);
}

static void start_task(struct tracker *t, struct tracked *e, uint64_t asked_usec)
{
	bool bulk = e->awaited || e->costly;

	e->again = e->task;
	/* The first rules will bring a search. */
	if (e->task || !t->use)
		return;
	if (!e->awaited && asked_usec < e->rest_usec) {
		recheck_at(t, e, e->rest_usec);
		return;
	}
	e->task = malloc(sizeof(*e->task));
	if (!e->task) {
		recheck_within(t, e, RETRY_USEC);
		return;
	}
	/* A process that has PSM2's marks may be opening the device again, for OPX. */
	e->notes.settled &= !e->reopened && !(e->opening && e->rechecks <= SHORT_RECHECKS);
	if (e->reopened)
		e->notes.cpu_nsec = 0;
	e->reopened = false;
	*e->task = (struct task){
		.work = { .run = run_task, .done = end_task, .stuck = on_stuck, .bulk = bulk },
		.tracker = t,
		.entry = e,
		.use = t->use,
		.for_search = e->awaited,
		.bequest = e->bequest,
		.inspection = { .pid = e->process.pid,
				.pairs_of = queue_pairs_of,
				.asked_usec = asked_usec,
				.rules = t->use->rules,
				.descriptors_max = bulk ? UINT_MAX : COSTLY_DESCRIPTORS,
				.pinned = e->process.handle >= 0,
				.memory_blocked = e->abandoned,
				.findings = e->process.findings,
				.notes = e->notes },
	};
	t->use->users++;
	workers_submit(t->workers, &e->task->work);
}

bool tracker_visit(struct tracker *t, pid_t pid, uint64_t began_usec)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (!e)
		return pid == t->table.self;
	t->search_usec = began_usec;
	set_awaited(t, e, !e->stuck);
	start_task(t, e, began_usec);
	if (!e->task)
		set_awaited(t, e, false);
	return e->task;
}

void tracker_inspect(struct tracker *t, pid_t pid)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (e)
		start_task(t, e, clock_now_usec());
}

void tracker_opened(struct tracker *t, pid_t pid)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (!e)
		return;
	e->announced = e->opening = e->reopened = true;
	e->rechecks = 0;
	cancel_recheck(t, e);
	start_task(t, e, clock_now_usec());
}

bool tracker_closed(struct tracker *t, pid_t pid)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (!e)
		return false;
	start_task(t, e, clock_now_usec());
	/* Of a descriptor shared by fork, only the last close is announced. */
	return !e->announced || t->table.heirs;
}

static int on_recheck_timer(sd_event_source *source, uint64_t usec, void *data)
{
	uint64_t now_usec = clock_now_usec(), next_usec = USEC_NEVER;
	struct tracker *t = data;

	for (struct tracked *e = TAILQ_FIRST(&t->rechecks), *next; e; e = next) {
		next = TAILQ_NEXT(e, waiting);
		if (e->recheck_usec > now_usec) {
			next_usec = MIN(next_usec, e->recheck_usec);
			continue;
		}
		cancel_recheck(t, e);
		start_task(t, e, now_usec);
	}
	timer_by(source, next_usec);
	return 0;
}

static int on_exits(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct epoll_event exits[256];
	struct tracker *t = data;
	int n = epoll_wait(fd, exits, ARRAY_SIZE(exits), 0);

	for (int i = 0; i < n; i++) {
		struct tracked *e = exits[i].data.ptr;

		process_table_demote(&t->table, e, VERDICT_NO_DEVICE);
		/* Kept for a moment, so that its close is not taken for a stranger's. */
		if (!e->recheck_usec)
			recheck_within(t, e, 256 * USEC_PER_MSEC);
	}
	return 0;
}

int tracker_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		struct tracker **out)
{
	struct tracker *t = *out = calloc(1, sizeof(*t));
	int r;

	if (!t)
		return -ENOMEM;
	t->workers = workers;
	TAILQ_INIT(&t->rechecks);
	if ((r = process_table_init(&t->table, hooks)) < 0 ||
	    (r = sd_event_add_io(loop, NULL, t->table.exits, EPOLLIN, on_exits, t)) < 0)
		return r;
	return timer_new(loop, &t->recheck_timer, on_recheck_timer, t);
}

int tracker_set_rules(struct tracker *t, struct rules *rules)
{
	struct rules_use *use = malloc(sizeof(*use));
	struct tracked *e;

	if (!use)
		return -ENOMEM;
	*use = (struct rules_use){ .rules = rules, .users = 1 };
	if (t->use)
		release_rules(t, t->use);
	t->use = use;
	/* The ports in the notes are of the old rules. */
	TAILQ_FOREACH(e, &t->table.entries, all)
		e->reopened = true;
	return 0;
}

bool tracker_has_rules(const struct tracker *t)
{
	return t->use;
}

int tracker_adopt(struct tracker *t, pid_t pid, uint64_t start_ticks, int handle, int slot)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (!e || e->process.handle >= 0)
		return e ? -EEXIST : -ENOMEM;
	process_table_adopt(&t->table, e, start_ticks, handle, slot);
	return 0;
}

bool tracker_adopt_later(struct tracker *t, pid_t pid, int slot)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (!e || e->bequest >= 0)
		return false;
	e->bequest = slot;
	return true;
}

void tracker_report_again(struct tracker *t)
{
	struct tracked *e;

	TAILQ_FOREACH(e, &t->table.entries, all)
		e->report = true;
}

void tracker_look_for_opx(struct tracker *t)
{
	struct tracked *e;

	TAILQ_FOREACH(e, &t->table.entries, all) {
		if (e->process.findings.traits.library != LIBRARY_PSM2 ||
		    !e->notes.memory.marks.libfabric)
			continue;
		e->reopened = e->costly = true;
		start_task(t, e, clock_now_usec());
	}
}

void tracker_refuse(struct tracker *t, pid_t pid)
{
	struct tracked *e = process_table_get(&t->table, pid);

	if (e)
		process_table_demote(&t->table, e, VERDICT_OVER_LIMIT);
}

void tracker_foreach(const struct tracker *t, process_visitor *visit, void *data)
{
	process_table_foreach(&t->table, visit, data);
}

unsigned tracker_awaited(const struct tracker *t)
{
	return t->awaited;
}

void tracker_on_progress(struct tracker *t, void (*progress)(void *data), void *data)
{
	t->progress = progress;
	t->progress_data = data;
}

unsigned tracker_ranks_found(const struct tracker *t)
{
	return t->table.ranks_found;
}
