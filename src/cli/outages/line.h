/* One line of the record, as the report needs it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/json.h"

#define LINE_NAME_SIZE 256
#define LINE_FAULT_SIZE 200

/* Not terminated, and not yet known to be printable. */
struct piece {
	const char *at;
	size_t length;
};

/* From the least that is known of an outage's end to the most. */
enum ending {
	ENDING_ONGOING,
	ENDING_UNSEEN, /* a reboot, say, so the outage may have been longer */
	ENDING_SEEN,
};

enum outage_kind {
	OUTAGE_LINK,
	OUTAGE_BOUNCE,
	OUTAGE_PLANNED, /* a hold, a drill, or a drop during a hold */
};

struct line_job {
	struct piece id; /* empty for ranks of no known job */
	unsigned nodes;
	double seconds_before, seconds_affected, seconds_stopped, seconds_observed;
	bool has_limit; /* its library gives up after 70 s */
	bool exited, survived;
};

struct line {
	struct piece node, port;
	uint64_t guid; /* 0: not known */
	int64_t start_msec;
	double seconds;
	double seconds_uncertain; /* how much earlier a bounce may have been */
	unsigned count;
	enum outage_kind kind;
	enum ending ending;
	bool observed, came_back_slower;
	struct line_job *jobs;
	size_t job_count;
};

/* Start it zeroed. It owns what the last line points to, except for the text. */
struct line_reader {
	struct line line;
	char fault[LINE_FAULT_SIZE];
	bool never_scan; /* leave every line to jansson, as the fuzzer does to compare the two */

	json_t *tree;
	size_t job_room;
	bool faulty;
};

/* The text must be terminated. Returns false with a fault that is safe to print. */
bool line_read(struct line_reader *r, const char *text, size_t length);

void line_reader_free(struct line_reader *r);
