#include "cli/readiness.h"

#include <string.h>

#include "cli/terms.h"
#include "common/clock.h"
#include "common/text.h"
#include "common/util.h"
#include "ports/fabric-kind.h"

#define POLL_USEC (10 * USEC_PER_MSEC)

/* One look at the node. */
struct survey {
	const struct readiness_query *query;
	const struct terms *terms;
	struct sysfs_port *ports;
	int count;
	enum fabric_kind fabric;

	json_t *judged;      /* the result's "ports" */
	json_t *active;      /* the names of those that have no problem */
	json_t *link_faults; /* sentences on what fails the node, unless it is in maintenance */
	json_t *faults;      /* and on what fails it even then */
};

const char *readiness_likely_cause(const char *state, const char *physical)
{
	if (strcmp(state, "init") == 0 || strcmp(state, "armed") == 0)
		return "the link is up; check the subnet manager";
	if (strcmp(physical, "LinkUp") == 0)
		return "the link is up; check the subnet manager and the driver";
	if (strcmp(physical, "Disabled") == 0)
		return "the port has been disabled";
	if (strcmp(physical, "Sleep") == 0 || strcmp(physical, "Test") == 0)
		return "the port has been put in this state; enable it";
	if (strcmp(physical, "Training") == 0)
		return "the link is training; if that lasts, check the cable";
	if (strcmp(physical, "unknown") == 0)
		return "check the driver, the cable and the switch port";
	return "check the cable and the switch port";
}

static bool is_ignored(const struct survey *s, const struct sysfs_port *port)
{
	return terms_list_has(s->terms->ignore, &port->name);
}

static bool is_of_fabric(const struct survey *s, const struct sysfs_port *port)
{
	return fabric_kind_of(port) == s->fabric && !is_ignored(s, port);
}

static bool is_flapping(const struct survey *s, const struct portname *port)
{
	return s->query->is_check && terms_list_has(s->terms->flapping, port);
}

/* Takes the problem, which is NULL if there is none. */
static void note_port(struct survey *s, const struct portname *port, const char *name,
		      const char *state, json_t *problem)
{
	/* Drops in maintenance flag no port, so the flag is from before, and the node stays out. */
	bool excusable = strcmp(state, "active") != 0 && !is_flapping(s, port);

	json_array_append_new(s->judged, json_pack("{s:s, s:s, s:O?}", "name", name, "state", state,
						   "problem", problem));
	if (problem)
		json_array_append_new(excusable ? s->link_faults : s->faults, problem);
	else
		json_array_append_new(s->active, json_string(name));
}

/* Returns whether the port is fit. */
static bool judge_port(struct survey *s, const struct sysfs_port *whole)
{
	const struct portname *port = &whole->name;
	const char *state = port_state_name(MAX(sysfs_port_state(port), 0));
	char raw[PORTNAME_SIZE], name[TEXT_ESCAPED_SIZE(PORTNAME_SIZE)];
	char file[SYSFS_FILE_SIZE];
	json_t *problem = NULL;

	portname_format(raw, port);
	text_escape(name, sizeof(name), raw, strlen(raw));
	if (strcmp(state, "active") != 0) {
		const char *physical = sysfs_physical_state(port);

		problem = json_sprintf("%s is %s (%s): %s", name, state, physical,
				       readiness_likely_cause(state, physical));
	} else if (is_flapping(s, port)) {
		problem =
			json_sprintf("%s has been flapping: check the cable, then run psm-quiesce "
				     "clear %s",
				     name, name);
	} else if (s->query->is_check && json_object_get(s->terms->degraded, raw)) {
		problem = json_sprintf(
			"%s %s: check the cable, or if that is meant run psm-quiesce clear %s",
			name, json_text(s->terms->degraded, raw), name);
	} else if (s->query->is_check && sysfs_lacks_device_file(whole, file)) {
		problem = json_sprintf(
			"%s has no %s, so jobs cannot open it: check the driver and udev", name,
			file);
	}
	note_port(s, port, name, state, problem);
	return !problem;
}

/* Until a port of the fabric is required, any one will do, as the others may have no cable. */
static void judge_any_of_fabric(struct survey *s)
{
	size_t faults_before = json_array_size(s->link_faults);
	bool any = false;

	for (int n = 0; n < s->count; n++)
		if (is_of_fabric(s, &s->ports[n]))
			any |= judge_port(s, &s->ports[n]);
	while (any && json_array_size(s->link_faults) > faults_before)
		json_array_remove(s->link_faults, faults_before);
}

static void judge_missing(struct survey *s, const json_t *names)
{
	struct portname pattern;
	json_t *item;
	size_t i;

	json_array_foreach(names, i, item) {
		const char *name = json_string_value(item);
		bool found = !terms_parse_name(item, &pattern);

		for (int n = 0; n < s->count && !found; n++)
			found = portname_matches(&pattern, &s->ports[n].name);
		if (!found)
			note_port(
				s, &pattern, name, "missing",
				json_sprintf("%s is missing: check the name and the driver", name));
	}
}

static void judge_ports(struct survey *s)
{
	bool named = json_array_size(s->terms->require), fabric_judged = named;
	const json_t *required = named ? s->terms->require : s->terms->needed;

	s->fabric = FABRIC_VIRTUAL;
	for (int n = 0; n < s->count; n++)
		if (!is_ignored(s, &s->ports[n]))
			s->fabric = MIN(s->fabric, fabric_kind_of(&s->ports[n]));

	for (int n = 0; n < s->count; n++) {
		if (!terms_list_has(required, &s->ports[n].name))
			continue;
		judge_port(s, &s->ports[n]);
		fabric_judged |= is_of_fabric(s, &s->ports[n]);
	}
	if (!fabric_judged)
		judge_any_of_fabric(s);
	judge_missing(s, required);
	if (json_array_size(s->judged) == 0)
		json_array_append_new(s->link_faults,
				      json_string("no RDMA port: check that the driver is loaded"));
}

static void print_each(FILE *out, const json_t *texts, const char *before, const char *between,
		       const char *after)
{
	json_t *text;
	size_t i;

	json_array_foreach(texts, i, text)
		fprintf(out, "%s%s", i ? between : before, json_string_value(text));
	if (json_array_size(texts))
		fputs(after, out);
}

static json_t *describe(const struct survey *s, bool maintenance)
{
	AUTO_FREE char *message = NULL;
	size_t size;
	FILE *out = open_memstream(&message, &size);

	if (!out)
		return NULL;
	if (json_array_size(s->faults))
		print_each(out, s->faults, "", "; ", "");
	else if (json_array_size(s->link_faults))
		fputs("not every port is active", out);
	else
		print_each(out, s->active, "", ", ", " active");
	if (maintenance)
		fputs(" (in maintenance)", out);
	print_each(out, s->terms->remarks, " (", ") (", ")");
	print_each(out, s->terms->unprotected, " (unprotected: ", "; ", ")");
	fclose(out);
	return json_string(message);
}

static json_t *judge(const struct readiness_query *q, const struct terms *t)
{
	AUTO_JSON json_t *active = json_array();
	AUTO_JSON json_t *faults = json_array();
	AUTO_JSON json_t *link_faults = json_array();
	AUTO_FREE struct sysfs_port *ports = NULL;
	int count = sysfs_list_ports(&ports);
	struct survey s = {
		q, t, ports, count, .judged = json_array(), active, link_faults, faults
	};
	bool maintenance = q->is_check && t->maintenance;

	judge_ports(&s);
	if (!maintenance)
		json_array_extend(faults, link_faults);
	if (q->strict && (!t->daemon || json_array_size(t->unprotected)))
		json_array_append_new(faults, json_string("jobs here are not protected"));
	return json_pack("{s:b, s:o?, s:b, s:b, s:O, s:o}", "healthy", !json_array_size(faults),
			 "message", describe(&s, maintenance), "daemon", t->daemon, "maintenance",
			 t->maintenance, "unprotected", t->unprotected, "ports", s.judged);
}

json_t *readiness_judge(const struct readiness_query *q)
{
	uint64_t deadline_usec = usec_add(clock_now_usec(), q->wait_usec);
	__attribute__((cleanup(terms_free))) struct terms terms;

	terms_find(&terms, q);
	for (;;) {
		json_t *result = judge(q, &terms);
		uint64_t left_usec = usec_sub(deadline_usec, clock_now_usec());

		if (json_flag(result, "healthy") || !left_usec)
			return result;
		json_decref(result);
		usleep(MIN(left_usec, POLL_USEC));
	}
}
