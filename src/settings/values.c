/*
 * Each kind of value. An item that could never match is refused, as nothing would report it later.
 */
#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "settings/private.h"

/* Writes a value, or the next item of a list, so that settings_split() gives it back. */
static int show(struct value *v, const char *text)
{
	const char *quote = strchr(text, '"') ? "'" : "\"";

	if (!(v->key->form & LIST) || !strpbrk(text, " \"'#;"))
		quote = "";
	fprintf(v->shown, "%s %s%s%s", ftell(v->shown) ? "," : "", quote, text, quote);
	return 0;
}

static int append(struct value *v, const void *item, size_t size, const char *text)
{
	struct list *list = v->field;

	/* The array doubles whenever count is a power of two. */
	if (!(list->count & (list->count - 1))) {
		void *grown = reallocarray(list->items, MAX(1, 2 * list->count), size);

		if (!grown)
			return -ENOMEM;
		list->items = grown;
	}
	memcpy((char *)list->items + size * list->count++, item, size);
	return show(v, text);
}

int settings_read_mode(char *text, struct value *v)
{
	for (size_t mode = 0; mode < MODE_COUNT; mode++)
		if (strcasecmp(text, mode_name(mode)) == 0) {
			*(enum mode *)v->field = mode;
			return show(v, mode_name(mode));
		}
	return settings_refuse(v->error, text, "must be enforce or observe");
}

int settings_read_flag(char *text, struct value *v)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(text, words[i]) == 0) {
			*(bool *)v->field = i % 2;
			return show(v, words[i % 2]);
		}
	return settings_refuse(v->error, text, "must be yes or no");
}

int settings_read_count(char *text, struct value *v)
{
	char *end;
	long long count = strtoll(text, &end, 10);

	if (*end || count < (long long)v->key->min || count > (long long)v->key->max)
		return settings_refuse(v->error, text,
				       "must be a whole number from %" PRIu64 " to %" PRIu64,
				       v->key->min, v->key->max);
	*(unsigned *)v->field = count;
	fprintf(v->shown, " %lld", count);
	return 0;
}

int settings_read_span(char *text, struct value *v)
{
	const struct settings_key *key = v->key;
	char span[TIMESPAN_SIZE], max[TIMESPAN_SIZE];
	uint64_t *usec = v->field;
	const char *why;

	if (!*text) {
		*usec = USEC_UNSET;
		return 0;
	}
	if ((key->form & OR_AUTO) && strcasecmp(text, "auto") == 0) {
		*usec = USEC_AUTO;
		return show(v, "auto");
	}
	if (timespan_parse(text, usec, &why) < 0)
		return settings_refuse(v->error, text, "%s", why);
	if (*usec == USEC_NEVER ? key->form & OR_NEVER : *usec >= key->min && *usec <= key->max)
		return show(v, timespan_format(span, *usec));
	return settings_refuse(v->error, text, "must be from %s to %s%s%s",
			       timespan_format(span, key->min), timespan_format(max, key->max),
			       key->form & OR_AUTO ? ", or auto" : "",
			       key->form & OR_NEVER ? ", or never" : "");
}

int settings_read_policy(char *text, struct value *v)
{
	static const enum job_policy policies[] = { POLICY_OFF, POLICY_CYCLE, POLICY_HOLD };

	for (size_t i = 0; i < ARRAY_SIZE(policies); i++)
		if (strcasecmp(text, job_policy_name(policies[i])) == 0)
			return append(v, &policies[i], sizeof(*policies),
				      job_policy_name(policies[i]));
	return settings_refuse(v->error, text, "must be off, cycle or hold");
}

int settings_read_port(char *text, struct value *v)
{
	char name[PORTNAME_SIZE];
	struct portname port;
	const char *why;

	if (portname_parse(text, &port, &why) < 0)
		return settings_refuse(v->error, text, "%s", why);
	return append(v, &port, sizeof(port), portname_format(name, &port));
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static bool is_numbered(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 && is_number(name + length) &&
	       (name[length] != '0' || !name[length + 1]);
}

int settings_read_unit(char *text, struct value *v)
{
	const struct settings_units *list = v->field;
	struct settings_unit unit;
	struct portname device;
	const char *why;
	int used = 0;

	if (sscanf(text, "%63[^=]=%63[^:]%n", unit.unit, unit.device, &used) < 2 || text[used] ||
	    !(is_numbered(unit.unit, "hfi1_") || is_numbered(unit.unit, "qib")) ||
	    portname_parse(unit.device, &device, &why) < 0)
		return settings_refuse(v->error, text,
				       "write hfi1_N=DEVICE or qibN=DEVICE, like hfi1_0=opap129s0");
	for (size_t i = 0; i < list->count; i++) {
		const struct settings_unit *other = &list->items[i];
		bool same_unit = strcmp(other->unit, unit.unit) == 0;
		bool same_device = strcmp(other->device, unit.device) == 0;

		if (same_unit && same_device)
			return 0;
		if (same_unit || same_device)
			return settings_refuse(v->error, text, "conflicts with %s=%s", other->unit,
					       other->device);
	}
	if (list->count == PORTS_MAX)
		return settings_refuse(v->error, NULL, "lists more than %d units", PORTS_MAX);
	return append(v, &unit, sizeof(unit), text);
}

static size_t occurrences(const char *text, char c)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == c;
	return count;
}

/* Returns why this cannot be the name of a user, a command or a cgroup, or NULL. */
static const char *fault_in_word(const char *text, const char *escaped)
{
	/* Each escaped byte brings a backslash; systemd's unit names have some of their own. */
	if (occurrences(escaped, '\\') != occurrences(text, '\\'))
		return "not printable UTF-8 text";
	if (text[strlen(text) - 1] == '\\')
		return "a backslash joins neither lines nor words; keep a list on one line, and "
		       "quote an item that has spaces";
	if (occurrences(text, '[') != occurrences(text, ']'))
		return "unmatched bracket; a list is written without brackets";
	if (strstr(text, "//"))
		return "no name holds \"//\"; a comment starts with # or ;";
	if (strstr(text, " /"))
		return "quotes make this one item; put a comma between paths";
	return strchr(text, '=') ? "a second \"=\"; give each key a line of its own" : NULL;
}

static int append_word(struct value *v, const void *item, size_t size, const char *text)
{
	size_t length = strlen(text);
	AUTO_FREE char *escaped = malloc(TEXT_ESCAPED_SIZE(length));
	const char *why;

	if (!escaped)
		return -ENOMEM;
	why = fault_in_word(text, text_escape(escaped, TEXT_ESCAPED_SIZE(length), text, length));
	return why ? settings_refuse(v->error, text, "%s", why) : append(v, item, size, text);
}

int settings_read_user(char *text, struct value *v)
{
	struct settings_user user = { text, SETTINGS_NO_UID };

	if (is_number(text + (*text == '-'))) {
		unsigned long long uid = strtoull(text, NULL, 10);

		if (*text == '-' || uid >= SETTINGS_NO_UID)
			return settings_refuse(v->error, text, "a UID is from 0 to %u", (uid_t)-2);
		user.uid = uid;
	}
	return append_word(v, &user, sizeof(user), text);
}

int settings_read_command(char *text, struct value *v)
{
	if (strchr(text, '/') && ((*text != '/' && *text != '*') || !strrchr(text, '/')[1]))
		return settings_refuse(v->error, text,
				       "write a name, or a full path like /opt/tools/bin/*");
	return append_word(v, &text, sizeof(text), text);
}

int settings_read_cgroup(char *text, struct value *v)
{
	static const char mount[] = "/sys/fs/cgroup";

	if ((*text != '/' && strchr(text, '/')) || strncmp(text, mount, strlen(mount)) == 0)
		return settings_refuse(v->error, text,
				       "write one name, or a path as /proc/PID/cgroup shows it, "
				       "like /system.slice/sshd.service");
	return append_word(v, &text, sizeof(text), text);
}
