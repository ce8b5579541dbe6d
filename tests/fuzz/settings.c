/*
 * Settings that are accepted are in range, print as a file that reads back to the same values, and
 * mean the same when Windows saves them. A refusal names a line, and is safe on a terminal.
 */
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "common/text.h"
#include "common/timespan.h"
#include "common/util.h"
#include "settings/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_refusal(int r, char *error)
{
	char escaped[TEXT_ESCAPED_SIZE(SETTINGS_MESSAGE_SIZE)];

	assert(r == -EINVAL && *error == ':' && strtol(error + 1, NULL, 10) > 0);
	for (char *p = error; (p = strchr(p, '\\'));)
		*p = '/';
	text_escape(escaped, sizeof(escaped), error, strlen(error));
	assert(strcmp(escaped, error) == 0);
}

static bool is_interval(uint64_t usec)
{
	return usec == USEC_AUTO || (usec >= 10 * USEC_PER_MSEC && usec <= USEC_PER_HOUR);
}

static void check_ranges(const struct settings *s)
{
	for (size_t i = 0; i < LIBRARY_COUNT; i++) {
		const struct spans *spans = &s->timing.spans[i];

		assert(is_interval(spans->interval_usec) && is_interval(spans->run_interval_usec));
		assert(spans->release_after_usec <= 7 * USEC_PER_DAY ||
		       spans->release_after_usec == USEC_NEVER);
	}
	assert(s->flap_limit >= 1 && s->flap_limit <= SETTINGS_FLAP_LIMIT_MAX);
}

/* Returns the settings as they print, or NULL if they are refused. */
static char *reprint(const char *text, size_t length)
{
	AUTO_CLOSE int fd = memfd_create("settings", 0);
	char error[SETTINGS_MESSAGE_SIZE], path[32], *printed = NULL;
	struct settings *s;
	FILE *out;
	int r;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	r = write(fd, text, length) < 0 ? -EIO : settings_load(path, &s, error);
	if (r < 0) {
		check_refusal(r, error + strlen(path));
		return NULL;
	}
	check_ranges(s);
	out = open_memstream(&printed, &length);
	settings_print(s, out);
	fclose(out);
	settings_free(s);
	return printed;
}

static void assert_prints_as(const char *text, size_t length, const char *expected)
{
	AUTO_FREE char *printed = reprint(text, length);

	assert(printed && strcmp(printed, expected) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *printed = reprint((const char *)data, size);
	AUTO_FREE char *saved = NULL;
	size_t length;
	FILE *out;

	if (!printed)
		return 0;
	assert_prints_as(printed, strlen(printed), printed);

	out = open_memstream(&saved, &length);
	fputs("\ufeff\r\n", out);
	for (size_t i = 0; i < size; i++)
		if (data[i] == '\n')
			fputs(" \r\n\t", out);
		else
			fputc(data[i], out);
	fclose(out);
	assert_prints_as(saved, length, printed);
	return 0;
}
