/* Tells of one transition, in the journal and the history alike. */
#pragma once

#include "common/util.h"
#include "records/history.h"

struct events {
	struct history history;
	bool jobs_affected; /* kept by jobs.c: while any is, events join one timeline */
};

enum event_kind {
	EVENT_PORT_FOUND,
	EVENT_PORT_DOWN,
	EVENT_PORT_STATE,
	EVENT_PORT_FIRST_STATE, /* the same, of a port that has never been Active */
	EVENT_PORT_ACTIVE,
	EVENT_PORT_BOUNCE,
	EVENT_PORT_STALE_ERROR,
	EVENT_PORT_FLAPPING,
	EVENT_PORT_DEGRADED,
	EVENT_PORT_CLEARED,
	EVENT_PORT_RENAMED,
	EVENT_PORT_GONE,
	EVENT_STOP,
	EVENT_RESUME,
	EVENT_RELEASED,
	EVENT_YIELD,
	EVENT_UNCONFIRMED,
	EVENT_REFUSED,
	EVENT_HOLD,
	EVENT_DRILL,
	EVENT_RELEASE,
	EVENT_MODE,
	EVENT_RELOAD,
	EVENT_RELOAD_FAILED,
	EVENT_JOB_OUTAGE,
	EVENT_JOB_END,
	EVENT_JOB_END_QUIET, /* the same, in the journal only */
	EVENT_START,
	EVENT_EXIT,
};

/* Takes fields, which may be NULL. All that goes in the message is escaped text. */
void events_emit(struct events *e, enum event_kind kind, uint64_t usec, json_t *fields,
		 const char *format, ...) PRINTF_LIKE(5, 6);

#define EVENT_MESSAGE_SIZE 1400
#define EVENT_TIME_SIZE 40

/* An instant on the daemon's clock, in UTC: "2027-01-02T14:03:04.005Z". Returns out. */
char *events_format_time(char out[static EVENT_TIME_SIZE], uint64_t usec);
