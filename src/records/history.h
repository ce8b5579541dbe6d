/*
 * The last transitions, in memory and in a file that a successor reads. The file is one JSON object
 * a line, after a line that gives the format; a line that cannot be read costs only itself.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define HISTORY_SIZE 1000
#define HISTORY_FORMAT 1

struct history {
	struct history_line {
		char *text;
		json_int_t outage; /* whose timeline it is in; -1: none */
		bool of_port;
	} lines[HISTORY_SIZE];
	unsigned first, count;
	json_int_t outage; /* the number of the last one */
	const char *path;
	int fd;          /* -1 until the file has been written whole */
	unsigned stored; /* lines in the file */
};

/* With keep, takes over what the file has. */
void history_open(struct history *h, const char *path, bool keep);

void history_add(struct history *h, const json_t *event);

/* These return new arrays. Without privilege they have the events of ports only, less their jobs.
 */

/* job may be NULL, for all; alias is another name for it, or empty. */
json_t *history_list(const struct history *h, bool privileged, const char *job, const char *alias);

/* The beginning and the end of the last outage. *omitted: how many events lie between. */
json_t *history_timeline(const struct history *h, bool privileged, unsigned *omitted);
