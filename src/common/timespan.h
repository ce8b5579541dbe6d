/* Time spans as people write them: "13s", "13 s", "1.5s", "1min 30s", "never". */
#pragma once

#include <stdint.h>

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)
#define USEC_PER_MIN (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MIN)
#define USEC_PER_DAY (24 * USEC_PER_HOUR)
#define USEC_NEVER UINT64_MAX

#define TIMESPAN_SIZE 48

/* Returns 0, or -EINVAL with a static *cause that can follow "interval: ". */
int timespan_parse(const char *text, uint64_t *usec, const char **cause);

/* Exact, and read back by timespan_parse(): "1min 30s", "250ms", "0s", "never". Returns out. */
char *timespan_format(char out[static TIMESPAN_SIZE], uint64_t usec);

/* A span after an instant; USEC_NEVER stays so. */
static inline uint64_t usec_add(uint64_t a, uint64_t b)
{
	return a > USEC_NEVER - b ? USEC_NEVER : a + b;
}

/* The span from b to a, or 0 if a is the earlier. */
static inline uint64_t usec_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}
