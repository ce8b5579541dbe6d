/*
 * The last transitions, in memory and in a file that a successor reads. The file is one JSON object
 * a line, after a line that gives the format; a line that cannot be read costs only itself.
 *
 * When it is full, the oldest event of the most numerous kind makes way. So the stops and resumes
 * of one long outage, or a thousand reloads, push out only each other.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define HISTORY_SIZE 1000
#define HISTORY_FORMAT 1
#define HISTORY_KINDS_MAX 48

struct history {
	struct history_line {
		char *json;
		char *plain;       /* its time and message; in the same allocation */
		json_int_t outage; /* whose timeline it is in; -1: none */
		struct history_kind *kind;
	} lines[HISTORY_SIZE];
	struct history_kind {
		char name[24];
		unsigned count;
	} kinds[HISTORY_KINDS_MAX];
	unsigned count;
	json_int_t outage; /* the number of the last one */
	const char *path;
	int fd;          /* -1 until the file has been written whole */
	unsigned stored; /* lines in the file */
};

/* Which events to give. Each member is an array of job IDs, or NULL. */
struct history_view {
	const json_t *own; /* for a user: events of ports and of these jobs, naming no other job */
	const json_t *about; /* only events that concern one of these */
};

/* With keep, takes over what the file has. */
void history_open(struct history *h, const char *path, bool keep);

void history_add(struct history *h, const json_t *event);

/* Prints an event a line, as JSON or for people. */
void history_print(const struct history *h, struct history_view view, bool json, FILE *out);

/* The beginning and the end of the last outage, as a new array. *omitted: how many lie between. */
json_t *history_timeline(const struct history *h, struct history_view view, unsigned *omitted);
