/* Allocation for a program that runs once: without memory there is no verdict, so it exits. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_NO_VERDICT 2

static inline void *must(void *p)
{
	if (!p) {
		fputs("psm-quiesce-routes: out of memory\n", stderr);
		exit(EXIT_NO_VERDICT);
	}
	return p;
}

static inline void *zeroed(size_t count, size_t size)
{
	return must(calloc(count ? count : 1, size));
}

/* Lengthens an array of bytes, and fills the new part. */
static inline void *extended(void *p, size_t old_size, size_t new_size, int fill)
{
	char *bytes = must(realloc(p, new_size));

	memset(bytes + old_size, fill, new_size - old_size);
	return bytes;
}

/* Makes room for one more element. The capacity is implied: the next power of two. */
static inline void *with_room(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	return must(reallocarray(array, count ? 2 * count : 1, size));
}

#define APPEND(array, count, ...)                                                    \
	do {                                                                         \
		(array) = with_room((array), (count), sizeof(__typeof__(*(array)))); \
		(array)[(count)++] = __VA_ARGS__;                                    \
	} while (0)
