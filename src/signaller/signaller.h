/*
 * The thread that signals. It owns the core, the ranks and the ports' descriptors, runs at
 * real-time priority, and neither allocates nor logs.
 *
 * The main thread gives it orders, which are values, and waits for the result. It reaches the main
 * thread by transitions in a pipe, and never waits: the main thread may be stuck.
 */
#pragma once

#include "ranks/ledger.h"
#include "signaller/order.h"

struct signaller;

/*
 * status_slots is as for ranks_init(). TRANSITION_HEARTBEAT is sent every heartbeat_usec, which may
 * be USEC_NEVER.
 */
int signaller_start(struct ledger_file *ledger, unsigned status_slots, uint64_t heartbeat_usec,
		    struct signaller **out);

/* 0, or why the thread is not SCHED_FIFO. */
int signaller_priority_error(const struct signaller *s);

/* Has the thread carry out the order and act on it. */
struct order_result signaller_order(struct signaller *s, struct order order);

/* An eventfd, raised when transitions wait and any ranks just signalled have had time to comply. */
int signaller_bell_fd(const struct signaller *s);
/* Never blocks, and need not wait for the bell. Returns how many it read. */
size_t signaller_read(struct signaller *s, struct transition *transitions, size_t count);
/* How many found no room since the last call. */
unsigned signaller_lost(struct signaller *s);

/* ranks_inherit(), on the calling thread, which may be any. ORDER_ADOPT follows it. */
int signaller_pin(struct signaller *s, unsigned slot);
