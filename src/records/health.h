/* Each port's record: its outages, whether it flaps, and the bounces that only its counter saw. */
#pragma once

#include "records/jobs.h"

/* Upper bounds in seconds. PSM2 and OPX give up at 70. */
#define HEALTH_BUCKETS                                \
	{                                             \
		1, 5, 13, 30, 70, 120, 300, 900, 3600 \
	}
#define HEALTH_BUCKET_COUNT 9

struct health_port {
	uint64_t outages;                              /* since boot or clear */
	uint64_t outages_total[MODE_COUNT];            /* since boot */
	uint64_t recent_usec[SETTINGS_FLAP_LIMIT_MAX]; /* the latest outages, newest first */
	bool flapping, seen_active, down;
	bool used, incidental; /* as in ports/fabric-kind.h */

	uint64_t downed, downed_usec; /* link_downed, and when it was read; 0: never */
	uint64_t seen_since;          /* outages counted since then, which it will include */
};

struct health_lengths {
	uint64_t buckets[HEALTH_BUCKET_COUNT], count, sum_usec;
};

struct health {
	const struct jobs *jobs;         /* which also has the ports' names and the events */
	const struct settings *settings; /* this and the mode are the owner's to keep up to date */
	enum mode mode;
	struct health_port ports[PORTS_MAX];
	struct health_lengths lengths[MODE_COUNT];
};

/* Before a port is first read, with the state that the ledger has for it. */
void health_watch(struct health *health, unsigned slot, enum port_state stored);

void health_on_news(struct health *health, unsigned slot, const struct link_news *news);

/* What a change in the port table means for the port's record. */
void health_on_change(struct health *health, enum port_change change, unsigned slot,
		      const char *text, uint64_t now_usec);

enum counter_news {
	COUNTER_SAME,
	COUNTER_CHANGED,
	COUNTER_BOUNCED, /* it has counted outages that nothing else saw */
};

/*
 * Takes a reading of link_downed. That and our own count can be compared only across a quiet moment
 * of Active: either may be ahead of the other while an outage begins.
 */
enum counter_news health_take_counter(struct health *health, unsigned slot, uint64_t downed,
				      uint64_t now_usec);

/* Notes which ports ranks use, and which are incidental. Call it when either may have changed. */
void health_follow_ports(struct health *health);

/* Whether the node is unfit without this port, unless the settings name the ports that it needs. */
bool health_needs_port(const struct health *health, unsigned slot);

/* The ports that the node needs, and that have gone. */
portset health_missing(const struct health *health, portset present);

void health_clear(struct health *health, portset ports, uint64_t now_usec);
