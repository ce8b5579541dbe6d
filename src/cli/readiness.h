/*
 * Whether the node's ports are fit for a job, for check, wait-active and the prologs. States come
 * from sysfs; the daemon, if there is one, adds its settings and what it remembers.
 */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "common/portname.h"

struct readiness_query {
	const char *config;          /* read only without the daemon; NULL: the installed file */
	const struct portname *port; /* NULL: the required ports */
	bool with_flapping; /* have the daemon read link_downed, and fail a flapping port */
	uint64_t wait_usec; /* for the ports to become Active */
};

/*
 * Returns a new object: "healthy", a "message" of one line, "daemon", and "ports", each with its
 * "name", "state" and any "problem".
 */
json_t *readiness_judge(const struct readiness_query *q);

/* What a port that is not Active most likely needs. physical is as in sysfs_physical_state(). */
const char *readiness_likely_cause(const char *state, const char *physical);
