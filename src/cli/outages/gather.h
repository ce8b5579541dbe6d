/* Reads what "outages --json" printed on many nodes, as clush, pdsh or dshbak pass it on. */
#pragma once

#include "cli/outages/fleet.h"

/* What "outages" says on standard error, so that a quiet node can be told from a missing one. */
#define GATHER_NONE_ON_RECORD "no outages on record"

struct gather {
	struct fleet *fleet;
	struct line_reader reader;
	json_t *sources;   /* what is known of the nodes, by the label that their lines came with */
	json_t *bad_lines; /* the first few */
	size_t bad_count, record_count;

	const char *file; /* escaped */
	size_t number;
	char block[LINE_NAME_SIZE]; /* the nodes that the last heading named */
	enum {
		IN_LINES,
		IN_HEADING,
		AFTER_HEADING
	} place;
	char last_label[LINE_NAME_SIZE];
};

void gather_init(struct gather *g, struct fleet *fleet);

/* Starts on another file. The name is escaped, and must last until the next. */
void gather_begin(struct gather *g, const char *name);

/* Takes the next line, which must be terminated, and may be changed. */
void gather_line(struct gather *g, char *text, size_t length);

/* Takes all the lines of a file. Returns 0 or -errno. */
int gather_file(struct gather *g, int fd);

/* A new object that tells of the bad lines, and of the nodes that gave nothing or not all. */
json_t *gather_describe(const struct gather *g);

void gather_free(struct gather *g);
