#include "cli/outages/gather.h"

#include <ctype.h>

#include "cli/outages/node-set.h"
#include "common/outage.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

#define BAD_LINES_NAMED 100
#define MESSAGE_LENGTH_MAX 160
#define READ_SIZE (64 * 1024)
#define TOOL "psm-quiesce: "

void gather_init(struct gather *g, struct fleet *fleet)
{
	*g = (struct gather){ fleet, .sources = must(json_object()), must(json_array()) };
}

void gather_begin(struct gather *g, const char *name)
{
	g->file = name;
	g->number = 0;
	g->block[0] = '\0';
	g->place = IN_LINES;
}

static void bad_line(struct gather *g, const char *label, const char *problem)
{
	if (g->bad_count++ < BAD_LINES_NAMED)
		json_array_append_new(g->bad_lines,
				      json_pack("{s:s, s:I, s:s?, s:s}", "file", g->file, "line",
						(json_int_t)g->number, "node",
						label[0] ? label : NULL, "problem", problem));
}

static json_t *source_of(json_t *sources, const char *label)
{
	if (!json_object_get(sources, label))
		json_object_set_new(sources, label, json_object());
	return json_object_get(sources, label);
}

static void note_answer(struct gather *g, const char *label)
{
	if (strcmp(label, g->last_label) == 0)
		return;
	COPY_STRING(g->last_label, label);
	json_object_set_new(source_of(g->sources, label), "answered", json_true());
}

/* The key is "failure" for what means that output is missing, and "said" for any other words. */
static void note_words(struct gather *g, const char *label, const char *key, const char *text)
{
	char *shown = fleet_printable((struct piece){ text, strnlen(text, MESSAGE_LENGTH_MAX) });

	json_object_set_new(source_of(g->sources, label), key, json_string(shown));
	free(shown);
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Passes over blanks, byte order marks and clush's colours. */
static char *skip_decoration(char *p)
{
	for (;;) {
		size_t code = p[0] == '\033' && p[1] == '[' ? 2 + strspn(p + 2, "0123456789;") : 0;

		if (*p == ' ' || *p == '\t')
			p++;
		else if (code && p[code] == 'm')
			p += code + 1;
		else if (*p == '\xef' && starts_with(p, "\ufeff"))
			p += strlen("\ufeff");
		else
			return p;
	}
}

/* The length of the name or set of names at text, as in "n1" or "n[2-3],gpu4". */
static size_t measure_label(const char *text)
{
	size_t length = 0;

	while (isalnum((unsigned char)text[length]) ||
	       (text[length] && strchr("_.-[],@", text[length])))
		length++;
	return length < LINE_NAME_SIZE ? length : 0;
}

/* Takes "n1: " or "n[2-3] (2): " off the front of *text. */
static bool take_label(char **text, char label[static LINE_NAME_SIZE])
{
	size_t length = measure_label(*text);
	char *rest = *text + length;

	if (starts_with(rest, " (") && rest[2 + strspn(rest + 2, "0123456789")] == ')')
		rest = strchr(rest, ')') + 1;
	if (!length || *rest != ':')
		return false;
	*(char *)mempcpy(label, *text, length) = '\0';
	*text = skip_decoration(rest + 1);
	return true;
}

static void take_record(struct gather *g, const char *label, const char *text, size_t length)
{
	struct line *line = &g->reader.line;
	const char *problem = line_read(&g->reader, text, length) ? NULL : g->reader.fault;

	/* Every diskless node may call itself localhost. */
	if (!problem && label[0] && (!line->node.length || starts_with(line->node.at, "localhost")))
		line->node = (struct piece){ label, strlen(label) };
	if (!problem)
		problem = line->node.length ? fleet_add(g->fleet, line) : "\"node\" must be given";
	if (problem)
		bad_line(g, label, problem);
	g->record_count += !problem;
	if (label[0])
		note_answer(g, label);
}

/* A line that is no record: from clush or pdsh, from psm-quiesce, or from ssh or a login script. */
static void take_words(struct gather *g, char *text)
{
	char label[LINE_NAME_SIZE] = "";
	char *rest = text;
	bool labelled = !starts_with(text, TOOL) && take_label(&rest, label);

	if (starts_with(text, "sending signal "))
		return; /* pdsh, after it has told of a timeout */
	if (strcmp(label, "clush") == 0 || starts_with(label, "pdsh@") ||
	    (labelled && starts_with(g->block, "pdsh@"))) {
		if (starts_with(g->block, "pdsh@") || take_label(&rest, label)) {
			if (!json_object_get(source_of(g->sources, label), "failure"))
				note_words(g, label, "failure", rest);
			return;
		}
		labelled = false;
	}
	if (g->block[0] || !labelled) {
		COPY_STRING(label, g->block);
		rest = text;
	}

	if (strcmp(rest, TOOL GATHER_NONE_ON_RECORD) == 0) {
		if (label[0])
			note_answer(g, label);
	} else if (strstr(rest, "\":")) {
		bad_line(g, label,
			 "part of a record; each must be whole on one line, as jq -c prints it");
	} else if (label[0]) {
		note_words(g, label, starts_with(rest, TOOL) ? "failure" : "said", rest);
	} else {
		bad_line(g, "", "not a record; gather with psm-quiesce outages --json");
	}
}

/*
 * clush -b and dshbak put the nodes' names between two rules. Returns whether it was one of those.
 */
static bool take_heading(struct gather *g, const char *text)
{
	bool rule = starts_with(text, "---------------");

	if (rule) {
		g->place = g->place == AFTER_HEADING ? IN_LINES : IN_HEADING;
		return true;
	}
	if (g->place != IN_HEADING || !measure_label(text)) {
		g->place = IN_LINES;
		return false;
	}
	*(char *)mempcpy(g->block, text, measure_label(text)) = '\0';
	g->place = AFTER_HEADING;
	return true;
}

void gather_line(struct gather *g, char *text, size_t length)
{
	char label[LINE_NAME_SIZE], *end = text + length, *rest;

	g->number++;
	if (memchr(text, '\0', length)) {
		bad_line(g, "", "holds a NUL byte; if the file is UTF-16, save it as UTF-8");
		return;
	}
	while (end > text && (end[-1] == '\r' || end[-1] == ' ' || end[-1] == '\t'))
		*--end = '\0';
	rest = text = skip_decoration(text);
	if (!*text || *text == '#' || take_heading(g, text))
		return;
	if (*text == '{')
		take_record(g, g->block, text, end - text);
	else if (take_label(&rest, label) && *rest == '{')
		take_record(g, label, rest, end - rest);
	else
		take_words(g, text);
}

int gather_file(struct gather *g, int fd)
{
	char *buffer = zeroed(OUTAGE_LINE_MAX + READ_SIZE + 1, 1);
	size_t kept = 0;
	ssize_t n;

	while ((n = TEMP_FAILURE_RETRY(read(fd, buffer + kept, READ_SIZE))) > 0) {
		char *line = buffer, *end = buffer + kept + n, *stop;

		for (char *from = buffer + kept; (stop = memchr(from, '\n', end - from));
		     from = line) {
			*stop = '\0';
			gather_line(g, line, stop - line);
			line = stop + 1;
		}
		kept = end - line;
		if (kept > OUTAGE_LINE_MAX)
			break;
		memmove(buffer, line, kept);
	}
	n = n < 0 ? negative_errno() : kept > OUTAGE_LINE_MAX ? -EFBIG : 0;
	if (n == 0 && kept) {
		buffer[kept] = '\0';
		gather_line(g, buffer, kept);
	}
	free(buffer);
	return (int)n;
}

static int by_node(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* The same as g->sources, with each set of nodes taken apart. */
static json_t *sources_by_node(const struct gather *g)
{
	json_t *nodes = must(json_object()), *source, *name;
	const char *label;
	size_t i;

	json_object_foreach(g->sources, label, source) {
		AUTO_JSON json_t *names = node_set_expand(label);

		json_array_foreach(names, i, name)
			json_object_update(source_of(nodes, json_string_value(name)), source);
	}
	return nodes;
}

json_t *gather_describe(const struct gather *g)
{
	AUTO_JSON json_t *nodes = sources_by_node(g);
	const char **names = zeroed(json_object_size(nodes) + 1, sizeof(*names)), *name;
	json_t *silent = json_array(), *incomplete = json_array(), *source;
	size_t count = 0;

	json_object_foreach(nodes, name, source)
		names[count++] = name;
	qsort(names, count, sizeof(*names), by_node);
	for (size_t i = 0; i < count; i++) {
		const json_t *node = json_object_get(nodes, names[i]);
		const char *failure = json_text(node, "failure"), *said = json_text(node, "said");

		if (!json_flag(node, "answered"))
			json_array_append_new(
				silent,
				json_pack("{s:s, s:s}", "node", names[i], "problem",
					  said[0] && !starts_with(failure, TOOL) ? said : failure));
		else if (failure[0])
			json_array_append_new(incomplete, json_pack("{s:s, s:s}", "node", names[i],
								    "problem", failure));
	}
	free(names);
	return json_pack("{s:I, s:I, s:I, s:O, s:I, s:o, s:o}", "records",
			 (json_int_t)g->record_count, "repeated",
			 (json_int_t)(g->fleet->outage_count - g->fleet->distinct_count),
			 "bad_line_count", (json_int_t)g->bad_count, "bad_lines", g->bad_lines,
			 "nodes_answered", (json_int_t)(count - json_array_size(silent)),
			 "gave_nothing", silent, "incomplete", incomplete);
}

void gather_free(struct gather *g)
{
	line_reader_free(&g->reader);
	json_decref(g->sources);
	json_decref(g->bad_lines);
}
