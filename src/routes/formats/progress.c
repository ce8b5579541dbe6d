#include "routes/formats/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "common/timespan.h"

static uint64_t due_usec = USEC_NEVER;
static bool shown;

static uint64_t now_usec(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * USEC_PER_SEC + t.tv_nsec / 1000;
}

void progress_start(void)
{
	if (isatty(STDERR_FILENO))
		due_usec = now_usec() + USEC_PER_SEC;
}

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
	if (due_usec == USEC_NEVER || now_usec() < due_usec)
		return;
	due_usec = now_usec() + 200 * USEC_PER_MSEC;
	shown = true;
	if (total)
		fprintf(stderr, "\r%s: %u%%\033[K", activity, (unsigned)(100 * done / total));
	else
		fprintf(stderr, "\r%s\033[K", activity);
}

void progress_clear(void)
{
	if (shown)
		fputs("\r\033[K", stderr);
	shown = false;
}
