/*
 * What the policy keeps across a restart. The core works on these structures and the ledger maps
 * them, so their layout is part of the ledger's format: see ranks/ledger.h before changing one.
 */
#pragma once

#include <stdint.h>

enum phase {
	PHASE_CLEAR = 0, /* not affected */
	PHASE_STOP = 1,
	PHASE_RUN = 2,
	PHASE_RELEASED = 3, /* left alone until no longer affected */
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

struct rank_memory {
	struct cycle cycle;
	uint64_t woken_usec; /* when its wake_grace began; 0: never */
};

struct port_memory {
	uint64_t active_usec;  /* the last time it was known to be Active; 0: never */
	uint64_t changed_usec; /* when it last became Active, or ceased to be */
	uint64_t outage_usec;  /* when the last outage began, moments of Active notwithstanding */
	uint32_t lid;          /* 0: not known */
	uint32_t state;        /* enum port_state */
};
