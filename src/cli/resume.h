/* resume-all without the daemon. */
#pragma once

#include "common/json.h"

/*
 * Resumes the ranks in the ledger; with hand_over, a keeper takes those that this could kill.
 * Returns 0 with a new reply, or -errno.
 */
int resume_from_ledger(bool hand_over, json_t **reply);
