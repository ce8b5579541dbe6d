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

#define WEEK (7 * USEC_PER_DAY)

/* clang-format off */
/* A library's own section leaves each of the five empty by default, and so follows [quiesce]. */
#define SPANS(section, library, most, release, words) \
	{ section, "stop_after", FIELD(span, written[library].stop_after_usec), most, \
	  0, WEEK, (words) | OR_AUTO }, \
	{ section, "interval", FIELD(span, written[library].interval_usec), most, \
	  SHORTEST, USEC_PER_HOUR, (words) | OR_AUTO }, \
	{ section, "run_interval", FIELD(span, written[library].run_interval_usec), "", \
	  SHORTEST, USEC_PER_HOUR, OR_EMPTY | OR_AUTO }, \
	{ section, "hold_after", FIELD(span, written[library].hold_after_usec), most, \
	  0, WEEK, (words) | OR_AUTO | OR_NEVER }, \
	{ section, "release_after", FIELD(span, written[library].release_after_usec), release, \
	  SHORTEST, WEEK, (words) | OR_NEVER }
/* clang-format on */

/* After the default come the least value, the greatest, and what else is allowed. */
const struct settings_key settings_keys[] = {
	{ "quiesce", "mode", FIELD(mode, mode), "enforce", 0, 0, 0 },
	SPANS("quiesce", LIBRARY_NONE, "auto", "15min", 0),
	{ "quiesce", "wake_grace", FIELD(span, timing.wake_grace_usec), "60s", 0, USEC_PER_DAY, 0 },
	{ "quiesce", "job_policies", FIELD(policies, timing.allowed), "off, cycle, hold", 0, 0, 0 },

	SPANS("psm1", LIBRARY_PSM1, "", "", OR_EMPTY),
	SPANS("psm2", LIBRARY_PSM2, "", "", OR_EMPTY),
	SPANS("opx", LIBRARY_OPX, "", "", OR_EMPTY),
	SPANS("psm3", LIBRARY_PSM3, "", "", OR_EMPTY),

	{ "ports", "poll_interval", FIELD(span, poll_interval_usec), "250ms", SHORTEST,
	  USEC_PER_HOUR, OR_NEVER },
	{ "ports", "ignore", FIELD(ports, ignore), "", 0, 0, 0 },
	{ "ports", "require", FIELD(ports, require), "", 0, 0, 0 },
	{ "ports", "units", FIELD(units, units), "", 0, 0, 0 },
	{ "ports", "flap_limit", FIELD(count, flap_limit), "3", 1, SETTINGS_FLAP_LIMIT_MAX, 0 },
	{ "ports", "flap_window", FIELD(span, flap_window_usec), "10min", SHORTEST,
	  30 * USEC_PER_DAY, 0 },
	{ "ports", "flap_clear_after", FIELD(span, flap_clear_after_usec), "24h", SHORTEST,
	  365 * USEC_PER_DAY, OR_NEVER },

	{ "processes", "exempt_users", FIELD(users, exempt_users), "", 0, 0, 0 },
	{ "processes", "exempt_commands", FIELD(commands, exempt_commands), "", 0, 0, 0 },
	{ "processes", "exempt_cgroups", FIELD(cgroups, exempt_cgroups), "", 0, 0, 0 },

	{ "scheduler", "prolog_wait", FIELD(span, prolog_wait_usec), "0s", 0, USEC_PER_HOUR, 0 },
	{ "scheduler", "prolog_fail", FIELD(flag, prolog_fail), "no", 0, 0, 0 },

	{ "slurm", "max_credit", FIELD(span, slurm.max_credit_usec), "60min", 0, WEEK, 0 },
	{ "slurm", "notify", FIELD(flag, slurm.notify), "yes", 0, 0, 0 },
	{ "slurm", "give_up_after", FIELD(span, slurm.give_up_after_usec), "never", SHORTEST, WEEK,
	  OR_NEVER },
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
	else if (!*value && !(key->words & OR_EMPTY))
		return settings_refuse(cause, "needs a value; remove the line for the default");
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

static uint64_t own_or(uint64_t own_usec, uint64_t other_usec)
{
	return own_usec == USEC_UNSET ? other_usec : own_usec;
}

void settings_inherit_spans(struct settings *s)
{
	const struct spans *all = &s->written[LIBRARY_NONE];
	struct timing *t = &s->timing;

	for (size_t i = 0; i < LIBRARY_COUNT; i++) {
		const struct spans *own = &s->written[i];

		t->spans[i] = (struct spans){
			.stop_after_usec = own_or(own->stop_after_usec, all->stop_after_usec),
			.interval_usec = own_or(own->interval_usec, all->interval_usec),
			.run_interval_usec = own_or(own->run_interval_usec,
						    own_or(all->run_interval_usec, USEC_AUTO)),
			.hold_after_usec = own_or(own->hold_after_usec, all->hold_after_usec),
			.release_after_usec =
				own_or(own->release_after_usec, all->release_after_usec),
		};
	}

	all = &t->spans[LIBRARY_NONE];
	t->interval_usec = all->interval_usec == USEC_AUTO ? 13 * USEC_PER_SEC : all->interval_usec;
	t->run_interval_usec =
		all->run_interval_usec == USEC_AUTO ? t->interval_usec : all->run_interval_usec;
	t->hold_after_usec = all->hold_after_usec == USEC_AUTO ? USEC_NEVER : all->hold_after_usec;
	t->release_after_usec = all->release_after_usec;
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
	if (s)
		settings_inherit_spans(s);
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
