/* Promises 1 and 3: nobody is stranded, and other people's signals win. */
#include "core-rig.h"

static struct rig_rank *held_rank(void)
{
	struct rig_rank *r = add_rank(A, 1);

	port_down(0);
	elapse(SEC);
	assert_true(stopped(r));
	return r;
}

static void assert_left_to_them(const struct rig_rank *r)
{
	elapse(100 * SEC);
	restart(SEC, false);
	port_up(0);
	elapse(SEC);
	assert_true(stopped(r) && !r->held);
	assert_int_equal(r->conts, 0);
}

static void a_stop_before_ours_wins(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	someone_sends(r, SIGSTOP);
	port_down(0);
	assert_left_to_them(r);
}

static void a_stop_after_ours_wins_over_a_pending_term_too(void **state)
{
	struct rig_rank *r = held_rank();

	someone_sends(r, SIGSTOP);
	someone_sends(r, SIGTERM);
	assert_left_to_them(r);
}

static void a_stop_is_seen_when_only_another_thread_shows_it(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.threads[0] = TASK_BLOCKED;
	port_down(0);
	elapse(SEC);
	someone_sends(r, SIGSTOP);
	someone_sends(r, SIGUSR1);
	assert_left_to_them(r);
}

static void our_own_undelivered_stop_is_not_taken_for_theirs(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.threads[0] = r->task.threads[1] = TASK_BLOCKED;
	port_down(0);
	elapse(5 * SEC);
	port_up(0);
	assert_int_equal(r->task.pending, 0);
}

static void a_pending_tstp_is_sent_again(void **state)
{
	struct rig_rank *r = held_rank();

	r->task.catches_tstp = true;
	someone_sends(r, SIGTSTP);
	port_up(0);
	assert_true(!stopped(r) && r->task.handled == 1);
}

static void even_when_the_threads_cannot_be_read(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.threads[0] = TASK_BLOCKED;
	r->threads_error = -EMFILE;
	port_down(0);
	someone_sends(r, SIGTSTP);
	port_up(0);
	assert_int_equal(r->task.stopped_by, BY_TSTP);
}

static void each_waking_signal_is_handled_within_a_second(void **state)
{
	static const int signals[] = {
		SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM
	};

	held_rank();
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct rig_rank *r = add_rank(A, 1);

		someone_sends(r, signals[i]);
		elapse(SEC);
		assert_int_equal(r->task.handled, signals[i] != SIGALRM);
	}
}

static void assert_has_its_grace(const struct rig_rank *r)
{
	unsigned stops = r->stops;

	elapse(30 * SEC);
	restart(SEC, false);
	elapse(29 * SEC);
	assert_true(!stopped(r) && r->stops == stops);
	elapse(27 * SEC);
	assert_true(r->stops > stops);
}

static void a_cancelled_rank_has_its_grace_across_a_restart(void **state)
{
	struct rig_rank *r = held_rank();

	someone_sends(r, SIGTERM);
	assert_has_its_grace(r);
}

static void so_has_one_that_someone_else_resumed(void **state)
{
	struct rig_rank *r = held_rank();

	someone_sends(r, SIGCONT);
	assert_has_its_grace(r);
}

static void and_one_that_they_suspended_first(void **state)
{
	struct rig_rank *r = held_rank();

	someone_sends(r, SIGSTOP);
	elapse(SEC);
	someone_sends(r, SIGCONT);
	assert_has_its_grace(r);
}

static void a_traced_rank_is_let_go_and_left_alone(void **state)
{
	struct rig_rank *r = held_rank();

	r->task.tracer = TRACER_HOLDS;
	elapse(100 * SEC);
	assert_true(!stopped(r) && r->stops == 1);
}

static void a_rank_hidden_by_the_freezer_does_not_thaw_into_a_stop(void **state)
{
	struct rig_rank *r = held_rank();

	r->task.freezer = FROZEN_V1;
	port_up(0);
	assert_false(stopped(r));
}

static void a_refused_resume_is_tried_until_it_works(void **state)
{
	struct rig_rank *r = held_rank();

	r->task.refuses = true;
	assert_false(core_rank_remove(rig.core, 0, rig.now_usec));
	elapse(10 * SEC);
	assert_true(r->held && rig.moves[MOVE_RESUME_REFUSED] == 1);
	r->task.refuses = false;
	elapse(SEC);
	assert_false(stopped(r) || r->held);
}

static void exit_resumes_even_a_rank_that_cannot_be_read(void **state)
{
	struct rig_rank *r = held_rank();

	r->status_error = -EMFILE;
	core_shut_down(rig.core, rig.now_usec);
	assert_false(stopped(r) || r->held);
}

static void with_the_ledger_lost_whoever_may_be_stopped_is_resumed(void **state)
{
	struct rig_rank *plain = held_rank(), *frozen = add_rank(A, 1), *hidden = add_rank(A, 1);
	struct rig_rank *theirs = add_rank(A, 1), *running = add_rank(B, 1);

	frozen->task.freezer = FROZEN_V1;
	hidden->status_error = -EMFILE;
	someone_sends(theirs, SIGSTOP);
	restart(SEC, true);
	frozen->task.freezer = THAWED;
	hidden->status_error = 0;
	port_up(0);
	assert_false(stopped(plain) || stopped(frozen) || stopped(hidden));
	assert_int_equal(theirs->conts + running->conts, 0);
}

static void a_stop_that_the_first_thread_cannot_take_goes_to_another(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.threads[0] = TASK_BLOCKED;
	port_down(0);
	assert_int_equal(r->task.threads[1], TASK_RUNNING);
	elapse(100 * MS);
	assert_int_equal(r->task.threads[1], TASK_STOPPED);
	port_up(0);
	assert_false(stopped(r) || r->task.pending);
}

static void a_rank_that_has_not_stopped_is_not_called_so_or_billed(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.threads[0] = r->task.threads[1] = TASK_BLOCKED;
	port_down(0);
	elapse(2 * SEC);
	assert_false(core_rank_is_stopped(&rig.core->ranks[0]) || rig.core->jobs[1].told.stopped);
	r->task.threads[1] = TASK_RUNNING;
	elapse(SEC);
	assert_true(stopped(r) && rig.core->jobs[1].told.stopped);
}

static void a_signal_that_it_never_takes_does_not_free_a_rank(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	r->task.blocked = PROC_SIGNAL_BIT(SIGUSR1) | PROC_SIGNAL_BIT(SIGINT);
	someone_sends(r, SIGUSR1);
	port_down(0);
	assert_stopped_for(r, 13 * SEC);
	assert_runs_for(r, 13 * SEC);
	elapse(SEC);
	restart(SEC, false);
	elapse(SEC);
	assert_true(stopped(r));
	someone_sends(r, SIGINT); /* it may be waiting for this one in sigwait() */
	elapse(SEC);
	assert_false(stopped(r));
}

static void a_term_handler_that_began_in_a_run_period_is_not_frozen(void **state)
{
	struct rig_rank *r = held_rank();

	elapse(20 * SEC);
	r->task.blocked = PROC_SIGNAL_BIT(SIGTERM);
	elapse(5 * SEC + 100 * MS);
	assert_runs_for(r, 60 * SEC - 80 * MS + 20);
	elapse(30 * SEC); /* one that never leaves its handler has only the one grace */
	assert_int_equal(rig.moves[MOVE_SIGNALLED], 1);
}

static void a_freeze_is_not_taken_for_someone_elses_resume(void **state)
{
	struct rig_rank *r = held_rank();

	r->task.freezer = FROZEN_V1;
	elapse(2 * SEC);
	r->task.freezer = THAWED;
	assert_stopped_for(r, 10 * SEC);
	assert_runs_for(r, 13 * SEC);
}

static void a_rank_rejoins_a_hold_when_its_debugger_leaves(void **state)
{
	struct rig_rank *r = add_rank(A, 1);

	core_hold(rig.core, 1, rig.now_usec + 100 * SEC);
	elapse(SEC);
	r->task.tracer = TRACER_PASSES;
	elapse(SEC);
	assert_false(stopped(r));
	r->task.tracer = UNTRACED;
	elapse(SEC);
	assert_true(stopped(r));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(a_stop_before_ours_wins),
		STORY(a_stop_after_ours_wins_over_a_pending_term_too),
		STORY(a_stop_is_seen_when_only_another_thread_shows_it),
		STORY(our_own_undelivered_stop_is_not_taken_for_theirs),
		STORY(a_pending_tstp_is_sent_again),
		STORY(even_when_the_threads_cannot_be_read),
		STORY(each_waking_signal_is_handled_within_a_second),
		STORY(a_cancelled_rank_has_its_grace_across_a_restart),
		STORY(so_has_one_that_someone_else_resumed),
		STORY(and_one_that_they_suspended_first),
		STORY(a_traced_rank_is_let_go_and_left_alone),
		STORY(a_rank_hidden_by_the_freezer_does_not_thaw_into_a_stop),
		STORY(a_refused_resume_is_tried_until_it_works),
		STORY(exit_resumes_even_a_rank_that_cannot_be_read),
		STORY(with_the_ledger_lost_whoever_may_be_stopped_is_resumed),
		STORY(a_stop_that_the_first_thread_cannot_take_goes_to_another),
		STORY(a_rank_that_has_not_stopped_is_not_called_so_or_billed),
		STORY(a_signal_that_it_never_takes_does_not_free_a_rank),
		STORY(a_term_handler_that_began_in_a_run_period_is_not_frozen),
		STORY(a_freeze_is_not_taken_for_someone_elses_resume),
		STORY(a_rank_rejoins_a_hold_when_its_debugger_leaves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
