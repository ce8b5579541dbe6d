/* The real core on a fake clock, with the simulation's model of the kernel for its ranks. */
#pragma once

#include "cmocka-all.h"
#include "common/timespan.h"
#include "common/util.h"
#include "core/core.h"
#include "sim/kernel.h"

#define MS USEC_PER_MSEC
#define SEC USEC_PER_SEC
#define RIG_RANKS 40

/* Ports 0 and 1 start Active. Port 2 is never cabled. */
#define A PORTSET_OF(0)
#define B PORTSET_OF(1)
#define UNCABLED PORTSET_OF(2)

struct rig_rank {
	struct task task;
	struct core_place place;
	struct rank_memory memory;
	bool held;
	unsigned stops, conts;
	int status_error, threads_error;
};

extern struct rig {
	struct core *core;
	struct timing timing; /* the defaults; configure() applies changes */
	uint64_t now_usec;
	struct rig_rank ranks[RIG_RANKS];
	unsigned count;
	unsigned moves[MOVE_COUNT], bounces, stale_errors;
	struct link_news news; /* the last */
} rig;

int rig_setup(void **state);
#define STORY(name) cmocka_unit_test_setup(name, rig_setup)

void configure(enum mode mode);
/* Lets the core act on what it was just told, and then time pass. */
void elapse(uint64_t span_usec);
struct rig_rank *add_rank(portset ports, unsigned job); /* of PSM1, which has no limit */
struct rig_rank *add_rank_with(portset ports, unsigned job, struct rank_traits traits);
void place(struct rig_rank *r);

/* A reading with no event; an event with no reading; and the change with both. */
void port_reads(unsigned port, enum port_state state);
void port_event(unsigned port, bool error);
void port_down(unsigned port);
void port_up(unsigned port);

/* kill -9, and a new daemon after a while, with the ledger as it was or lost. */
void restart(uint64_t downtime_usec, bool ledger_lost);

void someone_sends(struct rig_rank *r, int signal);

static inline bool stopped(const struct rig_rank *r)
{
	return r->task.stopped_by;
}

/* Whether it stays as it is for this long, to the millisecond, and then changes. */
bool changes_after(const struct rig_rank *r, uint64_t span_usec);
#define assert_stopped_for(r, span) assert_true(stopped(r) && changes_after(r, span))
#define assert_runs_for(r, span) assert_true(!stopped(r) && changes_after(r, span))
