/* Follows each process from its open, through inspections, to its close or exit. */
#pragma once

#include "discover/process.h"
#include "runtime/workers.h"

struct tracker;

int tracker_new(sd_event *loop, struct workers *workers, const struct discover_hooks *hooks,
		struct tracker **out);

/* These are as in discover.h. */
int tracker_set_rules(struct tracker *t, struct rules *rules);
int tracker_adopt(struct tracker *t, pid_t pid, uint64_t start_ticks, int handle, int slot);
bool tracker_adopt_later(struct tracker *t, pid_t pid, int slot);
void tracker_refuse(struct tracker *t, pid_t pid);
/* visit may call tracker_visit() for the process that it is given. */
void tracker_foreach(const struct tracker *t, process_visitor *visit, void *data);

bool tracker_has_rules(const struct tracker *t);

/* The next inspection of each rank reports it, changed or not. */
void tracker_report_again(struct tracker *t);

/* After an open by someone unnamed, who may be a PSM2 rank that now uses OPX as well. */
void tracker_look_for_opx(struct tracker *t);

/* Each of these inspects the process at once. */
void tracker_inspect(struct tracker *t, pid_t pid);
void tracker_opened(struct tracker *t, pid_t pid);
/* Returns whether other processes may have closed the same descriptor unannounced. */
bool tracker_closed(struct tracker *t, pid_t pid);

/* Inspects the process for a search that began then. False: there is no memory for it. */
bool tracker_visit(struct tracker *t, pid_t pid, uint64_t began_usec);

/* How many of those visits are neither over nor stuck. progress is called as they end. */
unsigned tracker_awaited(const struct tracker *t);
void tracker_on_progress(struct tracker *t, void (*progress)(void *data), void *data);

/* How often a process has become a rank. */
unsigned tracker_ranks_found(const struct tracker *t);
