/* The words that status and ps share. */
#pragma once

#include "cli/table.h"
#include "common/json.h"
#include "common/timespan.h"

/* To its two largest units: "4s", "3min 20s", "12d 4h". Returns out. */
char *phrases_roughly(char out[static TIMESPAN_SIZE], double seconds);

/* Each adds one cell about a job or a rank. */
void phrases_add_state(struct table *t, const json_t *subject, const char *prefix);
void phrases_add_next(struct table *t, const json_t *subject);
