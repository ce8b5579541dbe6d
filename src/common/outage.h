/* What the daemon, which writes the record of outages, and the tool, which reads it, agree on. */
#pragma once

#include <stdint.h>

#include "common/file.h"
#include "common/json.h"
#include "common/paths.h"

/* Raised only if a member changes its meaning. Readers pass over members that they do not know. */
#define OUTAGE_FORMAT 1
#define OUTAGE_LINE_MAX (1024 * 1024)

/* Three directories in STATE_DIR. */
#define OUTAGES_OLDER "outages.old"
#define OUTAGES_NEWER "outages"
#define OUTAGES_ONGOING "ongoing"

/* The files in each. The second has no jobs, and a user's has only that user's. */
#define OUTAGES_ALL "all.jsonl"
#define OUTAGES_PUBLIC "public.jsonl"
#define OUTAGES_OF_USER "uid-%u.jsonl"

/* A new string that all versions of one outage share, and that sorts by its start. */
char *outage_identity(const json_t *outage);

/* Ends an outage that was in progress when its daemon was last heard of. */
void outage_cut_short(json_t *outage, bool by_reboot);

/* A member that is in seconds. */
uint64_t outage_usec(const json_t *object, const char *key);

/* The outage on the line at *text, or NULL if that is damaged. Moves *text to the next line. */
json_t *outage_next(const char **text, const char *end);
