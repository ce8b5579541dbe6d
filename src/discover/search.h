/*
 * Searches of /proc. Each process is its own piece of work, so one that is stuck delays no other.
 */
#pragma once

#include "discover/tracker.h"

enum search_kind {
	/* These two inspect every process, and are numbered and reported. */
	SEARCH_KIND_PROMPT,
	SEARCH_KIND_LAZY, /* takes a tenth of the time at most */
	/*
	 * Glances pass over the processes that have not run since the last search. The kernel
	 * counts a running process's time only at its ticks, so they can be a tick late. Each kind
	 * has its own tenth of the time, so that routine ones do not delay the one for a new rank.
	 */
	SEARCH_KIND_OPENER_GLANCE,
	SEARCH_KIND_GLANCE,
	SEARCH_KIND_COUNT,
};

struct search;

int search_new(sd_event *loop, struct workers *workers, struct tracker *tracker,
	       const struct discover_hooks *hooks, struct search **out);

/* Returns the number of the next search that is reported. */
uint64_t search_ask(struct search *s, enum search_kind kind);
struct search_result search_last(const struct search *s);
