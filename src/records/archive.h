/*
 * The files that outlast a reboot. Any of these calls may block for as long as the disk is away.
 *
 * Finished outages are appended to the files of one directory. When that is full it takes the place
 * of the older one, so the record stays within twice that size. Outages in progress are in a third,
 * whose files are replaced. Each directory has a file with everything, for root; one with no jobs,
 * for anyone; and one for each user, which an ACL lets only that user read.
 */
#pragma once

#include "common/outage.h"

#define ARCHIVE_DIRECTORY_BYTES (32LL * 1024 * 1024)

struct archive {
	const char *path;
	long long directory_bytes;
};

/* Appends these lines to all the files that they belong in, or to none. */
int archive_append(const struct archive *a, const char *lines);

int archive_set_ongoing(const struct archive *a, const char *lines);

/* Puts on record, as cut short, what an earlier daemon left in progress and these lines do not
 * have. */
int archive_close_abandoned(const struct archive *a, const char *finished, const char *ongoing);

/* What is remembered of the ports. *ports is NULL if there is nothing that can be understood. */
int archive_read_ports(const struct archive *a, json_t **ports);
int archive_write_ports(const struct archive *a, const char *text);
