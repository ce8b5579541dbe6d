/* The processes that discovery is following, and what the owner has been told of each. */
#pragma once

#include <sys/queue.h>

#include "discover/process.h"

struct tracked {
	struct process process;
	bool announced; /* we were told of its open */
	bool heir;      /* a rank whose open we were not told of */
	bool report;    /* even if its findings are the same as before */
	TAILQ_ENTRY(tracked) all;

	/* The rest is the tracker's. */
	struct notes notes;
	struct task *task;      /* the inspection in progress */
	struct task *abandoned; /* an earlier one that is stuck in the process's memory */
	uint64_t recheck_usec;  /* 0: not on the list of rechecks */
	uint64_t rest_usec;     /* until when only a search may inspect it */
	unsigned rechecks;      /* how many have followed its last open */
	int bequest;            /* its slot in the ledger, until that is taken over; else -1 */
	bool opening;           /* what it last opened may not show yet */
	bool reopened;          /* or the rules changed, since its notes were made */
	bool costly;            /* to inspect, so that it is bulk work */
	bool again;             /* something happened after the inspection in progress began */
	bool awaited;           /* by the search */
	bool stuck;             /* the inspection in progress is */
	TAILQ_ENTRY(tracked) waiting;
};

TAILQ_HEAD(tracked_list, tracked);

struct process_table {
	struct discover_hooks hooks;
	pid_t self;
	void *by_pid; /* tsearch() */
	struct tracked_list entries;
	unsigned heirs, ranks_found;
	bool any_claim; /* some process has been given a job on its own word */
	int exits;      /* epoll, over the ranks' pidfds; each event points to its entry */
};

int process_table_init(struct process_table *table, const struct discover_hooks *hooks);

/* Finds the entry or makes it. NULL for the daemon itself, or if there is no memory. */
struct tracked *process_table_get(struct process_table *table, pid_t pid);
void process_table_remove(struct process_table *table, struct tracked *e);

/* Enters a rank that the owner knows already. */
void process_table_adopt(struct process_table *table, struct tracked *e, uint64_t start_ticks,
			 int handle, int slot);

/*
 * Takes new findings, with a handle if it is a new rank, and tells the owner. Returns whether
 * anything that matters has changed.
 */
bool process_table_update(struct process_table *table, struct tracked *e,
			  const struct findings *findings, int handle);

/* The same for a verdict other than VERDICT_RANK, with nothing else changed. */
void process_table_demote(struct process_table *table, struct tracked *e, enum verdict verdict);

/* Those that have a verdict, in order of PID. */
void process_table_foreach(const struct process_table *table, process_visitor *visit, void *data);
