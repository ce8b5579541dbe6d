/* Untrusted bytes (process names, job IDs, node descriptions) as text that is safe anywhere. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Room for the escaped form of n bytes. */
#define TEXT_ESCAPED_SIZE(n) (4 * (n) + 1)

/*
 * Writes valid UTF-8 with no control character: printable characters stay as they are, and every
 * other byte, like the backslash, becomes \xNN. Output that does not fit ends at a whole
 * character. Returns out.
 */
char *text_escape(char *out, size_t size, const char *bytes, size_t length);

/* Whether text could have come from text_escape(), and so is safe as it stands. */
bool text_is_escaped(const char *text);

/* The columns that escaped text takes on a terminal. */
int text_width(const char *text);

/* Loads the character tables now, for a program that may not read files later. */
void text_preload(void);

static inline const char *plural(long long count)
{
	return count == 1 ? "" : "s";
}
