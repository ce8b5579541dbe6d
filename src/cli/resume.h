/* resume-all without the daemon. */
#pragma once

#include "common/json.h"

/*
 * Resumes the ranks in the ledger; with hand_over, a keeper takes those that this could kill.
 * Returns 0 or -errno, and a new reply in either case.
 */
int resume_from_ledger(bool hand_over, json_t **reply);

/* Resumes every rank that /proc shows stopped, whoever stopped it, and adds them to the reply. */
int resume_every_rank(json_t *reply);
