#include "unit/records-rig.h"

static struct jobs *const jobs = &rig.records.jobs;

static unsigned job(const char *id)
{
	int index = jobs_index(jobs, id, rig.now_usec);

	assert_true(index > 0);
	return index;
}

/* Stopped for 13 s, and then running for 7 s. */
static void outage(const char *id)
{
	rig_job(job(id), CAUSE_LINK, true);
	rig_wait(13 * SEC);
	rig_job(job(id), CAUSE_LINK, false);
	rig_wait(7 * SEC);
	rig_job_clear(job(id));
}

static void assert_end(const char *id, const char *message)
{
	AUTO_JSON json_t *sum = accounts_end(jobs, id, rig.now_usec);

	assert_string_equal(json_text(sum, "message"), message);
}

static void outages_and_holds_are_added_up_apart(void **state)
{
	outage("7");
	outage("7");
	rig_job(job("7"), CAUSE_HOLD, true);
	rig_wait(100 * SEC);
	assert_end("7",
		   "Job 7 ended: 2 outages lasting 40.0 s, holds 1, drills 0, stopped 126.0 s");
	assert_int_equal(jobs->stopped_usec[MODE_ENFORCE][CAUSE_LINK], 26 * SEC);
	assert_int_equal(rig_count_events("job-outage"), 2);
}

static void observing_bills_no_stop(void **state)
{
	rig.records.health.mode = MODE_OBSERVE;
	outage("7");
	assert_end("7",
		   "Job 7 ended: 1 outage lasting 20.0 s, stopped 0.0 s; in observe mode, where "
		   "enforcing would have stopped it for 13.0 s");
}

static void a_requeued_job_starts_afresh_though_no_epilog_ran(void **state)
{
	static const char *const sluids[][2] = { { "", "" }, { "s01", "s02" } };

	for (size_t i = 0; i < ARRAY_SIZE(sluids); i++) {
		jobs_start(jobs, "7", sluids[i][0], rig.now_usec);
		outage("7");
		jobs_start(jobs, "7", sluids[i][1], rig.now_usec);
		assert_end("7", "Job 7 ended: 0 outages lasting 0.0 s, stopped 0.0 s");
	}
}

static void a_prolog_that_follows_the_ranks_keeps_their_account(void **state)
{
	jobs->ranks[job("7")].count = 1;
	outage("7");
	jobs_start(jobs, "7", "", rig.now_usec);
	assert_end("7", "Job 7 ended: 1 outage lasting 20.0 s, stopped 13.0 s");

	outage("s01");
	jobs_start(jobs, "8", "s01", rig.now_usec);
	assert_end("8", "Job 8 ended: 1 outage lasting 20.0 s, stopped 13.0 s");
}

static void short_jobs_push_out_neither_an_account_nor_an_announcement(void **state)
{
	outage("1");
	jobs_start(jobs, "2", "", rig.now_usec);
	for (int n = 100; n < 100 + 3 * JOBS_MAX; n++) {
		char id[16];

		snprintf(id, sizeof(id), "%d", n);
		jobs_start(jobs, id, "", rig.now_usec);
		if (n % 8 == 0)
			outage(id);
		json_decref(accounts_end(jobs, id, rig.now_usec));
	}
	assert_true(jobs->table[job("2")]->started);
	assert_end("1", "Job 1 ended: 1 outage lasting 20.0 s, stopped 13.0 s");
}

static void the_totals_outlast_the_intervals(void **state)
{
	AUTO_JSON json_t *sum = NULL;
	const json_t *intervals, *last;

	for (int n = 0; n < JOB_PAST_MAX + 5; n++)
		outage("7");
	rig_job(job("7"), CAUSE_HOLD, true);
	rig_wait(3 * SEC);
	sum = accounts_describe(jobs, job("7"), rig.now_usec);
	intervals = json_object_get(sum, "intervals");
	last = json_array_get(intervals, JOB_PAST_MAX);

	assert_int_equal(json_count(sum, "outages"), JOB_PAST_MAX + 5);
	assert_int_equal(json_array_size(intervals), JOB_PAST_MAX + 1);
	assert_string_equal(json_text(last, "cause"), "hold");
	assert_true(json_is_null(json_object_get(last, "end")));
	assert_true(json_seconds(last, "seconds_stopped") == 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(outages_and_holds_are_added_up_apart),
		RECORDS_TEST(observing_bills_no_stop),
		RECORDS_TEST(a_requeued_job_starts_afresh_though_no_epilog_ran),
		RECORDS_TEST(a_prolog_that_follows_the_ranks_keeps_their_account),
		RECORDS_TEST(short_jobs_push_out_neither_an_account_nor_an_announcement),
		RECORDS_TEST(the_totals_outlast_the_intervals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
