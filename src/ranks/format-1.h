/* The ledger as release 0.1.0 wrote it. Its header is laid out as today's, up to the claims. */
#pragma once

#include "ranks/ledger.h"

#define FORMAT_1_SIZE 1221704

/* Reads as much as the file has into a zeroed ledger of today's format. Returns 0 or -errno. */
int format_1_read(int fd, struct ledger_file *out);
