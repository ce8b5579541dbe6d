/*
 * The scanner and jansson agree on every line. Whatever is gathered, and whatever the topology, the
 * report is valid JSON in which every string is safe on a terminal.
 */
#include <assert.h>
#include <string.h>

#include "cli/outages/cabling.h"
#include "cli/outages/gather.h"
#include "cli/outages/summary.h"
#include "common/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same_text(struct piece a, struct piece b)
{
	return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

static void assert_same(const struct line *a, const struct line *b)
{
	assert(same_text(a->node, b->node) && same_text(a->port, b->port) && a->guid == b->guid);
	assert(a->start_msec == b->start_msec && a->seconds == b->seconds && a->count == b->count);
	assert(a->kind == b->kind && a->ending == b->ending && a->observed == b->observed);
	assert(a->came_back_slower == b->came_back_slower && a->job_count == b->job_count);
	for (size_t i = 0; i < a->job_count; i++) {
		const struct line_job *x = &a->jobs[i], *y = &b->jobs[i];

		assert(same_text(x->id, y->id) && x->nodes == y->nodes && x->exited == y->exited);
		assert(x->seconds_before == y->seconds_before && x->has_limit == y->has_limit);
		assert(x->seconds_affected == y->seconds_affected &&
		       x->seconds_stopped == y->seconds_stopped);
	}
}

static void compare_readers(const char *text)
{
	struct line_reader fast = { 0 }, slow = { .never_scan = true };
	bool scanned = line_read(&fast, text, strlen(text));

	if (line_read(&slow, text, strlen(text))) {
		assert(scanned);
		assert_same(&fast.line, &slow.line);
	} else {
		/* The scanner does not mind if a member that it does not use is there twice. */
		assert(!scanned || strstr(slow.fault, "duplicate"));
	}
	line_reader_free(&fast);
	line_reader_free(&slow);
}

static void check_summary(const struct gather *g, const json_t *cabling)
{
	AUTO_JSON json_t *summary = summary_make(g, cabling);
	char *text;

	assert(json_object_get(summary, "input"));
	assert(json_count(json_object_get(summary, "jobs"), "exited") <=
	       json_count(json_object_get(summary, "jobs"), "affected"));
	text = json_dumps(summary, JSON_FLAGS);
	assert(text && !strstr(text, "\\u001B") && !strchr(text, 0x7f));
	free(text);
}

/* A form feed parts the records from the topology. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size), *topology = text,
	     *rest = strsep(&topology, "\f");
	AUTO_FCLOSE FILE *file =
		topology && *topology ? fmemopen(topology, strlen(topology), "r") : NULL;
	AUTO_JSON json_t *cabling = file ? cabling_read(file, "topology") : NULL;
	struct gather gather;
	struct fleet fleet;

	fleet_init(&fleet, 0);
	gather_init(&gather, &fleet);
	gather_begin(&gather, "file");
	for (char *line; (line = strsep(&rest, "\n"));) {
		compare_readers(strchrnul(line, '{'));
		gather_line(&gather, line, strlen(line));
	}
	check_summary(&gather, cabling);
	gather_free(&gather);
	fleet_free(&fleet);
	free(text);
	return 0;
}
