/* The cycle for each library, the libraries' clocks, jobs' policies and the hand-over. */
#include "core-rig.h"

static struct rig_rank *rank_of(enum library library)
{
	return add_rank_with(A, 1, (struct rank_traits){ .library = library });
}

static struct rig_rank *rank_asking(enum job_policy policy)
{
	return add_rank_with(A, 1,
			     (struct rank_traits){ .library = LIBRARY_PSM2, .policy = policy });
}

static struct rig_rank *opx_bearing(uint64_t limit_usec)
{
	return add_rank_with(
		A, 1, (struct rank_traits){ .library = LIBRARY_OPX, .limit_usec = limit_usec });
}

static void set(uint64_t *span, uint64_t usec)
{
	*span = usec;
	configure(MODE_ENFORCE);
}

static void hold_for(uint64_t span_usec)
{
	core_hold(rig.core, WHOLE_NODE, rig.now_usec + span_usec);
	elapse(0);
}

static void assert_next(const struct rig_rank *r, enum action action, uint64_t span_usec)
{
	struct next next = rig.core->ranks[r - rig.ranks].next;

	assert_int_equal(next.action, action);
	assert_int_equal(next.usec, usec_add(rig.now_usec, span_usec));
}

/* Stopped, 90 s into an outage. */
static struct rig_rank *past_its_limit(enum library library)
{
	struct rig_rank *r = rank_of(library);

	port_down(0);
	elapse(90 * SEC);
	assert_true(stopped(r));
	r->conts = 0;
	return r;
}

static void assert_waits_for_active(const struct rig_rank *r)
{
	elapse(100 * SEC);
	assert_true(stopped(r) && r->conts == 0);
	port_up(0);
	assert_false(stopped(r));
}

static void psm2_alternates_and_then_stays_stopped_until_release_after(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_PSM2);

	port_down(0);
	for (int i = 0; i < 2; i++) {
		assert_next(r, ACTION_RESUME, 13 * SEC);
		assert_stopped_for(r, 13 * SEC);
		assert_next(r, ACTION_STOP, 13 * SEC);
		assert_runs_for(r, 13 * SEC);
	}
	assert_next(r, ACTION_RELEASE, 848 * SEC);
	assert_stopped_for(r, 848 * SEC);
	assert_next(r, ACTION_NONE, USEC_NEVER);
}

static void psm3_is_never_stopped_for_longer_than_8_s(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_PSM3);

	port_down(0);
	elapse(7 * SEC);
	port_reads(0, PORT_INIT);
	assert_stopped_for(r, SEC);
	port_reads(0, PORT_ARMED);
	for (int i = 0; i < 10; i++) {
		assert_runs_for(r, 8 * SEC);
		assert_stopped_for(r, 8 * SEC);
	}
}

static void opx_is_first_stopped_10_s_short_of_its_limit(void **state)
{
	struct rig_rank *tiny = opx_bearing(SEC), *small = opx_bearing(5 * SEC);
	struct rig_rank *usual = rank_of(LIBRARY_OPX), *patient = opx_bearing(300 * SEC);
	struct rig_rank *endless = opx_bearing(910 * SEC);

	port_down(0);
	assert_next(endless, ACTION_NONE, USEC_NEVER);
	assert_runs_for(tiny, 500 * MS);
	assert_runs_for(small, 1500 * MS);
	assert_runs_for(usual, 58 * SEC);
	assert_runs_for(patient, 230 * SEC);
	assert_stopped_for(usual, 610 * SEC);
	elapse(1000 * SEC);
	assert_int_equal(endless->stops, 0);
}

static void the_variable_of_opx_does_not_move_the_limit_of_psm2(void **state)
{
	struct rig_rank *r = add_rank_with(
		A, 1, (struct rank_traits){ .library = LIBRARY_PSM2, .limit_usec = 3600 * SEC });

	port_down(0);
	elapse(60 * SEC);
	r->conts = 0;
	assert_waits_for_active(r);
}

static void an_early_hold_after_lets_opx_see_the_link_down_first(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX), *newcomer;

	set(&rig.timing.spans[LIBRARY_OPX].hold_after_usec, 0);
	port_down(0);
	assert_runs_for(r, 2 * SEC);
	elapse(100 * SEC);
	newcomer = rank_of(LIBRARY_OPX);
	assert_runs_for(newcomer, 2 * SEC);
	assert_waits_for_active(r);
}

static void spans_that_the_site_has_set_are_obeyed(void **state)
{
	struct rig_rank *opx = rank_of(LIBRARY_OPX), *psm2 = rank_of(LIBRARY_PSM2);

	set(&rig.timing.spans[LIBRARY_OPX].stop_after_usec, 0);
	set(&rig.timing.spans[LIBRARY_PSM2].stop_after_usec, 5 * SEC);
	set(&rig.timing.spans[LIBRARY_PSM2].hold_after_usec, USEC_NEVER);
	port_down(0);
	assert_true(stopped(opx));
	assert_runs_for(psm2, 5 * SEC);
	for (int i = 0; i < 5; i++) {
		assert_stopped_for(psm2, 13 * SEC);
		assert_runs_for(psm2, 13 * SEC);
	}
	assert_int_equal(opx->conts, 0);
}

static void a_newcomer_has_its_own_clock_and_the_age_of_the_outage(void **state)
{
	struct rig_rank *old = past_its_limit(LIBRARY_PSM2), *r = rank_of(LIBRARY_PSM2);

	assert_stopped_for(r, 13 * SEC);
	elapse(47 * SEC);
	assert_stopped_for(r, 750 * SEC);
	assert_int_equal(old->conts, 1);
}

static void a_second_of_active_restarts_the_clock_and_the_age(void **state)
{
	struct rig_rank *r = past_its_limit(LIBRARY_OPX);

	port_up(0);
	elapse(SEC);
	port_down(0);
	assert_runs_for(r, 60 * SEC);
	assert_stopped_for(r, 840 * SEC);
}

static void a_shorter_spell_restarts_neither(void **state)
{
	struct rig_rank *r = past_its_limit(LIBRARY_OPX);

	port_up(0);
	elapse(SEC - MS);
	port_down(0);
	assert_stopped_for(r, 809 * SEC + MS);
}

static void but_opx_may_have_seen_it_and_looks_again_if_there_is_time(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX);

	port_down(0);
	elapse(65 * SEC);
	port_up(0);
	elapse(500 * MS);
	port_down(0);
	assert_runs_for(r, 2 * SEC);
}

static void a_first_daemon_assumes_the_worst_of_the_clock_and_the_best_of_the_age(void **state)
{
	struct rig_rank *old = rank_of(LIBRARY_OPX), *young;

	elapse(3600 * SEC);
	young = rank_of(LIBRARY_OPX);
	elapse(20 * SEC);
	port_down(0);
	restart(0, true);
	assert_runs_for(old, 2 * SEC); /* it may not have looked yet */
	assert_runs_for(young, 38 * SEC);
	assert_stopped_for(old, 860 * SEC);
}

static void an_old_process_that_joins_a_known_outage_has_no_older_clock(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX);

	elapse(3600 * SEC);
	port_down(0);
	core_rank_remove(rig.core, 0, rig.now_usec);
	elapse(10 * SEC);
	place(r);
	assert_runs_for(r, 50 * SEC);
}

static void a_drill_runs_no_clock(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX);

	core_drill(rig.core, A, WHOLE_NODE, rig.now_usec + 110 * SEC, rig.now_usec);
	elapse(78 * SEC);
	assert_stopped_for(r, 13 * SEC);
	assert_runs_for(r, 13 * SEC);
	assert_next(r, ACTION_DRILL_ENDS, 6 * SEC);
	port_down(0);
	assert_runs_for(r, 60 * SEC);
}

static void a_release_in_a_run_period_is_what_comes_next(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_PSM1);

	set(&rig.timing.spans[LIBRARY_PSM1].release_after_usec, 20 * SEC);
	port_down(0);
	elapse(14 * SEC);
	assert_next(r, ACTION_RELEASE, 6 * SEC);
}

static void opx_on_hold_has_one_short_run(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX), *psm2 = rank_of(LIBRARY_PSM2);

	hold_for(1000 * SEC);
	elapse(100 * SEC);
	port_down(0);
	assert_next(r, ACTION_STOP, 2 * SEC);
	assert_runs_for(r, 2 * SEC);
	assert_next(r, ACTION_HOLD_ENDS, 898 * SEC);
	port_up(0);
	elapse(100 * SEC);
	port_down(0);
	elapse(100 * SEC);
	assert_true(r->conts == 1 && psm2->conts == 0);
}

static void that_run_outlasts_a_late_error_unless_it_is_too_late(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX), *hasty = opx_bearing(5 * SEC);

	hold_for(1000 * SEC);
	port_reads(0, PORT_DOWN);
	elapse(1500 * MS);
	port_down(0);
	assert_runs_for(hasty, 500 * MS);
	assert_runs_for(r, 1500 * MS);
	port_down(0);
	assert_true(stopped(r));
}

static void and_sees_a_short_outage_through(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX);

	hold_for(1000 * SEC);
	port_down(0);
	elapse(1900 * MS);
	port_up(0);
	assert_runs_for(r, SEC);
	elapse(100 * SEC);
	port_down(0);
	assert_runs_for(r, 2 * SEC);
}

static void a_stale_error_under_a_hold_starts_no_clock(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_OPX);

	hold_for(1000 * SEC);
	port_event(0, true);
	elapse(0);
	port_reads(0, PORT_ACTIVE);
	elapse(100 * SEC);
	assert_int_equal(r->conts, 0);
	port_down(0);
	assert_runs_for(r, 2 * SEC);
}

static void a_hold_that_ends_lets_no_rank_run_past_its_limit(void **state)
{
	struct rig_rank *r = rank_asking(POLICY_OFF);

	hold_for(100 * SEC);
	port_down(0);
	elapse(100 * SEC);
	assert_waits_for_active(r);
}

static void nor_do_new_settings(void **state)
{
	struct rig_rank *r = past_its_limit(LIBRARY_PSM2);

	set(&rig.timing.spans[LIBRARY_PSM2].hold_after_usec, USEC_NEVER);
	assert_waits_for_active(r);
}

static void nor_does_a_debugger(void **state)
{
	struct rig_rank *r = past_its_limit(LIBRARY_PSM2);

	r->task.tracer = TRACER_HOLDS;
	elapse(5 * SEC);
	r->task.tracer = UNTRACED;
	assert_waits_for_active(r);
}

static void nor_does_wake_grace_unless_the_rank_was_told_to_end(void **state)
{
	struct rig_rank *saving = rank_of(LIBRARY_PSM2), *woken = rank_of(LIBRARY_PSM2);
	struct rig_rank *ending = rank_of(LIBRARY_PSM2), *late = rank_of(LIBRARY_PSM2);

	port_down(0);
	elapse(30 * SEC);
	someone_sends(saving, SIGUSR1);
	someone_sends(woken, SIGCONT);
	someone_sends(ending, SIGTERM);
	elapse(SEC);
	assert_next(saving, ACTION_GRACE_ENDS, 29 * SEC);
	assert_runs_for(saving, 29 * SEC);
	assert_true(stopped(woken));
	someone_sends(late, SIGCONT);
	elapse(SEC);
	assert_runs_for(late, 4 * SEC);
	elapse(20 * SEC);
	assert_false(stopped(ending));
}

static void past_the_limit_usr1_waits_for_active_and_term_does_not(void **state)
{
	struct rig_rank *ending = rank_of(LIBRARY_PSM2), *r = past_its_limit(LIBRARY_PSM2);

	someone_sends(r, SIGUSR1);
	someone_sends(ending, SIGTERM);
	elapse(SEC);
	assert_int_equal(ending->task.handled, 1);
	assert_waits_for_active(r);
	assert_int_equal(r->task.handled, 1);
}

static void a_job_has_its_policy_where_the_site_allows_it(void **state)
{
	struct rig_rank *off = rank_asking(POLICY_OFF), *cycle = rank_asking(POLICY_CYCLE);
	struct rig_rank *hold = rank_asking(POLICY_HOLD);

	port_down(0);
	elapse(78 * SEC);
	assert_stopped_for(cycle, 13 * SEC);
	assert_true(off->stops == 0 && hold->conts == 0);
	rig.timing.allowed[POLICY_OFF] = false;
	configure(MODE_ENFORCE);
	assert_true(stopped(off) && rig.core->ranks[0].policy == POLICY_SITE);
	assert_stopped_for(hold, 809 * SEC);
}

static void a_successor_takes_a_rank_past_its_limit_over_stopped(void **state)
{
	struct rig_rank *other = rank_of(LIBRARY_PSM1), *r = past_its_limit(LIBRARY_PSM2);

	core_shut_down(rig.core, rig.now_usec);
	assert_true(!stopped(other) && r->held);
	restart(SEC, false);
	assert_waits_for_active(r);
}

static void so_it_does_one_that_passed_it_after_the_crash(void **state)
{
	struct rig_rank *r = rank_of(LIBRARY_PSM2);

	port_down(0);
	elapse(5 * SEC);
	restart(70 * SEC, false);
	assert_waits_for_active(r);
}

static void observe_and_resume_all_resume_it_at_once(void **state)
{
	struct rig_rank *r = past_its_limit(LIBRARY_PSM2);

	configure(MODE_OBSERVE);
	assert_false(stopped(r));
	configure(MODE_ENFORCE);
	assert_true(stopped(r));
	core_release_all(rig.core, rig.now_usec);
	elapse(SEC);
	assert_false(stopped(r));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(psm2_alternates_and_then_stays_stopped_until_release_after),
		STORY(psm3_is_never_stopped_for_longer_than_8_s),
		STORY(opx_is_first_stopped_10_s_short_of_its_limit),
		STORY(the_variable_of_opx_does_not_move_the_limit_of_psm2),
		STORY(an_early_hold_after_lets_opx_see_the_link_down_first),
		STORY(spans_that_the_site_has_set_are_obeyed),
		STORY(a_newcomer_has_its_own_clock_and_the_age_of_the_outage),
		STORY(a_second_of_active_restarts_the_clock_and_the_age),
		STORY(a_shorter_spell_restarts_neither),
		STORY(but_opx_may_have_seen_it_and_looks_again_if_there_is_time),
		STORY(a_first_daemon_assumes_the_worst_of_the_clock_and_the_best_of_the_age),
		STORY(an_old_process_that_joins_a_known_outage_has_no_older_clock),
		STORY(a_drill_runs_no_clock),
		STORY(a_release_in_a_run_period_is_what_comes_next),
		STORY(opx_on_hold_has_one_short_run),
		STORY(that_run_outlasts_a_late_error_unless_it_is_too_late),
		STORY(and_sees_a_short_outage_through),
		STORY(a_stale_error_under_a_hold_starts_no_clock),
		STORY(a_hold_that_ends_lets_no_rank_run_past_its_limit),
		STORY(nor_do_new_settings),
		STORY(nor_does_a_debugger),
		STORY(nor_does_wake_grace_unless_the_rank_was_told_to_end),
		STORY(past_the_limit_usr1_waits_for_active_and_term_does_not),
		STORY(a_job_has_its_policy_where_the_site_allows_it),
		STORY(a_successor_takes_a_rank_past_its_limit_over_stopped),
		STORY(so_it_does_one_that_passed_it_after_the_crash),
		STORY(observe_and_resume_all_resume_it_at_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
