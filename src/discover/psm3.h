/*
 * The two marks of a PSM3 process. Neither is enough alone: libfabric loads the provider and opens
 * every device whatever it then uses, and ibv_ud_pingpong has a UD queue pair. Both may block.
 */
#pragma once

#include <sys/types.h>

#include "common/port.h"
#include "common/portname.h"

/*
 * Finds the ports of a process's UD queue pairs; ports[] names the slots. Returns 1 if it has any
 * such pair, even on a port that has no slot, 0 if none, or -errno.
 *
 * The kernel can only list every pair there is, so callers share a list that was begun after
 * asked_usec: a sweep takes one, not one for each process.
 */
int psm3_queue_pairs(pid_t pid, uint64_t asked_usec, const struct portname ports[static PORTS_MAX],
		     portset *out);

/* Whether the process, given by its /proc directory, maps PSM3 and seems to use it. */
int psm3_is_mapped(int dir);
