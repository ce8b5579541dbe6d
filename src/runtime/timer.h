/* One-shot sd-event timers on the daemon's clock, without sd-event's default 250 ms of slack. */
#pragma once

#include <systemd/sd-event.h>

#include "common/clock.h"

/* The timer starts unset. */
static inline int timer_new(sd_event *loop, sd_event_source **timer,
			    sd_event_time_handler_t handler, void *data)
{
	int r = sd_event_add_time(loop, timer, CLOCK_BOOTTIME, USEC_NEVER, 1, handler, data);

	return r < 0 ? r : sd_event_source_set_enabled(*timer, SD_EVENT_OFF);
}

static inline void timer_set(sd_event_source *timer, uint64_t at_usec)
{
	sd_event_source_set_time(timer, at_usec);
	sd_event_source_set_enabled(timer, at_usec == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

/* Sets the timer, unless it is already set for an earlier time. */
static inline void timer_by(sd_event_source *timer, uint64_t at_usec)
{
	uint64_t current = USEC_NEVER;
	int enabled = SD_EVENT_OFF;

	sd_event_source_get_enabled(timer, &enabled);
	sd_event_source_get_time(timer, &current);
	if (enabled == SD_EVENT_OFF || at_usec < current)
		timer_set(timer, at_usec);
}

static inline void timer_within(sd_event_source *timer, uint64_t span_usec)
{
	timer_by(timer, clock_now_usec() + span_usec);
}
