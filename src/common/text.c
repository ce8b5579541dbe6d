#include "common/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_locale(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

void text_preload(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_locale);
}

/* The C library calls these printable, but they reorder the rest of the line on a terminal. */
static bool changes_direction(wchar_t c)
{
	return c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

/* The length of the printable character at p, or 0 if there is none. */
static size_t printable(const char *p, size_t length, int *columns)
{
	unsigned char first = (unsigned char)*p;
	mbstate_t state = { 0 };
	locale_t previous;
	wchar_t c;
	size_t n;

	*columns = 1;
	if (first < 0x80)
		return first >= ' ' && first != 0x7f && first != '\\';

	text_preload();
	previous = uselocale(utf8);
	n = mbrtowc(&c, p, length, &state);
	if (n > length || !iswprint(c) || changes_direction(c))
		n = 0;
	else
		*columns = wcwidth(c);
	uselocale(previous);
	return n;
}

char *text_escape(char *out, size_t size, const char *bytes, size_t length)
{
	size_t used = 0;

	for (size_t i = 0; i < length;) {
		int columns;
		size_t n = printable(bytes + i, length - i, &columns);

		if (used + (n ? n : 4) >= size)
			break;
		if (n) {
			memcpy(out + used, bytes + i, n);
			used += n;
			i += n;
		} else {
			used += snprintf(out + used, 5, "\\x%02x", (unsigned char)bytes[i++]);
		}
	}
	out[used] = '\0';
	return out;
}

static size_t escape_length(const char *p)
{
	return p[0] == '\\' && p[1] == 'x' && strspn(p + 2, "0123456789abcdef") >= 2 ? 4 : 0;
}

bool text_is_escaped(const char *text)
{
	size_t length = strlen(text), n;
	int columns;

	for (size_t i = 0; i < length; i += n) {
		n = escape_length(text + i) ?: printable(text + i, length - i, &columns);
		if (n == 0)
			return false;
	}
	return true;
}

int text_width(const char *text)
{
	size_t length = strlen(text);
	int total = 0;

	for (size_t i = 0; i < length;) {
		int columns;
		size_t n = printable(text + i, length - i, &columns);

		total += columns;
		i += n ? n : 1;
	}
	return total;
}
