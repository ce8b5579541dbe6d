/*
 * inih parses the file, from lines that are made plain first. It is shown no comment, indent or
 * value: it splits lines at 200 bytes, takes an indented key for a continuation, and knows neither
 * quotes nor "#" after a value. So no option that it was built with changes what a file means.
 */
#include <ini.h>
#include <string.h>

#include "settings/private.h"

#define COMMENT_MARKS "#;"
#define QUOTES "\"'"
#define NAME_LENGTH_MAX 48 /* inih would silently shorten a longer heading */

struct reader {
	const char *path;
	char *next, *end;
	char *value; /* of the line that inih has */
	unsigned line;
	settings_entry_fn *take;
	void *data;
	char *error;
	int result;
};

/* What editors, web pages and word processors put in place of plain characters, in UTF-8. */
static const char *const lookalikes[][2] = {
	{ "\t", " " },     { "\f", " " },     { "\v", " " },      { "\u00a0", " " },
	{ "\u2007", " " }, { "\u2009", " " }, { "\u202f", " " },  { "\u3000", " " },
	{ "\u2018", "'" }, { "\u2019", "'" }, { "\u201c", "\"" }, { "\u201d", "\"" },
	{ "\u200b", "" },  { "\ufeff", "" },
};

/* Copies one character in its plain form, and returns where the next begins. */
static char *copy_plain(char *from, char **to)
{
	for (size_t i = 0; i < ARRAY_SIZE(lookalikes); i++) {
		const char *text = lookalikes[i][0], *plain = lookalikes[i][1];
		size_t length = strlen(text);

		/* Dropping it must not join the broken bytes around it into a character. */
		if (strncmp(from, text, length) == 0 &&
		    (length == 1 || (from[length] & 0xc0) != 0x80)) {
			*to = mempcpy(*to, plain, strlen(plain));
			return from + length;
		}
	}
	*(*to)++ = *from;
	return from + 1;
}

static char *trim(char *p)
{
	for (char *end = p + strlen(p); end > p && end[-1] == ' ';)
		*--end = '\0';
	return p + strspn(p, " ");
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool only_comment_follows(const char *p)
{
	p += strspn(p, " ");
	return !*p || is_one_of(*p, COMMENT_MARKS);
}

/* Writes what inih is to see of the next line: "", "[section]" or "key=". */
static int read_line(struct reader *r, char *out, size_t size)
{
	char *line = r->next, *end = line + strcspn(line, "\r\n"), *to = line, *mark;
	bool heading;

	if (!*end && end < r->end)
		return settings_refuse(r->error, NULL,
				       "holds a NUL byte; if the file is UTF-16, save it as UTF-8");
	r->next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : 1);
	for (char *from = line; from < end;)
		from = copy_plain(from, &to);
	*to = *out = '\0';
	line = trim(line);
	if (only_comment_follows(line))
		return 0;

	heading = *line == '[';
	mark = line + strcspn(line, heading ? "]" COMMENT_MARKS : "=:" COMMENT_MARKS);
	if (heading && (*mark != ']' || !only_comment_follows(mark + 1)))
		return settings_refuse(r->error, line,
				       "a heading is written like [ports], on a line of its own");
	if (!heading && (!is_one_of(*mark, "=:") || mark == line))
		return settings_refuse(r->error, line, "expected \"key = value\", all on one line");
	*mark = '\0';
	r->value = mark + 1;
	if (snprintf(out, size, heading ? "[%s]" : "%s=", trim(line + heading)) > NAME_LENGTH_MAX)
		return settings_refuse(r->error, line + heading,
				       heading ? "unknown section" : "unknown key");
	return 0;
}

static char *give_line(char *out, int size, void *data)
{
	struct reader *r = data;

	if (r->result < 0 || r->next >= r->end)
		return NULL;
	settings_locate(r->error, r->path, ++r->line);
	r->result = read_line(r, out, size);
	return r->result < 0 ? NULL : out;
}

static int take_key(void *data, const char *section, const char *key, const char *no_value)
{
	struct reader *r = data;

	r->result = r->take(section, key, r->value, r->line, r->data);
	return r->result >= 0;
}

int settings_read_entries(const char *path, char *text, size_t length, settings_entry_fn *take,
			  void *data, char *error)
{
	struct reader r = { path, text, text + length, .take = take, .data = data, .error = error };
	int bad_line = ini_parse_stream(give_line, &r, take_key, &r);

	if (bad_line == 0 || r.result < 0)
		return r.result;
	if (bad_line < 0)
		return -ENOMEM;
	settings_locate(error, path, bad_line);
	return settings_refuse(error, NULL, "neither a heading nor \"key = value\"");
}

static int read_single(char *start, struct value *v)
{
	bool quoted = is_one_of(*start, QUOTES);
	char *end = quoted ? strchr(start + 1, *start) : start + strcspn(start, COMMENT_MARKS);

	if (!end)
		return settings_refuse(v->error, start, "the closing quote is missing");
	if (quoted && !only_comment_follows(end + 1))
		return settings_refuse(v->error, start, "text follows the closing quote");
	*end = '\0';
	start = trim(start + quoted);
	if (!*start && !(v->key->form & OR_EMPTY))
		return settings_refuse(v->error, NULL,
				       "needs a value; remove the line for the default");
	return v->key->read(start, v);
}

/* In "a;b", "a; b" and "a#b", taking the rest for a comment might lose part of the list. */
static int check_after_item(const char *item, const char *after, bool quoted, char *error)
{
	if (!*after || is_one_of(*after, " ,"))
		return 0;
	if (!is_one_of(*after, COMMENT_MARKS))
		return settings_refuse(error, item, "quotes must enclose a whole item");
	if (only_comment_follows(after + 1) || (*after == '#' && (quoted || after[1] == ' ')))
		return 0;
	return settings_refuse(
		error, item,
		"\"%c\" is ambiguous here; put a comma between items, or a space before a comment",
		*after);
}

static int read_list(char *text, struct value *v)
{
	const char *separators = v->key->form & WITH_BLANKS ? "," : " ,";
	int r = 0;

	for (bool last = false; !last && r == 0;) {
		char *start = text + strspn(text, " ,"), *item;
		bool quoted = is_one_of(*start, QUOTES);
		char *end = quoted ? strchr(start + 1, *start)
				   : start + strcspn(start, " ,\"" COMMENT_MARKS);

		if (only_comment_follows(start))
			break;
		if (!end)
			return settings_refuse(v->error, start, "the closing quote is missing");
		r = check_after_item(start, end + quoted, quoted, v->error);
		last = !quoted && !is_one_of(*end, " ,");
		*end = '\0';
		text = end + 1;

		/* People quote whole lists too. */
		for (start += quoted; r == 0 && (item = strsep(&start, separators));)
			r = *trim(item) ? v->key->read(trim(item), v) : 0;
	}
	return r;
}

static void join_pairs(char *text)
{
	char *out = text;

	for (const char *p = text; *p; p++) {
		while (*p == '=' && out > text && out[-1] == ' ')
			out--;
		if (*p != ' ' || out == text || out[-1] != '=')
			*out++ = *p;
	}
	*out = '\0';
}

int settings_split(char *text, struct value *v)
{
	if (v->key->form & OF_PAIRS)
		join_pairs(text);
	return v->key->form & LIST ? read_list(text, v) : read_single(trim(text), v);
}
