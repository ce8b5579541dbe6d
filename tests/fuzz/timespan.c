/* A span that is accepted prints as text that reads back to the same span. */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/timespan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void assert_reads_as(const char *text, uint64_t expected)
{
	const char *cause;
	uint64_t usec = ~expected;
	int r = timespan_parse(text, &usec, &cause);

	assert(r == 0 && usec == expected);
}

static void check(char *text)
{
	char printed[TIMESPAN_SIZE];
	const char *cause = NULL;
	uint64_t usec;
	int r = timespan_parse(text, &usec, &cause);

	if (r < 0) {
		assert(r == -EINVAL && cause && *cause);
		return;
	}
	assert_reads_as(timespan_format(printed, usec), usec);
	for (char *p = text; *p; p++)
		*p = toupper((unsigned char)*p);
	assert_reads_as(text, usec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);

	check(text);
	free(text);
	return 0;
}
