#pragma once

#include <stdint.h>
#include <time.h>

#include "common/timespan.h"

static inline uint64_t clock_read_usec(clockid_t clock)
{
	struct timespec ts;

	clock_gettime(clock, &ts);
	return (uint64_t)ts.tv_sec * USEC_PER_SEC + (uint64_t)ts.tv_nsec / 1000;
}

/* The one clock: process start times are on it, and it carries on across a restart. */
static inline uint64_t clock_now_usec(void)
{
	return clock_read_usec(CLOCK_BOOTTIME);
}

/* An instant of the past on that clock, as Unix time. */
static inline uint64_t clock_real_usec(uint64_t usec)
{
	return clock_read_usec(CLOCK_REALTIME) - usec_sub(clock_now_usec(), usec);
}

static inline struct timespec clock_timespec(uint64_t usec)
{
	return (struct timespec){ .tv_sec = (time_t)(usec / USEC_PER_SEC),
				  .tv_nsec = (long)(usec % USEC_PER_SEC) * 1000 };
}

/* Seconds, to the millisecond. */
static inline double clock_seconds(uint64_t usec)
{
	uint64_t msec = (usec + USEC_PER_MSEC / 2) / USEC_PER_MSEC;

	return (double)msec / 1000;
}
