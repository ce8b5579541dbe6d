/* The parts of the daemon that commands ask or instruct. */
#pragma once

#include "control/holds.h"
#include "control/session.h"
#include "discover/discover.h"
#include "ports/counters.h"
#include "records/store.h"
#include "runtime/reload.h"

struct parts {
	struct port_table *ports;
	struct counters *counters;
	struct discover *discover;
	struct holds *holds;
	struct records *records;
	struct reload *reload;
	const struct ledger_file *ledger;

	/* Reads these ports, and brings the records up to date. Returns a new snapshot, or NULL. */
	struct snapshot *(*catch_up)(void *data, portset read_first, bool with_ranks);
	/* Has the totals and the metrics written, shortly or at once. */
	void (*store)(void *data, bool at_once);
	/* Tells the subscribers of a change that no transition has shown. */
	void (*publish)(void *data);
	void (*set_mode)(void *data, enum ledger_mode mode);
	/* What is amiss in the daemon itself, as a new array of sentences. */
	json_t *(*warnings)(void *data, bool privileged);
	json_t *(*unprotected_devices)(void *data); /* likewise */
	unsigned (*unprotected_ranks)(void *data, const struct snapshot *s);
	void *data;
};

/* Returns the reply, or NULL to be called again shortly. */
typedef json_t *answer_fn(const struct parts *p, struct session *s);
