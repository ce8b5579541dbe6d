/* This node's own record, as far as the caller may read it. */
#pragma once

#include <stdbool.h>

/*
 * Calls take with each outage's line of JSON, the oldest first. Says on standard error what it had
 * to leave out. Returns false if a file could not be read.
 */
bool local_read(void (*take)(char *line, void *data), void *data);
