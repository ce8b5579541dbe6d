#include "daemon/publish.h"

#include "common/paths.h"
#include "daemon/daemon.h"
#include "daemon/metrics.h"
#include "daemon/snapshot.h"
#include "daemon/totals.h"

#define DELAY_USEC (50 * USEC_PER_MSEC)
#define REFRESH_USEC USEC_PER_SEC

void publish_now(struct daemon *d)
{
	AUTO_FREE struct snapshot *s = snapshot_take(d, 0, false);
	int r;

	if (s)
		jobs_count_up(d, s->usec);
	r = s ? metrics_write(d, s) : -ENOMEM;
	r = totals_save(d) ?: r;
	if (r < 0 && !d->publish.failing)
		log_warning_errno(r, "Cannot write the metrics and totals in " RUN_DIR
				     "; ranks are protected all the same");
	d->publish.failing = r < 0;
	/* Seconds stopped go on rising between transitions, and a crash loses what is unsaved. */
	if (r < 0 || jobs_any_affected(d))
		timer_within(d->publish.timer, REFRESH_USEC);
}

void publish_soon(struct daemon *d)
{
	timer_within(d->publish.timer, DELAY_USEC);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	publish_now(data);
	return 0;
}

int publish_init(struct daemon *d)
{
	return timer_new(d->loop, &d->publish.timer, on_timer, d);
}
