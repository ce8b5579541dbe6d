/* Streams a dump line by line, and ties what is said about it to the file and line. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "routes/formats/remarks.h"
#include "routes/formats/scan.h"

#define INPUT_LINE_MAX 4096
#define INPUT_EXCERPT_SIZE 140

/* From a parser: the line was not data, and has been remarked on. */
#define INPUT_NOISE 1

struct input {
	/* Set by the caller. */
	FILE *file;
	const char *name;    /* escaped */
	const char *content; /* "a unicast table" */
	const char *activity;
	uint64_t size; /* 0 if unknown */
	struct remarks *remarks;
	enum remark_kind flaw; /* what a cut in mid-line, or the like, amounts to in this file */

	char *buffer;
	const char *next, *filled; /* the bytes not yet handed out */
	uint64_t offset;
	struct scan line; /* as in the file; valid until the next is read */
	unsigned long number;
	bool understood;   /* some line was, so this is the right kind of file */
	bool unterminated; /* the line is the last, and has no newline */
	bool cut;
	unsigned long comment_line; /* the last */

	/* See noise.h. */
	bool is_topology;
	unsigned long failure_line; /* the last where a tool reported a failure */
	unsigned long stray_line;   /* the first since the last data, or 0 */
	char stray_text[INPUT_EXCERPT_SIZE];
};

void input_begin(struct input *in);
void input_end(struct input *in);

/*
 * Reads on until a whole line is at in->next. Returns 1 and its end, 0 after the last, or -errno.
 */
int input_refill(struct input *in, const char **end);

/*
 * Rejects the line, and returns -EINVAL. If the file stops in this line, that is the cause given
 * instead, and in->cut is set.
 */
int input_fail(struct input *in, const char *format, ...) PRINTF_LIKE(2, 3);

/* input_fail() for a line of no known form. */
int input_reject(struct input *in);

void input_remark(struct input *in, enum remark_kind kind, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* The start of some text, escaped. Returns out. */
const char *input_excerpt(struct scan s, char out[static INPUT_EXCERPT_SIZE]);

/* Before the first line is read: returns whether the file's first block has the text, or -errno. */
int input_opens_with(struct input *in, const char *text);

/* Returns 1 with in->line set, 0 at the end, or -errno. */
static inline int input_next(struct input *in)
{
	const char *end = memchr(in->next, '\n', in->filled - in->next);

	in->number++;
	if (!end) {
		int r = input_refill(in, &end);

		if (r <= 0)
			return r;
	}
	in->line = (struct scan){ in->next, end };
	in->next = end + !in->unterminated;
	if (end - in->line.at > INPUT_LINE_MAX)
		return input_fail(in, "the line is longer than %d bytes", INPUT_LINE_MAX);
	while (in->line.end > in->line.at && in->line.end[-1] == '\r')
		in->line.end--;
	return 1;
}

/*
 * Gives parse() each line that is neither blank nor a comment, without its outer blanks. Always
 * inlined, so that parse() can be too.
 */
__attribute__((always_inline)) static inline int
input_parse(struct input *in, int (*parse)(void *state, struct scan s), void *state)
{
	int r;

	while ((r = input_next(in)) > 0) {
		struct scan s = in->line;

		scan_blanks(&s);
		if (!scan_done(&s) && (*s.at == '\033' || *s.at == '\r'))
			scan_terminal_codes(&s);
		if (scan_done(&s))
			continue;
		if (*s.at == '#') {
			in->comment_line = in->number;
			continue;
		}
		while (is_blank(s.end[-1]))
			s.end--;
		r = parse(state, s);
		if (r < 0)
			break;
		in->understood |= r != INPUT_NOISE;
	}
	return in->cut && in->flaw != REMARK_ERROR ? 0 : r;
}
