#include "routes/formats/alloc.h"

#include <errno.h>
#include <stdio.h>

void (*alloc_last_words)(void);

void out_of_memory(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	if (alloc_last_words)
		alloc_last_words();
	exit(EXIT_NO_RESULT);
}

void *zeroed(size_t count, size_t size)
{
	return must(calloc(count ? count : 1, size));
}

void *extended(void *p, size_t old_size, size_t new_size, int fill)
{
	char *bytes = must(realloc(p, new_size));

	memset(bytes + old_size, fill, new_size - old_size);
	return bytes;
}

void *with_room(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	return must(reallocarray(array, count ? 2 * count : 1, size));
}
