/* This node's own record, as far as the caller may read it. */
#pragma once

#include <stddef.h>

#include "common/json.h"

/*
 * Calls take for each outage, the oldest first. Says on standard error what it had to leave out.
 * Returns false if a file could not be read.
 */
bool local_read(void (*take)(json_t *outage, void *data), void *data);
