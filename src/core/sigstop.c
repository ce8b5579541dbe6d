#include "core/sigstop.h"

#include <errno.h>
#include <signal.h>

#include "common/timespan.h"

#define CONFIRM_LIMIT_USEC USEC_PER_SEC

/* Signals by which a job is told to end, or to save its work. */
#define ENDING_SIGNALS                                                                  \
	(PROC_SIGNAL_BIT(SIGTERM) | PROC_SIGNAL_BIT(SIGINT) | PROC_SIGNAL_BIT(SIGHUP) | \
	 PROC_SIGNAL_BIT(SIGQUIT))
#define WAKING_SIGNALS (ENDING_SIGNALS | PROC_SIGNAL_BIT(SIGUSR1) | PROC_SIGNAL_BIT(SIGUSR2))

/* Only the C library can block this one, as it blocks them all to start a thread or a program. */
#define LIBC_SIGNAL PROC_SIGNAL_BIT(32)

struct sight {
	enum {
		SEEN_NOTHING, /* /proc could not be read */
		SEEN_WAITING, /* every thread is in D, which may hide a stop */
		SEEN_GONE,
		SEEN_RUNNING,
		SEEN_STOPPING, /* SIGSTOP is pending, and nothing has stopped */
		SEEN_STOPPED,
		SEEN_STOPPED_TWICE,
		SEEN_TRACED,
	} as;
	uint64_t pending;
	uint64_t blocked, caught; /* as its first thread has them */
	bool in_handler;          /* our stop has caught it in its SIGTERM handler */
	bool first_is_deaf;       /* the thread that a signal goes to cannot take it now */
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
static struct sight look(const struct sigstop *g, const struct rank_ops *ops, bool thorough)
{
	struct proc_status s;
	struct sight sight = { 0 };
	int threads, r = ops->read_status(ops->data, g->slot, &s);

	if (r < 0)
		return unreadable(r, 0);
	if (s.shared_pending & PROC_SIGNAL_BIT(SIGKILL))
		return unreadable(-ESRCH, 0);
	sight.pending = s.shared_pending | s.thread_pending;
	sight.blocked = s.blocked;
	sight.caught = s.caught;
	sight.first_is_deaf = s.state == 'D' || s.state == 'Z';

	if (s.traced || s.state == 't') {
		threads = THREADS_TRACED;
	} else if (s.state == 'T') {
		threads = THREADS_STOPPED;
	} else if (!thorough && stop_is_pending(&s) && !(sight.pending & WAKING_SIGNALS)) {
		threads = THREADS_RUNNING;
	} else {
		threads = ops->read_threads(ops->data, g->slot);
		r = threads == THREADS_STOPPED ? ops->read_status(ops->data, g->slot, &s) : threads;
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
	else if (stop_is_pending(&s))
		sight.as = SEEN_STOPPING;
	else
		sight.as = threads == THREADS_WAITING ? SEEN_WAITING : SEEN_RUNNING;
	return sight;
}

/*
 * Returns the pending signals that the rank would take if it ran. One that every thread had blocked
 * when we first looked is older than our stop, so the rank has had its chance. One that comes later
 * counts even if it is blocked, since that is how sigwait() and signalfd are used.
 */
static uint64_t waking_signals(struct sigstop *g, const struct rank_ops *ops, struct sight sight)
{
	uint64_t pending = sight.pending & WAKING_SIGNALS, blocked;

	if (!g->looked && (pending & sight.blocked & ~g->memory.untaken) &&
	    ops->read_blocked(ops->data, g->slot, &blocked) == 0) {
		g->memory.untaken = pending & blocked;
		ops->record(ops->data, g->slot, &g->memory, true);
	}
	if (sight.as != SEEN_NOTHING) {
		g->memory.untaken &= pending & sight.blocked;
		g->looked = true;
	}
	return pending & ~g->memory.untaken;
}

/* A handler blocks its own signal while it runs. Returns whether this one is news. */
static bool has_entered_term_handler(struct sigstop *g, uint64_t blocked, uint64_t caught)
{
	bool inside = (blocked & caught & PROC_SIGNAL_BIT(SIGTERM)) && !(blocked & LIBC_SIGNAL);
	bool news = inside && g->term_was_open;

	g->term_was_open = !inside;
	return news;
}

void sigstop_meet(struct sigstop *g, const struct rank_ops *ops)
{
	struct proc_status s;

	if (ops->read_status(ops->data, g->slot, &s) == 0)
		has_entered_term_handler(g, s.blocked, s.caught);
}

static enum sigstop_outcome settle(struct sigstop *g, const struct rank_ops *ops,
				   enum sigstop_state state, enum sigstop_outcome outcome)
{
	g->state = state;
	/* Its cycle stands still from now on, and a successor must not pass that on to others. */
	if (state == SIGSTOP_GONE)
		g->memory = (struct rank_memory){ 0 };
	ops->record(ops->data, g->slot, &g->memory, sigstop_is_held(g));
	return outcome;
}

enum sigstop_outcome sigstop_stop(struct sigstop *g, const struct rank_ops *ops, uint64_t now_usec)
{
	int r;

	if (g->state != SIGSTOP_FREE && g->state != SIGSTOP_RESUMING)
		return OUTCOME_NONE;

	/* Record first: if we die after the signal, our successor must know whom to resume. */
	settle(g, ops, SIGSTOP_STOPPING, OUTCOME_NONE);
	r = ops->signal(ops->data, g->slot, SIGSTOP);
	if (r == -ESRCH)
		return settle(g, ops, SIGSTOP_GONE, OUTCOME_NONE);
	if (r < 0)
		return settle(g, ops, SIGSTOP_REFUSED, OUTCOME_STOP_REFUSED);
	g->signalled_usec = now_usec;
	g->looked = false;
	return OUTCOME_DONE;
}

/*
 * Even a rank that looks resumed, or dead, gets our SIGCONT. The cgroup v1 freezer hides a stop as
 * state D, and a rank dropped from the ledger on looks alone would thaw into T for good.
 */
static enum sigstop_outcome let_go(struct sigstop *g, const struct rank_ops *ops,
				   struct sight sight, uint64_t now_usec)
{
	bool suspended = sight.pending & PROC_SIGNAL_BIT(SIGTSTP);
	uint64_t waking = waking_signals(g, ops, sight);
	enum sigstop_outcome outcome = OUTCOME_DONE;
	int r;

	if (sight.as == SEEN_STOPPED_TWICE)
		return settle(g, ops, SIGSTOP_THEIRS, OUTCOME_THEIRS);

	if (sight.as == SEEN_TRACED)
		outcome = OUTCOME_TRACED;
	else if (sight.as == SEEN_RUNNING)
		outcome = OUTCOME_WOKEN;
	else if (waking || sight.in_handler)
		outcome = OUTCOME_SIGNALLED;
	if (outcome == OUTCOME_WOKEN || outcome == OUTCOME_SIGNALLED) {
		g->memory.woken_usec = now_usec;
		g->memory.ending = (waking & ENDING_SIGNALS) != 0;
		ops->record(ops->data, g->slot, &g->memory, true);
	}

	r = ops->signal(ops->data, g->slot, SIGCONT);
	if (r == -ESRCH || sight.as == SEEN_GONE)
		return settle(g, ops, SIGSTOP_GONE, OUTCOME_NONE);
	if (r < 0)
		return settle(g, ops, SIGSTOP_STUCK,
			      g->state == SIGSTOP_STUCK ? OUTCOME_NONE : OUTCOME_RESUME_REFUSED);
	g->memory.resumed_usec = now_usec;
	/* SIGCONT has just discarded it. */
	if (suspended)
		ops->signal(ops->data, g->slot, SIGTSTP);

	if (outcome == OUTCOME_TRACED)
		return settle(g, ops, SIGSTOP_TRACED, outcome);
	return settle(g, ops, suspended ? SIGSTOP_FREE : SIGSTOP_RESUMING, outcome);
}

enum sigstop_outcome sigstop_resume(struct sigstop *g, const struct rank_ops *ops,
				    uint64_t now_usec)
{
	return sigstop_is_held(g) ? let_go(g, ops, look(g, ops, true), now_usec) : OUTCOME_NONE;
}

static enum sigstop_outcome watch_held(struct sigstop *g, const struct rank_ops *ops,
				       uint64_t now_usec)
{
	struct sight sight = look(g, ops, false);
	enum sigstop_state before = g->state;
	bool kept = sigstop_is_kept(g, now_usec);
	uint64_t waking = waking_signals(g, ops, sight) & (kept ? ENDING_SIGNALS : WAKING_SIGNALS);

	if (sight.as == SEEN_STOPPED && before != SIGSTOP_STOPPED)
		sight.in_handler =
			has_entered_term_handler(g, sight.blocked, sight.caught) && !kept;
	/*
	 * The stop outlasts a debugger's visit, where a SIGCONT would kill the rank as that ended.
	 */
	if (waking || sight.in_handler || sight.as == SEEN_GONE || sight.as == SEEN_RUNNING ||
	    sight.as == SEEN_STOPPED_TWICE || (sight.as == SEEN_TRACED && !kept))
		return let_go(g, ops, sight, now_usec);

	if (sight.as == SEEN_STOPPED) {
		g->state = SIGSTOP_STOPPED;
		return before == SIGSTOP_STOPPED ? OUTCOME_NONE : OUTCOME_CONFIRMED;
	}
	if (sight.as == SEEN_STOPPING && sight.first_is_deaf && before != SIGSTOP_STOPPED)
		ops->redirect_stop(ops->data, g->slot);
	if (before != SIGSTOP_STOPPING || now_usec - g->signalled_usec < CONFIRM_LIMIT_USEC)
		return OUTCOME_NONE;
	g->state = SIGSTOP_LATE;
	return OUTCOME_NOT_STOPPED;
}

static enum sigstop_outcome watch_theirs(struct sigstop *g, const struct rank_ops *ops,
					 uint64_t now_usec)
{
	struct sight sight = look(g, ops, false);

	if (sight.as == SEEN_GONE)
		return settle(g, ops, SIGSTOP_GONE, OUTCOME_NONE);
	if (sight.as != SEEN_RUNNING)
		return OUTCOME_NONE;
	if (g->state == SIGSTOP_TRACED)
		return settle(g, ops, SIGSTOP_FREE, OUTCOME_UNTRACED);
	g->memory.woken_usec = g->memory.resumed_usec = now_usec;
	g->memory.ending = false;
	return settle(g, ops, SIGSTOP_FREE, OUTCOME_WOKEN);
}

/* SIGCONT takes effect before kill() returns, so one look is enough. */
static enum sigstop_outcome watch_resuming(struct sigstop *g, const struct rank_ops *ops)
{
	struct proc_status s;
	bool stopped = ops->read_status(ops->data, g->slot, &s) == 0 && s.state == 'T';

	g->state = SIGSTOP_FREE;
	return stopped ? OUTCOME_NOT_RUNNING : OUTCOME_NONE;
}

enum sigstop_outcome sigstop_watch(struct sigstop *g, const struct rank_ops *ops, uint64_t now_usec)
{
	switch (g->state) {
	case SIGSTOP_STOPPING:
	case SIGSTOP_LATE:
	case SIGSTOP_STOPPED:
		return watch_held(g, ops, now_usec);
	case SIGSTOP_STUCK:
		return sigstop_resume(g, ops, now_usec);
	case SIGSTOP_THEIRS:
	case SIGSTOP_TRACED:
		return watch_theirs(g, ops, now_usec);
	case SIGSTOP_RESUMING:
		return watch_resuming(g, ops);
	case SIGSTOP_FREE:
	case SIGSTOP_REFUSED:
	case SIGSTOP_GONE:
		break;
	}
	return OUTCOME_NONE;
}

enum sigstop_outcome sigstop_rescue(struct sigstop *g, const struct rank_ops *ops,
				    uint64_t now_usec)
{
	struct sight sight = look(g, ops, true);

	/* A stop that we missed here would pass for someone else's once we had sent another. */
	if (sight.as == SEEN_RUNNING && !sight.first_is_deaf)
		return OUTCOME_NONE;
	if (sight.as == SEEN_RUNNING)
		sight.as = SEEN_NOTHING; /* nobody woke it, so it is owed no grace */
	return let_go(g, ops, sight, now_usec);
}
