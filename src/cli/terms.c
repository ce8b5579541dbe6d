#include "cli/terms.h"

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "control/client.h"
#include "ports/fabric-kind.h"
#include "settings/settings.h"

#define ASK_LIMIT_USEC (500 * USEC_PER_MSEC)
#define CHECK_LIMIT_USEC (2 * USEC_PER_SEC)
#define RESTART_USEC (2 * USEC_PER_SEC)
#define RETRY_USEC (50 * USEC_PER_MSEC)

static void add_name(json_t *list, const struct portname *name)
{
	char text[PORTNAME_SIZE];

	json_array_append_new(list, json_string(portname_format(text, name)));
}

bool terms_parse_name(const json_t *text, struct portname *name)
{
	const char *cause;

	return json_is_string(text) && portname_parse(json_string_value(text), name, &cause) == 0;
}

bool terms_list_has(const json_t *list, const struct portname *port)
{
	struct portname pattern;
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		if (terms_parse_name(item, &pattern) && portname_matches(&pattern, port))
			return true;
	return false;
}

/* The daemon's reply and its stored totals describe a port with the same members. */
static void take_history(struct terms *t, const struct portname *name, const json_t *port)
{
	uint64_t until_usec = json_count(port, "flapping_until_usec"); /* in the totals only */
	char text[PORTNAME_SIZE];

	if (fabric_needs_port(json_flag(port, "seen_active"), json_flag(port, "incidental"),
			      json_flag(port, "used")))
		add_name(t->needed, name);
	if (json_flag(port, "flapping") && (!until_usec || clock_now_usec() < until_usec))
		add_name(t->flapping, name);
	if (json_flag(port, "degraded"))
		json_object_set_new(t->degraded, portname_format(text, name),
				    json_sprintf("runs at %s, and has run at %s",
						 json_text(port, "rate"),
						 json_text(port, "best_rate")));
}

static void take_reply(struct terms *t, const json_t *reply)
{
	bool drill = false;
	json_t *port;
	size_t i;

	json_array_extend(t->require, json_object_get(reply, "require"));
	json_array_extend(t->ignore, json_object_get(reply, "ignore"));
	json_array_extend(t->needed, json_object_get(reply, "missing"));
	json_array_extend(t->unprotected, json_object_get(reply, "unprotected"));
	json_array_foreach(json_object_get(reply, "ports"), i, port) {
		struct portname name = { .port = (unsigned)json_count(port, "port") };

		COPY_STRING(name.device, json_text(port, "device"));
		take_history(t, &name, port);
		drill |= json_flag(port, "drill");
	}
	if (drill)
		json_array_append_new(t->remarks, json_string("a drill is on"));
	t->maintenance = json_flag(reply, "maintenance");
	t->daemon = true;
}

static void take_settings(struct terms *t, const char *config)
{
	char error[SETTINGS_MESSAGE_SIZE];
	struct settings *s;

	/* A slip in the settings must not drain every node. */
	if (settings_load(config, &s, error) < 0) {
		json_array_append_new(t->remarks, json_sprintf("default settings: %s", error));
		return;
	}
	for (size_t i = 0; i < s->require.count; i++)
		add_name(t->require, &s->require.items[i]);
	for (size_t i = 0; i < s->ignore.count; i++)
		add_name(t->ignore, &s->ignore.items[i]);
	settings_free(s);
}

/* A port does not stop flapping because the daemon has died. Only root can read this file. */
static void take_totals(struct terms *t)
{
	AUTO_JSON json_t *totals = json_load_file(TOTALS_PATH, 0, NULL);
	const char *key, *cause;
	struct portname name;
	json_t *port;

	json_object_foreach(json_object_get(totals, "ports"), key, port)
		if (portname_parse(key, &name, &cause) == 0 && !terms_list_has(t->ignore, &name))
			take_history(t, &name, port);
}

static int ask(const struct readiness_query *q, json_t **reply)
{
	/* A strict check that falls in a restart of the daemon must not drain the node. */
	uint64_t give_up_usec = clock_now_usec() + (q->strict ? RESTART_USEC : 0);

	for (;;) {
		int r = client_call(json_pack("{s:s}", "command", q->is_check ? "check" : "ports"),
				    q->is_check ? CHECK_LIMIT_USEC : ASK_LIMIT_USEC, reply);

		if (r == 0 || clock_now_usec() >= give_up_usec)
			return r;
		usleep(RETRY_USEC);
	}
}

void terms_find(struct terms *t, const struct readiness_query *q)
{
	AUTO_JSON json_t *reply = NULL;
	int r;

	*t = (struct terms){ .require = json_array(),
			     .ignore = json_array(),
			     .needed = json_array(),
			     .flapping = json_array(),
			     .degraded = json_object(),
			     .unprotected = json_array(),
			     .remarks = json_array() };
	if (q->port) {
		add_name(t->require, q->port);
		return;
	}
	r = ask(q, &reply);
	if (r == 0 && !json_object_get(reply, "error")) {
		take_reply(t, reply);
		return;
	}
	json_array_append_new(
		t->remarks, json_string(r == -ENOENT ? "no daemon" : "the daemon does not answer"));
	take_settings(t, q->config);
	take_totals(t);
}

void terms_free(struct terms *t)
{
	json_t *lists[] = { t->require,  t->ignore,      t->needed, t->flapping,
			    t->degraded, t->unprotected, t->remarks };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		json_decref(lists[i]);
}
