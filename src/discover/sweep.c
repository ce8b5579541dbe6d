/* Sweeps of /proc: each process is its own piece of work, so one that is stuck holds up no other.
 */
#include "discover/internal.h"
#include "runtime/log.h"

#define BACKLOG 256
#define STUCK_USEC (250 * USEC_PER_MSEC)
#define LAZY_GAP_MIN_USEC (20 * USEC_PER_MSEC)
#define LAZY_GAP_MAX_USEC (2 * USEC_PER_SEC)

static bool is_running(const struct sweep *s)
{
	return s->started != s->finished;
}

static void set_timer(struct sweep *s)
{
	uint64_t gap_usec = MIN(MAX(9 * s->took_usec, LAZY_GAP_MIN_USEC), LAZY_GAP_MAX_USEC);

	if (is_running(s))
		timer_set(s->timer, s->progress_usec + STUCK_USEC);
	else if (s->wanted[SWEEP_PROMPT])
		timer_set(s->timer, 0);
	else
		timer_set(s->timer, s->wanted[SWEEP_LAZY] ? s->ended_usec + gap_usec : USEC_NEVER);
}

static void finish(struct discover *d)
{
	struct sweep *s = &d->sweep;
	struct tracked *e;

	if (s->awaited)
		TAILQ_FOREACH(e, &d->entries, all)
			e->awaited = false;
	s->awaited = 0;
	s->finished = s->started;
	s->ended_usec = clock_now_usec();
	s->took_usec = s->ended_usec - s->began_usec;
	set_timer(s);
	d->hooks.swept(d->hooks.data);
}

static void end_listing(struct discover *d)
{
	struct tracked *e;

	closedir(d->sweep.proc);
	d->sweep.proc = NULL;
	/* What was not listed has exited, or began behind the listing. */
	TAILQ_FOREACH(e, &d->entries, all)
		if (e->sweep != d->sweep.started)
			discover_visit(d, e->process.pid);
}

void sweep_continue(struct discover *d, bool awaited)
{
	struct sweep *s = &d->sweep;

	if (!is_running(s))
		return;
	if (awaited) {
		s->awaited--;
		s->progress_usec = clock_now_usec();
	}
	while (s->proc && workers_backlog(d->workers) < BACKLOG) {
		struct dirent *entry = readdir(s->proc);
		pid_t pid = entry ? (pid_t)strtol(entry->d_name, NULL, 10) : 0;

		if (!entry)
			end_listing(d);
		else if (pid > 0)
			discover_visit(d, pid);
	}
	if (!s->proc && s->awaited == 0)
		finish(d);
}

static void begin(struct discover *d, uint64_t now_usec)
{
	struct sweep *s = &d->sweep;

	s->proc = opendir("/proc");
	if (!s->proc) {
		log_errno(-errno, "Cannot sweep /proc for ranks; trying again in a second");
		timer_set(s->timer, now_usec + USEC_PER_SEC);
		return;
	}
	s->started++;
	s->began_usec = s->progress_usec = now_usec;
	s->wanted[SWEEP_PROMPT] = s->wanted[SWEEP_LAZY] = false;
	set_timer(s);
	sweep_continue(d, false);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct discover *d = data;
	struct sweep *s = &d->sweep;
	uint64_t now_usec = clock_now_usec();

	if (!is_running(s)) {
		/* The first rules ask for one again. */
		if (d->use)
			begin(d, now_usec);
		return 0;
	}
	if (now_usec >= s->progress_usec + STUCK_USEC) {
		if (!s->proc && workers_backlog(d->workers) == 0) {
			finish(d);
			return 0;
		}
		s->progress_usec = now_usec;
	}
	set_timer(s);
	sweep_continue(d, false);
	return 0;
}

uint64_t discover_sweep(struct discover *d, enum sweep_urgency urgency)
{
	struct sweep *s = &d->sweep;

	s->wanted[urgency] = true;
	set_timer(s);
	return s->started + 1;
}

uint64_t discover_last_sweep(const struct discover *d)
{
	return d->sweep.finished;
}

int sweep_init(struct discover *d, sd_event *loop)
{
	return timer_new(loop, &d->sweep.timer, on_timer, d);
}
