/* A process's UD queue pairs, from RDMA netlink. It may block, so it runs on a worker. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/port.h"
#include "common/portname.h"

struct queue_pairs {
	bool any; /* even on a port that has no slot */
	portset ports;
	int error; /* -errno if some port could not be listed, so that it may have more */
};

/*
 * ports[] names the slots. The kernel can only list every pair there is, so callers share a list
 * that was begun after asked_usec: a search takes one, not one for each process.
 */
typedef struct queue_pairs queue_pairs_fn(pid_t pid, uint64_t asked_usec,
					  const struct portname ports[static PORTS_MAX]);
queue_pairs_fn queue_pairs_of;
