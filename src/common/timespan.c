#include "common/timespan.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/util.h"

#define LONGEST_USEC (3650 * USEC_PER_DAY)

/* The first name of each unit is the one that is printed. */
static const struct unit {
	uint64_t usec;
	const char *names[6];
} units[] = {
	{ USEC_PER_DAY, { "d", "day", "days" } },
	{ USEC_PER_HOUR, { "h", "hr", "hrs", "hour", "hours" } },
	{ USEC_PER_MIN, { "min", "m", "mins", "minute", "minutes" } },
	{ USEC_PER_SEC, { "s", "sec", "secs", "second", "seconds" } },
	{ USEC_PER_MSEC, { "ms", "msec", "msecs", "millisecond", "milliseconds" } },
	{ 1, { "us", "usec", "usecs", "microsecond", "microseconds" } },
};

static uint64_t find_unit(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		for (const char *const *n = units[i].names; *n; n++)
			if (strlen(*n) == length && strncasecmp(*n, name, length) == 0)
				return units[i].usec;
	return 0;
}

static const char *skip_blanks(const char *p)
{
	return p + strspn(p, " \t");
}

/* Reads one number and its unit. Returns the cause of a refusal, or NULL. */
static const char *parse_term(const char **text, bool first, uint64_t *usec)
{
	const char *p = *text;
	uint64_t whole = 0, millionths = 0, unit;
	bool digits = false, finer = false;
	size_t length = 0;

	for (; isdigit((unsigned char)*p); p++, digits = true)
		if ((whole = whole * 10 + (*p - '0')) > LONGEST_USEC)
			return "longer than ten years";
	if (*p == '.')
		for (uint64_t place = 100000; isdigit((unsigned char)*++p); place /= 10) {
			millionths += place * (*p - '0');
			finer |= place == 0 && *p != '0';
			digits = true;
		}
	if (!digits)
		return *p == '-' ? "a time span cannot be negative"
				 : "not a time span; write one like 13s, 1.5s or 1min 30s";
	if (*p == ',')
		return "a comma in a number is ambiguous; write 1.5s or 1500ms";

	p = skip_blanks(p);
	while (isalpha((unsigned char)p[length]))
		length++;
	if (length == 0 && (*p || !first || whole || millionths || finer))
		return "a number needs a unit: ms, s, min, h or d";
	unit = length ? find_unit(p, length) : 1;
	if (!unit)
		return "unknown unit; use ms, s, min, h or d";
	if (whole > LONGEST_USEC / unit)
		return "longer than ten years";
	if (finer || millionths * unit % 1000000)
		return "too many decimal places";

	*usec = whole * unit + millionths * unit / 1000000;
	*text = skip_blanks(p + length);
	return NULL;
}

int timespan_parse(const char *text, uint64_t *usec, const char **cause)
{
	const char *start = skip_blanks(text), *p = start;
	uint64_t total = 0;

	if (strncasecmp(p, "never", 5) == 0 && !*skip_blanks(p + 5)) {
		*usec = USEC_NEVER;
		return 0;
	}
	do {
		uint64_t term = 0;

		*cause = parse_term(&p, p == start, &term);
		if (!*cause && (total += term) > LONGEST_USEC)
			*cause = "longer than ten years";
		if (*cause)
			return -EINVAL;
	} while (*p);
	*usec = total;
	return 0;
}

char *timespan_format(char out[static TIMESPAN_SIZE], uint64_t usec)
{
	int used = 0;

	snprintf(out, TIMESPAN_SIZE, "%s", usec == USEC_NEVER ? "never" : "0s");
	for (size_t i = 0; usec != USEC_NEVER && i < ARRAY_SIZE(units); i++) {
		if (usec < units[i].usec)
			continue;
		used += snprintf(out + used, TIMESPAN_SIZE - used, "%s%" PRIu64 "%s",
				 used ? " " : "", usec / units[i].usec, units[i].names[0]);
		usec %= units[i].usec;
	}
	return out;
}
