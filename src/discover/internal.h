/* Shared by discover.c, which follows single processes, and sweep.c, which goes through them all.
 */
#pragma once

#include "common/util.h"
#include "discover/discover.h"
#include "discover/openers.h"
#include "runtime/timer.h"

/* Rules, and the inspections that are using them. */
struct rules_use {
	struct rules *rules;
	unsigned users;
};

struct tracked {
	struct process process;
	struct task *task;     /* the inspection in progress */
	uint64_t sweep;        /* the last sweep that came to it */
	uint64_t recheck_usec; /* 0: not on the list of rechecks */
	uint64_t rest_usec;    /* until when only a sweep may inspect it */
	unsigned rechecks;     /* how many have followed its last open */
	int bequest;           /* its slot in the ledger, until that is taken over; else -1 */
	bool announced;        /* we were told of its open */
	bool heir;             /* a rank whose open we were not told of */
	bool opening;          /* what it last opened may not show yet */
	bool again;            /* something happened after the inspection in progress began */
	bool awaited;          /* by the sweep */
	bool report;           /* even if its findings are the same as before */
	TAILQ_ENTRY(tracked) all, waiting;
};

TAILQ_HEAD(tracked_list, tracked);

struct sweep {
	DIR *proc;
	uint64_t started, finished; /* numbers of sweeps */
	uint64_t began_usec, ended_usec, took_usec, progress_usec;
	bool wanted[2]; /* by enum sweep_urgency */
	unsigned awaited;
	sd_event_source *timer;
};

struct discover {
	struct discover_hooks hooks;
	struct workers *workers;
	struct openers *openers;
	struct rules_use *use;
	pid_t self;
	uint64_t complain_usec; /* when a failed inspection may next be logged */

	void *by_pid; /* tsearch() */
	struct tracked_list entries, rechecks;
	sd_event_source *recheck_timer;
	unsigned heirs;
	int exits; /* epoll, over the ranks' pidfds */

	struct sweep sweep;
	unsigned rescans; /* sweeps that have followed the last anonymous open */
	sd_event_source *rescan_timer;
};

/* Inspects the process for the sweep in progress. */
void discover_visit(struct discover *d, pid_t pid);

int sweep_init(struct discover *d, sd_event *loop);

/* An inspection has ended, and awaited says whether the sweep was waiting for it. */
void sweep_continue(struct discover *d, bool awaited);
