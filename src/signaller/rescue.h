/* resume-all without the daemon. */
#pragma once

#include "common/json.h"

/* Resumes the ranks in the ledger, by the daemon's own rules. Returns 0 with a new reply, or
 * -errno. */
int rescue_ranks(json_t **reply);
