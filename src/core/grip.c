#include "core/grip.h"

#include <errno.h>
#include <signal.h>

#include "common/timespan.h"

#define CONFIRM_LIMIT_USEC USEC_PER_SEC

/* Signals by which a job is told to end, or to save its work. */
#define WAKING_SIGNALS                                                                  \
	(PROC_SIGNAL_BIT(SIGTERM) | PROC_SIGNAL_BIT(SIGINT) | PROC_SIGNAL_BIT(SIGHUP) | \
	 PROC_SIGNAL_BIT(SIGQUIT) | PROC_SIGNAL_BIT(SIGUSR1) | PROC_SIGNAL_BIT(SIGUSR2))

struct sight {
	enum {
		SEEN_NOTHING, /* /proc could not be read */
		SEEN_GONE,
		SEEN_RUNNING,
		SEEN_STOPPING, /* SIGSTOP is pending, and nothing has stopped */
		SEEN_STOPPED,
		SEEN_STOPPED_TWICE,
		SEEN_TRACED,
	} as;
	uint64_t pending;
	bool maybe_frozen; /* the cgroup v1 freezer shows a stopped thread as D */
};

static struct sight unreadable(int error, uint64_t pending)
{
	return (struct sight){ error == -ESRCH ? SEEN_GONE : SEEN_NOTHING, .pending = pending };
}

/* SigPnd does not count: a tracer's SIGSTOP goes there, and ours and a scheduler's never do. */
static bool stop_is_pending(const struct proc_status *s)
{
	return s->shared_pending & PROC_SIGNAL_BIT(SIGSTOP);
}

/*
 * Our own SIGSTOP is pending first and a thread is in T second, never both. So "stopped twice"
 * needs T read before the signal, and "running" needs the signal read before the threads.
 * Unless thorough, it spares the threads of a rank that has plainly not taken the signal yet, and
 * that no pending signal is about to make us resume.
 */
static struct sight look(const struct grip *g, const struct hands *h, bool thorough)
{
	struct proc_status s;
	struct sight sight;
	int threads, r = h->read_status(h->data, g->slot, &s);

	if (r < 0)
		return unreadable(r, 0);
	if (s.shared_pending & PROC_SIGNAL_BIT(SIGKILL))
		return unreadable(-ESRCH, 0);
	sight.pending = s.shared_pending | s.thread_pending;
	sight.maybe_frozen = s.state != 'R' && s.state != 'S';

	if (s.traced || s.state == 't') {
		threads = THREADS_TRACED;
	} else if (s.state == 'T') {
		threads = THREADS_STOPPED;
	} else if (!thorough && stop_is_pending(&s) && !(sight.pending & WAKING_SIGNALS)) {
		threads = THREADS_RUNNING;
	} else {
		threads = h->read_threads(h->data, g->slot);
		r = threads == THREADS_STOPPED ? h->read_status(h->data, g->slot, &s) : threads;
		if (r < 0)
			return unreadable(r, sight.pending);
		sight.pending = s.shared_pending | s.thread_pending;
	}

	if (threads == THREADS_EXITED)
		sight.as = SEEN_GONE;
	else if (threads == THREADS_TRACED)
		sight.as = SEEN_TRACED;
	else if (threads == THREADS_STOPPED)
		sight.as = stop_is_pending(&s) ? SEEN_STOPPED_TWICE : SEEN_STOPPED;
	else
		sight.as = stop_is_pending(&s) ? SEEN_STOPPING : SEEN_RUNNING;
	return sight;
}

static enum grip_outcome settle(struct grip *g, const struct hands *h, enum grip_state state,
				enum grip_outcome outcome)
{
	g->state = state;
	h->record(h->data, g->slot, &g->memory, grip_is_held(g));
	return outcome;
}

enum grip_outcome grip_stop(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	int r;

	if (g->state != GRIP_FREE && g->state != GRIP_RESUMING)
		return OUTCOME_NONE;

	/* Record first: if we die after the signal, our successor must know whom to resume. */
	settle(g, h, GRIP_STOPPING, OUTCOME_NONE);
	r = h->signal(h->data, g->slot, SIGSTOP);
	if (r == -ESRCH)
		return settle(g, h, GRIP_GONE, OUTCOME_NONE);
	if (r < 0)
		return settle(g, h, GRIP_REFUSED, OUTCOME_STOP_REFUSED);
	g->signalled_usec = now_usec;
	return OUTCOME_DONE;
}

/*
 * Even a rank that looks resumed, or dead, gets our SIGCONT. The cgroup v1 freezer hides a stop as
 * state D, and a rank dropped from the ledger on looks alone would thaw into T for good.
 */
static enum grip_outcome let_go(struct grip *g, const struct hands *h, struct sight sight,
				uint64_t now_usec)
{
	bool suspended = sight.pending & PROC_SIGNAL_BIT(SIGTSTP);
	enum grip_outcome outcome = OUTCOME_DONE;
	int r;

	if (sight.as == SEEN_STOPPED_TWICE)
		return settle(g, h, GRIP_THEIRS, OUTCOME_THEIRS);

	if (sight.as == SEEN_TRACED)
		outcome = OUTCOME_TRACED;
	else if (sight.as == SEEN_RUNNING)
		outcome = OUTCOME_WOKEN;
	else if (sight.pending & WAKING_SIGNALS)
		outcome = OUTCOME_SIGNALLED;
	if (outcome == OUTCOME_WOKEN || outcome == OUTCOME_SIGNALLED) {
		g->memory.woken_usec = now_usec;
		h->record(h->data, g->slot, &g->memory, true);
	}

	r = h->signal(h->data, g->slot, SIGCONT);
	if (r == -ESRCH || sight.as == SEEN_GONE)
		return settle(g, h, GRIP_GONE, OUTCOME_NONE);
	if (r < 0)
		return settle(g, h, GRIP_STUCK,
			      g->state == GRIP_STUCK ? OUTCOME_NONE : OUTCOME_RESUME_REFUSED);
	/* SIGCONT has just discarded it. */
	if (suspended)
		h->signal(h->data, g->slot, SIGTSTP);

	if (outcome == OUTCOME_TRACED)
		return settle(g, h, GRIP_TRACED, outcome);
	return settle(g, h, suspended ? GRIP_FREE : GRIP_RESUMING, outcome);
}

enum grip_outcome grip_resume(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	return grip_is_held(g) ? let_go(g, h, look(g, h, true), now_usec) : OUTCOME_NONE;
}

static enum grip_outcome watch_held(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	struct sight sight = look(g, h, false);
	enum grip_state before = g->state;

	if (sight.as != SEEN_NOTHING && sight.as != SEEN_STOPPING && sight.as != SEEN_STOPPED)
		return let_go(g, h, sight, now_usec);
	if (sight.pending & WAKING_SIGNALS)
		return let_go(g, h, sight, now_usec);

	if (sight.as == SEEN_STOPPED) {
		g->state = GRIP_STOPPED;
		return before == GRIP_STOPPED ? OUTCOME_NONE : OUTCOME_CONFIRMED;
	}
	if (before != GRIP_STOPPING || now_usec - g->signalled_usec < CONFIRM_LIMIT_USEC)
		return OUTCOME_NONE;
	g->state = GRIP_LATE;
	return OUTCOME_NOT_STOPPED;
}

static enum grip_outcome watch_theirs(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	struct sight sight = look(g, h, false);

	if (sight.as == SEEN_GONE)
		return settle(g, h, GRIP_GONE, OUTCOME_NONE);
	if (sight.as != SEEN_RUNNING)
		return OUTCOME_NONE;
	g->memory.woken_usec = now_usec;
	return settle(g, h, GRIP_FREE, OUTCOME_WOKEN);
}

/* SIGCONT takes effect before kill() returns, so one look is enough. */
static enum grip_outcome watch_resuming(struct grip *g, const struct hands *h)
{
	struct proc_status s;
	bool stopped = h->read_status(h->data, g->slot, &s) == 0 && s.state == 'T';

	g->state = GRIP_FREE;
	return stopped ? OUTCOME_NOT_RUNNING : OUTCOME_NONE;
}

enum grip_outcome grip_watch(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	switch (g->state) {
	case GRIP_STOPPING:
	case GRIP_LATE:
	case GRIP_STOPPED:
		return watch_held(g, h, now_usec);
	case GRIP_STUCK:
		return grip_resume(g, h, now_usec);
	case GRIP_THEIRS:
		return watch_theirs(g, h, now_usec);
	case GRIP_RESUMING:
		return watch_resuming(g, h);
	case GRIP_FREE:
	case GRIP_REFUSED:
	case GRIP_TRACED:
	case GRIP_GONE:
		break;
	}
	return OUTCOME_NONE;
}

enum grip_outcome grip_rescue(struct grip *g, const struct hands *h, uint64_t now_usec)
{
	struct sight sight = look(g, h, true);

	/* A stop that we missed here would pass for someone else's once we had sent another. */
	if (sight.as == SEEN_RUNNING && !sight.maybe_frozen)
		return OUTCOME_NONE;
	if (sight.as == SEEN_RUNNING)
		sight.as = SEEN_NOTHING; /* nobody woke it, so it is owed no grace */
	return let_go(g, h, sight, now_usec);
}
