/* Each port's record: its outages, whether it flaps, and the bounces that only its counter saw. */
#pragma once

#include "records/outages.h"

/* Upper bounds in seconds. PSM2 and OPX give up at 70. */
#define HEALTH_BUCKETS                                \
	{                                             \
		1, 5, 13, 30, 70, 120, 300, 900, 3600 \
	}
#define HEALTH_BUCKET_COUNT 9

struct health_port {
	uint64_t outages;                              /* since boot or clear */
	uint64_t outages_total[MODE_COUNT];            /* since boot */
	uint64_t recent_usec[SETTINGS_FLAP_LIMIT_MAX]; /* the earliest that each can have been,
							  newest first */
	uint64_t dropped_usec;                         /* when the last of them was counted */
	uint64_t flapping_until_usec;                  /* unless it drops again; 0: until clear */
	bool flapping, seen_active, down;
	bool used, incidental; /* as in ports/fabric-kind.h */

	uint64_t downed, downed_usec; /* link_downed, and when it was read; 0: never */
	uint64_t seen_since;          /* outages counted since then, which it will include */
	uint64_t missed_usec;         /* a drop that only the ledger kept, until the port is back */

	/* Kept by adapters.h. */
	char guid[SYSFS_GUID_SIZE];
	char rate[SYSFS_RATE_SIZE], best_rate[SYSFS_RATE_SIZE];
	bool degraded;
	bool guid_read;       /* from the port itself, and not only remembered */
	bool guid_was_active; /* as seen_active, but of the adapter and not of its name */
	bool known_before;    /* its adapter was in the node before this boot */
	bool cleared;         /* since boot, so its past before that no longer counts */
};

struct health_lengths {
	uint64_t buckets[HEALTH_BUCKET_COUNT], count, sum_usec;
};

struct health {
	const struct jobs *jobs;         /* which also has the ports' names and the events */
	const struct settings *settings; /* this and the mode are the owner's to keep up to date */
	enum mode mode;
	uint64_t held_until_usec; /* drops up to then were under an operator's hold */
	bool remembered;          /* the ports' past before this boot has been read */
	struct outages outages;
	struct health_port ports[PORTS_MAX];
	struct health_lengths lengths[MODE_COUNT];
};

/* Before a port is first read, with what the ledger has for it. */
void health_watch(struct health *health, unsigned slot, const struct port_memory *stored);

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

/*
 * Call it with each snapshot, once the transitions before it have been taken. holds lists those in
 * force, as "status" does for root.
 */
void health_review(struct health *health, const json_t *holds, const struct snapshot *s);

/* When the next flag will have been quiet for flap_clear_after. */
uint64_t health_next_review_usec(const struct health *health);

/* An event whose message begins with the port's name, and that lists the jobs on it. */
void health_tell(const struct health *health, enum event_kind kind, uint64_t usec, unsigned slot,
		 json_t *fields, const char *format, ...) PRINTF_LIKE(6, 7);

/* Takes the port as it is now for all that it has ever been. */
void health_forget_past(struct health *health, unsigned slot);

void health_clear(struct health *health, portset ports, uint64_t now_usec);
