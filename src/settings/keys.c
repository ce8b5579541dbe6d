/* The table of keys, and all that walks it. */
#include <ctype.h>
#include <stddef.h>
#include <string.h>

#include "settings/private.h"

#define SHORTEST (10 * USEC_PER_MSEC)
#define HOUR USEC_PER_HOUR
#define DAY USEC_PER_DAY
#define NAME_SIZE 24 /* of the longest key */

/* clang-format off */
/* The default and the form are followed by the least value and the greatest. */
#define KEY(section, name, type, field, ...) \
	{ section, name, settings_read_##type, offsetof(struct settings, field), __VA_ARGS__ }

#define SPAN(section, library, key, ...) \
	KEY(section, #key, span, written[library].key##_usec, __VA_ARGS__)

#define SPANS(section, library, most, release, form) \
	SPAN(section, library, stop_after, most, (form) | OR_AUTO, 0, 7 * DAY), \
	SPAN(section, library, interval, most, (form) | OR_AUTO, SHORTEST, HOUR), \
	SPAN(section, library, run_interval, "", OR_EMPTY | OR_AUTO, SHORTEST, HOUR), \
	SPAN(section, library, hold_after, most, (form) | OR_AUTO | OR_NEVER, 0, 7 * DAY), \
	SPAN(section, library, release_after, release, (form) | OR_NEVER, SHORTEST, 7 * DAY)
/* clang-format on */

const struct settings_key settings_keys[] = {
	KEY("quiesce", "mode", mode, mode, "enforce", 0, 0, 0),
	SPANS("quiesce", LIBRARY_NONE, "auto", "15min", 0),
	KEY("quiesce", "wake_grace", span, timing.wake_grace_usec, "60s", 0, 0, DAY),
	KEY("quiesce", "job_policies", policy, job_policies, "off, cycle, hold", .form = LIST),

	SPANS("psm1", LIBRARY_PSM1, "", "", OR_EMPTY),
	SPANS("psm2", LIBRARY_PSM2, "", "", OR_EMPTY),
	SPANS("opx", LIBRARY_OPX, "", "", OR_EMPTY),
	SPANS("psm3", LIBRARY_PSM3, "", "", OR_EMPTY),

	KEY("ports", "poll_interval", span, poll_interval_usec, "250ms", OR_NEVER, SHORTEST, HOUR),
	KEY("ports", "ignore", port, ignore, "", .form = LIST),
	KEY("ports", "require", port, require, "", .form = LIST),
	KEY("ports", "units", unit, units, "", .form = LIST | OF_PAIRS),
	KEY("ports", "flap_limit", count, flap_limit, "3", 0, 1, SETTINGS_FLAP_LIMIT_MAX),
	KEY("ports", "flap_window", span, flap_window_usec, "10min", 0, SHORTEST, 30 * DAY),
	KEY("ports", "flap_clear_after", span, flap_clear_after_usec, "24h", OR_NEVER, SHORTEST,
	    365 * DAY),

	KEY("processes", "exempt_users", user, exempt_users, "", .form = LIST | WITH_BLANKS),
	KEY("processes", "exempt_commands", command, exempt_commands, "",
	    .form = LIST | WITH_BLANKS),
	KEY("processes", "exempt_cgroups", cgroup, exempt_cgroups, "", .form = LIST | WITH_BLANKS),

	KEY("scheduler", "prolog_wait", span, prolog_wait_usec, "0s", 0, 0, HOUR),
	KEY("scheduler", "prolog_fail", flag, prolog_fail, "no", 0, 0, 0),

	KEY("slurm", "max_credit", span, slurm.max_credit_usec, "60min", 0, 0, 7 * DAY),
	KEY("slurm", "notify", flag, slurm.notify, "yes", 0, 0, 0),
	KEY("slurm", "give_up_after", span, slurm.give_up_after_usec, "never", OR_NEVER, SHORTEST,
	    7 * DAY),
};

/* The fewest characters to add, drop or change to turn typed into name. */
static size_t edit_distance(const char *typed, const char *name)
{
	size_t row[NAME_SIZE], length = strnlen(name, NAME_SIZE - 1);

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t changed = diagonal + (tolower((unsigned char)*typed) != name[i - 1]);

			diagonal = row[i];
			row[i] = MIN(changed, MIN(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

int settings_find_key(const char *section, const char *name, char *error)
{
	const struct settings_key *nearest = settings_keys;
	size_t least = SIZE_MAX;
	bool section_known = !*section;

	for (int i = 0; i < SETTINGS_KEY_COUNT; i++) {
		bool same_section = strcasecmp(settings_keys[i].section, section) == 0;
		size_t distance = edit_distance(name, settings_keys[i].name);

		if (same_section && distance == 0)
			return i;
		section_known |= same_section;
		if (distance < least) {
			least = distance;
			nearest = &settings_keys[i];
		}
	}
	if (least == 0)
		return settings_refuse(
			error, section_known ? NULL : section, "%s%s belongs in [%s]",
			section_known ? "" : "unknown section; ", nearest->name, nearest->section);
	if (least <= MAX(2, strlen(nearest->name) / 3))
		return settings_refuse(error, name, "unknown key; did you mean %s, in [%s]?",
				       nearest->name, nearest->section);
	return settings_refuse(error, name, "unknown key; psm-quiesce.conf(5) lists the keys");
}

static void clear_key(struct settings *s, size_t index)
{
	struct settings_text *text = &s->texts[index];

	if (settings_keys[index].form & LIST) {
		struct list *list = (void *)((char *)s + settings_keys[index].offset);

		free(list->items);
		*list = (struct list){ 0 };
	}
	free(text->place);
	free(text->given);
	free(text->shown);
}

int settings_set_key(struct settings *s, size_t index, const char *given, char *error)
{
	const struct settings_key *key = &settings_keys[index];
	struct value v = { key, (char *)s + key->offset, .error = error };
	struct settings_text *text = &s->texts[index];
	size_t length;
	int r;

	sprintf(error + strlen(error), "%s: ", key->name);
	clear_key(s, index);
	*text = (struct settings_text){ .place = strdup(error), .given = strdup(given) };
	if (!text->place || !text->given || !(v.shown = open_memstream(&text->shown, &length)))
		return -ENOMEM;
	r = settings_split(text->given, &v);
	return fclose(v.shown) == 0 && text->shown ? r : -ENOMEM;
}

void settings_print(const struct settings *s, FILE *out)
{
	for (size_t i = 0; i < SETTINGS_KEY_COUNT; i++) {
		const struct settings_key *key = &settings_keys[i];

		if (i == 0 || strcmp(key->section, key[-1].section) != 0)
			fprintf(out, "%s[%s]\n", i ? "\n" : "", key->section);
		fprintf(out, "%s =%s\n", key->name, s->texts[i].shown);
	}
}

static void inherit(uint64_t *own_usec, uint64_t usec)
{
	*own_usec = *own_usec == USEC_UNSET ? usec : *own_usec;
}

void settings_settle(struct settings *s)
{
	const struct spans *all = &s->written[LIBRARY_NONE];
	struct timing *t = &s->timing;

	for (size_t i = 0; i < LIBRARY_COUNT; i++) {
		struct spans *own = &t->spans[i];

		*own = s->written[i];
		inherit(&own->stop_after_usec, all->stop_after_usec);
		inherit(&own->interval_usec, all->interval_usec);
		inherit(&own->run_interval_usec, all->run_interval_usec);
		inherit(&own->run_interval_usec, USEC_AUTO);
		inherit(&own->hold_after_usec, all->hold_after_usec);
		inherit(&own->release_after_usec, all->release_after_usec);
	}
	for (size_t i = 0; i < POLICY_COUNT; i++)
		t->allowed[i] = i == POLICY_SITE;
	for (size_t i = 0; i < s->job_policies.count; i++)
		t->allowed[s->job_policies.items[i]] = true;
}

struct settings *settings_defaults(void)
{
	struct settings *s = calloc(1, sizeof(*s));

	for (size_t i = 0; s && i < SETTINGS_KEY_COUNT; i++) {
		char error[SETTINGS_MESSAGE_SIZE] = "";

		if (settings_set_key(s, i, settings_keys[i].preset, error) < 0) {
			settings_free(s);
			return NULL;
		}
	}
	if (s)
		settings_settle(s);
	return s;
}

void settings_free(struct settings *s)
{
	for (size_t i = 0; s && i < SETTINGS_KEY_COUNT; i++)
		clear_key(s, i);
	free(s);
}

bool settings_lists_port(const struct settings_ports *list, const struct portname *port)
{
	for (size_t i = 0; i < list->count; i++)
		if (portname_matches(&list->items[i], port))
			return true;
	return false;
}
