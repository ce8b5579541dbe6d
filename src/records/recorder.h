/*
 * Takes the record to the disk on a worker, so that a disk that is hung or full delays nothing.
 * What has not been written waits in memory, with a copy in /run for a successor.
 */
#pragma once

#include "records/archive.h"
#include "records/health.h"

#define RECORDER_UNWRITTEN_MAX (2 * 1024 * 1024)

struct recorder {
	struct health *health; /* which also has the outages */
	struct port_table *ports;
	struct workers *workers;
	void (*changed)(void *data); /* a write has ended, so call recorder_update() */
	void *data;

	char *unwritten, *ongoing; /* lines */
	char *ports_written;
	bool abandoned_closed; /* what an earlier daemon left in progress is on record */
	uint64_t changes_written;
	uint64_t lost; /* outages, for lack of room */

	struct writing *writing;
	uint64_t started_usec, ended_usec; /* of the last write */
	uint64_t changed_usec;             /* when an outage last changed, other than by going on */
	uint64_t failed_usec;              /* since when there has been an error */
	int error;
};

/* Takes over from a predecessor. The members down to data must be set. */
int recorder_init(struct recorder *r);

/* Takes what is new, and has it written. Returns when it should be called again. */
uint64_t recorder_update(struct recorder *r, uint64_t now_usec);

/* Before the daemon exits: gives a disk that has been answering a moment for the last write. */
void recorder_finish(struct recorder *r);

/* Whether the disk is refusing the record, or has not answered for a while. */
bool recorder_is_behind(const struct recorder *r, uint64_t now_usec);

/* A new sentence on what is amiss, or NULL. */
json_t *recorder_warning(const struct recorder *r, uint64_t now_usec);
