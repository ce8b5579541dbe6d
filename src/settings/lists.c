/* Lists. An item that could never match is refused, as nothing later would report it. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "common/text.h"
#include "settings/private.h"

#define DIGITS "0123456789"

/* Makes room for one more item. The array doubles whenever count is a power of two. */
static void *grow(void *items, size_t count, size_t size)
{
	return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

static const char *separator(size_t index)
{
	return index ? ", " : " ";
}

static int add_port(char *item, void *field, struct settings_cause *cause)
{
	struct settings_ports *list = field;
	struct portname port, *items;
	const char *why;

	if (portname_parse(item, &port, &why) < 0)
		return settings_refuse_text(cause, item, "%s", why);
	items = grow(list->items, list->count, sizeof(*items));
	if (!items)
		return -ENOMEM;
	list->items = items;
	items[list->count++] = port;
	return 0;
}

static int parse_ports(const struct settings_key *key, char *value, void *field,
		       struct settings_cause *cause)
{
	return settings_split(value, false, add_port, field, cause);
}

static void print_ports(const void *field, FILE *out)
{
	const struct settings_ports *list = field;
	char text[PORTNAME_SIZE];

	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%s", separator(i), portname_format(text, &list->items[i]));
}

static void clear_ports(void *field)
{
	struct settings_ports *list = field;

	free(list->items);
	*list = (struct settings_ports){ 0 };
}

bool settings_lists_port(const struct settings_ports *list, const struct portname *port)
{
	for (size_t i = 0; i < list->count; i++)
		if (portname_matches(&list->items[i], port))
			return true;
	return false;
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

static bool is_numbered(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(name, prefix, length) == 0 && is_number(name + length) &&
	       (name[length] != '0' || !name[length + 1]);
}

static bool parse_device(const char *text, char device[static DEVICE_NAME_SIZE])
{
	struct portname name;
	const char *why;

	if (portname_parse(text, &name, &why) < 0 || name.port)
		return false;
	memcpy(device, name.device, DEVICE_NAME_SIZE);
	return true;
}

static bool parse_unit(char *item, struct settings_unit *unit)
{
	char *equals = strchr(item, '=');
	bool valid;

	if (!equals)
		return false;
	*equals = '\0';
	valid = (is_numbered(item, "hfi1_") || is_numbered(item, "qib")) &&
		parse_device(item, unit->unit) && parse_device(equals + 1, unit->device);
	*equals = '=';
	return valid;
}

static int add_unit(char *item, void *field, struct settings_cause *cause)
{
	struct settings_units *list = field;
	struct settings_unit unit, *items;

	if (!parse_unit(item, &unit))
		return settings_refuse_text(
			cause, item, "write hfi1_N=DEVICE or qibN=DEVICE, like hfi1_0=opap129s0");
	for (size_t i = 0; i < list->count; i++) {
		const struct settings_unit *other = &list->items[i];
		bool same_unit = strcmp(other->unit, unit.unit) == 0;
		bool same_device = strcmp(other->device, unit.device) == 0;

		if (same_unit && same_device)
			return 0;
		if (same_unit || same_device)
			return settings_refuse_text(cause, item, "conflicts with %s=%s",
						    other->unit, other->device);
	}
	if (list->count == PORTS_MAX)
		return settings_refuse(cause, "lists more than %d units", PORTS_MAX);
	items = grow(list->items, list->count, sizeof(*items));
	if (!items)
		return -ENOMEM;
	list->items = items;
	items[list->count++] = unit;
	return 0;
}

static int parse_units(const struct settings_key *key, char *value, void *field,
		       struct settings_cause *cause)
{
	char *out = value;

	/* "hfi1_0 = opap129s0" is one item. */
	for (const char *p = value; *p; p++) {
		while (*p == '=' && out > value && out[-1] == ' ')
			out--;
		if (*p != ' ' || out == value || out[-1] != '=')
			*out++ = *p;
	}
	*out = '\0';
	return settings_split(value, false, add_unit, field, cause);
}

static void print_units(const void *field, FILE *out)
{
	const struct settings_units *list = field;

	for (size_t i = 0; i < list->count; i++)
		fprintf(out, "%s%s=%s", separator(i), list->items[i].unit, list->items[i].device);
}

static void clear_units(void *field)
{
	struct settings_units *list = field;

	free(list->items);
	*list = (struct settings_units){ 0 };
}

static size_t occurrences(const char *text, char c)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == c;
	return count;
}

static int check_word(const char *item, struct settings_cause *cause)
{
	size_t length = strlen(item);
	AUTO_FREE char *escaped = malloc(TEXT_ESCAPED_SIZE(length));

	if (!escaped)
		return -ENOMEM;
	/* Each escaped byte brings a backslash; systemd's unit names have some of their own. */
	text_escape(escaped, TEXT_ESCAPED_SIZE(length), item, length);
	if (occurrences(escaped, '\\') != occurrences(item, '\\'))
		return settings_refuse_text(cause, item, "not printable UTF-8 text");
	if (item[length - 1] == '\\')
		return settings_refuse_text(
			cause, item,
			"a backslash joins neither lines nor words; keep a list "
			"on one line, and quote an item that has spaces");
	if (occurrences(item, '[') != occurrences(item, ']'))
		return settings_refuse_text(
			cause, item, "unmatched bracket; a list is written without brackets");
	if (strstr(item, "//"))
		return settings_refuse_text(cause, item,
					    "no name holds \"//\"; a comment starts with # or ;");
	if (strstr(item, " /"))
		return settings_refuse_text(cause, item,
					    "quotes make this one item; put a comma between paths");
	if (strchr(item, '='))
		return settings_refuse_text(cause, item,
					    "a second \"=\"; give each key a line of its own");
	return 0;
}

static int add_word(const char *item, struct settings_words *list, struct settings_cause *cause)
{
	int r = check_word(item, cause);
	char **items;

	if (r < 0)
		return r;
	items = grow(list->items, list->count, sizeof(*items));
	if (!items)
		return -ENOMEM;
	list->items = items;
	items[list->count] = strdup(item);
	if (!items[list->count])
		return -ENOMEM;
	list->count++;
	return 0;
}

bool settings_parse_uid(const char *text, uid_t *uid)
{
	unsigned long long number = strtoull(text, NULL, 10);

	*uid = number;
	return is_number(text) && number < (uid_t)-1;
}

static int add_user(char *item, void *list, struct settings_cause *cause)
{
	uid_t uid;

	if (is_number(item + (*item == '-')) && !settings_parse_uid(item, &uid))
		return settings_refuse_text(cause, item, "a UID is from 0 to %u", (uid_t)-2);
	return add_word(item, list, cause);
}

static int add_command(char *item, void *list, struct settings_cause *cause)
{
	if (strchr(item, '/') && ((*item != '/' && *item != '*') || !strrchr(item, '/')[1]))
		return settings_refuse_text(cause, item,
					    "write a name, or a full path like /opt/tools/bin/*");
	return add_word(item, list, cause);
}

static int add_cgroup(char *item, void *list, struct settings_cause *cause)
{
	static const char mount[] = "/sys/fs/cgroup";

	if ((*item != '/' && strchr(item, '/')) || strncmp(item, mount, strlen(mount)) == 0)
		return settings_refuse_text(cause, item,
					    "write one name, or a path as /proc/PID/cgroup shows "
					    "it, like /system.slice/sshd.service");
	return add_word(item, list, cause);
}

static int parse_users(const struct settings_key *key, char *value, void *field,
		       struct settings_cause *cause)
{
	return settings_split(value, true, add_user, field, cause);
}

static int parse_commands(const struct settings_key *key, char *value, void *field,
			  struct settings_cause *cause)
{
	return settings_split(value, true, add_command, field, cause);
}

static int parse_cgroups(const struct settings_key *key, char *value, void *field,
			 struct settings_cause *cause)
{
	return settings_split(value, true, add_cgroup, field, cause);
}

static void print_words(const void *field, FILE *out)
{
	const struct settings_words *list = field;

	for (size_t i = 0; i < list->count; i++) {
		fputs(separator(i), out);
		settings_print_item(list->items[i], out);
	}
}

static void clear_words(void *field)
{
	struct settings_words *list = field;

	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct settings_words){ 0 };
}

static int add_policy(char *item, void *field, struct settings_cause *cause)
{
	bool *allowed = field;

	for (size_t i = 0; i < POLICY_COUNT; i++)
		if (i != POLICY_SITE && strcasecmp(item, job_policy_name(i)) == 0) {
			allowed[i] = true;
			return 0;
		}
	return settings_refuse_text(cause, item, "must be off, cycle or hold");
}

static int parse_policies(const struct settings_key *key, char *value, void *field,
			  struct settings_cause *cause)
{
	return settings_split(value, false, add_policy, field, cause);
}

static void print_policies(const void *field, FILE *out)
{
	const bool *allowed = field;

	for (size_t i = 0, count = 0; i < POLICY_COUNT; i++)
		if (i != POLICY_SITE && allowed[i])
			fprintf(out, "%s%s", separator(count++), job_policy_name(i));
}

static void clear_policies(void *field)
{
	bool *allowed = field;

	for (size_t i = 0; i < POLICY_COUNT; i++)
		allowed[i] = i == POLICY_SITE;
}

const struct settings_type settings_type_policies = { parse_policies, print_policies,
						      clear_policies };
const struct settings_type settings_type_ports = { parse_ports, print_ports, clear_ports };
const struct settings_type settings_type_units = { parse_units, print_units, clear_units };
const struct settings_type settings_type_users = { parse_users, print_words, clear_words };
const struct settings_type settings_type_commands = { parse_commands, print_words, clear_words };
const struct settings_type settings_type_cgroups = { parse_cgroups, print_words, clear_words };
