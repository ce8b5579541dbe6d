#include "control/answers.h"

#include <string.h>

#include "control/commands.h"
#include "control/operator.h"
#include "control/reports.h"
#include "control/status.h"
#include "records/accounts.h"

#define RELOAD_LIMIT_USEC (8 * USEC_PER_SEC)

static json_t *answer_clear(const struct parts *p, struct session *s)
{
	portset ports = port_table_match(p->ports, &s->request.port);

	if (!ports)
		return reports_no_port(&s->request.port);
	free(p->catch_up(p->data, ports, false));
	health_clear(&p->records->health, ports, clock_now_usec());
	counters_read(p->counters, ports);
	p->store(p->data, true);
	return json_pack("{s:o}", "ports", reports_port_list(p, ports));
}

static json_t *answer_mode(const struct parts *p, struct session *s)
{
	static const char *const names[] = { [LEDGER_MODE_DEFAULT] = "default",
					     [LEDGER_MODE_ENFORCE] = "enforce",
					     [LEDGER_MODE_OBSERVE] = "observe" };

	if (s->request.mode[0] && s->uid != 0)
		return session_refusal("only root may set the mode");
	for (uint16_t mode = 0; s->request.mode[0]; mode++) {
		if (mode == ARRAY_SIZE(names))
			return session_refusal("the modes are enforce, observe and default");
		if (strcmp(s->request.mode, names[mode]) != 0)
			continue;
		p->set_mode(p->data, mode);
		events_emit(&p->records->events, EVENT_MODE, clock_now_usec(), NULL, "Mode %s, %s",
			    mode_name(p->records->health.mode),
			    mode == LEDGER_MODE_DEFAULT ? "from the settings again"
							: "set by command");
		p->store(p->data, true);
		break;
	}
	return reports_mode(p);
}

static json_t *answer_reload(const struct parts *p, struct session *s)
{
	if (s->stage++ == 0)
		s->awaited = reload_start(p->reload);
	if (p->reload->finished < s->awaited)
		return session_elapsed_usec(s) < RELOAD_LIMIT_USEC
			       ? NULL
			       : session_refusal(
					 "the settings or the user database cannot be read yet; "
					 "the old settings stay until they can");
	if (p->reload->error[0])
		return session_refusal("%s; the old settings stay", p->reload->error);
	return reports_mode(p);
}

static json_t *answer_job_start(const struct parts *p, struct session *s)
{
	jobs_start(&p->records->jobs, s->request.job, s->request.sluid, clock_now_usec());
	/* A hold on the ID may only now have come to name ranks that were known by the SLUID. */
	if (s->request.sluid[0])
		holds_follow_jobs(p->holds);
	counters_read(p->counters, p->ports->watched);
	p->store(p->data, false);
	p->publish(p->data);
	return json_pack("{s:s}", "job", s->request.job);
}

static json_t *answer_job_end(const struct parts *p, struct session *s)
{
	const struct request *r = &s->request;
	struct jobs *jobs = &p->records->jobs;
	int index = r->sluid[0] ? jobs_find(jobs, r->sluid) : -1;

	counters_read(p->counters, p->ports->watched);
	/* The prolog may never have run here. */
	if (index > 0 && index != jobs_find(jobs, r->job)) {
		jobs_pair(jobs, r->job, r->sluid, clock_now_usec());
		holds_follow_jobs(p->holds);
	}
	index = jobs_find(jobs, r->job);
	if (index > 0) {
		holds_end(p->holds, index, &(struct holds_ended){ 0 });
		free(p->catch_up(p->data, 0, false));
		p->store(p->data, false);
		p->publish(p->data);
	}
	return accounts_end(jobs, r->job, clock_now_usec()) ?: json_null();
}

/* The tool carries out the others by itself. */
static answer_fn *const answers[COMMAND_COUNT] = {
	[COMMAND_STATUS] = status_summary,      [COMMAND_PS] = status_processes,
	[COMMAND_EVENTS] = reports_events,      [COMMAND_JOB] = reports_job,
	[COMMAND_CHECK] = reports_check,        [COMMAND_CLEAR] = answer_clear,
	[COMMAND_HOLD] = operator_hold,         [COMMAND_RELEASE] = operator_release,
	[COMMAND_DRILL] = operator_drill,       [COMMAND_MODE] = answer_mode,
	[COMMAND_RELOAD] = answer_reload,       [COMMAND_RESUME_ALL] = operator_resume_all,
	[COMMAND_JOB_START] = answer_job_start, [COMMAND_JOB_END] = answer_job_end,
	[COMMAND_PORTS] = reports_ports,        [COMMAND_SUBSCRIBE] = reports_subscribe,
};

json_t *answers_run(const struct parts *p, struct session *s)
{
	const struct request *r = &s->request;
	enum command_id id = commands_find(r->command);
	const struct command *c = &commands[id];

	if (id == COMMAND_COUNT || !answers[id])
		return session_refusal("this daemon has no command \"%s\"", r->command);
	if (s->uid != 0 && !c->public)
		return session_refusal("only root may use %s", c->name);
	if ((c->required & ARG_ID && !r->job[0]) ||
	    (c->required & ARG_PORT && !r->port.device[0]) ||
	    (c->required & ARG_FOR && !r->for_usec))
		return session_refusal("%s lacks an argument", c->name);
	/* A daemon that thaws must not act on a hold that was reported to have failed. */
	if (s->abandoned && !c->even_if_gone)
		return session_refusal("the client has gone");
	return c->needs_ranks && s->too_early && s->stage == 0 ? NULL : answers[id](p, s);
}
