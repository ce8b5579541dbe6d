/*
 * A whole check and its reports. Form feeds divide the input into the files whose roles are
 * named in FUZZ_ROLES, in order; a ring of three switches fills in for the topology and the tables.
 */
#include <assert.h>

#include "routes/formats/alloc.h"
#include "routes/report/report.h"

#ifndef FUZZ_ROLES
#define FUZZ_ROLES "topology unicast"
#endif

static const char *const standing[ROLE_COUNT] = {
	[ROLE_TOPOLOGY] = "SW 1 1 0x1 4x QDR - SW 2 2 0x2 ( 'a' - 'b' )\n"
			  "SW 2 1 0x2 4x QDR - SW 3 2 0x3 ( 'b' - 'c' )\n"
			  "SW 3 1 0x3 4x QDR - SW 1 2 0x1 ( 'c' - 'a' )\n"
			  "SW 1 3 0x1 4x QDR - CA 4 1 0x4 ( 'a' - 'x' )\n"
			  "SW 2 3 0x2 4x QDR - CA 6 1 0x6 ( 'b' - 'y' )\n"
			  "SW 3 3 0x3 4x QDR - CA 8 1 0x8 ( 'c' - 'z' )\n"
			  "SW 3 254 0x3 4x QDR 'c'\n",
	[ROLE_UNICAST] = "dump_ucast_routes: Switch 0x1\n0x4 : 3\n0x6 : 1\n0x8 : 1\n"
			 "dump_ucast_routes: Switch 0x2\n0x4 : 1\n0x6 : 3\n0x8 : 1\n"
			 "dump_ucast_routes: Switch 0x3\n0x4 : 1\n0x6 : 1\n0x8 : 3\n",
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void give(struct check *c, enum role role, const char *text, size_t length)
{
	c->dumps[role].file = must(fmemopen((void *)text, length, "r"));
	c->dumps[role].name = must(strdup(check_roles[role].key));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct check c = { .lmc = -1, .with_multicast = true, .routing.all_paths = size % 2 };
	const char *at = (const char *)data, *end = at + size;
	AUTO_FCLOSE FILE *out = must(fopen("/dev/null", "we"));

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		bool fuzzed = strstr(FUZZ_ROLES, check_roles[role].key);
		const char *stop = fuzzed ? memchr(at, '\f', end - at) : NULL;
		size_t length = fuzzed ? (stop ? stop : end) - at : 0;

		if (length)
			give(&c, role, at, length);
		else if (standing[role])
			give(&c, role, standing[role], strlen(standing[role]));
		at += length + (stop != NULL);
	}

	if (check_run(&c) < 0) {
		report_json_error(out, remarks_find(&c.remarks, REMARK_ERROR));
	} else {
		assert(!c.graph.unexplained && !remarks_find(&c.remarks, REMARK_ERROR));
		report_text(out, &c);
		report_json(out, &c);
		report_dot(out, &c);
	}
	check_free(&c);
	return 0;
}
