/*
 * The inside of the settings:
 *   load.c    finds the files, and applies them key by key
 *   syntax.c  lines, comments, quotes and separators
 *   keys.c    the table of keys
 *   values.c  reads each kind of value
 *   users.c   turns user names into UIDs
 *   error.c   words a refusal
 *
 * An error is a buffer of SETTINGS_MESSAGE_SIZE. It is begun with the place that is being read, and
 * whoever refuses what is there adds the cause.
 */
#pragma once

#include "common/util.h"
#include "settings/settings.h"

/* A span that was left empty, and so follows another key. */
#define USEC_UNSET (USEC_AUTO - 1)

/* Begins an error with "FILE:LINE: ", or with "FILE: " for line 0. */
void settings_locate(char *error, const char *path, unsigned line);

/* Adds the untrusted text, if there is any, and then the cause. Returns -EINVAL. */
int settings_refuse(char *error, const char *text, const char *format, ...) PRINTF_LIKE(3, 4);

/* A value on its way into its field. */
struct value {
	const struct settings_key *key;
	void *field;
	FILE *shown; /* takes the value as settings_print() will show it */
	char *error;
};

/* Reads a single value, or one item of a list. The text lasts as long as the field's value. */
typedef int settings_read_fn(char *text, struct value *v);

settings_read_fn settings_read_mode, settings_read_flag, settings_read_count, settings_read_span,
	settings_read_policy, settings_read_port, settings_read_unit, settings_read_user,
	settings_read_command, settings_read_cgroup;

SETTINGS_LIST(__attribute__((may_alias)) list, void);

enum form {
	OR_NEVER = 1 << 0,
	OR_AUTO = 1 << 1,
	OR_EMPTY = 1 << 2,
	LIST = 1 << 3,
	WITH_BLANKS = 1 << 4, /* quotes keep the blanks in an item */
	OF_PAIRS = 1 << 5,    /* "a = b" is one item */
};

struct settings_key {
	const char *section;
	const char *name;
	settings_read_fn *read;
	size_t offset;
	const char *preset; /* the default, as it would be written */
	unsigned form;
	uint64_t min, max;
};

extern const struct settings_key settings_keys[SETTINGS_KEY_COUNT];

/* Returns the key's index, or -EINVAL with a cause that says what was probably meant. */
int settings_find_key(const char *section, const char *name, char *error);

/* Replaces the value of the key with this index. After a failure s is only fit to be freed. */
int settings_set_key(struct settings *s, size_t index, const char *text, char *error);

/* Works out s->timing from the keys as they were written. */
void settings_settle(struct settings *s);

/* Takes the quotes, separators and comment out of text, and reads what is left. */
int settings_split(char *text, struct value *v);

/* Takes one "key = value" line. The value still has its quotes and its comment. */
typedef int settings_entry_fn(const char *section, const char *key, const char *value,
			      unsigned line, void *data);

/* Calls take for each entry until one fails. The text is terminated, and is used up. */
int settings_read_entries(const char *path, char *text, size_t length, settings_entry_fn *take,
			  void *data, char *error);
