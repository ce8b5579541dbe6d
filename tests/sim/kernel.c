#include "sim/kernel.h"

#include "common/util.h"

int kernel_signal(struct task *t, int signal, enum sender sender)
{
	if (t->reaped)
		return -ESRCH;
	if (t->refuses && sender == BY_US)
		return -EPERM;
	if (signal != SIGCONT) {
		if (signal == SIGSTOP && !kernel_is_pending(t, SIGSTOP))
			t->stop_is_firsts = t->threads[0] == TASK_BLOCKED;
		t->pending |= PROC_SIGNAL_BIT(signal);
		t->stop_senders |= signal == SIGSTOP ? sender : 0;
		return 0;
	}
	t->pending &= ~(PROC_SIGNAL_BIT(SIGSTOP) | PROC_SIGNAL_BIT(SIGTSTP));
	t->stop_senders = t->stopped_by = 0;
	for (unsigned i = 0; i < KERNEL_THREADS; i++)
		if (t->threads[i] == TASK_STOPPED)
			t->threads[i] = TASK_RUNNING;
	return 0;
}

bool kernel_redirect_stop(struct task *t)
{
	if (kernel_read_threads(t) != THREADS_RUNNING || t->refuses ||
	    !kernel_is_pending(t, SIGSTOP) || kernel_is_pending(t, SIGTSTP))
		return false;
	t->stop_senders = BY_US;
	t->stop_is_firsts = false;
	return true;
}

static bool has_signal_for(const struct task *t, unsigned thread)
{
	if (thread > 0 && t->stop_is_firsts && kernel_is_pending(t, SIGSTOP))
		return false;
	return t->pending & ~t->blocked;
}

/* The lowest number goes first. Every signal that does not stop or kill has a handler. */
static void dequeue(struct task *t)
{
	int signal = __builtin_ctzll(t->pending & ~t->blocked) + 1;

	t->pending &= ~PROC_SIGNAL_BIT(signal);
	if (signal == SIGSTOP) {
		t->stopped_by = t->stop_senders;
		t->stop_senders = 0;
	} else if (signal == SIGTSTP && !t->catches_tstp) {
		t->stopped_by = BY_TSTP;
	} else {
		t->handled++;
	}
}

bool kernel_run(struct task *t, unsigned thread)
{
	if (t->threads[thread] == TASK_EXITED || t->threads[thread] == TASK_BLOCKED ||
	    t->freezer == FROZEN_V1)
		return false;
	if (kernel_is_pending(t, SIGKILL)) {
		t->threads[thread] = TASK_EXITED;
		return true;
	}
	if (t->threads[thread] == TASK_STOPPED || t->freezer || t->tracer == TRACER_HOLDS ||
	    (!t->stopped_by && !has_signal_for(t, thread)))
		return false;
	if (!t->stopped_by)
		dequeue(t);
	if (t->stopped_by)
		t->threads[thread] = TASK_STOPPED;
	return true;
}

void kernel_settle(struct task *t)
{
	for (unsigned i = 0; i < KERNEL_THREADS; i++)
		while (kernel_run(t, i))
			;
}

static char state_of(const struct task *t, unsigned thread)
{
	bool stopped = t->threads[thread] == TASK_STOPPED;

	if (t->threads[thread] == TASK_EXITED)
		return 'Z';
	if (t->threads[thread] == TASK_BLOCKED || t->freezer == FROZEN_V1)
		return 'D';
	if (t->tracer == TRACER_HOLDS || (t->tracer && stopped))
		return 't';
	if (stopped)
		return 'T';
	return t->freezer ? 'S' : 'R';
}

void kernel_read_state(const struct task *t, struct proc_status *out)
{
	*out = (struct proc_status){ .state = state_of(t, 0), .traced = t->tracer };
}

void kernel_read_pending(const struct task *t, struct proc_status *out)
{
	out->thread_pending = t->tracer == TRACER_HOLDS ? PROC_SIGNAL_BIT(SIGSTOP) : 0;
	out->shared_pending = t->pending;
	out->blocked = t->blocked;
	out->caught = PROC_SIGNAL_BIT(SIGTERM);
	out->complete = true;
}

enum threads kernel_read_thread(const struct task *t, unsigned thread)
{
	char state = state_of(t, thread);

	if (state == 'Z')
		return THREADS_EXITED;
	if (t->tracer)
		return THREADS_TRACED;
	if (state == 'D')
		return THREADS_WAITING;
	return state == 'T' ? THREADS_STOPPED : THREADS_RUNNING;
}

enum threads kernel_read_threads(const struct task *t)
{
	enum threads highest = THREADS_EXITED;

	for (unsigned i = 0; i < KERNEL_THREADS; i++)
		highest = MAX(highest, kernel_read_thread(t, i));
	return highest;
}
