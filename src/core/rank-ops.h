/* How the core, which makes no system call, acts on ranks. src/ranks provides the real ones. */
#pragma once

#include <stdbool.h>

#include "common/proctext.h"
#include "core/stored.h"

/* What a rank's threads are doing; the highest that applies to any of them. */
enum threads {
	THREADS_EXITED,
	THREADS_WAITING, /* state D, which is also how the cgroup v1 freezer shows any state */
	THREADS_RUNNING,
	THREADS_STOPPED, /* state T */
	THREADS_TRACED,  /* state t */
};

/* Each call that returns anything returns -ESRCH for a rank that is gone. */
struct rank_ops {
	/* Must have reached the ledger when it returns. */
	void (*record)(void *data, unsigned slot, const struct rank_memory *memory, bool held);
	int (*signal)(void *data, unsigned slot, int signal);
	int (*read_status)(void *data, unsigned slot, struct proc_status *out);
	int (*read_threads)(void *data, unsigned slot); /* returns an enum threads */
	/* The signals that every thread blocks. */
	int (*read_blocked)(void *data, unsigned slot, uint64_t *out);
	/* Takes a pending SIGSTOP back, and sends it again by way of a thread that can take it. */
	void (*redirect_stop)(void *data, unsigned slot);
	void *data;
};
