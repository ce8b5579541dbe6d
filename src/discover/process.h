/* What discovery tells its owner. */
#pragma once

#include "discover/inspect.h"

struct process {
	pid_t pid;
	struct findings findings;
	int handle; /* while it is a rank; else -1 */
	int slot;   /* the owner's; -1 until the owner sets it */
};

struct search_result {
	uint64_t number;    /* 0 until the first has finished */
	unsigned new_ranks; /* that became known while it ran */
	unsigned undecided; /* processes that it gave up on; see verdict_is_undecided() */
};

struct discover_hooks {
	/* A new rank, or one whose ports, job or traits changed. False refuses a new one. */
	bool (*rank)(void *data, struct process *p);
	/* No longer a rank. The handle is now the owner's to close. */
	void (*not_rank)(void *data, struct process *p);
	/* A search has finished: every process is decided or stuck, however long that took. */
	void (*searched)(void *data);
	/* No inspection uses these rules any more. */
	void (*rules_done)(void *data, struct rules *rules);
	/* For discover_adopt_later(). On a worker: returns the slot's handle, or -errno. */
	int (*pin)(void *data, unsigned slot);
	/* Afterwards, with that handle or -ESRCH. */
	void (*pinned)(void *data, unsigned slot, int handle);
	void *data;
	/* Optional: a process has become unprotected, or ceased to be. Must not call discover. */
	void (*unprotected)(void *data);
	/* Whether a resume could kill this rank. If so, a debugger does not make it exempt. */
	bool (*is_kept)(void *data, const struct process *p);
};

typedef void process_visitor(void *data, const struct process *p);
