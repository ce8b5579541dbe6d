/*
 * Threads for what can block. When those there are have stopped taking work, more are started, so
 * work that is stuck delays other work by milliseconds only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>
#include <systemd/sd-event.h>

/* The first member of whatever describes the work. */
struct work {
	void (*run)(struct work *work);  /* on a worker */
	void (*done)(struct work *work); /* afterwards, on the event loop */
	bool bulk;                       /* goes after other work, and is reported in batches */
	STAILQ_ENTRY(work) link;
};

struct workers;

int workers_new(sd_event *loop, struct workers **out);
void workers_submit(struct workers *w, struct work *work);

/* How much work is waiting, either for a worker or afterwards for the event loop. */
size_t workers_backlog(struct workers *w);
