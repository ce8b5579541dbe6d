/* Shared by the guard's loop and the orders that it carries out. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/guard.h"

struct call {
	portset read_first;
	guard_fn *fn;
	void *data;
};

struct guard {
	struct guard_port ports[PORTS_MAX];
	struct {
		struct ibv_context *context;
		portset ports;
	} devices[PORTS_MAX];
	portset listening; /* slots of devices */
	portset used, unreadable, failed;
	bool trouble_untold, shut_down;
	bool configured; /* until then notes are kept, so that all that was inherited makes one */

	uint64_t poll_interval_usec;
	uint64_t poll_period_usec, poll_usec; /* in force now, and the next poll */
	uint64_t heartbeat_period_usec, heartbeat_usec;
	uint64_t step_usec;

	int notes[2], bell_fd;
	uint64_t ring_usec; /* when the bell is due for the notes in the pipe, or USEC_NEVER */
	atomic_uint lost_notes;
	int call_fd;
	struct call *_Atomic call;
	sem_t answered;
	int priority_error;

	struct ranks ranks;
	struct core core;
};

/* These run on the guard's thread. prompted: the ports that have had an event. */
void guard_drain(struct guard *g, unsigned device);
void guard_read_ports(struct guard *g, portset ports, portset prompted);
