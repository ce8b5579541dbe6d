/* Instants, as milliseconds since 1970. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As in the record: "2027-01-02T14:03:04.005Z", or the same with an offset such as +01:00. */
bool when_read(const char *text, size_t length, int64_t *msec);

/* As people write it: also "30d" before now, "yesterday", or "2027-01-02 14:03" in local time. */
bool when_parse(const char *text, int64_t *msec);
