/* The report, as the JSON that is printed or put into words. */
#pragma once

#include "cli/outages/gather.h"

/* Of the nodes in an outage of many. */
#define SUMMARY_NODES_NAMED 100

/* Finishes the fleet that was gathered, and sums it up in a new object. cabling may be NULL. */
json_t *summary_make(const struct gather *g, const json_t *cabling);
