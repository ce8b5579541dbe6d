/* Allocation for programs that run once: without memory there is no result, so they exit. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define EXIT_NO_RESULT 2

/* If set, it is called before the exit, to add to the message. It must allocate nothing. */
extern void (*alloc_last_words)(void);

_Noreturn void out_of_memory(void);

static inline void *must(void *p)
{
	if (!p)
		out_of_memory();
	return p;
}

void *zeroed(size_t count, size_t size);

/* Lengthens an array of bytes, and fills the new part. */
void *extended(void *p, size_t old_size, size_t new_size, int fill);

/* Makes room for one more element. The capacity is implied: the next power of two. */
void *with_room(void *array, size_t count, size_t size);

#define APPEND(array, count, ...)                                                    \
	do {                                                                         \
		(array) = with_room((array), (count), sizeof(__typeof__(*(array)))); \
		(array)[(count)++] = __VA_ARGS__;                                    \
	} while (0)
