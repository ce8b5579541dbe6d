/* Each port's record: its outages, whether it flaps, and the bounces that only its counter saw. */
#pragma once

#include "core/link.h"
#include "settings/settings.h"

struct daemon;

/* Upper bounds in seconds. PSM2 and OPX give up at 70. */
#define HEALTH_BUCKETS                                \
	{                                             \
		1, 5, 13, 30, 70, 120, 300, 900, 3600 \
	}
#define HEALTH_BUCKET_COUNT 9

struct health_port {
	uint64_t outages;                              /* since boot or clear */
	uint64_t outages_total[2];                     /* by enum mode, since boot */
	uint64_t recent_usec[SETTINGS_FLAP_LIMIT_MAX]; /* the latest outages, newest first */
	bool flapping, seen_active, down;

	uint64_t downed, downed_usec; /* link_downed, and when it was read; 0: never */
	uint64_t seen_since;          /* outages counted since then, which it will include */
	uint64_t changes;             /* tells whether the port was quiet during a read */
};

struct health_lengths {
	uint64_t buckets[HEALTH_BUCKET_COUNT], count, sum_usec;
};

struct health {
	struct health_port ports[PORTS_MAX];
	struct health_lengths lengths[2]; /* by enum mode */
	portset reading, read_again;
};

/* Before a port is first read, with the state that the ledger has for it. */
void health_watch(struct daemon *d, unsigned slot, enum port_state stored);

void health_on_news(struct daemon *d, unsigned slot, const struct link_news *news);

/* Reads link_downed on a worker. health.reading has the ports that are not done. */
void health_read_counters(struct daemon *d, portset ports);

/* The ports that have been Active, and have gone. */
portset health_missing(const struct daemon *d, portset present);

void health_clear(struct daemon *d, portset ports);
