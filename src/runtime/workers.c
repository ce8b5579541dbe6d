#include "runtime/workers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/util.h"
#include "runtime/thread.h"
#include "runtime/timer.h"

/* Of each pool. */
#define THREADS_AWAKE 2
#define THREADS_ADDED_MAX 16 /* at one look */
#define THREADS_MAX 512

#define LOOK_USEC (10 * USEC_PER_MSEC)
#define LEISURELY_LOOK_USEC (100 * USEC_PER_MSEC) /* when no work is waiting */
#define STUCK_USEC (500 * USEC_PER_MSEC)
#define BATCH 64

STAILQ_HEAD(work_list, work);

/* A thread, while it is running a piece of work. */
struct worker {
	struct work *work;
	pid_t id;
	clockid_t cpu_clock;
	uint64_t cpu_usec;   /* at the last look */
	uint64_t awake_usec; /* when it was last seen to be getting on; 0: not looked at yet */
	bool asleep, stuck;
	LIST_ENTRY(worker) link;
};

struct pool {
	struct workers *workers;
	pthread_cond_t submitted;
	struct work_list waiting;
	LIST_HEAD(, worker) busy;
	size_t stack_size;
	size_t threads, asleep;
	size_t backlog;
};

struct workers {
	pthread_mutex_t lock;
	struct pool urgent, bulk;
	struct work_list finished;
	size_t busy, unreported;
	size_t unfinished; /* submitted, and not yet done; only the event loop uses it */
	int finished_fd;
	sd_event_source *look_timer;
};

static void report(struct workers *w)
{
	if (w->unreported)
		eventfd_write(w->finished_fd, 1);
	w->unreported = 0;
}

static void set_asleep(struct pool *pool, struct worker *worker, bool asleep)
{
	pool->asleep += asleep - worker->asleep;
	worker->asleep = asleep;
}

/* With the lock held, which it lets go of meanwhile. */
static void run_next(struct pool *pool, pid_t id, clockid_t cpu_clock)
{
	struct work *work = STAILQ_FIRST(&pool->waiting);
	struct worker self = { .work = work, .id = id, .cpu_clock = cpu_clock };
	struct workers *w = pool->workers;

	STAILQ_REMOVE_HEAD(&pool->waiting, link);
	LIST_INSERT_HEAD(&pool->busy, &self, link);
	w->busy++;
	/* This work may never return, and nothing after it would complete the batch. */
	if (--pool->backlog == 0)
		report(w);
	pthread_mutex_unlock(&w->lock);

	work->run(work);

	pthread_mutex_lock(&w->lock);
	w->busy--;
	set_asleep(pool, &self, false);
	LIST_REMOVE(&self, link);
	STAILQ_INSERT_TAIL(&w->finished, work, link);
	if (++w->unreported >= BATCH || !work->bulk || !pool->backlog)
		report(w);
}

static void *run_worker(void *data)
{
	pid_t id = (pid_t)syscall(SYS_gettid);
	struct pool *pool = data;
	struct workers *w = pool->workers;
	clockid_t cpu_clock;

	pthread_getcpuclockid(pthread_self(), &cpu_clock);
	pthread_setname_np(pthread_self(), pool == &w->bulk ? "bulk-worker" : "worker");
	if (pool == &w->bulk && getpriority(PRIO_PROCESS, id) < 0)
		setpriority(PRIO_PROCESS, id, 0);

	pthread_mutex_lock(&w->lock);
	do {
		if (pool->backlog)
			run_next(pool, id, cpu_clock);
		else
			pthread_cond_wait(&pool->submitted, &w->lock);
	} while (pool->threads - pool->asleep <= THREADS_AWAKE);
	pool->threads--;
	/* The wake-up that this thread took may have been for work that it is leaving. */
	pthread_cond_signal(&pool->submitted);
	pthread_mutex_unlock(&w->lock);
	return NULL;
}

/* With the lock held. */
static int add_threads(struct pool *pool, size_t count)
{
	int r = 0;

	for (; count > 0 && pool->threads < THREADS_MAX && r == 0; count--) {
		r = thread_start(run_worker, pool, pool->stack_size);
		pool->threads += r == 0;
	}
	return r;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *data)
{
	struct work_list finished = STAILQ_HEAD_INITIALIZER(finished);
	struct workers *w = data;
	eventfd_t count;

	eventfd_read(fd, &count);
	pthread_mutex_lock(&w->lock);
	STAILQ_CONCAT(&finished, &w->finished);
	w->unreported = 0;
	pthread_mutex_unlock(&w->lock);

	for (struct work *work = STAILQ_FIRST(&finished), *next; work; work = next) {
		next = STAILQ_NEXT(work, link);
		w->unfinished--;
		work->done(work);
	}
	return 0;
}

/* On a busy node a thread can go without CPU time for long, and be in no trouble. */
static bool waits_for_a_core(pid_t id)
{
	char path[64], text[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", id);
	return file_read_line(AT_FDCWD, path, text, sizeof(text)) > 0 && strstr(text, ") R ");
}

/* Returns whether it has just turned out to be stuck. */
static bool look_at(struct pool *pool, struct worker *worker, uint64_t now_usec)
{
	uint64_t cpu_usec = clock_read_usec(worker->cpu_clock);
	bool awake =
		!worker->awake_usec || cpu_usec != worker->cpu_usec || waits_for_a_core(worker->id);

	worker->cpu_usec = cpu_usec;
	if (awake)
		worker->awake_usec = now_usec;
	set_asleep(pool, worker, !awake);
	return worker->stuck = now_usec - worker->awake_usec >= STUCK_USEC;
}

/* Adds to stuck[] the work that has to be told so. Returns how soon to look again. */
static uint64_t look_after(struct pool *pool, struct work **stuck, size_t *stuck_count)
{
	uint64_t now_usec = clock_now_usec(), span_usec = USEC_NEVER;
	struct worker *worker;

	LIST_FOREACH(worker, &pool->busy, link) {
		if (worker->stuck)
			continue;
		if (!look_at(pool, worker, now_usec))
			span_usec = LEISURELY_LOOK_USEC;
		else if (worker->work->stuck)
			stuck[(*stuck_count)++] = worker->work;
	}
	/* Doubling gets past many stuck processes in few steps. A failure is tried again. */
	if (pool->threads - pool->asleep < THREADS_AWAKE)
		add_threads(pool, MIN(MIN(pool->backlog, THREADS_ADDED_MAX), MAX(pool->asleep, 1)));
	return pool->backlog ? LOOK_USEC : span_usec;
}

static int on_look_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct work *stuck[2 * THREADS_MAX];
	struct workers *w = data;
	uint64_t urgent_usec, bulk_usec;
	size_t stuck_count = 0;

	pthread_mutex_lock(&w->lock);
	report(w);
	urgent_usec = look_after(&w->urgent, stuck, &stuck_count);
	bulk_usec = look_after(&w->bulk, stuck, &stuck_count);
	pthread_mutex_unlock(&w->lock);

	if (MIN(urgent_usec, bulk_usec) != USEC_NEVER)
		timer_within(source, MIN(urgent_usec, bulk_usec));
	/* Even if it has just returned, its done() cannot come before this. */
	for (size_t i = 0; i < stuck_count; i++)
		stuck[i]->stuck(stuck[i]);
	return 0;
}

static int start_pool(struct workers *w, struct pool *pool, size_t stack_size)
{
	int r;

	pool->workers = w;
	pool->stack_size = stack_size;
	pthread_cond_init(&pool->submitted, NULL);
	STAILQ_INIT(&pool->waiting);
	pthread_mutex_lock(&w->lock);
	r = add_threads(pool, THREADS_AWAKE);
	pthread_mutex_unlock(&w->lock);
	return r;
}

int workers_new(sd_event *loop, struct workers **out)
{
	struct workers *w = *out = calloc(1, sizeof(*w));
	int r;

	if (!w)
		return -ENOMEM;
	pthread_mutex_init(&w->lock, NULL);
	STAILQ_INIT(&w->finished);

	w->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (w->finished_fd < 0)
		return negative_errno();
	if ((r = sd_event_add_io(loop, NULL, w->finished_fd, EPOLLIN, on_finished, w)) < 0 ||
	    (r = timer_new(loop, &w->look_timer, on_look_timer, w)) < 0 ||
	    (r = start_pool(w, &w->urgent, THREAD_ROOMY_STACK_SIZE)) < 0)
		return r;
	return start_pool(w, &w->bulk, THREAD_STACK_SIZE);
}

void workers_submit(struct workers *w, struct work *work)
{
	struct pool *pool = work->bulk ? &w->bulk : &w->urgent;
	bool first;

	w->unfinished++;
	pthread_mutex_lock(&w->lock);
	STAILQ_INSERT_TAIL(&pool->waiting, work, link);
	first = pool->backlog++ == 0;
	pthread_mutex_unlock(&w->lock);
	pthread_cond_signal(&pool->submitted);
	if (first)
		timer_within(w->look_timer, LOOK_USEC);
}

size_t workers_backlog(struct workers *w)
{
	size_t backlog;

	pthread_mutex_lock(&w->lock);
	backlog = w->unfinished - w->busy;
	pthread_mutex_unlock(&w->lock);
	return backlog;
}
