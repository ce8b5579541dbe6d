#include "slurm/loss.h"

#include <string.h>

#include "common/util.h"

/* How far this node's clock may be behind the controller's. */
#define CLOCK_SLACK_SECONDS 5

static long long nearest(double seconds)
{
	return (long long)(seconds + 0.5);
}

void loss_read(struct loss *l, const json_t *intervals, long long run_start, double now)
{
	size_t count = json_array_size(intervals);
	long long held_until = 0;
	double total = 0;

	*l = (struct loss){ .cause = "", .port = "", .unattended_port = "" };
	for (size_t i = 0; i < count; i++) {
		const json_t *interval = json_array_get(intervals, i);
		const char *cause = json_text(interval, "cause");
		bool lasts = !json_is_number(json_object_get(interval, "end"));
		double start = json_seconds(interval, "start");
		double end = lasts ? now : json_seconds(interval, "end");
		struct span span = { MAX(nearest(start), run_start), nearest(end) };

		if (json_flag(interval, "observed") ||
		    nearest(start) < run_start - CLOCK_SLACK_SECONDS)
			continue;
		total += end - start;
		l->lasting |= lasts;
		/* Of too many, the latest are kept: the others have been booked. */
		if (span.until > span.from && (lasts || count - i <= LOSS_SPANS_MAX / 2) &&
		    l->span_count < LOSS_SPANS_MAX)
			l->spans[l->span_count++] = span;

		if (strcmp(cause, "hold") == 0) {
			l->is_held |= lasts;
			held_until = MAX(held_until, span.until);
		} else if (strcmp(cause, "link") == 0 && lasts && !l->unattended_since) {
			l->unattended_since = span.from;
			l->unattended_port = json_text(interval, "port");
		}
		/* A link that drops under a hold is part of the planned work. */
		if (strcmp(cause, "link") != 0 || span.from >= held_until) {
			l->cause = cause;
			l->port = json_text(interval, "port");
		}
	}
	if (l->unattended_since)
		l->unattended_since = l->is_held ? 0 : MAX(l->unattended_since, held_until);
	if (!l->lasting && total < 1)
		l->span_count = 0;
}
