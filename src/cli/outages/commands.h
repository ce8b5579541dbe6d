/* The two commands that read the record. Neither needs the daemon. */
#pragma once

#include "cli/arguments.h"

int outages_list(const struct arguments *a);
int outages_report(const struct arguments *a);
