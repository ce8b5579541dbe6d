#include "routes/formats/scan.h"

const uint8_t scan_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
	12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

const char *scan_find(const struct scan *s, const char *text)
{
	return memmem(s->at, s->end - s->at, text, strlen(text));
}

/* Moves past the bytes in a range, and the one that follows them. */
static void skip_through(struct scan *s, unsigned low, unsigned high)
{
	while (!scan_done(s) && (uint8_t)*s->at >= low && (uint8_t)*s->at <= high)
		s->at++;
	s->at += !scan_done(s);
}

void scan_terminal_codes(struct scan *s)
{
	for (;;) {
		if (scan_text(s, "\033[")) {
			skip_through(s, ' ', '?');
		} else if (scan_text(s, "\033]") || scan_text(s, "\033k")) {
			/* A window's title ends with BEL, or with ESC and a backslash. */
			skip_through(s, ' ', UINT8_MAX);
			scan_text(s, "\\");
		} else if (scan_text(s, "\033")) {
			skip_through(s, ' ', '/');
		} else if (!scan_text(s, "\r")) {
			return;
		}
		scan_blanks(s);
	}
}
