#include "discover/discover.h"

#include "common/util.h"
#include "discover/census.h"
#include "discover/exempt.h"
#include "discover/openers.h"
#include "discover/search.h"
#include "discover/tracker.h"
#include "runtime/timer.h"

/*
 * The kernel announces an open before the descriptor is in /proc, and a library leaves its marks
 * later still. So where the opener is not named, glances follow after these many milliseconds.
 */
static const unsigned follow_up_msec[] = { 5, 20, 50, 200, 750, 2000, 4000, 16000 };
/* By this one, a second after the open, a known rank has the marks of any further library. */
#define MARKS_FOLLOW_UP 5

#define NEWEST_TRIED 16
#define VIGILANCE_USEC (500 * USEC_PER_MSEC)

struct discover {
	struct tracker *tracker;
	struct search *search;
	struct openers *openers;
	pid_t newest_tried;
	unsigned follow_ups; /* that have come since the last open by someone unnamed */
	bool vigilant;
	sd_event_source *follow_up_timer, *vigilance_timer;
};

static int on_follow_up_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct discover *d = data;

	if (d->follow_ups == MARKS_FOLLOW_UP)
		tracker_look_for_opx(d->tracker);
	search_ask(d->search, d->follow_ups ? SEARCH_KIND_GLANCE : SEARCH_KIND_OPENER_GLANCE);
	if (d->follow_ups < ARRAY_SIZE(follow_up_msec))
		timer_within(source, follow_up_msec[d->follow_ups++] * USEC_PER_MSEC);
	return 0;
}

static int on_vigilance_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct discover *d = data;

	search_ask(d->search, SEARCH_KIND_GLANCE);
	timer_within(source, VIGILANCE_USEC);
	return 0;
}

/* An opener has most likely just started. Each PID is tried once, so a loop of opens costs none. */
static void try_newest(struct discover *d)
{
	pid_t last = census_last_pid();

	for (pid_t pid = last; pid > last - NEWEST_TRIED && pid != d->newest_tried; pid--)
		if (census_is_process(pid))
			tracker_inspect(d->tracker, pid);
	d->newest_tried = last;
}

static void on_opener(void *data, pid_t pid, bool opened)
{
	struct discover *d = data;

	if (pid > 0 && opened) {
		tracker_opened(d->tracker, pid);
	} else if (pid > 0) {
		if (tracker_closed(d->tracker, pid))
			search_ask(d->search, SEARCH_KIND_GLANCE);
	} else if (opened) {
		try_newest(d);
		d->follow_ups = 0;
		timer_within(d->follow_up_timer, 0);
	} else {
		search_ask(d->search, SEARCH_KIND_GLANCE);
	}
}

int discover_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		 struct discover **out)
{
	struct discover *d = *out = calloc(1, sizeof(*d));
	int r;

	if (!d)
		return -ENOMEM;
	exempt_read_login_defs();
	if ((r = tracker_new(loop, workers, hooks, &d->tracker)) < 0 ||
	    (r = search_new(loop, workers, d->tracker, hooks, &d->search)) < 0 ||
	    (r = timer_new(loop, &d->follow_up_timer, on_follow_up_timer, d)) < 0 ||
	    (r = timer_new(loop, &d->vigilance_timer, on_vigilance_timer, d)) < 0)
		return r;
	return openers_new(loop, on_opener, d, &d->openers);
}

int discover_set_rules(struct discover *d, struct rules *rules)
{
	int r = tracker_set_rules(d->tracker, rules);

	if (r < 0)
		return r;
	/* Subscribe first and enumerate second, so that no open falls between. */
	openers_watch(d->openers, rules->files, rules->file_count);
	/* A port's slot may now be another's, so findings that look the same may not be. */
	discover_review(d);
	return 0;
}

int discover_adopt(struct discover *d, pid_t pid, uint64_t start_ticks, int handle, int slot)
{
	return tracker_adopt(d->tracker, pid, start_ticks, handle, slot);
}

bool discover_adopt_later(struct discover *d, pid_t pid, int slot)
{
	return tracker_adopt_later(d->tracker, pid, slot);
}

void discover_refuse(struct discover *d, pid_t pid)
{
	tracker_refuse(d->tracker, pid);
}

void discover_review(struct discover *d)
{
	tracker_report_again(d->tracker);
	search_ask(d->search, SEARCH_KIND_PROMPT);
}

uint64_t discover_search(struct discover *d, enum search_urgency urgency)
{
	return search_ask(d->search,
			  urgency == SEARCH_PROMPT ? SEARCH_KIND_PROMPT : SEARCH_KIND_LAZY);
}

struct search_result discover_last_search(const struct discover *d)
{
	return search_last(d->search);
}

void discover_set_vigilant(struct discover *d, bool vigilant)
{
	if (vigilant != d->vigilant)
		timer_set(d->vigilance_timer,
			  vigilant ? clock_now_usec() + VIGILANCE_USEC : USEC_NEVER);
	d->vigilant = vigilant;
}

void discover_foreach(const struct discover *d, process_visitor *visit, void *data)
{
	tracker_foreach(d->tracker, visit, data);
}
