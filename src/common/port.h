/* Port states, and sets of ports by their slot in the daemon. */
#pragma once

#include <stdint.h>

#include "common/limits.h"

/* Stored in the ledger. */
enum port_state {
	PORT_UNKNOWN = 0,
	PORT_DOWN = 1,
	PORT_INIT = 2,
	PORT_ARMED = 3,
	PORT_ACTIVE = 4,
};

static inline const char *port_state_name(enum port_state state)
{
	switch (state) {
	case PORT_ACTIVE:
		return "active";
	case PORT_ARMED:
		return "armed";
	case PORT_INIT:
		return "init";
	case PORT_DOWN:
	case PORT_UNKNOWN:
		break;
	}
	return "down";
}

typedef uint64_t portset;

_Static_assert(PORTS_MAX <= 64, "a portset has a bit for each port");

#define PORTSET_OF(slot) ((portset)1 << (slot))

/* Declares slot, and gives it each member in turn. */
#define portset_foreach(slot, set)                                               \
	for (portset rest_##slot = (set), slot;                                  \
	     rest_##slot && ((slot) = (portset)__builtin_ctzll(rest_##slot), 1); \
	     rest_##slot &= rest_##slot - 1)
