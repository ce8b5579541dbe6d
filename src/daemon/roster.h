/* Gives the ranks that discovery reports their slots, and passes them to the guard in batches. */
#pragma once

#include <systemd/sd-event.h>

#include "core/core.h"
#include "discover/discover.h"

struct daemon;

struct roster_slot {
	bool taken;
	bool counted; /* in the counts of its job and ports */
	bool put_off; /* by roster_inherit() */
	uint16_t job;
	portset ports;
};

struct roster {
	struct roster_slot *slots; /* RANKS_MAX of them */
	unsigned end, first_free;
	unsigned taken, limit;
	unsigned ranks;
	unsigned on_port[PORTS_MAX];
	portset ports; /* those that some rank uses */
	bool full;     /* has refused a rank, and has had little room since */

	struct change *changes;
	size_t change_count;
	sd_event_source *flush_timer;
};

int roster_init(struct daemon *d, unsigned limit);

/*
 * Resumes what a predecessor held, and hands its ranks to discovery. Returns how many it held.
 * Ranks that are not stopped could block this, so they are put off until the first sweep.
 */
unsigned roster_inherit(struct daemon *d);

/* For when there will be no first sweep: resumes those that were put off. May block. */
void roster_abandon(struct daemon *d);

/* Brings the guard up to date. */
void roster_flush(struct daemon *d);

/* For struct discover_hooks. */
bool roster_on_rank(void *data, struct process *p);
void roster_on_not_rank(void *data, struct process *p);
int roster_pin(void *data, unsigned slot);
void roster_on_pinned(void *data, unsigned slot, int handle);

/* Sets the bit of each job that has a rank on the port. */
void roster_jobs_on(const struct daemon *d, unsigned port, uint64_t jobs[static JOBS_MAX / 64]);
