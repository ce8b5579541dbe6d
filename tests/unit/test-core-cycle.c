/* Who is stopped, and when: the cycle, holds, drills and promise 4. */
#include "core-rig.h"

static void an_error_stops_ranks_before_the_port_is_read(void **state)
{
	struct rig_rank *r = add_rank(A, 1), *elsewhere = add_rank(B, 1);

	port_event(0, true);
	elapse(0);
	assert_true(stopped(r));
	assert_int_equal(elsewhere->stops, 0);
}

static void stops_alternate_with_runs_until_active(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	rig.timing.spans[LIBRARY_PSM1].run_interval_usec = 5 * SEC;
	configure(MODE_ENFORCE);
	port_down(0);
	for (int i = 0; i < 3; i++) {
		assert_stopped_for(r, 13 * SEC);
		assert_runs_for(r, 5 * SEC);
	}
	port_up(0);
	assert_false(stopped(r) || r->held);
	elapse(SEC);
	assert_true(core_step(rig.core, rig.now_usec) == USEC_NEVER);
}

static void init_moves_the_deadline_of_a_stop_once(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	elapse(10 * SEC);
	port_reads(0, PORT_INIT);
	elapse(5 * SEC);
	port_reads(0, PORT_ARMED);
	assert_stopped_for(r, 8 * SEC);
	assert_int_equal(r->stops, 1);
}

static void a_link_that_trains_in_circles_cannot_starve_a_job(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	elapse(14 * SEC);
	port_reads(0, PORT_INIT);
	for (int second = 0; second < 26; second++) {
		assert_int_equal(stopped(r), second < 13);
		port_reads(0, PORT_DOWN);
		port_reads(0, PORT_INIT);
		elapse(SEC);
	}
	assert_true(stopped(r));
}

static void hold_after_ends_the_runs_and_release_after_the_stops(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	rig.timing.spans[LIBRARY_PSM1].hold_after_usec = 20 * SEC;
	rig.timing.spans[LIBRARY_PSM1].release_after_usec = 100 * SEC;
	configure(MODE_ENFORCE);
	port_down(0);
	assert_stopped_for(r, 13 * SEC);
	assert_runs_for(r, 7 * SEC);
	assert_stopped_for(r, 80 * SEC);
	port_reads(0, PORT_INIT);
	elapse(1000 * SEC);
	assert_int_equal(r->stops, 2);
	port_up(0);
	elapse(13 * SEC);
	port_down(0);
	assert_stopped_for(r, 13 * SEC);
}

static void a_rank_waits_for_all_its_rails_and_no_uncabled_port(void **state)
{
	struct rig_rank *r = add_rank(A | B | UNCABLED, 1);

	assert_false(stopped(r) || core_in_outage(rig.core));
	port_down(0);
	elapse(5 * SEC);
	port_down(1);
	port_up(0);
	assert_stopped_for(r, 8 * SEC); /* the second port has not extended it */
	assert_runs_for(r, 13 * SEC);
	port_up(1);
	assert_false(stopped(r));
}

static void a_rail_that_died_before_a_rank_was_born_does_not_stop_it(void **state)
{
	port_down(1);
	elapse(SEC);
	assert_false(stopped(add_rank(A | B, 1)));
}

static void nor_does_one_that_is_found_dead_only_at_its_birth(void **state)
{
	port_reads(1, PORT_DOWN);
	assert_false(stopped(add_rank(A | B, 1)));
}

static void join_mid_outage(portset ports)
{
	struct rig_rank *first = add_rank(ports, 1), *second, *third;

	port_down(0);
	elapse(5 * SEC);
	second = add_rank(ports, 1);
	assert_stopped_for(second, 8 * SEC);
	elapse(5 * SEC);
	third = add_rank(ports, 2);
	assert_runs_for(third, 8 * SEC);
	assert_true(stopped(first) && stopped(second));
}

static void a_newcomer_moves_with_the_others(void **state)
{
	join_mid_outage(A);
}

static void so_does_one_whose_device_has_an_uncabled_port(void **state)
{
	join_mid_outage(A | UNCABLED);
}

static void moments_of_active_do_not_reset_the_count(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	for (int i = 0; i < 2; i++) {
		port_down(0);
		elapse(10 * SEC);
		port_up(0);
		elapse(SEC);
	}
	port_down(0);
	assert_stopped_for(r, 6 * SEC);
	elapse(SEC);
	port_up(0);
	port_down(0);
	assert_runs_for(r, 12 * SEC);
}

static void a_restart_resets_neither_the_count_nor_the_age(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	rig.timing.spans[LIBRARY_PSM1].release_after_usec = 30 * SEC;
	configure(MODE_ENFORCE);
	port_down(0);
	elapse(5 * SEC);
	restart(SEC, false);
	assert_int_equal(r->conts, 1);
	assert_stopped_for(r, 7 * SEC);
	restart(SEC, false);
	assert_runs_for(r, 12 * SEC);
	assert_stopped_for(r, 4 * SEC);
}

static void a_run_period_is_counted_from_the_resume_after_a_crash(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	core_hold(rig.core, WHOLE_NODE, rig.now_usec + 15 * SEC);
	elapse(14 * SEC);
	restart(10 * SEC, false);
	assert_runs_for(r, 13 * SEC);
}

static void a_vanished_device_resumes_its_ranks(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	core_port_remove(rig.core, 0);
	elapse(0);
	assert_false(stopped(r));
}

static void a_hold_outlasts_active_and_takes_in_new_ranks_of_its_job(void **state)
{
	struct rig_rank *r = add_rank(A, 1), *other = add_rank(A, 2);

	port_down(0);
	core_hold(rig.core, 1, rig.now_usec + 100 * SEC);
	elapse(14 * SEC);
	port_up(0);
	assert_true(stopped(add_rank(B, 1)));
	assert_false(stopped(other));
	core_hold(rig.core, 1, rig.now_usec + 200 * SEC);
	assert_stopped_for(r, 200 * SEC);
	assert_int_equal(r->stops, 1);
}

static void a_drill_cycles_one_job_and_ends_by_itself(void **state)
{
	struct rig_rank *r = add_rank(A, 1), *other = add_rank(A, 2);

	core_drill(rig.core, A, 1, rig.now_usec + 30 * SEC, rig.now_usec);
	elapse(0);
	assert_stopped_for(r, 13 * SEC);
	assert_runs_for(r, 13 * SEC);
	assert_stopped_for(r, 4 * SEC);
	assert_int_equal(other->stops + rig.moves[MOVE_STOP_LINK], 0);
	assert_int_equal(rig.moves[MOVE_DRILL_OVER], 1);
}

static void a_real_outage_outlasts_the_drill_that_it_interrupts(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	core_drill(rig.core, A, WHOLE_NODE, rig.now_usec + 5 * SEC, rig.now_usec);
	elapse(SEC);
	port_down(0);
	assert_stopped_for(r, 12 * SEC);
}

static void observe_resumes_and_then_only_tells(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	configure(MODE_OBSERVE);
	assert_false(stopped(r));
	core_hold(rig.core, WHOLE_NODE, rig.now_usec + SEC);
	elapse(30 * SEC);
	assert_int_equal(r->stops, 1);
	assert_int_equal(rig.moves[MOVE_RUN_PERIOD], 1);
}

static void resume_all_lasts_until_the_port_has_been_active(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	core_release_all(rig.core, rig.now_usec);
	restart(SEC, false);
	elapse(100 * SEC);
	assert_true(r->stops == 1 && !stopped(r));
	port_up(0);
	port_down(0);
	assert_true(stopped(r));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(an_error_stops_ranks_before_the_port_is_read),
		STORY(stops_alternate_with_runs_until_active),
		STORY(init_moves_the_deadline_of_a_stop_once),
		STORY(a_link_that_trains_in_circles_cannot_starve_a_job),
		STORY(hold_after_ends_the_runs_and_release_after_the_stops),
		STORY(a_rank_waits_for_all_its_rails_and_no_uncabled_port),
		STORY(a_rail_that_died_before_a_rank_was_born_does_not_stop_it),
		STORY(nor_does_one_that_is_found_dead_only_at_its_birth),
		STORY(a_newcomer_moves_with_the_others),
		STORY(so_does_one_whose_device_has_an_uncabled_port),
		STORY(moments_of_active_do_not_reset_the_count),
		STORY(a_restart_resets_neither_the_count_nor_the_age),
		STORY(a_run_period_is_counted_from_the_resume_after_a_crash),
		STORY(a_vanished_device_resumes_its_ranks),
		STORY(a_hold_outlasts_active_and_takes_in_new_ranks_of_its_job),
		STORY(a_drill_cycles_one_job_and_ends_by_itself),
		STORY(a_real_outage_outlasts_the_drill_that_it_interrupts),
		STORY(observe_resumes_and_then_only_tells),
		STORY(resume_all_lasts_until_the_port_has_been_active),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
