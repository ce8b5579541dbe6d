#include <errno.h>
#include <string.h>

#include "common/timespan.h"
#include "settings/private.h"

struct file {
	struct settings_parser *parser;
	const char *path;
	unsigned lines[SETTINGS_KEY_COUNT]; /* where this file first gives each key, or 0 */
};

/* The key as it would be printed, so that 60s and 1min compare equal. NULL if out of memory. */
static char *printed(const struct settings *s, const struct settings_key *key)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);
	bool failed;

	if (!out)
		return NULL;
	settings_print_key(s, key, out);
	failed = ferror(out);
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}

static int set_again(struct settings *s, const struct settings_key *key, char *value,
		     unsigned first_line, struct settings_cause *cause)
{
	AUTO_FREE char *before = printed(s, key);
	int r = settings_set_key(s, key, value, cause);
	AUTO_FREE char *after = printed(s, key);

	if (r < 0)
		return r;
	if (!before || !after)
		return -ENOMEM;
	if (strcmp(before, after) != 0)
		return settings_refuse(cause, "line %u gives it another value; %s", first_line,
				       key->type->clear ? "put the whole list on one line"
							: "remove one of the two");
	return 0;
}

static int take_entry(const struct settings_entry *entry, void *data, struct settings_cause *cause)
{
	struct file *file = data;
	struct settings *s = file->parser->settings;
	struct settings_cause why;
	int r, i = settings_find_key(entry->section, entry->key, cause);

	if (i < 0)
		return i;
	if (file->lines[i]) {
		r = set_again(s, &settings_keys[i], entry->value, file->lines[i], &why);
	} else {
		r = settings_set_key(s, &settings_keys[i], entry->value, &why);
		file->lines[i] = entry->line;
		file->parser->origins[i] = (struct settings_origin){ file->path, entry->line };
	}
	return r == -EINVAL ? settings_refuse(cause, "%s: %s", settings_keys[i].name, why.text) : r;
}

int settings_parse(struct settings_parser *parser, const char *path, const char *text,
		   size_t length, char error[static SETTINGS_MESSAGE_SIZE])
{
	struct file file = { .parser = parser, .path = path };
	struct settings_cause cause;
	unsigned line;
	int r = settings_read_entries(text, length, take_entry, &file, &line, &cause);

	if (r < 0)
		settings_format_error(error, path, line, r == -EINVAL ? cause.text : strerror(-r));
	return r;
}

static const struct settings_origin *origin_of(const struct settings_parser *parser,
					       const void *field)
{
	size_t i = 0;

	while ((const char *)parser->settings + settings_keys[i].offset != field)
		i++;
	return &parser->origins[i];
}

int settings_parse_finish(struct settings_parser *parser, char error[static SETTINGS_MESSAGE_SIZE])
{
	struct settings *s = parser->settings;

	settings_inherit_spans(s);
	for (size_t i = 0; i < LIBRARY_COUNT; i++) {
		const uint64_t *hold_usec = &s->written[i].hold_after_usec;
		uint64_t release_usec = s->timing.spans[i].release_after_usec;
		const struct settings_origin *hold = origin_of(parser, hold_usec);
		struct settings_cause cause;
		char span[TIMESPAN_SIZE];

		if (*hold_usec >= USEC_UNSET || *hold_usec < release_usec)
			continue;
		settings_refuse(&cause,
				"hold_after would never take effect; it needs a later "
				"release_after, which is %s",
				timespan_format(span, release_usec));
		settings_format_error(error, hold->path, hold->line, cause.text);
		return -EINVAL;
	}
	return 0;
}
