#include <string.h>

#include "cmocka-all.h"
#include "common/util.h"
#include "discover/job.h"

#define STEPD "0::/system.slice/slurmstepd.scope"
#define MANAGER(uid) "0::/user.slice/user-" #uid ".slice/user@" #uid ".service"

static const char hybrid_slurm[] = "12:pids:/system.slice/slurmd.service\n"
				   "7:freezer:/slurm/uid_1000/job_77/step_0\n"
				   "4:cpu,cpuacct:/slurm/uid_1000/job_77/step_0/task_3\n"
				   "1:name=systemd:/system.slice/slurmd.service\n"
				   "0::/system.slice/slurmd.service\n";

static void assert_job(const char *text, const char *expected)
{
	char id[JOB_ID_SIZE] = "stale";
	bool found = job_from_cgroups(text, strlen(text), id);

	assert_string_equal(id, expected);
	assert_int_equal(found, *expected != '\0');
}

static bool in_service(const char *text)
{
	return job_in_service(text, strlen(text));
}

static bool listed(const char *text, const char *pattern)
{
	char *items[] = { "unrelated.scope", (char *)pattern };

	return job_cgroup_listed(text, strlen(text), &(struct settings_words){ items, 2 });
}

static void slurm_jobs_are_found_in_every_layout(void **state)
{
	assert_job(hybrid_slurm, "77");
	assert_job("3:freezer:/slurm_n01/uid_0/job_5/step_batch\n", "5");
	assert_job(STEPD "/job_42/step_0/user/task_0\n", "42");
	assert_job("0::/system.slice/lab_slurmstepd.scope/job_2/step_0/user/task_special\n", "2");
	assert_job(STEPD "/s5K1KKYAYG5D00/step_extern/user/task_0\n", "s5K1KKYAYG5D00");
	assert_job("0::/hpc.slice/hpc-jobs.slice/slurmstepd.scope/job_9/step_0\n", "9");
	assert_job(STEPD "/job_42", "42");
}

static void pbs_and_torque_jobs_are_found(void **state)
{
	assert_job("4:memory:/pbs_jobs.service/jobid/12.head\n0::/system.slice/pbs.service\n",
		   "12.head");
	assert_job("5:cpu,cpuacct:/site.service/jobid/12[3].head/child\n", "12[3].head");
	assert_job("0::/pbs_jobs.service/jobs/9025.1/1\n", "9025.1");
	assert_job("2:cpuset:/pbspro.slice/pbspro-12\\x5b3\\x5d.a\\x2db.slice\n", "12[3].a-b");
	assert_job("2:cpuset:/pbspro/12.head\n", "12.head");
	assert_job("6:cpuset:/torque/81.head.example.org/R0.t0\n", "81.head.example.org");
}

static void flux_jobs_are_found_under_a_system_account(void **state)
{
	assert_job(MANAGER(765) "/imp-shell-450-fPY66riwfnP.service\n", "fPY66riwfnP");
	assert_job(MANAGER(999) "/app.slice/imp-shell-1-fpUt87KFAo.service/sub\n", "fpUt87KFAo");
	assert_job(MANAGER(500) "/app.slice/shell-0-f2a.service\n", "f2a");
	assert_job(MANAGER(500) "/app.slice/imp-kill-0-f2a.service\n", "");
	assert_job(MANAGER(500) "/app.slice/shell-0-f.service\n", "");
}

static void a_delegated_subtree_cannot_forge_a_job(void **state)
{
	static const char *const homes[] = {
		MANAGER(1000),
		MANAGER(1000) "/app.slice",
		"0::/user@1000.service",
		"0::/user.slice/user-1000.slice/session-4.scope",
		"0::/machine.slice/libpod-1f.scope",
		"0::/system.slice/runner.service",
		MANAGER(1000) "/x:",
		MANAGER(1000) "/x\r0::",
		MANAGER(500) "/app.slice/other.service",
	};
	static const char *const names[] = {
		"job_1",
		"slurmstepd.scope/job_1",
		"system.slice/slurmstepd.scope/job_1/step_0",
		"slurm/uid_0/job_1",
		"pbs_jobs.service/jobid/1",
		"pbspro.slice/pbspro-1.slice",
		"torque/1",
		"imp-shell-0-f2a.service",
		"user@500.service/imp-shell-0-f2a.service",
	};
	char text[256];

	for (size_t h = 0; h < ARRAY_SIZE(homes); h++)
		for (size_t n = 0; n < ARRAY_SIZE(names); n++) {
			snprintf(text, sizeof(text), "%s/%s\n", homes[h], names[n]);
			assert_job(text, "");
		}
	assert_job("0::/user@1000.service/jobs/1\n", "");
}

static void names_inside_a_job_do_not_change_it(void **state)
{
	assert_job(STEPD "/job_42/step_0/user/slurmstepd.scope/job_1\n", "42");
	assert_job("3:freezer:/slurm/uid_1000/job_42/step_0/job_1\n", "42");
	assert_job("3:cpuset:/torque/42/slurm/uid_0/job_1\n", "42");
	assert_job(MANAGER(500) "/imp-shell-0-f2a.service/imp-shell-0-f3b.service\n", "f2a");
}

static void near_misses_are_no_job(void **state)
{
	assert_job("", "");
	assert_job("0::/\n", "");
	assert_job(STEPD "/system\n", "");
	assert_job(STEPD "/job_\n", "");
	assert_job(STEPD "/job_4x\n", "");
	assert_job(STEPD "/s5K1KKYAYG5D0\n", "");
	assert_job(STEPD "/s5K1KKYAYG5DIL\n", "");
	assert_job("0::/system.slice/notslurmstepd.scope/job_1\n", "");
	assert_job("0::/../slurmstepd.scope/job_1\n", "");
	assert_job("3:freezer:/slurm/system\n2:cpuset:/torque\n1:memory:/a.service/jobid\n", "");
}

static void odd_bytes_in_an_id_stay_text(void **state)
{
	char text[300] = "1:cpuset:/torque/", id[JOB_ID_SIZE];

	assert_job("1:cpuset:/torque/1\x1b[2J\xff\n", "1\\x1b[2J\\xff");
	assert_job("1:cpuset:/torque/1\\x0a\\x00\\x\n", "1\\x0a\\x00\\x5cx");
	memset(text + strlen(text), '7', 255);
	assert_true(job_from_cgroups(text, strlen(text), id));
	assert_int_equal(strlen(id), JOB_ID_SIZE - 1);
}

static void nothing_past_the_length_is_read(void **state)
{
	size_t whole = strstr(hybrid_slurm, "77/") - hybrid_slurm + 2;
	char *items[] = { "/slurm/*/job_77" }, id[JOB_ID_SIZE];

	for (size_t length = 1; length < sizeof(hybrid_slurm); length++) {
		AUTO_FREE char *text = malloc(length);

		memcpy(text, hybrid_slurm, length);
		assert_int_equal(job_from_cgroups(text, length, id), length >= whole - 1);
		assert_int_equal(
			job_cgroup_listed(text, length, &(struct settings_words){ items, 1 }),
			length >= whole);
		assert_false(job_in_service(text, length) && length < whole);
	}
}

static void only_the_system_manager_makes_services(void **state)
{
	assert_true(in_service("0::/system.slice/opafm.service\n"));
	assert_true(in_service("0::/system.slice/system-store.slice/store@1.service/worker\n"));
	assert_true(in_service("2:cpu:/\n1:name=systemd:/system.slice/opafm.service\n0::/\n"));
	assert_true(in_service(hybrid_slurm));
	assert_false(in_service(MANAGER(500) "/app.slice/mine.service\n"));
	assert_false(in_service("0::/user.slice/user-0.slice/session-1.scope/fake.service\n"));
	assert_false(in_service(STEPD "/job_1/step_0/user/fake.service\n"));
	assert_false(in_service("2:cpu:/system.slice/sshd.service\n"
				"1:name=systemd:/user.slice/user-0.slice/session-1.scope\n"));
	assert_false(in_service("0::/\n"));
	assert_false(in_service(""));
}

static void a_path_exempts_its_subtree_and_a_name_any_component(void **state)
{
	const char *text = "0::/system.slice/store\\x2da.service/worker\n";

	assert_true(listed(text, "/"));
	assert_true(listed(text, "/system.slice"));
	assert_true(listed(text, "/system.slice/"));
	assert_true(listed(text, "/system.slice/store\\x2da.service"));
	assert_true(listed(text, "/*/store*.service/worker"));
	assert_true(listed(text, "store*"));
	assert_true(listed(text, "worker"));
	assert_true(listed(hybrid_slurm, "uid_100[0-9]"));
	assert_false(listed(text, "/system"));
	assert_false(listed(text, "/worker"));
	assert_false(listed(text, "/*/worker"));
	assert_false(listed(text, "/*/*/*/*"));
	assert_false(listed(text, "store"));
	assert_false(listed(hybrid_slurm, "freezer"));
	assert_false(listed(MANAGER(1000) "/system.slice\n", "/system.slice"));
}

static void lsf_jobs_are_found(void **state)
{
	assert_job("4:cpuset:/lsf/hpc/job.8812.4471.1700000000\n", "8812");
	assert_job("0::/lsf/hpc/job.8812[3].4471.1700000000/task\n", "8812[3]");
	assert_job("0::/lsf/job.8812.4471.1700000000\n", "");
	assert_job("0::/lsf/hpc/job.x\n", "");
	assert_job(MANAGER(1000) "/lsf/hpc/job.8812.1.1\n", "");
}

static void the_environment_counts_in_its_schedulers_service(void **state)
{
	static const char text[] = "SLURM_JOB_ID=62\0LSB_JOBID=7\0LSB_BATCH_JID=7[2]\0JOB_ID=\033";
	static const char *const rows[][2] = {
		{ "0::/system.slice/slurmd.service\n", "62" },
		{ "0::/system.slice/lsfd.service\n", "7[2]" },
		{ "0::/system.slice/sgeexecd.service\n", "\\x1b" },
		{ "0::/system.slice/pbs.service\n", "" },
		{ "0::/system.slice/sshd.service\n", "" },
		{ MANAGER(1000) "/app.slice/slurmd.service\n", "" },
	};
	const struct environment env = { text, sizeof(text) - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		char id[JOB_ID_SIZE] = "";

		job_from_environment(rows[i][0], strlen(rows[i][0]), &env, id);
		assert_string_equal(id, rows[i][1]);
	}
}

static void a_steps_title_names_its_job(void **state)
{
	char id[JOB_ID_SIZE];

	assert_true(job_from_step_title("slurmstepd: [6230.batch stepmgr]", id));
	assert_string_equal(id, "6230");
	assert_false(job_from_step_title("slurmstepd: [6230:namespace]", id));
	assert_false(job_from_step_title("/usr/sbin/slurmstepd", id));
}

static void every_spelling_of_an_id_names_one_job(void **state)
{
	static const char *const same[][2] = {
		{ "77", "77" },
		{ "fPY66riwfnP", "fPY66riwfnP" },
		{ "4182.headnode", "4182.1" },
		{ "4182", "4182.1" },
		{ "4182.1", "4182.1" },
		{ "4182.headnode", "4182" },
		{ "4182", "4182.headnode" },
		{ "4182.head", "4182.head.example.org" },
		{ "4182.head.example.org", "4182.head" },
		{ "4182[0].head", "4182.1" },
		{ "4182[7].head", "4182.8" },
		{ "4182[7]", "4182[7].head" },
	};
	static const char *const different[][2] = {
		{ "", "" },
		{ "418", "4182.1" },
		{ "41820.head", "4182.1" },
		{ "4182.head", "4182.header" },
		{ "4182.head", "4182.2" },
		{ "4182[7].head", "4182.7" },
		{ "4182[].head", "4182.2" },
		{ "4182[].head", "4182.1" },
		{ "4182", "4182[7].head" },
		{ "4182.0", "4182" },
		{ "4182.2", "4182.1" },
		{ "4182,4183", "4182" },
		{ "4182_1", "4182" },
		{ "4182.head,4183.head", "4182.1" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		if (!job_id_matches(same[i][0], same[i][1]))
			fail_msg("%s is %s", same[i][0], same[i][1]);
	for (size_t i = 0; i < ARRAY_SIZE(different); i++)
		if (job_id_matches(different[i][0], different[i][1]))
			fail_msg("%s is not %s", different[i][0], different[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slurm_jobs_are_found_in_every_layout),
		cmocka_unit_test(pbs_and_torque_jobs_are_found),
		cmocka_unit_test(flux_jobs_are_found_under_a_system_account),
		cmocka_unit_test(a_delegated_subtree_cannot_forge_a_job),
		cmocka_unit_test(names_inside_a_job_do_not_change_it),
		cmocka_unit_test(near_misses_are_no_job),
		cmocka_unit_test(odd_bytes_in_an_id_stay_text),
		cmocka_unit_test(nothing_past_the_length_is_read),
		cmocka_unit_test(only_the_system_manager_makes_services),
		cmocka_unit_test(a_path_exempts_its_subtree_and_a_name_any_component),
		cmocka_unit_test(lsf_jobs_are_found),
		cmocka_unit_test(the_environment_counts_in_its_schedulers_service),
		cmocka_unit_test(a_steps_title_names_its_job),
		cmocka_unit_test(every_spelling_of_an_id_names_one_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
