/*
 * Whether a rank has read its hfi1 status page, which is where OPX learns that its link is down.
 * Nothing in /proc tells, so the processor counts the reads, with a hardware watchpoint on each
 * thread. The rank is not stopped or traced for that, and its memory is neither read nor changed.
 *
 * These may block, so they run on a worker.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct watchpoints {
	int *fds;
	unsigned count;
};

/*
 * Given a line of /proc/PID/maps: the address of the port's status, if this may be that page; or 0.
 */
uint64_t watchpoints_address(const char *line);

/*
 * Sets them on as many of its first threads as max_fds allows. Returns -errno, and leaves none set,
 * if it cannot: -ENODATA if the process has mapped no such page.
 */
int watchpoints_set(struct watchpoints *w, pid_t pid, unsigned max_fds);

/* True only if it is sure that none has been hit. */
bool watchpoints_are_unread(const struct watchpoints *w);

void watchpoints_clear(struct watchpoints *w);
