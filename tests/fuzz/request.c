/* Whatever a client sends is refused with a cause, or is in range and safe to print. */
#include <assert.h>
#include <errno.h>
#include <string.h>

#include "common/json.h"
#include "common/text.h"
#include "control/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void assert_safe(const char *text, size_t size)
{
	AUTO_JSON json_t *as_json = NULL;

	assert(strnlen(text, size) < size && text_is_escaped(text));
	for (const char *p = text; *p; p++)
		assert((unsigned char)*p >= ' ' && *p != 0x7f);
	as_json = json_string(text);
	assert(as_json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *cause = NULL;
	struct request r;

	if (request_parse((const char *)data, size, &r, &cause) < 0) {
		assert(cause && cause[0] && text_is_escaped(cause));
		return 0;
	}
	assert(size <= REQUEST_SIZE_MAX && r.command[0]);
	assert_safe(r.command, sizeof(r.command));
	assert_safe(r.job, sizeof(r.job));
	assert_safe(r.sluid, sizeof(r.sluid));
	assert_safe(r.mode, sizeof(r.mode));
	assert_safe(r.port.device, sizeof(r.port.device));
	assert(!strchr(r.port.device, '/') && r.port.port <= 255);
	assert(r.for_usec <= HOLD_USEC_MAX && r.pid >= 0);
	return 0;
}
