/* Promise 5: events prompt, and the state decides. */
#include "core-rig.h"

static void stale_error(void)
{
	port_event(0, true);
	elapse(0);
	port_reads(0, PORT_ACTIVE);
}

static void a_leftover_error_starts_no_loop_on_a_good_link(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	for (int i = 0; i < 100; i++) {
		stale_error();
		assert_false(stopped(r));
		elapse(5 * SEC);
	}
	assert_int_equal(r->stops, 1);
	assert_int_equal(rig.stale_errors, 1);
	port_down(0);
	assert_true(stopped(r));
}

static void a_requested_stop_is_confirmed_or_reported_within_a_bound(void **state)
{
	struct rig_rank *frozen = add_rank(A, 1);

	for (int i = 1; i < RIG_RANKS; i++)
		add_rank(A, 1);
	frozen->task.freezer = FROZEN_V2;
	port_down(0);
	elapse(900 * MS);
	assert_int_equal(rig.moves[MOVE_NOT_STOPPED], 0);
	for (int i = 1; i < RIG_RANKS; i++)
		assert_int_equal(rig.core->ranks[i].sigstop.state, SIGSTOP_STOPPED);
	elapse(200 * MS);
	assert_int_equal(rig.moves[MOVE_NOT_STOPPED], 1);
	elapse(10 * SEC);
	assert_int_equal(rig.moves[MOVE_NOT_STOPPED], 1);
}

static void a_requested_resume_is_confirmed_too(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	elapse(SEC);
	port_up(0);
	someone_sends(r, SIGSTOP);
	elapse(100 * MS);
	assert_int_equal(rig.moves[MOVE_NOT_RUNNING], 1);
}

static void a_reset_faster_than_the_watcher_is_noticed(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	core_port_read_lid(rig.core, 0, 7, rig.now_usec);
	port_event(0, true);
	port_up(0);
	core_port_read_lid(rig.core, 0, 8, rig.now_usec);
	assert_int_equal(rig.bounces, 1); /* the new LID is of the same bounce */

	core_port_read_lid(rig.core, 0, 9, rig.now_usec);
	assert_true(rig.bounces == 2 && rig.news.new_lid);
	assert_int_equal(r->stops, 0);
}

static void an_error_that_never_comes_is_not_needed(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_reads(0, PORT_DOWN);
	assert_true(stopped(r) && core_in_outage(rig.core));
	elapse(3 * SEC);
	port_reads(0, PORT_ACTIVE);
	assert_false(stopped(r) || core_in_outage(rig.core));
	assert_int_equal(rig.news.outage_length_usec, 3 * SEC);
}

static void an_error_that_comes_after_the_outage_stops_nobody(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_reads(0, PORT_DOWN);
	elapse(3 * SEC);
	port_reads(0, PORT_ACTIVE);
	elapse(40 * SEC);
	stale_error();
	port_up(0);
	assert_int_equal(r->stops, 1);
	assert_int_equal(rig.bounces + rig.stale_errors, 0);
}

static void duplicate_errors_do_not_extend_a_stop(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	for (int i = 0; i < 10; i++) {
		port_down(0);
		elapse(SEC);
	}
	assert_stopped_for(r, 3 * SEC);
	assert_int_equal(r->stops, 1);
}

static void a_queue_of_thousands_is_judged_by_its_end(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	for (int i = 0; i < 10000; i++)
		port_event(0, i % 2 == 0);
	elapse(0);
	port_reads(0, PORT_ACTIVE);
	assert_int_equal(r->stops, 0);
	assert_int_equal(rig.bounces, 5000);
}

static void a_stale_active_event_resumes_nobody(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	port_event(0, false);
	elapse(0);
	port_reads(0, PORT_DOWN);
	assert_int_equal(r->conts, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(a_leftover_error_starts_no_loop_on_a_good_link),
		STORY(a_requested_stop_is_confirmed_or_reported_within_a_bound),
		STORY(a_requested_resume_is_confirmed_too),
		STORY(a_reset_faster_than_the_watcher_is_noticed),
		STORY(an_error_that_never_comes_is_not_needed),
		STORY(an_error_that_comes_after_the_outage_stops_nobody),
		STORY(duplicate_errors_do_not_extend_a_stop),
		STORY(a_queue_of_thousands_is_judged_by_its_end),
		STORY(a_stale_active_event_resumes_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
