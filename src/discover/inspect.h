/* Decides, from /proc, whether one process is a rank. It may block, so it runs on a worker. */
#pragma once

#include <stdatomic.h>

#include "common/proctext.h"
#include "discover/descriptors.h"
#include "discover/memory.h"
#include "discover/queue-pairs.h"
#include "discover/verdict.h"

struct findings {
	enum verdict verdict;
	uid_t uid;
	uint64_t start_ticks;
	portset ports;
	struct rank_traits traits;
	char device_file[DEVICE_PATH_SIZE]; /* empty if none is known yet */
	char name[PROC_NAME_SIZE];          /* any bytes */
	char job[JOB_ID_SIZE];
	unsigned job_nodes;  /* as its environment says; 0: not said */
	bool job_is_claimed; /* nothing but its own environment says so */
};

/* What one inspection of a process leaves for the next. */
struct notes {
	struct descriptors descriptors;
	uint64_t cpu_nsec; /* how much it had run before those were read; 0: not known */
	struct memory_facts memory;
	bool settled;               /* its memory need not be read again */
	bool may_change;            /* its library or its queue pairs may take seconds to show */
	uint64_t pairs_missed_usec; /* since when the list has lacked one of its pairs, or 0 */
};

struct inspection {
	pid_t pid;
	uint64_t asked_usec;
	const struct rules *rules;
	queue_pairs_fn *pairs_of; /* given, so that the tool need not load libnl */
	unsigned descriptors_max;
	bool pinned;         /* the caller has a handle on the process described by findings */
	bool memory_blocked; /* another inspection is stuck there, so this one must do without */

	atomic_bool in_memory; /* meanwhile: it is reading the process's memory */

	/* The earlier ones, and afterwards the new. */
	struct findings findings;
	struct notes notes;
	int handle; /* afterwards: on a rank that the caller had none for, else -1 */
};

/*
 * Returns -ESRCH if the process is gone, -E2BIG if it has more than descriptors_max, or another
 * -errno if there is no telling. The findings are then as much as is known.
 */
int inspect(struct inspection *i);
