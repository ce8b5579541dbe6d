#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cmocka-all.h"
#include "common/proctext.h"

#define AFTER_NAME " S 4200 4242 4100 34816 -1 4194304 90 0 0 0 7 3 0 0 -11 0 2 0 987654"

static const char status[] = "Name:\tState:\\tR\nState:\tT (stopped)\nTgid:\t4242\nTracerPid:\t17\n"
			     "Uid:\t1000\t0\t0\t0\nGroups:\t4 27\nSigPnd:\t0000000000004000\n"
			     "ShdPnd:\t8000000000040000\nSigBlk:\t200\nSigIgn:\t1\nSigCgt:\t2\n";

static void a_name_cannot_forge_the_fields_of_stat(void **state)
{
	static const char *const names[] = { "rank", "", "a) R 1 1 (", "x\n) T 9", "\xff)" };

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++) {
		struct proc_stat s;
		char text[256];
		int n = snprintf(text, sizeof(text), "4242 (%s)" AFTER_NAME " 5734400", names[i]);

		assert_int_equal(proctext_stat(text, n, &s), 0);
		assert_string_equal(s.name, names[i]);
		assert_true(s.parent == 4200 && s.group == 4242 && s.session == 4100);
		assert_true(s.foreground == -1 && s.start_ticks == 987654);
	}
}

static void a_long_name_is_cut(void **state)
{
	static const char text[] = "9 (kworker/u8:2-events_unbound)" AFTER_NAME " 0";
	struct proc_stat s;

	assert_int_equal(proctext_stat(text, strlen(text), &s), 0);
	assert_string_equal(s.name, "kworker/u8:2-ev");
}

static void a_stat_cut_short_gives_no_start_time(void **state)
{
	static const char text[] = "4242 (rank)" AFTER_NAME;
	struct proc_stat s;

	for (size_t n = 0; n <= strlen(text); n++)
		assert_int_equal(proctext_stat(text, n, &s), -EBADMSG);
}

static void status_reads_the_same_wherever_a_read_ends(void **state)
{
	for (size_t cut = 0; cut < strlen(status); cut++) {
		struct proc_status s = { 0 };
		size_t used = proctext_status(status, cut, &s);

		assert_false(s.complete);
		proctext_status(status + used, strlen(status) - used, &s);
		assert_true(s.complete && s.state == 'T' && s.traced);
		assert_true(s.process == 4242 && s.uid == 1000);
		assert_true(s.blocked == PROC_SIGNAL_BIT(10) && s.caught == PROC_SIGNAL_BIT(2));
		assert_true(s.thread_pending == PROC_SIGNAL_BIT(15));
		assert_true(s.shared_pending == (PROC_SIGNAL_BIT(19) | PROC_SIGNAL_BIT(64)));
	}
}

static void status_needs_a_state_and_a_sound_pending_set(void **state)
{
	static const char *const texts[] = { "ShdPnd:\t0\nSigCgt:\t0\n",
					     "State:\tT\nShdPnd:\t\nSigCgt:\t0\n",
					     "State:\tT\nShdPnd:\t4000g\nSigCgt:\t0\n" };

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++) {
		struct proc_status s = { 0 };

		proctext_status(texts[i], strlen(texts[i]), &s);
		assert_false(s.complete);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_the_fields_of_stat),
		cmocka_unit_test(a_long_name_is_cut),
		cmocka_unit_test(a_stat_cut_short_gives_no_start_time),
		cmocka_unit_test(status_reads_the_same_wherever_a_read_ends),
		cmocka_unit_test(status_needs_a_state_and_a_sound_pending_set),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
