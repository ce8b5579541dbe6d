/* The wiring: owns the parts of the daemon, and passes what each reports to those it concerns. */
#pragma once

#include "control/parts.h"
#include "control/sockets.h"
#include "daemon/glances.h"
#include "daemon/node-map.h"
#include "daemon/rank-table.h"
#include "records/recorder.h"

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

/* Makes the parts and joins them, once the loop, the ledger and the signaller are there. */
int dispatch_init(struct daemon *d, unsigned rank_limit);

/* Puts the settings and the mode in force. */
void dispatch_configure(struct daemon *d);

sockets_fn dispatch_request;

/* Writes the totals and the metrics. */
void dispatch_store(struct daemon *d);
