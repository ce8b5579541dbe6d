/*
 * A cursor over one line, which may hold any byte. A scan_ function that matches moves past the
 * match and the blanks after it; one that does not match moves nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct scan {
	const char *at, *end;
};

/* One more than the value of a hexadecimal digit; 0 for any other byte. */
extern const uint8_t scan_digits[256];

static inline bool scan_done(const struct scan *s)
{
	return s->at == s->end;
}

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

static inline void scan_blanks(struct scan *s)
{
	while (s->at < s->end && is_blank(*s->at))
		s->at++;
}

static inline bool scan_starts(const struct scan *s, const char *text)
{
	size_t n = strlen(text);

	return (size_t)(s->end - s->at) >= n && !memcmp(s->at, text, n);
}

static inline bool scan_ends(const struct scan *s, const char *text)
{
	size_t n = strlen(text);

	return (size_t)(s->end - s->at) >= n && !memcmp(s->end - n, text, n);
}

const char *scan_find(const struct scan *s, const char *text);

/* Moves past what a shell sends to its terminal before a command's output. */
void scan_terminal_codes(struct scan *s);

static inline bool scan_skip(struct scan *s, size_t n)
{
	s->at += n;
	scan_blanks(s);
	return true;
}

static inline bool scan_text(struct scan *s, const char *text)
{
	return scan_starts(s, text) && scan_skip(s, strlen(text));
}

/* Moves past the first occurrence of text. */
static inline bool scan_past(struct scan *s, const char *text)
{
	const char *found = scan_find(s, text);

	return found && scan_skip(s, found - s->at + strlen(text));
}

/* Moves past whatever comes before the next blank. */
static inline bool scan_word(struct scan *s)
{
	const char *p = s->at;

	while (p < s->end && !is_blank(*p))
		p++;
	return p > s->at && scan_skip(s, p - s->at);
}

/*
 * Up to 16 digits, which cannot overflow, and then no letter or point that would go on with them.
 */
static inline bool scan_number(struct scan *s, unsigned base, uint64_t *value)
{
	const char *p = s->at;
	uint64_t sum = 0;
	unsigned digit;

	for (; p < s->end && (digit = scan_digits[(uint8_t)*p] - 1U) < base; p++)
		sum = sum * base + digit;
	if (p == s->at || p - s->at > 16)
		return false;
	if (p < s->end && *p != ' ' && ((unsigned)(*p | 0x20) - 'a' < 26 || *p == '.'))
		return false;
	*value = sum;
	return scan_skip(s, p - s->at);
}

static inline bool scan_decimal(struct scan *s, uint64_t *value)
{
	return scan_number(s, 10, value);
}

static inline bool scan_hex(struct scan *s, uint64_t *value)
{
	return scan_number(s, 16, value);
}

static inline bool scan_0x(struct scan *s, uint64_t *value)
{
	struct scan rest = *s;

	if (s->end - s->at < 3 || s->at[0] != '0' || (s->at[1] | 0x20) != 'x')
		return false;
	rest.at += 2;
	if (!scan_hex(&rest, value))
		return false;
	*s = rest;
	return true;
}
