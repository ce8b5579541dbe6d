/* The report, as the JSON that is printed or put into words. */
#pragma once

#include "cli/outages/analysis.h"

/* Of the nodes in an outage of many. */
#define SUMMARY_NODES_NAMED 100

/* cabling may be NULL. Returns a new object. */
json_t *summary_make(const struct fleet *f, const struct analysis *a, const json_t *cabling);
