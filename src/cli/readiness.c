#include "cli/readiness.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/util.h"
#include "control/client.h"
#include "ports/sysfs.h"
#include "settings/settings.h"

#define ASK_LIMIT_USEC (500 * USEC_PER_MSEC)
#define CHECK_LIMIT_USEC (2 * USEC_PER_SEC)
#define POLL_USEC (10 * USEC_PER_MSEC)

const char *readiness_likely_cause(const char *state, const char *physical)
{
	if (strcmp(state, "init") == 0 || strcmp(state, "armed") == 0)
		return "the link is up; check the subnet manager";
	if (strcmp(physical, "Disabled") == 0)
		return "the port has been disabled";
	if (strcmp(physical, "Training") == 0)
		return "the link is training; if that lasts, check the cable";
	return "check the cable and the switch port";
}

static void add_name(json_t *list, const struct portname *name)
{
	char text[PORTNAME_SIZE];

	json_array_append_new(list, json_string(portname_format(text, name)));
}

static bool parse_name(const json_t *text, struct portname *name)
{
	const char *cause;

	return json_is_string(text) && portname_parse(json_string_value(text), name, &cause) == 0;
}

static bool is_listed(const json_t *list, const struct portname *port)
{
	struct portname pattern;
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		if (parse_name(item, &pattern) && portname_matches(&pattern, port))
			return true;
	return false;
}

/* What to go by: "require", "ignore" and "flapping" as lists of names, and a "remark". */
static json_t *terms_from_settings(const char *config, int why)
{
	json_t *terms =
		json_pack("{s:[], s:[], s:s}", "require", "ignore", "remark",
			  why == -ENOENT ? " (no daemon)" : " (the daemon does not answer)");
	char error[SETTINGS_MESSAGE_SIZE];
	struct settings *s;

	/* A slip in the settings must not drain every node. */
	if (settings_load(config, &s, error) < 0) {
		json_object_set_new(terms, "remark",
				    json_sprintf("%s (default settings: %s)",
						 json_text(terms, "remark"), error));
		return terms;
	}
	for (size_t i = 0; i < s->require.count; i++)
		add_name(json_object_get(terms, "require"), &s->require.items[i]);
	for (size_t i = 0; i < s->ignore.count; i++)
		add_name(json_object_get(terms, "ignore"), &s->ignore.items[i]);
	settings_free(s);
	return terms;
}

static json_t *find_terms(const struct readiness_query *q)
{
	json_t *terms, *require, *flapping, *port;
	int r = client_call(json_pack("{s:s}", "command", q->with_flapping ? "check" : "ports"),
			    q->with_flapping ? CHECK_LIMIT_USEC : ASK_LIMIT_USEC, &terms);
	bool by_history;
	size_t i;

	if (r < 0 || json_object_get(terms, "error")) {
		json_decref(terms);
		return terms_from_settings(q->config, r);
	}
	require = json_object_get(terms, "require");
	by_history = json_array_size(require) == 0;
	flapping = json_array();
	json_array_foreach(json_object_get(terms, "ports"), i, port) {
		struct portname name = { .port = (unsigned)json_count(port, "port") };

		COPY_STRING(name.device, json_text(port, "device"));
		if (by_history && json_flag(port, "seen_active"))
			add_name(require, &name);
		if (json_flag(port, "drill"))
			json_object_set_new(terms, "remark", json_string(" (a drill is on)"));
		if (q->with_flapping && json_flag(port, "flapping"))
			add_name(flapping, &name);
	}
	if (by_history)
		json_array_extend(require, json_object_get(terms, "missing"));
	json_object_set_new(terms, "flapping", flapping);
	json_object_set_new(terms, "daemon", json_true());
	return terms;
}

static json_t *judge_port(const struct portname *port, const json_t *terms)
{
	const char *state = port_state_name(MAX(sysfs_port_state(port), 0));
	char raw[PORTNAME_SIZE], name[TEXT_ESCAPED_SIZE(PORTNAME_SIZE)];
	json_t *problem = NULL;

	portname_format(raw, port);
	text_escape(name, sizeof(name), raw, strlen(raw));
	if (strcmp(state, "active") != 0) {
		const char *physical = sysfs_physical_state(port);

		problem = json_sprintf("%s is %s (%s): %s", name, state, physical,
				       readiness_likely_cause(state, physical));
	} else if (is_listed(json_object_get(terms, "flapping"), port)) {
		problem =
			json_sprintf("%s has been flapping: check the cable, then run psm-quiesce "
				     "clear %s",
				     name, name);
	}
	return json_pack("{s:s, s:s, s:o?}", "name", name, "state", state, "problem", problem);
}

/* The required ports; with none required, every port that is not ignored. */
static json_t *judge_ports(const json_t *terms)
{
	const json_t *require = json_object_get(terms, "require");
	AUTO_FREE struct sysfs_port *ports = NULL;
	int count = sysfs_list_ports(&ports);
	json_t *list = json_array(), *item;
	struct portname pattern;
	size_t i;

	for (int n = 0; n < count; n++)
		if (json_array_size(require)
			    ? is_listed(require, &ports[n].name)
			    : !is_listed(json_object_get(terms, "ignore"), &ports[n].name))
			json_array_append_new(list, judge_port(&ports[n].name, terms));

	json_array_foreach(require, i, item) {
		bool found = !parse_name(item, &pattern);

		for (int n = 0; n < count && !found; n++)
			found = portname_matches(&pattern, &ports[n].name);
		if (!found)
			json_array_append_new(
				list,
				json_pack(
					"{s:O, s:s, s:o}", "name", item, "state", "missing",
					"problem",
					json_sprintf("%s is missing: check the name and the driver",
						     json_string_value(item))));
	}
	return list;
}

static json_t *judge(const json_t *terms)
{
	json_t *ports = judge_ports(terms), *port;
	AUTO_FREE char *message = NULL;
	size_t good = 0, size, i, n = 0;
	FILE *out = open_memstream(&message, &size);
	bool healthy;

	json_array_foreach(ports, i, port)
		good += !json_text(port, "problem")[0];
	healthy = good > 0 && (good == json_array_size(ports) ||
			       json_array_size(json_object_get(terms, "require")) == 0);
	if (out) {
		fputs(json_array_size(ports) ? "" : "no RDMA port: check that the driver is loaded",
		      out);
		json_array_foreach(ports, i, port) {
			const char *problem = json_text(port, "problem");

			if (healthy && !problem[0])
				fprintf(out, "%s%s", n++ ? ", " : "", json_text(port, "name"));
			else if (!healthy && problem[0])
				fprintf(out, "%s%s", n++ ? "; " : "", problem);
		}
		fprintf(out, "%s%s", healthy ? " active" : "", json_text(terms, "remark"));
		fclose(out);
	}
	return json_pack("{s:b, s:s?, s:b, s:o}", "healthy", healthy, "message", message, "daemon",
			 json_flag(terms, "daemon"), "ports", ports);
}

json_t *readiness_judge(const struct readiness_query *q)
{
	uint64_t deadline_usec = usec_add(clock_now_usec(), q->wait_usec);
	AUTO_JSON json_t *terms = q->port ? json_pack("{s:[]}", "require") : find_terms(q);

	if (q->port)
		add_name(json_object_get(terms, "require"), q->port);
	for (;;) {
		json_t *result = judge(terms);
		uint64_t left_usec = usec_sub(deadline_usec, clock_now_usec());

		if (json_flag(result, "healthy") || !left_usec)
			return result;
		json_decref(result);
		usleep(MIN(left_usec, POLL_USEC));
	}
}
