#include "routes/formats/input.h"

#include "common/text.h"
#include "routes/formats/alloc.h"
#include "routes/formats/progress.h"

/* Small enough to stay in the cache between the kernel's copy and the parser. */
#define BLOCK_SIZE 65536

void input_begin(struct input *in)
{
	in->next = in->filled = in->buffer = must(malloc(INPUT_LINE_MAX + BLOCK_SIZE));
}

void input_end(struct input *in)
{
	free(in->buffer);
}

/* Names the likely reason why a file is not plain text, from its first block. */
static const char *obstacle(const struct scan *s)
{
	if (scan_starts(s, "\xff\xfe") || scan_starts(s, "\xfe\xff"))
		return "the file is UTF-16; convert it with iconv -f UTF-16 -t UTF-8";
	if (scan_starts(s, "\x1f\x8b") || scan_starts(s, "\3757zXZ") || scan_starts(s, "BZh") ||
	    scan_starts(s, "\x28\xb5\x2f\xfd"))
		return "the file is compressed; unpack it first";
	if (!scan_find(s, "\n") && scan_find(s, "\r") && scan_find(s, "\r") < s->end - 1)
		return "the lines end in carriage returns alone; convert them with tr '\\r' '\\n'";
	return NULL;
}

int input_refill(struct input *in, const char **end)
{
	do {
		size_t kept = in->filled - in->next, got;

		if (kept > INPUT_LINE_MAX)
			return input_fail(in, "the line is longer than %d bytes", INPUT_LINE_MAX);
		memmove(in->buffer, in->next, kept);
		got = fread(in->buffer + kept, 1, BLOCK_SIZE, in->file);
		if (ferror(in->file))
			return remarks_error(in->remarks, in->name, "%s", strerror(errno));
		in->next = in->buffer;
		in->filled = in->buffer + kept + got;
		if (!got) {
			in->unterminated |= kept > 0;
			in->number -= !kept;
			*end = in->filled;
			return kept > 0;
		}
		if (!in->offset) {
			struct scan first = { in->next, in->filled };
			const char *cause = obstacle(&first);

			if (cause)
				return input_fail(in, "%s", cause);
			if (scan_starts(&first, "\xef\xbb\xbf"))
				in->next += 3;
		}
		in->offset += got;
		progress_show(in->activity, in->offset, in->size);
		*end = memchr(in->next, '\n', in->filled - in->next);
	} while (!*end);
	return 1;
}

void input_remark(struct input *in, enum remark_kind kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	remarks_addv(in->remarks, kind, in->name, in->number, format, args);
	va_end(args);
}

int input_fail(struct input *in, const char *format, ...)
{
	va_list args;

	if (in->unterminated && in->understood) {
		in->cut = true;
		input_remark(in, in->flaw,
			     "the file is cut short in mid-line, with no newline; it may have been "
			     "read during a rewrite");
		return -EINVAL;
	}
	va_start(args, format);
	remarks_addv(in->remarks, REMARK_ERROR, in->name, in->number, format, args);
	va_end(args);
	return -EINVAL;
}

const char *input_excerpt(struct scan s, char out[static INPUT_EXCERPT_SIZE])
{
	return text_escape(out, INPUT_EXCERPT_SIZE, s.at, s.end - s.at);
}

int input_reject(struct input *in)
{
	char text[INPUT_EXCERPT_SIZE];

	input_excerpt(in->line, text);
	if (scan_ends(&in->line, "^C"))
		return input_fail(in, "the capture was cut short by Ctrl-C: %s", text);
	return input_fail(in, "not a line of %s: %s", in->content, text);
}

int input_opens_with(struct input *in, const char *text)
{
	const char *end;
	int r;

	in->number = 1;
	r = input_refill(in, &end);
	in->number = 0;
	return r < 0 ? r : scan_find(&(struct scan){ in->next, in->filled }, text) != NULL;
}
