/* The table of keys, and all that walks it. */
#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "common/timespan.h"
#include "settings/private.h"

#define SHORTEST (10 * USEC_PER_MSEC)
#define NAME_SIZE 24 /* of the longest key */

#define FIELD(type, field) &settings_type_##type, offsetof(struct settings, field)

/* After the default come the least value, the greatest, and whether "never" is allowed. */
const struct settings_key settings_keys[] = {
	{ "quiesce", "mode", FIELD(mode, mode), "enforce", 0, 0, false },
	{ "quiesce", "interval", FIELD(span, timing.interval_usec), "13s", SHORTEST, USEC_PER_HOUR,
	  false },
	{ "quiesce", "run_interval", FIELD(span, timing.run_interval_usec), "13s", SHORTEST,
	  USEC_PER_HOUR, false },
	{ "quiesce", "hold_after", FIELD(span, timing.hold_after_usec), "never", 0,
	  7 * USEC_PER_DAY, true },
	{ "quiesce", "release_after", FIELD(span, timing.release_after_usec), "never", SHORTEST,
	  7 * USEC_PER_DAY, true },
	{ "quiesce", "wake_grace", FIELD(span, timing.wake_grace_usec), "60s", 0, USEC_PER_DAY,
	  false },

	{ "ports", "poll_interval", FIELD(span, poll_interval_usec), "250ms", SHORTEST,
	  USEC_PER_HOUR, true },
	{ "ports", "ignore", FIELD(ports, ignore), "", 0, 0, false },
	{ "ports", "require", FIELD(ports, require), "", 0, 0, false },
	{ "ports", "units", FIELD(units, units), "", 0, 0, false },
	{ "ports", "flap_limit", FIELD(count, flap_limit), "3", 1, SETTINGS_FLAP_LIMIT_MAX, false },
	{ "ports", "flap_window", FIELD(span, flap_window_usec), "10min", SHORTEST,
	  30 * USEC_PER_DAY, false },

	{ "processes", "exempt_users", FIELD(users, exempt_users), "", 0, 0, false },
	{ "processes", "exempt_commands", FIELD(commands, exempt_commands), "", 0, 0, false },
	{ "processes", "exempt_cgroups", FIELD(cgroups, exempt_cgroups), "", 0, 0, false },

	{ "scheduler", "prolog_wait", FIELD(span, prolog_wait_usec), "0s", 0, USEC_PER_HOUR,
	  false },
	{ "scheduler", "prolog_fail", FIELD(flag, prolog_fail), "no", 0, 0, false },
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

int settings_find_key(const char *section, const char *name, struct settings_cause *cause)
{
	const struct settings_key *nearest = settings_keys;
	size_t least = SIZE_MAX;
	bool section_known = !*section;

	for (int i = 0; i < SETTINGS_KEY_COUNT; i++)
		if (strcasecmp(settings_keys[i].section, section) == 0) {
			if (strcasecmp(settings_keys[i].name, name) == 0)
				return i;
			section_known = true;
		}

	for (int i = 0; i < SETTINGS_KEY_COUNT; i++) {
		size_t distance = edit_distance(name, settings_keys[i].name);

		if (distance < least) {
			least = distance;
			nearest = &settings_keys[i];
		}
	}
	if (least == 0 && !section_known)
		return settings_refuse_text(cause, section, "unknown section; %s belongs in [%s]",
					    nearest->name, nearest->section);
	if (least == 0)
		return settings_refuse(cause, "%s belongs in [%s]", nearest->name,
				       nearest->section);
	if (least <= MAX(2, strlen(nearest->name) / 3))
		return settings_refuse_text(cause, name, "unknown key; did you mean %s, in [%s]?",
					    nearest->name, nearest->section);
	return settings_refuse_text(cause, name, "unknown key; psm-quiesce.conf(5) lists the keys");
}

int settings_set_key(struct settings *s, const struct settings_key *key, char *value,
		     struct settings_cause *cause)
{
	void *field = (char *)s + key->offset;

	if (key->type->clear)
		key->type->clear(field);
	else if (settings_unwrap(&value, cause) < 0)
		return -EINVAL;
	return key->type->parse(key, value, field, cause);
}

void settings_print_key(const struct settings *s, const struct settings_key *key, FILE *out)
{
	fprintf(out, "%s =", key->name);
	key->type->print((const char *)s + key->offset, out);
	fputc('\n', out);
}

void settings_print(const struct settings *s, FILE *out)
{
	for (size_t i = 0; i < SETTINGS_KEY_COUNT; i++) {
		const struct settings_key *key = &settings_keys[i];

		if (i == 0 || strcmp(key->section, key[-1].section) != 0)
			fprintf(out, "%s[%s]\n", i ? "\n" : "", key->section);
		settings_print_key(s, key, out);
	}
}

struct settings *settings_defaults(void)
{
	struct settings *s = calloc(1, sizeof(*s));

	for (size_t i = 0; s && i < SETTINGS_KEY_COUNT; i++) {
		struct settings_cause cause;
		char value[TIMESPAN_SIZE];

		COPY_STRING(value, settings_keys[i].preset);
		if (settings_set_key(s, &settings_keys[i], value, &cause) < 0)
			abort(); /* the table is wrong */
	}
	return s;
}

void settings_free(struct settings *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < SETTINGS_KEY_COUNT; i++)
		if (settings_keys[i].type->clear)
			settings_keys[i].type->clear((char *)s + settings_keys[i].offset);
	free(s->exempt_uids);
	free(s);
}
