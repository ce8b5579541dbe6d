/*
 * Threads for what can block. Two at a time run urgent work, and two run bulk work at ordinary
 * priority. A thread that is asleep in the kernel is replaced, so work that is stuck delays other
 * work by milliseconds only. Work that is merely slow starts no thread.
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
	/* Optional. On the event loop, once, when run() has slept for half a second on end. */
	void (*stuck)(struct work *work);
	bool bulk; /* competes with jobs on equal terms, and is reported in batches */
	STAILQ_ENTRY(work) link;
};

struct workers;

int workers_new(sd_event *loop, struct workers **out);
void workers_submit(struct workers *w, struct work *work);

/* How much work is waiting, either for a worker or afterwards for the event loop. */
size_t workers_backlog(struct workers *w);
