/* The ports' records and the jobs' accounts, as a JSON file that a successor reads. */
#pragma once

#include <stdbool.h>

#define TOTALS_FORMAT 1

struct daemon;

int totals_save(struct daemon *d);

/* still_stopped: the ledger showed that the ranks were not resumed while there was no daemon. */
void totals_load(struct daemon *d, bool still_stopped);
