/* An OPX rank runs until it has looked at its link: finding the page, and the core's part. */
#include "core-rig.h"
#include "discover/watchpoints.h"

static const struct rank_traits opx = { .library = LIBRARY_OPX };

/* As the daemon does twice a second, while its watchpoints count no read. */
static void has_not_looked_for(const struct rig_rank *r, uint64_t span_usec)
{
	for (; span_usec; span_usec -= 500 * MS) {
		elapse(500 * MS);
		core_rank_prolong_glance(rig.core, r - rig.ranks, r->place.pid, rig.now_usec);
	}
}

static void the_status_page_is_found_under_old_and_new_drivers(void **state)
{
	static const struct {
		const char *line;
		uint64_t address;
	} cases[] = {
		{ "7f10000-7f11000 r--s 00000000 00:05 9    /dev/hfi1_0", 0x7f10008 },
		{ "7f10000-7f11000 r--s dabbad0008090000 00:05 9 /dev/hfi1_1", 0x7f10008 },
		{ "7f10000-7f11000 r--s dabbad0003090000 00:05 9 /dev/hfi1_0", 0 }, /* credits */
		{ "7f10000-7f11000 r--s ffffb1c2c0a4d000 00:05 9 /dev/hfi1_0", 0 }, /* events */
		{ "7f10000-7f11000 rw-s 00000000 00:05 9 /dev/hfi1_0", 0 },         /* registers */
		{ "7f10000-7f50000 r--s 00000000 00:05 9 /dev/hfi1_0", 0 },         /* headers */
		{ "7f10000-7f11000 r--s 00000000 00:05 9 /home/hfi1_0/data", 0 },
		{ "7f10000-7f11000 r--s 00000000 00:00 0", 0 },
		{ "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(watchpoints_address(cases[i].line), cases[i].address);
}

static void a_rank_that_looks_late_is_stopped_late_and_then_held(void **state)
{
	struct rig_rank *r = add_rank_with(A, 0, opx);

	port_down(0);
	has_not_looked_for(r, 200 * SEC);
	assert_int_equal(r->stops, 0);
	assert_runs_for(r, 5 * SEC);
	assert_stopped_for(r, 695 * SEC);
}

static void a_rank_that_looks_early_is_stopped_at_the_usual_time(void **state)
{
	struct rig_rank *r = add_rank_with(A, 0, opx);

	port_down(0);
	has_not_looked_for(r, 20 * SEC);
	assert_runs_for(r, 40 * SEC);
}

static void a_hold_waits_for_the_look(void **state)
{
	struct rig_rank *r = add_rank_with(A, 0, opx);

	core_hold(rig.core, WHOLE_NODE, USEC_NEVER);
	elapse(SEC);
	port_down(0);
	has_not_looked_for(r, 20 * SEC);
	assert_runs_for(r, 5 * SEC);
}

static void a_restart_keeps_the_glance(void **state)
{
	struct rig_rank *r = add_rank_with(A, 0, opx);

	port_down(0);
	has_not_looked_for(r, 80 * SEC);
	restart(SEC, false);
	has_not_looked_for(r, 20 * SEC);
	assert_int_equal(r->stops, 0);
}

/* A stopped rank reads nothing, and past its limit a SIGCONT would kill it. */
static void no_report_resumes_a_stopped_rank(void **state)
{
	struct rig_rank *r = add_rank_with(A, 0, opx);

	port_down(0);
	elapse(90 * SEC);
	has_not_looked_for(r, 20 * SEC);
	assert_true(stopped(r));
	assert_int_equal(r->conts, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_status_page_is_found_under_old_and_new_drivers),
		STORY(a_rank_that_looks_late_is_stopped_late_and_then_held),
		STORY(a_rank_that_looks_early_is_stopped_at_the_usual_time),
		STORY(a_hold_waits_for_the_look),
		STORY(a_restart_keeps_the_glance),
		STORY(no_report_resumes_a_stopped_rank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
