/*
 * What the policy keeps across a restart. The core works on these structures and the ledger maps
 * them, so their layout is part of the ledger's format: see ranks/ledger.h before changing one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/port.h"
#include "common/timespan.h"

/* A port that is Active for less than this has not ended its outage. */
#define ACTIVE_SPELL_USEC USEC_PER_SEC

enum phase {
	PHASE_CLEAR = 0, /* not affected */
	PHASE_STOP = 1,
	PHASE_RUN = 2,
	PHASE_RELEASED = 3, /* left alone until no longer affected */
	PHASE_WAIT = 4,     /* affected, and its first stop is still to come */
};

struct cycle {
	uint64_t outage_usec;  /* when the outage began, moments of Active notwithstanding */
	uint64_t clear_usec;   /* when PHASE_CLEAR began */
	uint64_t since_usec;   /* when this stop or stretch of running began; 0: just resumed */
	uint64_t renewed_usec; /* what this stop's interval is counted from */
	uint64_t spent_usec;   /* the earlier stops since the last full run period */
	uint8_t phase;
	uint8_t fresh_used; /* Init or Armed has had its stop since the last full run period */
	uint8_t drill;
	uint8_t reserved[5];
};

struct library_clock {
	uint64_t start_usec;  /* the earliest that its library's can have started; 0: it has not */
	uint64_t up_usec;     /* since when its ports have been Active again; 0: they are not */
	uint64_t glance_usec; /* until when it must run, so that it sees how the link stands */
};

/* When a SIGCONT could kill a stopped rank. Whoever takes it over needs no settings to tell. */
struct keep {
	uint64_t from_usec, until_usec;
	portset ports; /* it ends early when all of these are Active */
};

static inline bool keep_applies(const struct keep *keep, uint64_t now_usec)
{
	return now_usec >= keep->from_usec && now_usec < keep->until_usec;
}

struct rank_memory {
	struct cycle cycle;
	struct library_clock clock;
	struct keep keep;
	uint64_t woken_usec;   /* when its wake_grace began; 0: never */
	uint64_t resumed_usec; /* when our last stop of it ended */
	uint32_t untaken;      /* signals that it had blocked and pending when it stopped */
	uint8_t ending;        /* its wake_grace is for a signal that tells it to end */
	uint8_t reserved[3];
};

struct port_memory {
	uint64_t active_usec;  /* the last time it was known to be Active; 0: never */
	uint64_t changed_usec; /* when it last became Active, or ceased to be */
	uint64_t outage_usec;  /* when the last outage began, moments of Active notwithstanding */
	uint32_t lid;          /* 0: not known */
	uint32_t state;        /* enum port_state */
};
