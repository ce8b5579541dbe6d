/*
 * Gives the ranks that discovery reports their slots, and passes them to the signaller in batches.
 */
#pragma once

#include "discover/discover.h"
#include "records/jobs.h"
#include "signaller/signaller.h"

struct rank_slot {
	bool taken;
	pid_t pid; /* 0 until it counts toward its user's places */
	uid_t uid;
};

struct user_places {
	uid_t uid;
	unsigned count;
};

struct rank_table {
	struct signaller *signaller;
	struct discover *discover;
	const struct ledger_file *ledger;
	struct jobs *jobs;
	void (*changed)(void *data, portset used); /* after each batch, with the ports in use */
	void *data;
	unsigned limit;

	struct rank_slot *slots; /* RANKS_MAX of them */
	unsigned end, first_free, taken;
	bool full; /* has refused a rank, and has had little room since */
	struct user_places *users;
	unsigned user_count;
	struct rank_change *changes;
	size_t change_count;
	sd_event_source *flush_timer;
};

/* The members down to limit must be set. */
int rank_table_init(struct rank_table *t, sd_event *loop);

/*
 * Takes over what a predecessor held, and hands its ranks to discovery. Returns how many it held.
 * Ranks that are not stopped could block this, so they are put off until the first search.
 */
unsigned rank_table_inherit(struct rank_table *t);

/* Brings the signaller up to date. */
void rank_table_flush(struct rank_table *t);

/* Flushes, has these ports read, and returns the core's view, to be freed; or NULL. */
struct snapshot *rank_table_snapshot(struct rank_table *t, portset read_first, bool with_ranks);

/* Adds a rank, or updates one. Returns false if there is no room. */
bool rank_table_add(struct rank_table *t, struct process *p);
void rank_table_remove(struct rank_table *t, const struct process *p);

/* Takes over a slot of the ledger, given what signaller_pin() returned for it. */
void rank_table_adopt(struct rank_table *t, unsigned slot, int handle);

/* Whether it is stopped past its library's limit, so that letting it go would end its job. */
bool rank_table_is_kept(const struct rank_table *t, unsigned slot);
