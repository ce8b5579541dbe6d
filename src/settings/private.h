/*
 * The inside of the settings:
 *   load.c    finds and reads the files
 *   parse.c   applies one file's text, key by key
 *   syntax.c  lines, comments, quotes and separators
 *   keys.c    the table of keys
 *   types.c   reads and prints single values
 *   lists.c   reads, prints and frees lists
 *   users.c   turns user names into UIDs
 *   error.c   words a refusal
 */
#pragma once

#include "common/util.h"
#include "settings/settings.h"

#define SETTINGS_KEY_COUNT 43
#define SETTINGS_CAUSE_SIZE 512

/* Why a line or a value was refused, as escaped text. */
struct settings_cause {
	char text[SETTINGS_CAUSE_SIZE];
};

/* Both return -EINVAL. The second starts the cause with untrusted text, quoted and shortened. */
int settings_refuse(struct settings_cause *cause, const char *format, ...) PRINTF_LIKE(2, 3);
int settings_refuse_text(struct settings_cause *cause, const char *text, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Writes "FILE:LINE: cause", or "FILE: cause" for line 0. */
void settings_format_error(char error[static SETTINGS_MESSAGE_SIZE], const char *path,
			   unsigned line, const char *cause);

/* One "key = value" line. The value still has its quotes and its comment, and may be changed. */
struct settings_entry {
	const char *section; /* "" before the first heading */
	const char *key;
	char *value;
	unsigned line;
};

typedef int settings_entry_fn(const struct settings_entry *entry, void *data,
			      struct settings_cause *cause);

/* Calls take for each entry until one fails. On failure, *line is where. */
int settings_read_entries(const char *text, size_t length, settings_entry_fn *take, void *data,
			  unsigned *line, struct settings_cause *cause);

/* Takes the quotes and the comment off a single value, in place. */
int settings_unwrap(char **value, struct settings_cause *cause);

typedef int settings_item_fn(char *item, void *list, struct settings_cause *cause);

/* Calls add for each item. Quotes protect blanks only if items may hold them, and never commas. */
int settings_split(char *value, bool blanks_in_items, settings_item_fn *add, void *list,
		   struct settings_cause *cause);

/* Prints an item so that settings_split() gives it back. */
void settings_print_item(const char *item, FILE *out);

struct settings_key;

struct settings_type {
	int (*parse)(const struct settings_key *key, char *value, void *field,
		     struct settings_cause *cause);
	void (*print)(const void *field, FILE *out); /* with a blank before each word */
	void (*clear)(void *field);                  /* lists only */
};

extern const struct settings_type settings_type_mode, settings_type_flag, settings_type_count,
	settings_type_span, settings_type_ports, settings_type_units, settings_type_users,
	settings_type_commands, settings_type_cgroups, settings_type_policies;

/* A span that was left empty, and so follows another key. */
#define USEC_UNSET (USEC_AUTO - 1)

/* What a key takes besides a span. */
enum {
	OR_NEVER = 1,
	OR_AUTO = 2,
	OR_EMPTY = 4
};

struct settings_key {
	const char *section;
	const char *name;
	const struct settings_type *type;
	size_t offset;
	const char *preset; /* the default, as it would be written */
	uint64_t min, max;
	unsigned words;
};

extern const struct settings_key settings_keys[SETTINGS_KEY_COUNT];

/* Returns the key's index, or -EINVAL with a cause that says what was probably meant. */
int settings_find_key(const char *section, const char *name, struct settings_cause *cause);

/* Replaces the key's value. After a failure s is only fit to be freed. */
int settings_set_key(struct settings *s, const struct settings_key *key, char *value,
		     struct settings_cause *cause);

void settings_print_key(const struct settings *s, const struct settings_key *key, FILE *out);

/* Works out s->timing.spans from the spans as they were written. */
void settings_inherit_spans(struct settings *s);

/* Returns whether text is a number that can be a UID. */
bool settings_parse_uid(const char *text, uid_t *uid);

/* Settings on their way through the files. Start with settings_defaults() and zeros. */
struct settings_parser {
	struct settings *settings;
	struct settings_origin {
		const char *path; /* NULL: the default stands */
		unsigned line;
	} origins[SETTINGS_KEY_COUNT];
};

/* Applies one file. The parser keeps path, which must stay valid until it has finished. */
int settings_parse(struct settings_parser *parser, const char *path, const char *text,
		   size_t length, char error[static SETTINGS_MESSAGE_SIZE]);

/* Applies the rules that join two keys, after the last file. */
int settings_parse_finish(struct settings_parser *parser, char error[static SETTINGS_MESSAGE_SIZE]);
