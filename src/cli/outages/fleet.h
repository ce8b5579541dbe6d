/* The outages of many nodes, kept small enough for a million of them. */
#pragma once

#include "cli/outages/line.h"

#define FLEET_PORTS_MAX (1 << 20)
#define FLEET_OUTAGES_MAX (1 << 28)
#define FLEET_JOB_BINS 256

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct fleet_port {
	char *node_name, *name; /* escaped */
	uint32_t node;
	uint64_t guid; /* in its latest outage that has one */
	int64_t guid_msec;
};

struct fleet_outage {
	uint64_t start_msec : 44, port : 20;
	double seconds;
	uint32_t event; /* from 1, if it is part of an outage of many nodes */
	uint32_t count : 20, kind : 2, ending : 2, job_count : 3; /* the last stops at 7 */
	uint32_t observed : 1, came_back_slower : 1, vague : 1, repeated : 1;
};

/* One job in one outage on one node. A job is known by a hash of its ID: the bin, and the key. */
struct fleet_job {
	uint64_t key : 48, nodes : 16;
	uint32_t outage : 28, has_limit : 1, exited : 1, survived : 1, was_stopped : 1;
	float seconds_before, seconds_affected;
	float seconds_stopped; /* unless was_stopped, for how long it would have been */
};

struct fleet {
	int64_t since_msec;
	json_t *node_numbers, *port_numbers; /* by name */
	char last_name[2 * LINE_NAME_SIZE + 1];
	struct fleet_port *ports;
	struct fleet_outage *outages;
	size_t port_count, outage_count;
	struct {
		struct fleet_job *jobs;
		size_t count;
	} bins[FLEET_JOB_BINS];

	/* Set by fleet_finish(). */
	uint32_t *by_start; /* the outages that are not repeated */
	size_t distinct_count;
};

/* Outages on different nodes that begin within this of each other may have one cause. */
#define FLEET_TOGETHER_MSEC 5000

void fleet_init(struct fleet *f, int64_t since_msec);

/* Returns NULL, or why there is no room for it. */
const char *fleet_add(struct fleet *f, const struct line *line);

/* Puts the outages in order, and of those that were gathered twice keeps the fullest. */
void fleet_finish(struct fleet *f);

void fleet_free(struct fleet *f);

/* A name from the input as escaped text. One that is escaped already stays as it is. */
char *fleet_printable(struct piece name);
