/*
 * Whether the node's ports are fit for a job, for check, wait-active and the prologs. States come
 * from sysfs; the settings and the ports' past come from terms.h.
 */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "common/portname.h"

struct readiness_query {
	const char *config;          /* read only without the daemon; NULL: the installed file */
	const struct portname *port; /* NULL: the required ports */
	bool is_check; /* have link_downed read, fail a flapping port, and excuse maintenance */
	bool strict;   /* fail too unless the daemon answers and can protect every device */
	uint64_t wait_usec; /* for the ports to become Active */
};

/*
 * Returns a new object: "healthy", a "message" of one line, "daemon", "maintenance", the daemon's
 * sentences on what is "unprotected", and "ports", each with its "name", "state" and any "problem".
 */
json_t *readiness_judge(const struct readiness_query *q);

/* What a port that is not Active most likely needs. physical is as in sysfs_physical_state(). */
const char *readiness_likely_cause(const char *state, const char *physical);
