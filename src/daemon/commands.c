#include "daemon/commands.h"

#include <stdarg.h>
#include <string.h>

#include "daemon/daemon.h"
#include "daemon/events.h"
#include "daemon/holds.h"
#include "daemon/notes.h"
#include "daemon/publish.h"
#include "daemon/reports.h"

#define START_LIMIT_USEC (2 * USEC_PER_SEC)
#define RELOAD_LIMIT_USEC (8 * USEC_PER_SEC)

json_t *commands_refusal(const char *format, ...)
{
	char message[SETTINGS_MESSAGE_SIZE + 64];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	return json_pack("{s:s}", "error", message) ?: json_null();
}

json_t *commands_no_port(const struct portname *port)
{
	char name[PORTNAME_SIZE];

	return commands_refusal("there is no port %s; psm-quiesce status lists them",
				portname_format(name, port));
}

uint64_t commands_elapsed_usec(const struct session *s)
{
	return clock_now_usec() - s->began_usec;
}

static json_t *command_clear(struct daemon *d, struct session *s)
{
	portset ports = fabric_match(d, &s->request.port);

	if (!ports)
		return commands_no_port(&s->request.port);
	notes_catch_up(d, ports);
	health_clear(d, ports);
	publish_now(d);
	return json_pack("{s:o}", "ports", reports_port_list(d, ports));
}

static json_t *command_mode(struct daemon *d, struct session *s)
{
	static const char *const names[] = { [LEDGER_MODE_DEFAULT] = "default",
					     [LEDGER_MODE_ENFORCE] = "enforce",
					     [LEDGER_MODE_OBSERVE] = "observe" };

	if (s->request.mode[0] && s->uid != 0)
		return commands_refusal("only root may set the mode");
	for (uint16_t mode = 0; s->request.mode[0]; mode++) {
		if (mode == ARRAY_SIZE(names))
			return commands_refusal("the modes are enforce, observe and default");
		if (strcmp(s->request.mode, names[mode]) != 0)
			continue;
		d->ledger.file->mode = mode;
		events_emit(d, EVENT_MODE, 0, NULL, "Mode %s, %s", mode_name(daemon_mode(d)),
			    mode == LEDGER_MODE_DEFAULT ? "from the settings again"
							: "set by command");
		guard_configure(d->guard, daemon_settings(d), daemon_mode(d));
		publish_now(d);
		break;
	}
	return reports_mode(d);
}

static json_t *command_reload(struct daemon *d, struct session *s)
{
	if (s->stage++ == 0)
		s->awaited = reload_start(d);
	if (d->reload.finished < s->awaited)
		return commands_elapsed_usec(s) < RELOAD_LIMIT_USEC
			       ? NULL
			       : commands_refusal(
					 "the settings or the user database cannot be read yet; "
					 "the old settings stay until they can");
	if (d->reload.error[0])
		return commands_refusal("%s; the old settings stay", d->reload.error);
	return reports_mode(d);
}

static json_t *command_job_start(struct daemon *d, struct session *s)
{
	jobs_start(d, s->request.job, s->request.sluid);
	/* A hold on the ID may only now have come to name ranks that were known by the SLUID. */
	if (s->request.sluid[0])
		holds_inherit(d);
	health_read_counters(d, d->fabric.watched);
	if (jobs_find(d, s->request.job) > 0)
		publish_soon(d);
	return json_pack("{s:s}", "job", s->request.job);
}

static json_t *command_job_end(struct daemon *d, struct session *s)
{
	static const struct job unaffected;
	const struct request *r = &s->request;
	struct account a[CAUSE_COUNT];
	uint64_t stopped_usec = 0, observed_usec = 0, now_usec;
	char observed[64] = "", planned[80] = "", message[JOB_ID_SIZE + 256];
	struct job *job = NULL;
	json_t *fields;
	int index;

	health_read_counters(d, d->fabric.watched);
	/* The prolog may never have run here. */
	if (r->sluid[0] && jobs_find(d, r->sluid) > 0 &&
	    jobs_find(d, r->sluid) != jobs_find(d, r->job))
		jobs_start(d, r->job, r->sluid);
	index = jobs_find(d, r->job);
	if (index > 0) {
		job = d->jobs.table[index];
		holds_end_job(d, index);
		notes_catch_up(d, 0);
		publish_soon(d);
	}

	now_usec = clock_now_usec();
	jobs_count_up(d, now_usec);
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
		a[cause] = jobs_account(job ?: &unaffected, cause, now_usec);
		stopped_usec += a[cause].stopped_usec;
		observed_usec += a[cause].observed_usec;
	}
	if (a[CAUSE_HOLD].episodes || a[CAUSE_DRILL].episodes)
		snprintf(planned, sizeof(planned), ", holds %llu, drills %llu",
			 (unsigned long long)a[CAUSE_HOLD].episodes,
			 (unsigned long long)a[CAUSE_DRILL].episodes);
	if (observed_usec)
		snprintf(observed, sizeof(observed), " (and %.1f s more but for observe mode)",
			 clock_seconds(observed_usec));
	snprintf(message, sizeof(message),
		 "Job %s ended: %llu outage%s lasting %.1f s%s, stopped %.1f s%s", r->job,
		 (unsigned long long)a[CAUSE_LINK].episodes, a[CAUSE_LINK].episodes == 1 ? "" : "s",
		 clock_seconds(a[CAUSE_LINK].affected_usec), planned, clock_seconds(stopped_usec),
		 observed);

	fields = json_pack(
		"{s:s, s:I, s:I, s:I, s:f, s:f, s:f}", "job", r->job, "outages",
		(json_int_t)a[CAUSE_LINK].episodes, "holds", (json_int_t)a[CAUSE_HOLD].episodes,
		"drills", (json_int_t)a[CAUSE_DRILL].episodes, "seconds_affected",
		clock_seconds(a[CAUSE_LINK].affected_usec), "seconds_stopped",
		clock_seconds(stopped_usec), "seconds_observed", clock_seconds(observed_usec));
	/* Untroubled jobs are logged, but would crowd the outages out of the history. */
	if (!job || !job->ended)
		events_emit(d,
			    a[CAUSE_LINK].episodes || planned[0] ? EVENT_JOB_END
								 : EVENT_JOB_END_QUIET,
			    0, json_incref(fields), "%s", message);
	if (job)
		job->ended = true;
	json_object_set_new(fields, "message", json_string(message));
	return fields ?: json_null();
}

enum {
	PUBLIC = 1 << 0,
	NEEDS_JOB = 1 << 1,
	NEEDS_PORT = 1 << 2,
	NEEDS_SPAN = 1 << 3,
	EVEN_IF_GONE = 1 << 4, /* worth doing even if the client has given up */
	NEEDS_RANKS = 1 << 5,  /* before the first sweep is over, its answer would leave some out */
};

static const struct command {
	const char *name;
	command_fn *run;
	unsigned flags;
} commands[] = {
	{ "status", reports_status, PUBLIC | NEEDS_RANKS },
	{ "ports", reports_ports, PUBLIC },
	{ "check", reports_check, PUBLIC },
	{ "ps", reports_ps, PUBLIC | NEEDS_RANKS },
	{ "events", reports_events, PUBLIC },
	{ "clear", command_clear, NEEDS_PORT },
	{ "hold", holds_hold, NEEDS_SPAN | NEEDS_RANKS },
	{ "release", holds_release, NEEDS_RANKS },
	{ "drill", holds_drill, NEEDS_PORT | NEEDS_SPAN | NEEDS_RANKS },
	/* The tool goes on to resume them from the ledger, and we must not undo that. */
	{ "resume-all", holds_resume_all, EVEN_IF_GONE | NEEDS_RANKS },
	{ "mode", command_mode, PUBLIC },
	{ "reload", command_reload, 0 },
	{ "job-start", command_job_start, NEEDS_JOB | EVEN_IF_GONE },
	{ "job-end", command_job_end, NEEDS_JOB | EVEN_IF_GONE },
};

json_t *commands_run(struct daemon *d, struct session *s)
{
	const struct request *r = &s->request;
	const struct command *c = commands;

	while (strcmp(c->name, r->command) != 0)
		if (++c == commands + ARRAY_SIZE(commands))
			return commands_refusal("this daemon has no command \"%s\"", r->command);

	if (s->uid != 0 && !(c->flags & PUBLIC))
		return commands_refusal("only root may use %s", c->name);
	if ((c->flags & NEEDS_JOB && !r->job[0]) || (c->flags & NEEDS_PORT && !r->port.device[0]) ||
	    (c->flags & NEEDS_SPAN && !r->for_usec))
		return commands_refusal("%s lacks an argument", c->name);
	/* A daemon that thaws must not act on a hold that was reported to have failed. */
	if (s->abandoned && !(c->flags & EVEN_IF_GONE))
		return commands_refusal("the client has gone");
	if (c->flags & NEEDS_RANKS && !d->ready && s->stage == 0 &&
	    commands_elapsed_usec(s) < START_LIMIT_USEC)
		return NULL;
	/* The bell may not have rung yet for what the client has already seen happen. */
	notes_drain(d);
	return c->run(d, s);
}
