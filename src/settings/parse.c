#include <assert.h>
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
					       const char *name)
{
	struct settings_cause cause;
	int i = settings_find_key("quiesce", name, &cause);

	assert(i >= 0);
	return &parser->origins[i];
}

int settings_parse_finish(struct settings_parser *parser, char error[static SETTINGS_MESSAGE_SIZE])
{
	const struct settings_origin *hold = origin_of(parser, "hold_after");
	const struct settings_origin *release = origin_of(parser, "release_after");
	struct timing *t = &parser->settings->timing;
	char span[TIMESPAN_SIZE], other[SETTINGS_MESSAGE_SIZE];
	struct settings_cause cause;

	if (!origin_of(parser, "run_interval")->path)
		t->run_interval_usec = t->interval_usec;

	if (t->hold_after_usec == USEC_NEVER ||
	    (t->release_after_usec != USEC_NEVER && t->hold_after_usec < t->release_after_usec))
		return 0;
	if (release->path) {
		settings_format_error(other, release->path, release->line, "release_after");
		settings_refuse(&cause,
				"hold_after needs a later release_after to end the hold (%s = %s)",
				other, timespan_format(span, t->release_after_usec));
	} else {
		settings_refuse(&cause, "hold_after needs release_after, or a dead link would "
					"keep jobs stopped for ever");
	}
	settings_format_error(error, hold->path, hold->line, cause.text);
	return -EINVAL;
}
