#include "cli/outages/node-set.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define STEPS_MAX 100000

/* Adds a pattern for each number in the brackets at open. Returns false if they are malformed. */
static bool expand_brackets(json_t *patterns, const char *pattern, const char *open)
{
	const char *close = strchr(open, ']');
	char *end = (char *)open;

	while (close && end < close) {
		const char *number = end + 1;
		unsigned long first = strtoul(number, &end, 10), last = first;
		int width = (int)(end - number);

		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		if (!isdigit((unsigned char)*number) || width > 9 || last < first ||
		    (*end != ',' && end != close) || last - first > STEPS_MAX ||
		    json_array_size(patterns) > STEPS_MAX)
			return false;
		for (unsigned long n = first; n <= last; n++)
			json_array_append_new(patterns,
					      json_sprintf("%.*s%0*lu%s", (int)(open - pattern),
							   pattern, width, n, close + 1));
	}
	return close;
}

/* The length up to the first comma that is outside brackets. */
static size_t measure_pattern(const char *set)
{
	bool inside = false;
	size_t length = 0;

	for (; set[length] && (inside || set[length] != ','); length++)
		inside = set[length] == '[' || (inside && set[length] != ']');
	return length;
}

json_t *node_set_expand(const char *set)
{
	AUTO_JSON json_t *patterns = json_array();
	json_t *names = json_array();

	for (const char *p = set; *p; p += *p == ',') {
		json_array_append_new(patterns, json_stringn(p, measure_pattern(p)));
		p += measure_pattern(p);
	}
	/* The list grows as it is walked. */
	for (size_t i = 0; i < json_array_size(patterns); i++) {
		const char *pattern = json_string_value(json_array_get(patterns, i));
		const char *open = strchr(pattern, '[');

		if (!open) {
			json_array_append(names, json_array_get(patterns, i));
		} else if (!expand_brackets(patterns, pattern, open)) {
			json_decref(names);
			return json_pack("[s]", set);
		}
	}
	return names;
}
