/* The record and the report for a terminal. */
#pragma once

#include "cli/table.h"
#include "common/json.h"

void words_start_outages(struct table *t);

/* Adds a row for each of its jobs, or one if it has none. */
void words_add_outage(struct table *t, const json_t *outage);

void words_print_report(const json_t *summary);
