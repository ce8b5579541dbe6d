/*
 * What can be learnt only from a process's memory: its mappings and its environment. Reading either
 * waits for as long as the process waits for a page, which may be behind the dead link.
 */
#pragma once

#include "discover/marks.h"
#include "discover/rules.h"

struct memory_facts {
	struct marks marks;
	portset mapped_ports; /* of the device files that it has mapped */
	unsigned job_nodes;
	bool scheduled;        /* its environment is that of a scheduler's job */
	bool job_is_claimed;   /* nothing but its environment says that this is its job */
	char job[JOB_ID_SIZE]; /* for a process in no job's cgroup; may be empty */
};

struct memory_query {
	int dir; /* in /proc */
	uid_t uid;
	pid_t parent;
	const char *cgroups; /* the text of /proc/PID/cgroup */
	const struct rules *rules;
};

/*
 * Returns -errno and leaves *out alone if it cannot: -EBUSY when many reads of this user's
 * processes are already waiting, so that no user can tie up all the workers.
 */
int memory_read(const struct memory_query *query, struct memory_facts *out);
