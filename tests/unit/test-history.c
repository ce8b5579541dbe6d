#include <string.h>

#include "unit/records-rig.h"

static struct history *const history = &rig.records.events.history;

static void emit(enum event_kind kind, unsigned times)
{
	for (unsigned n = 0; n < times; n++)
		events_emit(&rig.records.events, kind, rig.now_usec, NULL, "number %u", n);
}

static void begin_outage(void)
{
	rig_port_down(0);
	rig_job(0, CAUSE_LINK, true);
}

static void a_long_outage_keeps_its_start_and_its_end(void **state)
{
	AUTO_JSON json_t *timeline = NULL;
	unsigned omitted;

	begin_outage();
	emit(EVENT_STOP, 3000);
	emit(EVENT_RELOAD, 3000);
	rig_port_up(0, SEC);
	timeline = history_timeline(history, (struct history_view){ 0 }, &omitted);

	assert_int_equal(history->count, HISTORY_SIZE);
	assert_int_equal(json_array_size(timeline), 12);
	assert_string_equal(json_text(json_array_get(timeline, 0), "event"), "port-down");
	assert_string_equal(json_text(json_array_get(timeline, 1), "message"), "number 0");
	assert_true(json_flag(json_array_get(timeline, 4), "after_gap"));
	assert_string_equal(json_text(json_array_get(timeline, 10), "message"), "number 2999");
	assert_string_equal(json_text(json_array_get(timeline, 11), "event"), "port-active");
}

static void a_drop_begins_a_timeline_only_if_no_job_is_affected(void **state)
{
	begin_outage();
	rig_port_down(1);
	assert_int_equal(history->outage, 1);
	rig_job_clear(0);
	rig_port_up(1, SEC);
	rig_port_down(1);
	assert_int_equal(history->outage, 2);
}

static void a_user_sees_the_ports_and_no_other_job(void **state)
{
	AUTO_JSON json_t *own = json_pack("[s]", "mine");
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	rig_port_down(0);
	events_emit(&rig.records.events, EVENT_STOP, rig.now_usec,
		    json_pack("{s:[s, s]}", "jobs", "other", "mine"), "both");
	events_emit(&rig.records.events, EVENT_HOLD, rig.now_usec,
		    json_pack("{s:s}", "job", "other"), "other");
	history_print(history, (struct history_view){ .own = own }, true, out);
	fclose(out);

	assert_non_null(strstr(text, "left Active"));
	assert_non_null(strstr(text, "\"jobs\":[\"mine\"]"));
	assert_null(strstr(text, "other"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(a_long_outage_keeps_its_start_and_its_end),
		RECORDS_TEST(a_drop_begins_a_timeline_only_if_no_job_is_affected),
		RECORDS_TEST(a_user_sees_the_ports_and_no_other_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
