/* The parts of the daemon, as the main thread owns them. */
#pragma once

#include "control/parts.h"
#include "control/sockets.h"
#include "daemon/glances.h"
#include "daemon/node-map.h"
#include "daemon/rank-table.h"
#include "records/recorder.h"
#include "runtime/timer.h"

#define STORE_DELAY_USEC (50 * USEC_PER_MSEC)

struct daemon {
	sd_event *loop;
	struct ledger ledger;
	struct signaller *signaller;
	struct discover *discover;
	struct sockets *sockets;
	struct reload reload;
	struct port_table ports;
	struct counters counters;
	struct node_map node_map;
	struct rank_table ranks;
	struct glances glances;
	struct records records;
	struct recorder recorder;
	struct holds holds;
	struct parts parts;

	sd_event_source *store_timer;
	bool store_failing;
	bool ready; /* the first search is over */
	bool exiting;
};

/* Has the files written shortly, once for however many changes come until then. */
static inline void daemon_store_soon(struct daemon *d)
{
	timer_within(d->store_timer, STORE_DELAY_USEC);
}
