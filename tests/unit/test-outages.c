#include <string.h>

#include "unit/records-rig.h"

static struct outages *const outages = &rig.records.health.outages;
static struct jobs *const jobs = &rig.records.jobs;
static char finished[1 << 19], ongoing[1 << 19];

static void set_ranks(unsigned job, unsigned count)
{
	outages->ranks_known = true;
	jobs->ranks[job] = (struct job_ranks){ count, .ports = count ? PORTSET_OF(0) : 0 };
	outages_follow_ranks(outages, rig.now_usec);
}

static unsigned start_job(const char *id)
{
	unsigned job = jobs_index(jobs, id, rig.now_usec);

	jobs_note_rank(jobs, job,
		       &(struct job_facts){ 2000, LIBRARY_PSM2, .start_usec = rig.now_usec });
	set_ranks(job, 4);
	return job;
}

static void print(void)
{
	AUTO_FCLOSE FILE *one = fmemopen(memset(finished, 0, 1), sizeof(finished), "w");
	AUTO_FCLOSE FILE *other = fmemopen(memset(ongoing, 0, 1), sizeof(ongoing), "w");

	outages_print(outages, rig.now_usec, one, other);
}

/* Waits for longer than a rate is waited for. */
static void finish(void)
{
	rig_wait(5 * SEC);
	print();
	assert_string_equal(ongoing, "");
}

static void assert_has(const char *line, const char *text)
{
	if (!strstr(line, text))
		fail_msg("no %s in %s", text, line);
}

static void each_job_has_its_own_times_and_fate(void **state)
{
	unsigned lives = start_job("1"), dies = start_job("2");

	rig_wait(100 * SEC);
	rig_port_down(0);
	rig_job(lives, CAUSE_LINK, true);
	rig_wait(13 * SEC);
	rig_job(lives, CAUSE_LINK, false);
	rig_wait(57 * SEC);
	set_ranks(dies, 0);
	start_job("3");
	rig_port_up(0, 10 * SEC);
	finish();
	assert_has(finished, "\"seconds\":80.0,");
	assert_has(finished, "100.0,\"seconds_affected\":80.0,\"seconds_stopped\":13.0,\"seconds_"
			     "observed\":0.0,\"outcome\":\"survived\"");
	assert_has(finished,
		   "70.0,\"seconds_stopped\":0.0,\"seconds_observed\":0.0,\"outcome\":\"exited\"");
	assert_has(finished, "\"seconds_affected\":10.0,");
	assert_int_equal(outages->down_usec[0], 80 * SEC);
	assert_int_equal(outages->outcomes[MODE_ENFORCE][JOB_SURVIVED], 2);
	assert_int_equal(outages->outcomes[MODE_ENFORCE][JOB_EXITED], 1);
}

static void news_that_is_read_late_changes_no_fate(void **state)
{
	unsigned early = start_job("1"), during = start_job("2"), after = start_job("3");
	uint64_t start_usec = rig.now_usec;

	rig_wait(SEC);
	set_ranks(early, 0);
	rig_wait(2 * SEC);
	set_ranks(during, 0);
	rig_wait(2 * SEC);
	set_ranks(after, 0);

	rig.now_usec = start_usec + 2 * SEC;
	rig_port_down(0);
	rig_port_up(0, 2 * SEC);
	finish();
	assert_null(strstr(finished, "\"job\":\"1\""));
	assert_has(finished, "\"outcome\":\"exited\"},{\"job\":\"3\"");
	assert_has(finished, "\"outcome\":\"survived\"}]");
}

static void a_step_that_exited_is_not_undone_by_the_next(void **state)
{
	unsigned job = start_job("1");

	rig_port_down(0);
	rig_wait(70 * SEC);
	set_ranks(job, 0);
	print();
	start_job("1");
	rig_port_up(0, SEC);
	finish();
	assert_int_equal(outages->outcomes[MODE_ENFORCE][JOB_SURVIVED], 0);
	assert_int_equal(outages->outcomes[MODE_ENFORCE][JOB_EXITED], 1);
}

static void a_hold_ends_when_it_expires(void **state)
{
	start_job("1");
	rig_review("[{\"job\": \"1\", \"seconds_left\": 60}]");
	rig_wait(61 * SEC);
	rig_review("[]");
	finish();
	assert_has(finished, "\"seconds\":60.0,\"cause\":\"hold\"");
}

static void an_end_that_no_daemon_saw_is_not_made_up(void **state)
{
	start_job("1");
	rig_port_down(0);
	rig_wait(20 * SEC);
	print();
	outages_free(outages);
	outages_inherit(outages, ongoing, strlen(ongoing));
	rig_port_up(0, USEC_PER_DAY);
	finish();
	assert_has(finished, "\"seconds\":20.0,");
	assert_has(finished, "\"end\":\"unknown\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(each_job_has_its_own_times_and_fate),
		RECORDS_TEST(news_that_is_read_late_changes_no_fate),
		RECORDS_TEST(a_step_that_exited_is_not_undone_by_the_next),
		RECORDS_TEST(a_hold_ends_when_it_expires),
		RECORDS_TEST(an_end_that_no_daemon_saw_is_not_made_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
