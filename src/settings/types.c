/* Single values. The lists are in settings-lists.c. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "common/timespan.h"
#include "settings/private.h"

static int parse_mode(const struct settings_key *key, char *value, void *field,
		      struct settings_cause *cause)
{
	for (enum mode mode = MODE_ENFORCE; mode <= MODE_OBSERVE; mode++)
		if (strcasecmp(value, mode_name(mode)) == 0) {
			*(enum mode *)field = mode;
			return 0;
		}
	return settings_refuse_text(cause, value, "must be enforce or observe");
}

static void print_mode(const void *field, FILE *out)
{
	fprintf(out, " %s", mode_name(*(const enum mode *)field));
}

static int parse_flag(const struct settings_key *key, char *value, void *field,
		      struct settings_cause *cause)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(value, words[i]) == 0) {
			*(bool *)field = i % 2;
			return 0;
		}
	return settings_refuse_text(cause, value, "must be yes or no");
}

static void print_flag(const void *field, FILE *out)
{
	fputs(*(const bool *)field ? " yes" : " no", out);
}

static int parse_count(const struct settings_key *key, char *value, void *field,
		       struct settings_cause *cause)
{
	char *end;
	long long count = strtoll(value, &end, 10);

	if (*end || count < (long long)key->min || count > (long long)key->max)
		return settings_refuse_text(cause, value,
					    "must be a whole number from %" PRIu64 " to %" PRIu64,
					    key->min, key->max);
	*(unsigned *)field = count;
	return 0;
}

static void print_count(const void *field, FILE *out)
{
	fprintf(out, " %u", *(const unsigned *)field);
}

static int parse_span(const struct settings_key *key, char *value, void *field,
		      struct settings_cause *cause)
{
	char min[TIMESPAN_SIZE], max[TIMESPAN_SIZE];
	uint64_t *usec = field;
	const char *why;

	if (!*value)
		*usec = USEC_UNSET;
	else if ((key->words & OR_AUTO) && strcasecmp(value, "auto") == 0)
		*usec = USEC_AUTO;
	else if (timespan_parse(value, usec, &why) < 0)
		return settings_refuse_text(cause, value, "%s", why);
	else if (*usec == USEC_NEVER ? !(key->words & OR_NEVER)
				     : *usec < key->min || *usec > key->max)
		return settings_refuse_text(
			cause, value, "must be from %s to %s%s%s", timespan_format(min, key->min),
			timespan_format(max, key->max), key->words & OR_AUTO ? ", or auto" : "",
			key->words & OR_NEVER ? ", or never" : "");
	return 0;
}

static void print_span(const void *field, FILE *out)
{
	uint64_t usec = *(const uint64_t *)field;
	char text[TIMESPAN_SIZE];

	if (usec != USEC_UNSET)
		fprintf(out, " %s", usec == USEC_AUTO ? "auto" : timespan_format(text, usec));
}

const struct settings_type settings_type_mode = { parse_mode, print_mode, NULL };
const struct settings_type settings_type_flag = { parse_flag, print_flag, NULL };
const struct settings_type settings_type_count = { parse_count, print_count, NULL };
const struct settings_type settings_type_span = { parse_span, print_span, NULL };
