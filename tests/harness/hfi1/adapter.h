/* The memory that the emulated adapters (wire.c) share with the ranks (device.c). */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PAGE _Alignas(4096)

enum {
	ADAPTERS = 8, /* the index of each is its LID; 0 is unused */
	UNITS = 2,    /* on a host */
	CONTEXTS = 8,
	FIRST_CONTEXT = 8,
	BLOCK = 64,
	CREDITS = 352, /* blocks in a send buffer */
	HEADERS = 2048,
	HEADER_SLOT = 128,
	EAGERS = 32,
	EAGER_SIZE = 65536,
};

struct context {
	/* Mapped by the library. */
	PAGE _Atomic uint64_t credits;
	PAGE _Atomic uint64_t events;
	PAGE _Atomic uint64_t registers[512];
	PAGE _Atomic uint64_t pio[CREDITS][BLOCK / 8];
	PAGE uint8_t headers[HEADERS][HEADER_SLOT];
	PAGE uint8_t eager[EAGERS][EAGER_SIZE];
	PAGE uint8_t sdma_completions[4096];

	/* Between the driver and the adapter. */
	PAGE atomic_bool enabled;
	atomic_bool frozen, reset_wanted;

	/* The adapter's own. */
	unsigned next_block, next_header, sequence, eager_index, eager_used;
};

/*
 * Each adapter's is the file LID/hfi1_UNIT, so that it looks in /proc/PID/maps as the real one
 * does.
 */
struct status_page {
	PAGE _Atomic uint64_t device;
	_Atomic uint64_t port;
};

struct adapter {
	PAGE atomic_bool cut;
	struct context contexts[CONTEXTS];
};

struct wire {
	struct adapter adapters[ADAPTERS];
	/* How long whoever has nothing to do sleeps: longer once traffic has stalled. */
	PAGE atomic_uint nap_usec;
};
