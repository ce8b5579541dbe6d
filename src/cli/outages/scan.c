#include "cli/outages/scan.h"

#include <string.h>

#define EXACT_DIGITS 15

/* Each of the steps takes a place in terminated text, and returns the next, or NULL to give up. */

static const char *skip_blanks(const char *p)
{
	while (*p == ' ')
		p++;
	return p;
}

static const char *scan_text(const char *p, struct piece *text)
{
	static const bool plain[256] = { [' ' ... '!'] = true,
					 ['#' ... '['] = true,
					 [']' ... '~'] = true };

	if (*p != '"')
		return NULL;
	text->at = ++p;
	while (plain[(unsigned char)*p])
		p++;
	text->length = p - text->at;
	return *p == '"' ? p + 1 : NULL;
}

static bool is_digit(char c)
{
	return (unsigned char)(c - '0') < 10;
}

static const char *scan_number(const char *p, double *number)
{
	const char *start = p;
	uint64_t digits = 0, divisor = 1;

	if (p[0] == '0' && is_digit(p[1]))
		return NULL;
	while (is_digit(*p))
		digits = digits * 10 + (*p++ - '0');
	if (*p == '.' && is_digit(p[1]))
		for (p++; is_digit(*p); divisor *= 10)
			digits = digits * 10 + (*p++ - '0');
	if (p - start > EXACT_DIGITS)
		return NULL;
	*number = (double)digits / (double)divisor;
	return p;
}

static const char *scan_value(const char *p, struct member *m)
{
	if (*p == '"') {
		m->type = MEMBER_TEXT;
		return scan_text(p, &m->text);
	}
	if (is_digit(*p)) {
		m->type = MEMBER_NUMBER;
		return scan_number(p, &m->number);
	}
	m->type = *p == 'n' ? MEMBER_NULL : MEMBER_FLAG;
	m->number = *p == 't';
	if (strncmp(p, "null", 4) == 0 || strncmp(p, "true", 4) == 0)
		return p + 4;
	return strncmp(p, "false", 5) == 0 ? p + 5 : NULL;
}

/* Up to the value. *index is that of the last name, and becomes shape->count for an unknown one. */
static const char *scan_name(const char *p, const struct shape *shape, size_t *index)
{
	struct piece name;

	/* The names mostly come in the table's order. */
	*index = *index + 1 < shape->count ? *index + 1 : 0;
	name = shape->names[*index];
	if (*p == '"' && strncmp(p + 1, name.at, name.length) == 0 && p[name.length + 1] == '"' &&
	    p[name.length + 2] == ':')
		return skip_blanks(p + name.length + 3);

	p = scan_text(skip_blanks(p), &name);
	if (!p || *(p = skip_blanks(p)) != ':')
		return NULL;
	for (*index = 0; *index < shape->count; ++*index)
		if (shape->names[*index].length == name.length &&
		    memcmp(shape->names[*index].at, name.at, name.length) == 0)
			break;
	return skip_blanks(p + 1);
}

/* From after a brace or a comma to the closing brace, or to the bracket that opens the list. */
static const char *scan_members(const char *p, const struct shape *shape, struct member *members)
{
	struct member unknown;

	for (size_t index = shape->count; (p = scan_name(p, shape, &index)); p++) {
		if (index < shape->count && members[index].type != MEMBER_ABSENT)
			return NULL;
		if (*p == '[' && shape->inner && index == shape->list) {
			members[index].type = MEMBER_LIST;
			return p;
		}
		p = scan_value(p, index < shape->count ? &members[index] : &unknown);
		if (!p || *(p = skip_blanks(p)) != ',')
			return p && *p == '}' ? p : NULL;
	}
	return NULL;
}

static void clear(const struct shape *shape, struct member *members)
{
	for (size_t i = 0; i < shape->count; i++)
		members[i].type = MEMBER_ABSENT;
}

/* From the opening bracket to after the closing one. */
static const char *scan_list(const char *p, const struct shape *inner, scan_item_fn *take_item,
			     void *data)
{
	struct member members[MEMBERS_MAX];

	if (*skip_blanks(p + 1) == ']')
		return skip_blanks(p + 1) + 1;
	do {
		clear(inner, members);
		p = skip_blanks(p + 1);
		if (*p != '{' || !(p = scan_members(p + 1, inner, members)))
			return NULL;
		take_item(members, data);
		p = skip_blanks(p + 1);
	} while (*p == ',');
	return *p == ']' ? p + 1 : NULL;
}

bool scan_plain(const char *text, size_t length, const struct shape *shape, struct member *members,
		scan_item_fn *take_item, void *data)
{
	const char *p;

	clear(shape, members);
	p = *text == '{' ? scan_members(text + 1, shape, members) : NULL;
	if (p && *p == '[') {
		p = scan_list(p, shape->inner, take_item, data);
		if (p && *(p = skip_blanks(p)) == ',')
			p = scan_members(p + 1, shape, members);
	}
	return p && *p == '}' && p + 1 == text + length;
}

static void copy_members(const json_t *object, const struct shape *shape, struct member *members)
{
	for (size_t i = 0; i < shape->count; i++) {
		const json_t *value = json_object_get(object, shape->names[i].at);

		members[i] = (struct member){
			.type = !value                   ? MEMBER_ABSENT
				: json_is_null(value)    ? MEMBER_NULL
				: json_is_string(value)  ? MEMBER_TEXT
				: json_is_number(value)  ? MEMBER_NUMBER
				: json_is_boolean(value) ? MEMBER_FLAG
							 : MEMBER_OTHER,
			.text = { json_string_value(value), json_string_length(value) },
			.number = json_is_true(value) ? 1 : json_number_value(value),
		};
	}
}

void scan_tree(const json_t *object, const struct shape *shape, struct member *members,
	       scan_item_fn *take_item, void *data)
{
	const json_t *list = json_object_get(object, shape->names[shape->list].at);
	struct member item_members[MEMBERS_MAX];
	json_t *item;
	size_t i;

	copy_members(object, shape, members);
	json_array_foreach(list, i, item) {
		if (!json_is_object(item))
			return;
		copy_members(item, shape->inner, item_members);
		take_item(item_members, data);
	}
	if (json_is_array(list))
		members[shape->list].type = MEMBER_LIST;
}
