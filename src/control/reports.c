#include "control/reports.h"

#include <string.h>

#include "common/text.h"
#include "records/accounts.h"

#define COUNTER_LIMIT_USEC (1500 * USEC_PER_MSEC)

json_t *reports_mode(const struct parts *p)
{
	return json_pack("{s:s, s:s}", "mode", mode_name(p->records->health.mode), "mode_from",
			 p->ledger->mode == LEDGER_MODE_DEFAULT ? "settings" : "command");
}

json_t *reports_no_port(const struct portname *port)
{
	char name[PORTNAME_SIZE];

	return session_refusal("there is no port %s; psm-quiesce status lists them",
			       portname_format(name, port));
}

json_t *reports_name(const struct process *process)
{
	char name[TEXT_ESCAPED_SIZE(PROC_NAME_SIZE)];

	return json_string(text_escape(name, sizeof(name), process->findings.name,
				       strlen(process->findings.name)));
}

json_t *reports_port_list(const struct parts *p, portset ports)
{
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	portset_foreach(slot, ports)
		json_array_append_new(
			list, json_string(portname_format(name, port_table_name(p->ports, slot))));
	return list;
}

static json_t *setting_list(const struct settings_ports *ports)
{
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	for (size_t i = 0; i < ports->count; i++)
		json_array_append_new(list, json_string(portname_format(name, &ports->items[i])));
	return list;
}

static json_t *describe_port(const struct parts *p, const struct snapshot *s, unsigned slot)
{
	const struct portname *name = port_table_name(p->ports, slot);
	const struct health_port *h = &p->records->health.ports[slot];
	json_t *port = json_pack(
		"{s:s, s:i, s:s, s:f, s:I, s:b, s:b, s:i, s:b}", "device", name->device, "port",
		(int)name->port, "state", port_state_name(s->ports[slot].state), "seconds",
		clock_seconds(usec_sub(s->usec, s->ports[slot].changed_usec)), "outages",
		(json_int_t)h->outages, "flapping", h->flapping, "seen_active", h->seen_active,
		"ranks", (int)s->on_port[slot], "drill", (s->drilled & PORTSET_OF(slot)) != 0);

	json_object_set_new(port, "rate",
			    h->rate[0] && !h->down ? json_string(h->rate) : json_null());
	json_object_set_new(port, "best_rate",
			    h->best_rate[0] ? json_string(h->best_rate) : json_null());
	json_object_set_new(port, "degraded", json_boolean(h->degraded && !h->down));
	json_object_set_new(port, "used", json_boolean(h->used));
	json_object_set_new(port, "incidental", json_boolean(h->incidental));
	if (s->drilled & PORTSET_OF(slot))
		json_object_set_new(
			port, "drill_seconds_left",
			json_real(clock_seconds(usec_sub(s->drills[slot].until_usec, s->usec))));
	return port;
}

json_t *reports_describe_ports(const struct parts *p, const struct snapshot *s)
{
	const struct settings *settings = p->reload->current->settings;
	json_t *report = reports_mode(p), *ports = json_array();

	portset_foreach(slot, s->present)
		json_array_append_new(ports, describe_port(p, s, slot));
	json_object_set_new(report, "ports", ports);
	json_object_set_new(report, "missing",
			    reports_port_list(p, health_missing(&p->records->health, s->present)));
	holds_review(p->holds);
	json_object_set_new(report, "maintenance", json_boolean(p->records->jobs.maintenance));
	json_object_set_new(report, "unprotected", p->unprotected_devices(p->data));
	json_object_set_new(report, "require", setting_list(&settings->require));
	json_object_set_new(report, "ignore", setting_list(&settings->ignore));
	return report;
}

json_t *reports_ports(const struct parts *p, struct session *session)
{
	AUTO_FREE struct snapshot *s = p->catch_up(p->data, p->ports->watched, false);

	return s ? reports_describe_ports(p, s) : session_refusal("%s", strerror(ENOMEM));
}

json_t *reports_check(const struct parts *p, struct session *s)
{
	/* On hfi1 this asks the firmware, so no other user may cause it. */
	if (s->stage++ == 0 && s->uid == 0)
		counters_read(p->counters, p->ports->watched);
	if (s->uid == 0 && p->counters->reading && session_elapsed_usec(s) < COUNTER_LIMIT_USEC)
		return NULL;
	return reports_ports(p, s);
}

static json_t *unknown_job(const struct session *s)
{
	return session_refusal("no job %s%s is known on this node", s->request.job,
			       s->uid ? " of yours" : "");
}

json_t *reports_events(const struct parts *p, struct session *s)
{
	const struct jobs *jobs = &p->records->jobs;
	const char *id = s->request.job;
	int index = jobs_find(jobs, id);
	AUTO_JSON json_t *own = s->uid ? jobs_of_user(jobs, s->uid) : NULL;
	AUTO_JSON json_t *about = NULL;
	size_t size;
	FILE *out;

	if (id[0] && s->uid && !jobs_is_visible(jobs, index, s->uid))
		return unknown_job(s);
	if (index > 0)
		about = json_pack("[s, s, s]", id, jobs->table[index]->id,
				  jobs->table[index]->sluid);
	else if (id[0])
		about = json_pack("[s]", id);

	out = open_memstream(&s->body, &size);
	if (out)
		history_print(&p->records->events.history, (struct history_view){ own, about },
			      s->request.json, out);
	if (!out || fclose(out) != 0)
		return session_refusal("%s", strerror(ENOMEM));
	return json_pack("{s:I}", "body", (json_int_t)size);
}

json_t *reports_job(const struct parts *p, struct session *s)
{
	int index = jobs_find(&p->records->jobs, s->request.job);

	if (!jobs_is_visible(&p->records->jobs, index, s->uid))
		return unknown_job(s);
	return accounts_describe(&p->records->jobs, index, clock_now_usec()) ?: json_null();
}

json_t *reports_subscribe(const struct parts *p, struct session *s)
{
	struct jobs *jobs = &p->records->jobs;
	json_t *list = json_array();

	s->subscribed = true;
	for (unsigned i = 1; i < jobs->end; i++)
		if (jobs->table[i]->past_count || jobs->table[i]->state.causes)
			json_array_append_new(list, accounts_describe(jobs, i, clock_now_usec()));
	return json_pack("{s:s, s:o}", "mode", mode_name(p->records->health.mode), "jobs", list)
		       ?: json_null();
}
