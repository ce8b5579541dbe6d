/* How a test raises events. As with a real device, none is queued while nobody has it open. */
#pragma once

#include <stdint.h>

/* Holds a FIFO for each device, named like its node: uverbs0. */
#define STANDIN_EVENTS "/run/standin"

#define STANDIN_EIO UINT32_MAX /* makes the read fail */

struct standin_event {
	uint32_t type; /* enum ibv_event_type */
	uint32_t port;
};
