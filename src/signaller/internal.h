/* Shared by the thread's loop (signaller.c), its orders (orders.c) and its ports (links.c). */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "common/clock.h"
#include "common/util.h"
#include "ranks/ranks.h"
#include "signaller/signaller.h"

struct signaller {
	struct order_port ports[PORTS_MAX];
	struct {
		struct ibv_context *context;
		portset ports;
	} devices[PORTS_MAX];
	portset listening; /* slots of devices */
	portset used, unreadable, failed;
	bool trouble_untold, shut_down;
	bool configured; /* until then nothing is told, so all that was inherited is told as one */

	uint64_t poll_interval_usec;
	uint64_t poll_period_usec, poll_usec; /* in force now, and the next poll */
	uint64_t heartbeat_period_usec, heartbeat_usec;

	int pipe[2], bell_fd;
	uint64_t ring_usec; /* when the bell is due for what is in the pipe, or USEC_NEVER */
	atomic_uint lost;
	int order_fd;
	const struct order *_Atomic order;
	struct order_result result;
	sem_t answered;
	int priority_error;

	struct ranks ranks;
	struct core core;
};

void links_drain(struct signaller *s, unsigned device);
void links_fail_device(struct signaller *s, unsigned device);
/* prompted: the ports that have had an event. */
void links_read(struct signaller *s, portset ports, portset prompted);
portset links_to_poll(const struct signaller *s);
void links_schedule_poll(struct signaller *s, bool polled);

struct order_result orders_carry_out(struct signaller *s, const struct order *o);
