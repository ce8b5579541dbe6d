/* One line of progress on standard error, if that is a terminal and the run has lasted a second. */
#pragma once

#include <stdint.h>

void progress_start(void);

/* A total of 0 means unknown. Cheap enough to call for each block or destination. */
void progress_show(const char *activity, uint64_t done, uint64_t total);

void progress_clear(void);
