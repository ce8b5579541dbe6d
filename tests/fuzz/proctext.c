/* Neither parser reads past its text, and a status reads the same however the reads divide it. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "common/proctext.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_stat(const char *text, size_t size)
{
	struct proc_stat whole, cut;
	int r = proctext_stat(text, size, &whole);

	assert(r == 0 || r == -EBADMSG);
	if (r < 0)
		return;
	assert(memchr(whole.name, '\0', sizeof(whole.name)));
	/* Cut anywhere after the name, it is refused or gives the same start time. */
	for (size_t n = size; text[n - 1] != ')' && size - n < 256; n--)
		assert(proctext_stat(text, n, &cut) < 0 || cut.start_ticks == whole.start_ticks);
}

static void check_status(const char *text, size_t size)
{
	struct proc_status whole = { 0 }, parts = { 0 };
	size_t used = proctext_status(text, size, &whole), at = 0;

	assert(used <= size && (used == 0 || text[used - 1] == '\n'));
	assert(!whole.complete || whole.state);
	for (size_t end = 0; end < size; end += 1 + (unsigned char)text[end] % 32)
		at += proctext_status(text + at, end - at, &parts);
	at += proctext_status(text + at, size - at, &parts);

	assert(at == used && parts.complete == whole.complete && parts.state == whole.state);
	assert(parts.process == whole.process && parts.uid == whole.uid);
	assert(parts.traced == whole.traced && parts.thread_pending == whole.thread_pending);
	assert(parts.shared_pending == whole.shared_pending);
	assert(parts.blocked == whole.blocked && parts.caught == whole.caught);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_stat((const char *)data, size);
	check_status((const char *)data, size);
	return 0;
}
