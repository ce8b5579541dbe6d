/*
 * inih reads headings and keys, but is never shown a comment, an indent or a value: it splits
 * lines at 200 bytes, takes an indented key for a continuation, and knows neither quotes nor "#"
 * after a value. So no option that a distribution built it with changes what a file means.
 */
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "settings/private.h"

#define COMMENT_MARKS "#;"
#define QUOTES "\"'"

struct reader {
	const char *next, *end;
	char *line; /* has room for the whole text */
	char *value;
	unsigned number;
	settings_entry_fn *take;
	void *data;
	struct settings_cause *cause;
	int result;
};

/* What editors, web pages and word processors put in place of plain characters, in UTF-8. */
static const struct lookalike {
	const char *text;
	char plain; /* 0: nothing */
} lookalikes[] = {
	{ "\u00a0", ' ' }, { "\u2007", ' ' },  { "\u2009", ' ' },  { "\u202f", ' ' },
	{ "\u3000", ' ' }, { "\u2018", '\'' }, { "\u2019", '\'' }, { "\u201c", '"' },
	{ "\u201d", '"' }, { "\u200b", 0 },    { "\ufeff", 0 },
};

static const struct lookalike *find_lookalike(const char *p, const char *end)
{
	for (size_t i = 0; (unsigned char)*p >= 0x80 && i < ARRAY_SIZE(lookalikes); i++) {
		size_t length = strlen(lookalikes[i].text);

		if ((size_t)(end - p) < length || memcmp(p, lookalikes[i].text, length) != 0)
			continue;
		/* Dropping it must not join the broken bytes around it into a character. */
		if (p + length == end || (p[length] & 0xc0) != 0x80)
			return &lookalikes[i];
	}
	return NULL;
}

static char *skip_blanks(char *p)
{
	return p + strspn(p, " ");
}

static char *trim(char *p)
{
	char *end = p + strlen(p);

	while (end > p && end[-1] == ' ')
		*--end = '\0';
	return skip_blanks(p);
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

static bool only_comment_follows(char *p)
{
	p = skip_blanks(p);
	return !*p || is_one_of(*p, COMMENT_MARKS);
}

/* Copies the next line, in which every kind of blank becomes a space. */
static void copy_line(struct reader *r)
{
	const char *p = r->next;
	char *out = r->line;

	while (p < r->end && *p != '\n' && *p != '\r') {
		const struct lookalike *found = find_lookalike(p, r->end);

		if (!found)
			*out++ = is_one_of(*p, "\t\f\v") ? ' ' : *p;
		else if (found->plain)
			*out++ = found->plain;
		p += found ? strlen(found->text) : 1;
	}
	*out = '\0';
	if (p < r->end && *p == '\r')
		p++;
	if (p < r->end && *p == '\n')
		p++;
	r->next = p;
	r->number++;
}

/* Writes what inih is to see of the line: "", "[section]" or "key=". */
static int line_head(struct reader *r, char *out, size_t size)
{
	char *line = trim(r->line), *mark;
	bool heading = *line == '[';

	if (only_comment_follows(line)) {
		*out = '\0';
		return 0;
	}
	mark = line + strcspn(line, heading ? "]" COMMENT_MARKS : "=:" COMMENT_MARKS);
	if (heading && (*mark != ']' || !only_comment_follows(mark + 1)))
		return settings_refuse_text(
			r->cause, line, "a heading is written like [ports], on a line of its own");
	if (!heading && (!is_one_of(*mark, "=:") || mark == line))
		return settings_refuse_text(r->cause, line,
					    "expected \"key = value\", all on one line");
	*mark = '\0';
	r->value = mark + 1;
	/* No real name is this long, and inih would silently shorten a heading's. */
	if (snprintf(out, size, heading ? "[%s]" : "%s=", trim(line + heading)) > 48)
		return settings_refuse_text(r->cause, line + heading, "unknown %s",
					    heading ? "section" : "key");
	return 0;
}

static char *give_line(char *out, int size, void *data)
{
	struct reader *r = data;

	if (r->result < 0 || r->next == r->end)
		return NULL;
	copy_line(r);
	r->result = line_head(r, out, size);
	return r->result < 0 ? NULL : out;
}

static int take_key(void *data, const char *section, const char *key, const char *no_value)
{
	struct reader *r = data;
	struct settings_entry entry = { section, key, r->value, r->number };

	r->result = r->take(&entry, r->data, r->cause);
	return r->result >= 0;
}

static int refuse_binary(struct reader *r, const char *nul)
{
	while (r->next <= nul)
		copy_line(r);
	return settings_refuse(r->cause,
			       "holds a NUL byte; if the file is UTF-16, save it as UTF-8");
}

int settings_read_entries(const char *text, size_t length, settings_entry_fn *take, void *data,
			  unsigned *line, struct settings_cause *cause)
{
	char *buffer = malloc(length + 1);
	struct reader r = { .next = text,
			    .end = text + length,
			    .line = buffer,
			    .take = take,
			    .data = data,
			    .cause = cause };
	const char *nul = memchr(text, '\0', length);
	int bad_line = 0;

	*line = 0;
	if (!buffer)
		return -ENOMEM;
	if (nul)
		r.result = refuse_binary(&r, nul);
	else
		bad_line = ini_parse_stream(give_line, &r, take_key, &r);
	free(buffer);
	if (bad_line < 0)
		return -ENOMEM;
	*line = r.number;
	if (bad_line > 0 && r.result == 0) {
		*line = bad_line;
		return settings_refuse(cause, "neither a heading nor \"key = value\"");
	}
	return r.result;
}

/* Returns the closing quote, or NULL with a cause. */
static char *closing_quote(char *open, struct settings_cause *cause)
{
	char *close = strchr(open + 1, *open);

	if (!close)
		settings_refuse_text(cause, open, "the closing quote is missing");
	return close;
}

int settings_unwrap(char **value, struct settings_cause *cause)
{
	char *start = skip_blanks(*value), *end = start + strcspn(start, COMMENT_MARKS);

	if (is_one_of(*start, QUOTES)) {
		end = closing_quote(start, cause);
		if (!end)
			return -EINVAL;
		if (!only_comment_follows(end + 1))
			return settings_refuse_text(cause, start, "text follows the closing quote");
		start++;
	}
	*end = '\0';
	*value = trim(start);
	return 0;
}

/* Finds where the item or the quoted text at start ends, and checks what follows it. */
static int find_end(char *start, char **end, struct settings_cause *cause)
{
	bool quoted = is_one_of(*start, QUOTES);
	char *after;

	*end = quoted ? closing_quote(start, cause) : start + strcspn(start, " ,\"" COMMENT_MARKS);
	if (!*end)
		return -EINVAL;
	after = *end + quoted;
	if (!*after || is_one_of(*after, " ,"))
		return 0;
	if (!is_one_of(*after, COMMENT_MARKS))
		return settings_refuse_text(cause, start, "quotes must enclose a whole item");
	/* In "a;b", "a; b" and "a#b", taking the rest for a comment might lose part of the list. */
	if (only_comment_follows(after + 1) || (*after == '#' && (quoted || after[1] == ' ')))
		return 0;
	return settings_refuse_text(
		cause, start,
		"\"%c\" is ambiguous here; put a comma between items, or a space before a comment",
		*after);
}

int settings_split(char *value, bool blanks_in_items, settings_item_fn *add, void *list,
		   struct settings_cause *cause)
{
	for (bool last = false; !last;) {
		char *start = value + strspn(value, " ,"), *end, *item;
		bool quoted = is_one_of(*start, QUOTES);
		int r;

		if (only_comment_follows(start))
			break;
		r = find_end(start, &end, cause);
		if (r < 0)
			return r;
		last = !quoted && !is_one_of(*end, " ,");
		*end = '\0';
		value = end + 1;

		/* People quote whole lists too. */
		for (start += quoted; (item = strsep(&start, blanks_in_items ? "," : " ,"));) {
			item = trim(item);
			r = *item ? add(item, list, cause) : 0;
			if (r < 0)
				return r;
		}
	}
	return 0;
}

void settings_print_item(const char *item, FILE *out)
{
	const char *quote = strchr(item, '"') ? "'" : "\"";

	if (!strpbrk(item, " " QUOTES COMMENT_MARKS))
		quote = "";
	fprintf(out, "%s%s%s", quote, item, quote);
}
