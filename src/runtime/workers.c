#include "runtime/workers.h"

#include <sys/eventfd.h>

#include "common/util.h"
#include "runtime/thread.h"
#include "runtime/timer.h"

#define THREADS_KEPT 2
#define THREADS_MAX 1024
#define STALL_USEC (10 * USEC_PER_MSEC)
#define BATCH 64

STAILQ_HEAD(work_list, work);

struct workers {
	pthread_mutex_t lock;
	pthread_cond_t submitted;
	struct work_list urgent, bulk, finished;
	size_t backlog, unreported;
	size_t threads, busy;
	size_t unfinished; /* submitted, and not yet done; only the event loop uses it */
	bool progress;     /* work was started since the last look for a stall */
	int finished_fd;
	sd_event_source *stall_timer;
};

static struct work *take(struct workers *w)
{
	struct work_list *list = STAILQ_EMPTY(&w->urgent) ? &w->bulk : &w->urgent;
	struct work *work = STAILQ_FIRST(list);

	STAILQ_REMOVE_HEAD(list, link);
	w->backlog--;
	w->busy++;
	w->progress = true;
	return work;
}

static void report(struct workers *w)
{
	if (w->unreported)
		eventfd_write(w->finished_fd, 1);
	w->unreported = 0;
}

static void *run_worker(void *data)
{
	struct workers *w = data;

	pthread_setname_np(pthread_self(), "worker");
	pthread_mutex_lock(&w->lock);
	while (w->backlog || w->threads - w->busy <= THREADS_KEPT) {
		struct work *work;

		if (!w->backlog) {
			pthread_cond_wait(&w->submitted, &w->lock);
			continue;
		}
		work = take(w);
		/* This work may never return, and nothing after it would complete the batch. */
		if (!w->backlog)
			report(w);
		pthread_mutex_unlock(&w->lock);

		work->run(work);

		pthread_mutex_lock(&w->lock);
		w->busy--;
		STAILQ_INSERT_TAIL(&w->finished, work, link);
		if (++w->unreported >= BATCH || !work->bulk || !w->backlog)
			report(w);
	}
	w->threads--;
	pthread_mutex_unlock(&w->lock);
	return NULL;
}

/* With the lock held. */
static int add_threads(struct workers *w, size_t count)
{
	int r = 0;

	for (; count > 0 && w->threads < THREADS_MAX && r == 0; count--) {
		r = thread_start(run_worker, w);
		w->threads += r == 0;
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

static int on_stall_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct workers *w = data;

	pthread_mutex_lock(&w->lock);
	/* Doubling gets past many stuck processes in few steps. A failure is tried again. */
	if (!w->progress && w->busy == w->threads) {
		report(w);
		add_threads(w, MIN(w->threads, w->backlog));
	}
	w->progress = false;
	if (w->backlog)
		timer_within(source, STALL_USEC);
	pthread_mutex_unlock(&w->lock);
	return 0;
}

int workers_new(sd_event *loop, struct workers **out)
{
	struct workers *w = *out = calloc(1, sizeof(*w));
	int r;

	if (!w)
		return -ENOMEM;
	pthread_mutex_init(&w->lock, NULL);
	pthread_cond_init(&w->submitted, NULL);
	STAILQ_INIT(&w->urgent);
	STAILQ_INIT(&w->bulk);
	STAILQ_INIT(&w->finished);

	w->finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (w->finished_fd < 0)
		return negative_errno();
	r = sd_event_add_io(loop, NULL, w->finished_fd, EPOLLIN, on_finished, w);
	if (r >= 0)
		r = timer_new(loop, &w->stall_timer, on_stall_timer, w);
	if (r < 0)
		return r;

	pthread_mutex_lock(&w->lock);
	r = add_threads(w, THREADS_KEPT);
	pthread_mutex_unlock(&w->lock);
	return r;
}

void workers_submit(struct workers *w, struct work *work)
{
	bool must_wait;

	w->unfinished++;
	pthread_mutex_lock(&w->lock);
	STAILQ_INSERT_TAIL(work->bulk ? &w->bulk : &w->urgent, work, link);
	must_wait = ++w->backlog > w->threads - w->busy;
	pthread_mutex_unlock(&w->lock);
	pthread_cond_signal(&w->submitted);
	if (must_wait)
		timer_within(w->stall_timer, STALL_USEC);
}

size_t workers_backlog(struct workers *w)
{
	size_t backlog;

	pthread_mutex_lock(&w->lock);
	backlog = w->unfinished - w->busy;
	pthread_mutex_unlock(&w->lock);
	return backlog;
}
