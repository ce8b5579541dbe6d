/*
 * Keeps the list of processes that have an RDMA node open, and reports which are ranks. It runs on
 * the event loop and leaves every look into a process to the workers.
 */
#pragma once

#include "discover/inspect.h"
#include "runtime/workers.h"

struct process {
	pid_t pid;
	struct findings findings;
	int handle; /* while it is a rank; else -1 */
	int slot;   /* the owner's; -1 until the owner sets it */
};

struct discover_hooks {
	/* A new rank, or one whose ports or job have changed. Returns false to refuse a new one. */
	bool (*rank)(void *data, struct process *p);
	/* No longer a rank. The handle is now the owner's to close. */
	void (*not_rank)(void *data, struct process *p);
	/* A sweep has finished, apart from processes that are stuck. */
	void (*swept)(void *data);
	/* No inspection uses these rules any more. */
	void (*rules_done)(void *data, struct rules *rules);
	/* For discover_adopt_later(). On a worker: returns the slot's handle, or -errno. */
	int (*pin)(void *data, unsigned slot);
	/* Afterwards, with that handle or -ESRCH. */
	void (*pinned)(void *data, unsigned slot, int handle);
	void *data;
};

struct discover;

int discover_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		 struct discover **out);

/* Goes by these rules from now on, and sweeps. */
int discover_set_rules(struct discover *d, struct rules *rules);

/* Takes a rank from the ledger. The first sweep reports it again, or as no rank. */
int discover_adopt(struct discover *d, pid_t pid, uint64_t start_ticks, int handle, int slot);

/*
 * For a rank in the ledger whose start time cannot be checked without a risk of blocking. The first
 * sweep calls the pin hooks for it, and reports nothing of the PID before. False: it cannot.
 */
bool discover_adopt_later(struct discover *d, pid_t pid, int slot);

/* Sweeps, and reports every rank again, changed or not. */
void discover_review(struct discover *d);

enum sweep_urgency {
	SWEEP_PROMPT, /* for an outage or for root */
	SWEEP_LAZY,   /* for what any user can cause: keeps sweeps to a tenth of the time */
};

/* Asks for a sweep of /proc. Returns the number that it will have. */
uint64_t discover_sweep(struct discover *d, enum sweep_urgency urgency);
uint64_t discover_last_sweep(const struct discover *d);

/* In order of PID. visit must not call into discover. */
void discover_foreach(const struct discover *d, void (*visit)(void *data, const struct process *p),
		      void *data);
