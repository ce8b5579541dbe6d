/*
 * The thread that signals. It owns the core, the ranks and the ports' descriptors, runs SCHED_FIFO,
 * and neither allocates nor logs.
 *
 * The main thread reaches it by guard_call(), and waits for the answer. It reaches the main thread
 * by notes in a pipe, and never waits: the main thread may be stuck.
 */
#pragma once

#include "core/core.h"
#include "ranks/ranks.h"
#include "settings/settings.h"

#define GUARD_PRIORITY 10 /* above every job, and below the kernel's interrupt threads */

struct guard;
struct ibv_context;

/* status_slots: as for ranks_init(). heartbeat_usec: how often to send TRANSITION_HEARTBEAT, or
 * USEC_NEVER. */
int guard_start(struct ledger_file *ledger, unsigned status_slots, uint64_t heartbeat_usec,
		struct guard **out);

/* 0, or why the thread is not SCHED_FIFO. */
int guard_priority_error(const struct guard *g);

/* An eventfd, raised when notes wait and any ranks just signalled have had time to comply. */
int guard_bell_fd(const struct guard *g);
/* Never blocks, and need not wait for the bell. Returns how many it read. */
size_t guard_read_notes(struct guard *g, struct transition *notes, size_t count);
/* How many found no room since the last call. */
unsigned guard_lost_notes(struct guard *g);

typedef void guard_fn(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec);

/*
 * Has the thread read the given ports, run fn, and act on the result. fn may use whatever data
 * points to, and must not block, allocate or log.
 */
void guard_call(struct guard *g, portset read_first, guard_fn *fn, void *data);

/* Take over a slot of the ledger. The first is ranks_inherit(), on the calling thread: any may. */
int guard_pin(struct guard *g, unsigned slot);
void guard_adopt(struct guard *g, unsigned slot);

void guard_configure(struct guard *g, const struct settings *s, enum mode mode);

struct guard_port {
	unsigned number;
	int state_fd;   /* the caller's, to close after guard_remove_port() */
	int lid_fd;     /* likewise; may be -1 */
	bool may_stall; /* its driver asks firmware for the state, or takes a lock */
};

void guard_add_port(struct guard *g, unsigned slot, const struct guard_port *port);
void guard_remove_port(struct guard *g, unsigned slot);

/* Takes the events for these ports from the device, which is known by slot; NULL ends that. */
void guard_listen(struct guard *g, unsigned slot, struct ibv_context *device, portset ports);

/* The ports that ranks use. While one is not listened to, they are polled whatever the settings. */
void guard_use_ports(struct guard *g, portset ports);

/* After TRANSITION_TROUBLE: the ports that it has given up, with their ranks resumed. */
void guard_take_trouble(struct guard *g, portset *unreadable, portset *failed);

/* Resumes every rank. The thread then does nothing but answer calls. */
void guard_shut_down(struct guard *g);
