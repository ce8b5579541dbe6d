#include "records/moves.h"

/* Each line is: the verb, who, the reason, and the ports if asked for. */
static const struct wording {
	enum event_kind event;
	bool ports, pids;
	const char *verb, *observed_verb, *reason;
} wordings[MOVE_COUNT] = {
	[MOVE_RECOVERED] = { EVENT_RESUME, .verb = "Resumed",
			     .reason = "an earlier daemon left them stopped" },
	[MOVE_STOP_LINK] = { EVENT_STOP, .verb = "Stopped", "Would stop", "waiting for ",
			     .ports = true },
	[MOVE_STOP_DRILL] = { EVENT_STOP, .verb = "Stopped", "Would stop", "waiting for ",
			      .ports = true },
	[MOVE_STOP_HOLD] = { EVENT_STOP, .verb = "Stopped", "Would stop",
			     .reason = "an operator's hold" },
	[MOVE_RUN_PERIOD] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			      "a run period, still waiting for ", .ports = true },
	[MOVE_GLANCE] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			  "a short run, because OPX must see that the link is down" },
	[MOVE_ACTIVE] = { EVENT_RESUME, .verb = "Resumed", "Would resume", "the link is back on ",
			  .ports = true },
	[MOVE_DRILL_OVER] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			      "the drill is over on ", .ports = true },
	[MOVE_HOLD_OVER] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			     .reason = "the hold is over" },
	[MOVE_RELEASED] = { EVENT_RELEASED, .verb = "Released", "Would release",
			    "release_after has passed, still without ", .ports = true },
	[MOVE_LET_GO] = { EVENT_RESUME, .verb = "Resumed",
			  .reason = "the daemon is exiting, or was told to resume every rank" },
	[MOVE_DROPPED] = { EVENT_RESUME, .verb = "Resumed",
			   .reason = "they are no longer ranks, or their port is gone" },
	[MOVE_THEIRS] = { EVENT_YIELD, .verb = "Leaving stopped",
			  .reason = "someone else stopped them too", .pids = true },
	[MOVE_WOKEN] = { EVENT_YIELD, .verb = "Leaving running",
			 .reason = "someone else resumed them, so wake_grace applies",
			 .pids = true },
	[MOVE_SIGNALLED] = { EVENT_YIELD, .verb = "Resumed",
			     .reason = "a signal is waiting to be handled, so wake_grace applies",
			     .pids = true },
	[MOVE_TRACED] = { EVENT_YIELD, .verb = "Resumed", .reason = "a debugger is attached",
			  .pids = true },
	[MOVE_NOT_STOPPED] = { EVENT_UNCONFIRMED, .verb = "Did not stop within a second:",
			       .reason = "frozen, or in an uninterruptible wait", .pids = true },
	[MOVE_NOT_RUNNING] = { EVENT_UNCONFIRMED, .verb = "Not running after SIGCONT:",
			       .reason = "stopped again by someone else", .pids = true },
	[MOVE_STOP_REFUSED] = { EVENT_REFUSED, .verb = "Cannot stop",
				.reason = "the kernel refused the signal (is CAP_KILL missing?)",
				.pids = true },
	[MOVE_RESUME_REFUSED] = { EVENT_REFUSED, .verb = "Cannot resume",
				  .reason = "the kernel refused the signal; still trying",
				  .pids = true },
};

static json_t *list_jobs(const struct jobs *all, const struct rank_transition *n)
{
	json_t *list = json_array();

	for (unsigned i = 1; i < all->end; i++)
		if (n->jobs[i / 64] >> i % 64 & 1)
			json_array_append_new(list, json_string(all->table[i]->id));
	return list;
}

void moves_tell(const struct jobs *all, const struct rank_transition *n, uint64_t usec)
{
	const struct wording *w = &wordings[n->move];
	json_t *jobs = list_jobs(all, n);
	json_t *fields = json_pack("{s:i, s:o, s:b, s:b}", "count", (int)n->count, "jobs", jobs,
				   "observed", n->observed, "drill", n->drill);
	char ports[PORT_LIST_SIZE], whose[JOB_ID_SIZE + 16] = "", pids[16 * TRANSITION_PIDS] = "";
	int used = 0;

	if (!fields)
		return;
	if (json_array_size(jobs) == 1 && !(n->jobs[0] & 1))
		snprintf(whose, sizeof(whose), " of job %s",
			 json_string_value(json_array_get(jobs, 0)));
	else if (json_array_size(jobs) > 1)
		snprintf(whose, sizeof(whose), " of %zu jobs", json_array_size(jobs));
	for (unsigned i = 0; w->pids && i < MIN(n->count, TRANSITION_PIDS); i++)
		used += snprintf(pids + used, sizeof(pids) - used, "%s%d", i ? " " : " (PID ",
				 n->pids[i]);
	if (used)
		snprintf(pids + used, sizeof(pids) - used,
			 n->count > TRANSITION_PIDS ? " ...)" : ")");

	events_emit(all->events, w->event, usec, fields, "%s %u rank%s%s%s: %s%s%s",
		    n->observed ? w->observed_verb : w->verb, n->count, n->count == 1 ? "" : "s",
		    whose, pids, w->reason,
		    w->ports ? port_table_names(all->ports, n->ports, ports) : "",
		    n->drill ? " (drill)" : "");
}
