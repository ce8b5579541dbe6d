#include "daemon/notes.h"

#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "daemon/daemon.h"
#include "daemon/events.h"
#include "daemon/publish.h"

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
	[MOVE_ACTIVE] = { EVENT_RESUME, .verb = "Resumed", "Would resume", "the link is back on ",
			  .ports = true },
	[MOVE_DRILL_OVER] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			      "the drill is over on ", .ports = true },
	[MOVE_HOLD_OVER] = { EVENT_RESUME, .verb = "Resumed", "Would resume",
			     .reason = "the hold is over" },
	[MOVE_RELEASED] = { EVENT_RELEASED, .verb = "Released", "Would release",
			    "release_after has passed, still without ", .ports = true },
	[MOVE_LET_GO] = { EVENT_RESUME, .verb = "Resumed",
			  .reason = "told to let go of every rank" },
	[MOVE_DROPPED] = { EVENT_RESUME, .verb = "Resumed",
			   .reason = "no longer ranks, or their port is gone" },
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

static void tell_ranks(struct daemon *d, const struct rank_transition *n, uint64_t usec)
{
	const struct wording *w = &wordings[n->move];
	json_t *jobs = events_job_list(d, n->jobs);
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

	events_emit(d, w->event, usec, fields, "%s %u rank%s%s%s: %s%s%s",
		    n->observed ? w->observed_verb : w->verb, n->count, n->count == 1 ? "" : "s",
		    whose, pids, w->reason, w->ports ? fabric_names(d, n->ports, ports) : "",
		    n->drill ? " (drill)" : "");
}

static void on_ranks(struct daemon *d, const struct transition *note)
{
	const struct rank_transition *n = &note->ranks;

	tell_ranks(d, n, note->usec);
	/* The core leaves these alone until it hears of them again, as exempt or as ranks. */
	if (n->move == MOVE_TRACED)
		discover_review(d->discover);
	/* No confirmation will come to prompt the sweep that finds forked children. */
	if (n->observed && n->move <= MOVE_STOP_HOLD)
		discover_sweep(d->discover, SWEEP_LAZY);
}

static void on_note(struct daemon *d, const struct transition *note)
{
	switch (note->kind) {
	case TRANSITION_PORT:
		health_on_news(d, note->index, &note->port);
		if (note->port.from == PORT_ACTIVE && note->port.to != PORT_ACTIVE)
			discover_sweep(d->discover, SWEEP_PROMPT);
		break;
	case TRANSITION_RANKS:
		on_ranks(d, note);
		break;
	case TRANSITION_JOB:
		jobs_set_state(d, note->index, &note->job, note->usec);
		break;
	case TRANSITION_CONFIRMED:
		discover_sweep(d->discover, SWEEP_PROMPT);
		return;
	case TRANSITION_TROUBLE:
		fabric_on_trouble(d);
		return;
	case TRANSITION_HEARTBEAT:
		/* From here and nowhere else, so that it vouches for both threads. */
		sd_notify(0, "WATCHDOG=1");
		return;
	}
	publish_soon(d);
}

void notes_drain(struct daemon *d)
{
	struct transition notes[16];
	unsigned lost;
	size_t n;

	while ((n = guard_read_notes(d->guard, notes, ARRAY_SIZE(notes))) > 0)
		for (size_t i = 0; i < n; i++)
			on_note(d, &notes[i]);
	lost = guard_lost_notes(d->guard);
	if (lost)
		log_warning("%u transitions came too fast to be logged or counted", lost);
}

static void do_nothing(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
}

void notes_catch_up(struct daemon *d, portset ports)
{
	roster_flush(d);
	guard_call(d->guard, ports, do_nothing, NULL);
	notes_drain(d);
}

static int on_notes(sd_event_source *source, int fd, uint32_t events, void *data)
{
	eventfd_t rings;

	eventfd_read(fd, &rings);
	notes_drain(data);
	return 0;
}

int notes_init(struct daemon *d)
{
	return sd_event_add_io(d->loop, NULL, guard_bell_fd(d->guard), EPOLLIN, on_notes, d);
}
