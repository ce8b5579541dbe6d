/*
 * What we believe about one port: promise 5. Events prompt and the state decides, so an error makes
 * a port only suspect, which stops its ranks until the state has been read.
 */
#pragma once

#include <stdbool.h>

#include "common/port.h"
#include "core/stored.h"

struct link {
	struct port_memory memory;
	bool suspect;        /* the queue ended in an error that the state has yet to confirm */
	bool error_unread;   /* an error has come since the state was last read */
	unsigned pairs;      /* errors followed by Active since then */
	uint64_t error_usec; /* when the last error came that no Active has followed */
	uint64_t owed_usec;  /* until when an error may belong to an outage that the poll found */
	uint64_t doubt_usec; /* until when the state is read before an error is believed */
};

/* What a reading revealed. */
struct link_news {
	enum port_state from, to;
	uint64_t usec;
	uint64_t outage_length_usec; /* on a return to Active; 0 if it had never been Active */
	unsigned bounces;            /* outages that were over before they could be seen */
	bool new_lid;                /* which is what gave the bounce away */
	bool stale_error;
};

/* Returns whether it is the late announcement of an outage that the poll had found. */
bool link_error(struct link *l, uint64_t now_usec);
void link_active(struct link *l, uint64_t now_usec);

/* PORT_UNKNOWN leaves the state as it was. */
struct link_news link_read(struct link *l, enum port_state state, uint64_t now_usec);

/* Returns whether the LID shows a bounce that nothing else has. */
bool link_read_lid(struct link *l, uint32_t lid);

static inline bool link_is_up(const struct link *l)
{
	return l->memory.state == PORT_ACTIVE && !l->suspect;
}

/* For an outage that the poll found: until when its error is worth waiting for. Otherwise 0. */
uint64_t link_error_due_usec(const struct link *l);

/* When its outage began; now, if it has never been Active. */
uint64_t link_outage_usec(const struct link *l, uint64_t now_usec);
