/*
 * Keeps the list of processes that have an RDMA device file open, and reports which are ranks. It
 * runs on the event loop and leaves every look into a process to the workers.
 *
 * openers.c hears of opens and closes, search.c goes through /proc, and both hand processes to
 * tracker.c, which has inspect.c judge each.
 */
#pragma once

#include "discover/process.h"
#include "runtime/workers.h"

struct discover;

int discover_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		 struct discover **out);

/* Goes by these rules from now on, and searches. */
int discover_set_rules(struct discover *d, struct rules *rules);

/* Takes a rank from the ledger. The first search reports it again, or as no rank. */
int discover_adopt(struct discover *d, pid_t pid, uint64_t start_ticks, int handle, int slot);

/*
 * For a rank in the ledger whose start time cannot be checked without a risk of blocking. The first
 * search calls the pin hooks for it, and reports nothing of the PID before. False: it cannot.
 */
bool discover_adopt_later(struct discover *d, pid_t pid, int slot);

/* Takes a rank's place away, to give it to another. The rank hook may call this. */
void discover_refuse(struct discover *d, pid_t pid);

/* Searches, and reports every rank again, changed or not. */
void discover_review(struct discover *d);

enum search_urgency {
	SEARCH_PROMPT, /* for an outage or for root */
	SEARCH_LAZY,   /* for what any user can cause: keeps searches to a tenth of the time */
};

/* Asks for a search of /proc. Returns the number that it will have. */
uint64_t discover_search(struct discover *d, enum search_urgency urgency);
struct search_result discover_last_search(const struct discover *d);

/*
 * For as long as a hold or an outage lasts: looks twice a second for the ranks that nothing
 * announces, such as a container's, or one that a debugger has left.
 */
void discover_set_vigilant(struct discover *d, bool vigilant);

/* In order of PID. visit must not call into discover. */
void discover_foreach(const struct discover *d, process_visitor *visit, void *data);
