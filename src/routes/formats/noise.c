#include "routes/formats/noise.h"

/* Enough for a capture that has the largest topology before its tables. */
#define LEADING_STRAYS_MAX 1000000

/* Attributes that discovery asks for, and can do without. */
#define ATTRIBUTE_NODE_DESCRIPTION 0x10
#define ATTRIBUTE_SWITCH_INFO 0x12
#define ATTRIBUTE_VENDOR_FIRST 0xff00

static const char *find_any(const struct scan *s, const char *const *texts)
{
	const char *found = NULL;

	for (; *texts && !found; texts++)
		found = scan_find(s, *texts);
	return found;
}

/* "src/query_smp.c:197; ", with which the discovery library starts its errors. */
static bool is_from_discovery(struct scan s)
{
	uint64_t line;

	return scan_past(&s, ".c:") && scan_decimal(&s, &line) && scan_text(&s, ";");
}

static bool leaves_discovery_whole(const struct input *in, struct scan s)
{
	uint64_t attribute;

	if (!scan_past(&s, " Attr ") || !scan_0x(&s, &attribute))
		return false;
	/* Without SwitchInfo, dump_fts takes the switch's table to be empty. */
	return attribute == ATTRIBUTE_NODE_DESCRIPTION || attribute >= ATTRIBUTE_VENDOR_FIRST ||
	       (attribute == ATTRIBUTE_SWITCH_INFO && in->is_topology);
}

/* Eight groups of four digits, as ibroute prints an answer that it did not get. */
static bool is_hex_dump(struct scan s)
{
	unsigned groups = 0;
	uint64_t value;

	if ((size_t)(s.end - s.at) != 8 * strlen("0000 ") - 1)
		return scan_text(&s, "nodeinfo") && scan_done(&s);
	while (scan_hex(&s, &value))
		groups++;
	return groups == 8 && scan_done(&s);
}

/* A message starts its line, or follows the name of a program or of a source file. */
static bool starts_line(struct scan s, const char *message)
{
	return message == s.at || (!scan_starts(&s, "0x") && !memchr(s.at, ' ', message - s.at));
}

int noise_message(struct input *in, struct scan s)
{
	static const char *const tags[] = { "SubnGet(",
					    "ibwarn: ", "ibpanic: ", ": iberror: ", NULL };
	static const char *const failures[] = { "fail",     "timed out", "timeout", "can't",
						"skipping", "iberror",   "ibpanic", NULL };
	bool discovery = is_from_discovery(s), matters = in->flaw != REMARK_NOTE;
	const char *tag = discovery ? scan_find(&s, ".c:") : find_any(&s, tags);
	bool failed = discovery ? !leaves_discovery_whole(in, s) : tag && find_any(&s, failures);
	/* Once a prompt has followed the topology, a failure is that of another command. */
	bool discovering = in->is_topology && !(in->understood && in->stray_line);
	char text[INPUT_EXCERPT_SIZE];

	if (!tag && !is_hex_dump(s))
		return 0;
	if (tag && scan_starts(&(struct scan){ tag, s.end }, "SubnGet(") && matters) {
		input_remark(
			in, REMARK_ERROR,
			"a table could not be read from its switch, so what the file gives for "
			"it is not real; capture it again. The tool reported: %s",
			input_excerpt((struct scan){ tag, s.end }, text));
		return -EINVAL;
	}
	if (tag && !starts_line(s, tag)) {
		input_remark(
			in, REMARK_ERROR,
			"the tool's error message broke into a line of data; capture it again. "
			"The message is: %s",
			input_excerpt((struct scan){ tag, s.end }, text));
		return -EINVAL;
	}

	if (failed)
		in->failure_line = in->number;
	if (failed && matters && (discovery || discovering))
		input_remark(
			in, REMARK_GAP,
			"discovery failed part of the way, so some of the fabric may be missing "
			"from this file. The tool reported: %s",
			input_excerpt(s, text));
	else
		input_remark(in, REMARK_NOTE, "the tool that made this dump reported: %s",
			     input_excerpt(s, text));
	return INPUT_NOISE;
}

int noise_rejoin(struct input *in, struct scan *s, char buffer[static NOISE_REJOINED_SIZE])
{
	struct scan rest = { scan_find(s, "ibwarn: ["), s->end };
	size_t length;
	int r;

	if (!rest.at)
		return 0;
	length = rest.at - s->at;
	memcpy(buffer, s->at, length);
	while ((r = noise_message(in, rest)) == INPUT_NOISE) {
		r = input_next(in);
		if (r == 0)
			return input_fail(in,
					  "the file is cut short: the tool's error message broke "
					  "into a line of data, and the rest is missing");
		if (r < 0)
			return r;
		rest = in->line;
	}
	if (r < 0)
		return r;
	memcpy(buffer + length, rest.at, rest.end - rest.at);
	*s = (struct scan){ buffer, buffer + length + (rest.end - rest.at) };
	while (is_blank(s->end[-1]))
		s->end--;
	return 0;
}

static bool has_marks(const struct input *in, struct scan s, const struct marks *marks)
{
	size_t length = s.end - s.at;

	for (const char *const *start = marks->starts; *start; start++)
		if (scan_starts(&s, *start) ||
		    (in->unterminated && length < strlen(*start) && !memcmp(s.at, *start, length)))
			return true;
	return find_any(&s, marks->anywhere) || memchr(s.at, '\0', length);
}

int noise_line(struct input *in, struct scan s, const struct marks *marks)
{
	int r = noise_message(in, s);

	if (r != 0)
		return r;
	if (has_marks(in, s, marks))
		return input_reject(in);
	if (!in->stray_line) {
		in->stray_line = in->number;
		input_excerpt(s, in->stray_text);
	}
	if (!in->understood && in->number - in->stray_line >= LEADING_STRAYS_MAX)
		return noise_forbid(in);
	input_remark(in, REMARK_NOTE, "a line that is not data was passed over: %s",
		     in->stray_text);
	return INPUT_NOISE;
}

int noise_forbid(struct input *in)
{
	if (!in->stray_line)
		return 0;
	in->number = in->stray_line;
	input_remark(in, REMARK_ERROR, "not a line of %s: %s", in->content, in->stray_text);
	return -EINVAL;
}
