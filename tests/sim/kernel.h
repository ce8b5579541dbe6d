/*
 * A model of Linux's signal rules, for one process. A signal takes effect only when kernel_run()
 * gives a thread its turn, except that SIGCONT acts as it is sent.
 */
#pragma once

#include <signal.h>

#include "core/rank-ops.h"

#define KERNEL_THREADS 3

/* Bits: who sent a stop. The kernel does not keep this, and the core cannot see it. */
enum sender {
	BY_US = 1,
	BY_THEM = 2,
	BY_TSTP = 4,
};

struct task {
	enum {
		TASK_EXITED,
		TASK_RUNNING,
		TASK_BLOCKED, /* in an uninterruptible wait */
		TASK_STOPPED,
	} threads[KERNEL_THREADS];
	enum {
		THAWED,
		FROZEN_V1, /* shows every thread as D, stopped or not */
		FROZEN_V2,
	} freezer;
	enum {
		UNTRACED,
		TRACER_PASSES, /* strace */
		TRACER_HOLDS,  /* gdb, whose own SIGSTOP shows in SigPnd */
	} tracer;
	uint64_t pending;
	uint64_t blocked;      /* by every thread */
	bool stop_is_firsts;   /* the pending SIGSTOP woke the first thread, and no other knows */
	unsigned stop_senders; /* of the pending SIGSTOP */
	unsigned stopped_by;   /* 0: no group stop is in force */
	unsigned handled;      /* how many handlers have run */
	bool catches_tstp;
	bool refuses; /* a security module denies us */
	bool reaped;
};

/* Returns 0, -ESRCH or -EPERM. */
int kernel_signal(struct task *t, int signal, enum sender sender);

/* As redirect_stop in struct rank_ops. Returns whether there was a thread for it. */
bool kernel_redirect_stop(struct task *t);

/* Lets one thread take one signal. Returns whether anything changed. */
bool kernel_run(struct task *t, unsigned thread);
/* Lets all run until nothing changes. */
void kernel_settle(struct task *t);

/* The two halves of /proc/PID/status, in the order in which the kernel writes them. */
void kernel_read_state(const struct task *t, struct proc_status *out);
void kernel_read_pending(const struct task *t, struct proc_status *out);
enum threads kernel_read_thread(const struct task *t, unsigned thread);
enum threads kernel_read_threads(const struct task *t);

static inline bool kernel_is_pending(const struct task *t, int signal)
{
	return t->pending & PROC_SIGNAL_BIT(signal);
}

/* Dead, or bound to die. */
static inline bool kernel_is_doomed(const struct task *t)
{
	return t->reaped || kernel_is_pending(t, SIGKILL);
}
