/* Each test loads real files, in a directory of its own. */
#include <ctype.h>
#include <errno.h>
#include <ftw.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "cmocka-all.h"
#include "common/timespan.h"
#include "common/util.h"
#include "settings/settings.h"

#ifndef SHIPPED_CONF
#define SHIPPED_CONF "conf"
#endif

#define MAIN "a.conf"
#define DROP_IN(name) MAIN ".d/" name
#define QUIESCE "[quiesce]\n"
#define PORTS "[ports]\n"
#define PROCESSES "[processes]\n"

/* No value is a default, and the text is as settings_print() writes it. */
static const char every_key[] = "[quiesce]\n"
				"mode = observe\n"
				"stop_after = 1s\n"
				"interval = 2s\n"
				"run_interval = 7s\n"
				"hold_after = 1min 30s\n"
				"release_after = 16min\n"
				"wake_grace = 45s\n"
				"job_policies = off, hold\n"
				"\n[psm1]\nstop_after = 11s\ninterval = 12s\nrun_interval = 13s\n"
				"hold_after = 14s\nrelease_after = 15s\n"
				"\n[psm2]\nstop_after = 21s\ninterval = 22s\nrun_interval = 23s\n"
				"hold_after = 24s\nrelease_after = 25s\n"
				"\n[opx]\nstop_after = 31s\ninterval = 32s\nrun_interval = 33s\n"
				"hold_after = 34s\nrelease_after = 35s\n"
				"\n[psm3]\nstop_after = 41s\ninterval = 42s\nrun_interval = 43s\n"
				"hold_after = 44s\nrelease_after = 45s\n"
				"\n[ports]\n"
				"poll_interval = never\n"
				"ignore = hfi1_1, qib0:2\n"
				"require = hfi1_0:1\n"
				"units = hfi1_0=opap129s0, qib1=ibp3s0\n"
				"flap_limit = 5\n"
				"flap_window = 20min\n"
				"flap_clear_after = 2d\n"
				"\n[processes]\n"
				"exempt_users = root, 1234\n"
				"exempt_commands = \"Fabric Probe\", /opt/bin/*\n"
				"exempt_cgroups = /system.slice/a\\x2db.service, monitor.slice\n"
				"\n[scheduler]\n"
				"prolog_wait = 30s\n"
				"prolog_fail = yes\n"
				"\n[slurm]\n"
				"max_credit = 2h\n"
				"notify = no\n"
				"give_up_after = 25min\n";

static struct settings *loaded;

static int enter_directory(void **state)
{
	*state = strdup("/tmp/test-settings-XXXXXX");
	return !mkdtemp(*state) || chdir(*state) < 0 || mkdir(MAIN ".d", 0700) < 0;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static int leave_directory(void **state)
{
	AUTO_FREE char *directory = *state;

	settings_free(loaded);
	loaded = NULL;
	return chdir("/") < 0 || nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS) < 0;
}

static void save_bytes(const char *path, const char *bytes, size_t length)
{
	AUTO_FCLOSE FILE *file = fopen(path, "w");

	assert_non_null(file);
	assert_int_equal(fwrite(bytes, 1, length, file), length);
}

static void save(const char *path, const char *text)
{
	save_bytes(path, text, strlen(text));
}

/* The result lasts until the next load. */
static struct settings *load(const char *path)
{
	char error[SETTINGS_MESSAGE_SIZE];

	settings_free(loaded);
	loaded = NULL;
	if (settings_load(path, &loaded, error) < 0)
		fail_msg("%s", error);
	return loaded;
}

static struct settings *load_text(const char *text)
{
	save(MAIN, text);
	return load(MAIN);
}

/* Inlined, it makes gcc 12 see a dangling pointer in what open_memstream() returns. */
__attribute__((noinline)) static char *printed(const struct settings *s)
{
	char *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	settings_print(s, out);
	fclose(out);
	return text;
}

static void assert_prints(const struct settings *s, const char *expected)
{
	AUTO_FREE char *text = printed(s);

	assert_string_equal(text, expected);
}

static void assert_defaults(const struct settings *s)
{
	struct settings *defaults = settings_defaults();
	AUTO_FREE char *expected = printed(defaults);

	settings_free(defaults);
	assert_prints(s, expected);
}

/* Also checks that what is printed reads back. */
static void assert_reads(const char *text, const char *line)
{
	AUTO_FREE char *result = printed(load_text(text));
	const char *found = strstr(result, line);

	if (!found || found[strlen(line)] != '\n')
		fail_msg("no line \"%s\" in:\n%s", line, result);
	assert_prints(load_text(result), result);
}

static void assert_path_refused(const char *path, const char *where, const char *because)
{
	char error[SETTINGS_MESSAGE_SIZE] = "";
	struct settings *s = NULL;

	assert_true(settings_load(path, &s, error) < 0);
	assert_null(s);
	if (strncmp(error, where, strlen(where)) != 0 || !strstr(error, because))
		fail_msg("expected \"%s ... %s\", got: %s", where, because, error);
}

static void assert_refused(const char *text, unsigned line, const char *because)
{
	char where[32];

	snprintf(where, sizeof(where), MAIN ":%u: ", line);
	save(MAIN, text);
	assert_path_refused(MAIN, where, because);
}

/* head, count times middle, tail */
static char *repeated(const char *head, const char *middle, size_t count, const char *tail)
{
	char *text = malloc(strlen(head) + count * strlen(middle) + strlen(tail) + 1);
	char *end = stpcpy(text, head);

	while (count--)
		end = stpcpy(end, middle);
	stpcpy(end, tail);
	return text;
}

#define EMPTY_SPANS "stop_after =\ninterval =\nrun_interval =\nhold_after =\nrelease_after =\n"

static void the_defaults_are_the_documented_ones(void **state)
{
	assert_prints(load_text(""),
		      "[quiesce]\nmode = enforce\nstop_after = auto\ninterval = auto\n"
		      "run_interval =\nhold_after = auto\nrelease_after = 15min\n"
		      "wake_grace = 1min\njob_policies = off, cycle, hold\n"
		      "\n[psm1]\n" EMPTY_SPANS "\n[psm2]\n" EMPTY_SPANS "\n[opx]\n" EMPTY_SPANS
		      "\n[psm3]\n" EMPTY_SPANS
		      "\n[ports]\npoll_interval = 250ms\nignore =\nrequire =\nunits =\n"
		      "flap_limit = 3\nflap_window = 10min\nflap_clear_after = 1d\n"
		      "\n[processes]\nexempt_users =\nexempt_commands =\nexempt_cgroups =\n"
		      "\n[scheduler]\nprolog_wait = 0s\nprolog_fail = no\n"
		      "\n[slurm]\nmax_credit = 1h\nnotify = yes\ngive_up_after = never\n");
	assert_defaults(loaded);
}

#define SEC(n) ((n)*USEC_PER_SEC)

static void assert_spans(enum library library, struct spans expected)
{
	assert_memory_equal(&loaded->timing.spans[library], &expected, sizeof(expected));
}

static void every_key_reaches_its_field(void **state)
{
	const struct settings *s = load_text(every_key);

	assert_int_equal(s->mode, MODE_OBSERVE);
	assert_spans(LIBRARY_NONE, (struct spans){ SEC(1), SEC(2), SEC(7), SEC(90), SEC(960) });
	assert_spans(LIBRARY_PSM1, (struct spans){ SEC(11), SEC(12), SEC(13), SEC(14), SEC(15) });
	assert_spans(LIBRARY_PSM2, (struct spans){ SEC(21), SEC(22), SEC(23), SEC(24), SEC(25) });
	assert_spans(LIBRARY_OPX, (struct spans){ SEC(31), SEC(32), SEC(33), SEC(34), SEC(35) });
	assert_spans(LIBRARY_PSM3, (struct spans){ SEC(41), SEC(42), SEC(43), SEC(44), SEC(45) });
	assert_true(s->timing.allowed[POLICY_SITE] && s->timing.allowed[POLICY_OFF] &&
		    !s->timing.allowed[POLICY_CYCLE] && s->timing.allowed[POLICY_HOLD]);
	assert_int_equal(s->flap_clear_after_usec, 2 * USEC_PER_DAY);
	assert_int_equal(s->slurm.max_credit_usec, 2 * USEC_PER_HOUR);
	assert_false(s->slurm.notify);
	assert_int_equal(s->slurm.give_up_after_usec, 25 * USEC_PER_MIN);
	assert_int_equal(s->timing.wake_grace_usec, 45 * USEC_PER_SEC);
	assert_int_equal(s->poll_interval_usec, USEC_NEVER);
	assert_true(settings_lists_port(&s->ignore, &(struct portname){ "hfi1_1", 2 }));
	assert_true(settings_lists_port(&s->ignore, &(struct portname){ "qib0", 2 }));
	assert_false(settings_lists_port(&s->ignore, &(struct portname){ "qib0", 1 }));
	assert_true(settings_lists_port(&s->require, &(struct portname){ "hfi1_0", 1 }));
	assert_string_equal(s->units.items[1].unit, "qib1");
	assert_string_equal(s->units.items[1].device, "ibp3s0");
	assert_int_equal(s->flap_limit, 5);
	assert_int_equal(s->flap_window_usec, 20 * USEC_PER_MIN);
	assert_string_equal(s->exempt_users.items[1].name, "1234");
	assert_string_equal(s->exempt_commands.items[0], "Fabric Probe");
	assert_string_equal(s->exempt_cgroups.items[1], "monitor.slice");
	assert_int_equal(s->prolog_wait_usec, 30 * USEC_PER_SEC);
	assert_true(s->prolog_fail);
	assert_prints(s, every_key);
}

static void the_shipped_file_shows_every_default(void **state)
{
	AUTO_FCLOSE FILE *in = fopen(SHIPPED_CONF "/psm-quiesce.conf", "r");
	FILE *out = fopen(MAIN, "w");
	size_t keys = 0, expected = 0;
	char line[200];

	while (fgets(line, sizeof(line), in)) {
		bool setting = line[0] == '#' && islower((unsigned char)line[1]);

		keys += setting;
		fputs(line + setting, out);
	}
	fclose(out);
	for (const char *p = every_key; (p = strstr(p, " = ")); p++)
		expected++;
	assert_int_equal(keys, expected - 15); /* one library stands for all four */
	assert_defaults(load(MAIN));
	assert_defaults(load(SHIPPED_CONF "/psm-quiesce.conf"));
}

static void the_omni_path_example_outlasts_a_longer_outage(void **state)
{
	const struct settings *s = load(SHIPPED_CONF "/omni-path.conf");

	assert_int_equal(s->timing.spans[LIBRARY_PSM2].hold_after_usec, USEC_AUTO);
	assert_int_equal(s->timing.spans[LIBRARY_PSM2].release_after_usec, USEC_PER_HOUR);
	assert_int_equal(s->timing.spans[LIBRARY_OPX].release_after_usec, USEC_PER_HOUR);
}

static void files_as_people_save_them_read_as_clean_ones(void **state)
{
	static const char *const changes[][2] = {
		{ "\n", "\r\n" },
		{ "\n", "\r" },
		{ "\n", "\r\r\n" },
		{ "\n", " \t\n\t  " },
		{ "\n", " # it's \"so\"; a = b\n" },
		{ "\n", "\t;caf\xe9\n" },
		{ "\n", "# why\n" },
		{ "\n", ";\n" },
		{ "\n", "\u200b\n\f\n" },
		{ "25min\n", "25min" },
		{ "[", "\ufeff[" },
		{ "[", "[ " },
		{ "]", " ]" },
		{ " = ", "=" },
		{ " = ", ": " },
		{ " ", "\t" },
		{ " ", "\u00a0" },
		{ " ", "\u202f" },
		{ ", ", " " },
		{ ", ", "," },
		{ ", ", " , , " },
		{ "\"", "'" },
		{ "\"Fabric Probe\"", "\u201cFabric Probe\u201d" },
		{ "observe", "\u2018OBSERVE\u2019" },
		{ "quiesce", "Quiesce" },
		{ "interval", "INTERVAL" },
		{ "never", "Never" },
		{ "yes", "TRUE" },
		{ "1min 30s", "\" 1.5 Minutes \"" },
		{ "= 5", "= '05'" },
		{ "hfi1_1, qib0:2", "\"hfi1_1 qib0:2\"" },
		{ "root, 1234", "\"root, 1234\"" },
		{ "root, 1234", "\"root\", '1234'," },
		{ "0=opap", "0 = opap" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
		const char *from = changes[i][0], *p = every_key, *found;
		FILE *out = fopen(MAIN, "w");

		assert_non_null(strstr(p, from));
		for (; (found = strstr(p, from)); p = found + strlen(from))
			fprintf(out, "%.*s%s", (int)(found - p), p, changes[i][1]);
		fputs(p, out);
		fclose(out);
		assert_prints(load(MAIN), every_key);
	}
}

static void the_tail_of_a_long_comment_is_no_setting(void **state)
{
	for (size_t length = 150; length < 450; length++) {
		AUTO_FREE char *text = repeated(QUIESCE "#", " ", length, "mode = observe\n");

		assert_int_equal(load_text(text)->mode, MODE_ENFORCE);
	}
}

static void long_lines_lose_nothing(void **state)
{
	AUTO_FREE char *list = repeated(PROCESSES "exempt_users =", " user,", 100000, "last");
	AUTO_FREE char *padded = repeated(QUIESCE "mode", " ", 5000, "= observe");

	assert_int_equal(load_text(list)->exempt_users.count, 100001);
	assert_string_equal(loaded->exempt_users.items[100000].name, "last");
	assert_int_equal(load_text(padded)->mode, MODE_OBSERVE);
}

static void quotes_protect_spaces_and_comment_marks(void **state)
{
	assert_reads(PROCESSES "exempt_commands = 'a #b' \"c;d\" 'e\"f' o'g [hi]* # j",
		     "exempt_commands = \"a #b\", \"c;d\", 'e\"f', \"o'g\", [hi]*");
	assert_reads(PROCESSES "exempt_users = CORP\\jos\u00e9 \u5eca",
		     "exempt_users = CORP\\jos\u00e9, \u5eca");
	assert_int_equal(load_text(PROCESSES "exempt_users = \"a b\"")->exempt_users.count, 1);
	assert_reads(PROCESSES "exempt_users = \"\"", "exempt_users =");
	assert_reads(PROCESSES "exempt_users = # nobody", "exempt_users =");
}

static void an_unknown_key_is_told_what_was_meant(void **state)
{
	AUTO_FREE char *endless = repeated(QUIESCE, "k", 5000, " = 1");

	assert_refused("mode = observe", 1, "mode belongs in [quiesce]");
	assert_refused(QUIESCE "\nFlap_Limit = 2", 3, "flap_limit belongs in [ports]");
	assert_refused("[port]\nignore = qib0", 2, "\"port\": unknown section; ignore belongs in");
	assert_refused(QUIESCE "intervall = 2s", 2, "did you mean interval, in [quiesce]?");
	assert_refused(QUIESCE "run-interval = 2s", 2, "did you mean run_interval");
	assert_refused(QUIESCE "dry_run = yes", 2, "\"dry_run\": unknown key; psm-quiesce.conf(5)");
	assert_refused(endless, 2, "kkk...\": unknown key");
}

static void a_malformed_line_is_refused_by_its_number(void **state)
{
	assert_refused("#\r\n\r\n[quiesce\r\n", 3, "heading");
	assert_refused("#\r\r[quiesce] mode = observe\r", 3, "line of its own");
	assert_refused(QUIESCE "mode observe # a = b", 2, "key = value");
	assert_refused(QUIESCE "= observe", 2, "key = value");
	assert_refused(PROCESSES "exempt_users = a,\n  b\n", 3, "one line");
	assert_refused(QUIESCE "mode = \"observe", 2, "closing quote is missing");
	assert_refused(QUIESCE "interval = \"1min\" 30s", 2, "follows the closing quote");
	assert_refused(QUIESCE "mode = x\ninterval = y", 2, "mode: ");
}

static void a_bad_value_is_refused_with_the_cause(void **state)
{
	assert_refused(QUIESCE "interval = 13", 2, "interval: \"13\": a number needs a unit");
	assert_refused(QUIESCE "interval = 1,5s", 2, "ambiguous");
	assert_refused(QUIESCE "interval = 9ms", 2, "from 10ms to 1h");
	assert_refused(QUIESCE "interval = 1h 1us", 2, "from 10ms to 1h");
	assert_refused(QUIESCE "interval = never", 2, "from 10ms to 1h");
	assert_refused(QUIESCE "hold_after = # later", 2, "needs a value");
	assert_refused(QUIESCE "hold_after = \u0413\u0430", 2, "\"\u0413\u0430\": not a time span");
	assert_refused(QUIESCE "mode = observe.", 2, "enforce or observe");
	assert_refused(QUIESCE "mode = \uff4fbserve", 2, "enforce or observe");
	assert_refused(QUIESCE "mode = \x1b[2J\xff", 2, "\"\\x1b[2J\\xff\"");
	assert_refused(PORTS "poll_interval = 0", 2, "or never");
	assert_refused(PORTS "flap_limit = 0", 2, "from 1 to 100");
	assert_refused(PORTS "flap_limit = 4294967299", 2, "from 1 to 100");
	assert_refused(PORTS "flap_limit = 2.5", 2, "whole number");
	assert_refused("[scheduler]\nprolog_fail = maybe", 2, "yes or no");
	assert_reads(QUIESCE "interval = 10ms", "interval = 10ms");
	assert_reads(QUIESCE "interval = 60min", "interval = 1h");
}

static void a_list_that_could_be_misread_is_refused(void **state)
{
	assert_refused(PORTS "ignore = qib0;qib1", 2, "\";\" is ambiguous");
	assert_refused(PORTS "ignore = qib0; qib1", 2, "\";\" is ambiguous");
	assert_refused(PORTS "ignore = qib0 2", 2, "\"2\": not a port");
	assert_refused(PORTS "require = qib0:0", 2, "1 to 255");
	assert_refused(PORTS "units = opap129s0=hfi1_0", 2, "hfi1_N=DEVICE");
	assert_refused(PORTS "units = qib0=a:1", 2, "qibN=DEVICE");
	assert_refused(PORTS "units = qib0=a qib0=b", 2, "conflicts with qib0=a");
	assert_refused(PORTS "units = qib0=a qib1=a", 2, "conflicts with qib0=a");
	assert_refused(PROCESSES "exempt_users = 4294967296", 2, "a UID is");
	assert_refused(PROCESSES "exempt_users = -1", 2, "a UID is");
	assert_refused(PROCESSES "exempt_users = jos\xe9", 2, "UTF-8");
	assert_refused(PROCESSES "exempt_users = \xc2\u200b\xa0", 2, "UTF-8");
	assert_refused(PROCESSES "exempt_users = a \\\nb", 2, "one line");
	assert_refused(PROCESSES "exempt_users = a exempt_commands = b", 2, "line of its own");
	assert_refused(PROCESSES "exempt_commands = a#b", 2, "\"#\" is ambiguous");
	assert_refused(PROCESSES "exempt_commands = [a, b]", 2, "without brackets");
	assert_refused(PROCESSES "exempt_commands = a b\"", 2, "whole item");
	assert_refused(PROCESSES "exempt_cgroups = \"/a /b\"", 2, "comma between paths");
	assert_refused(PROCESSES "exempt_commands = bin/a", 2, "full path");
	assert_refused(PROCESSES "exempt_commands = /opt/bin/", 2, "full path");
	assert_refused(PROCESSES "exempt_cgroups = a // why", 2, "a comment starts with");
	assert_refused(PROCESSES "exempt_cgroups = system.slice/a", 2, "/proc/PID/cgroup");
	assert_refused(PROCESSES "exempt_cgroups = /sys/fs/cgroup/a", 2, "/proc/PID/cgroup");
}

static void a_key_given_twice_must_agree(void **state)
{
	assert_reads(QUIESCE "interval = 60s\n" PORTS QUIESCE "interval = 1min", "interval = 1min");
	assert_reads(PORTS "ignore = a b\nignore = a,b", "ignore = a, b");
	assert_refused(QUIESCE "interval = 1s\n\nINTERVAL = 2s", 4, "line 2 gives it another");
	assert_refused(PORTS "ignore = a\nignore = b", 3, "whole list on one line");
}

static void a_library_has_its_own_span_or_else_that_of_quiesce(void **state)
{
	load_text("");
	assert_spans(LIBRARY_OPX,
		     (struct spans){ USEC_AUTO, USEC_AUTO, USEC_AUTO, USEC_AUTO, SEC(900) });

	save(DROP_IN("1.conf"), QUIESCE "interval = 5s\nhold_after = never\n[opx]\nstop_after =");
	load_text("[psm2]\ninterval = 2s\nhold_after = AUTO\n[opx]\nstop_after = 3s");
	assert_spans(LIBRARY_PSM2,
		     (struct spans){ USEC_AUTO, SEC(2), USEC_AUTO, USEC_AUTO, SEC(900) });
	assert_spans(LIBRARY_OPX,
		     (struct spans){ USEC_AUTO, SEC(5), USEC_AUTO, USEC_NEVER, SEC(900) });

	load_text(QUIESCE "run_interval = 13s\n[psm3]\nrun_interval = auto");
	assert_int_equal(loaded->timing.spans[LIBRARY_PSM1].run_interval_usec, SEC(13));
	assert_int_equal(loaded->timing.spans[LIBRARY_PSM3].run_interval_usec, USEC_AUTO);

	assert_refused("[psm2]\nrelease_after = auto", 2, "not a time span");
	assert_refused("[psm2]\nstop_after = never", 2, "from 0s to 7d, or auto");
	assert_refused("[psm2]\nwake_grace = 1s", 2, "wake_grace belongs in [quiesce]");
}

static void a_hold_must_begin_before_the_release(void **state)
{
	assert_reads(QUIESCE "hold_after = 60s", "hold_after = 1min");
	assert_reads(QUIESCE "hold_after = 1h\nrelease_after = never", "hold_after = 1h");
	assert_reads(QUIESCE "release_after = 1s", "release_after = 1s");
	assert_reads(QUIESCE "hold_after = 60s\n[psm3]\nrelease_after = 1s", "release_after = 1s");
	assert_refused(QUIESCE "hold_after = 60s\nrelease_after = 1min", 2, "later release_after");
	assert_refused("\n[opx]\nhold_after = 1h", 3, "later release_after, which is 15min");

	save(DROP_IN("1.conf"), QUIESCE "release_after = 2h");
	assert_reads("[opx]\nhold_after = 1h", "hold_after = 1h");
}

static void the_policies_that_jobs_may_ask_for_are_a_list(void **state)
{
	assert_reads(QUIESCE "job_policies = Hold off", "job_policies = hold, off");
	assert_reads(QUIESCE "job_policies =", "job_policies =");
	assert_true(loaded->timing.allowed[POLICY_SITE]);
	assert_refused(QUIESCE "job_policies = off, site", 2, "must be off, cycle or hold");
}

static void a_later_file_replaces_an_earlier_key(void **state)
{
	const struct settings *s;

	save(DROP_IN("9.conf"), PORTS "flap_limit = 9\nignore = qib9");
	save(DROP_IN("10.conf"), PORTS "flap_limit = 10\nrequire =");
	save(DROP_IN("a.conf"), QUIESCE "interval = 3s");
	save(DROP_IN("B.conf"), QUIESCE "interval = 4s");
	s = load_text(every_key);
	assert_int_equal(s->flap_limit, 9);
	assert_int_equal(s->timing.spans[LIBRARY_NONE].interval_usec, 3 * USEC_PER_SEC);
	assert_int_equal(s->ignore.count, 1);
	assert_string_equal(s->ignore.items[0].device, "qib9");
	assert_int_equal(s->require.count, 0);
	assert_int_equal(s->units.count, 2);

	save(DROP_IN("z.conf"), "mode = observe");
	assert_path_refused(MAIN, DROP_IN("z.conf:1: "), "belongs in [quiesce]");
}

static void backups_and_hidden_files_are_skipped(void **state)
{
	static const char *const names[] = {
		DROP_IN("a.conf~"), DROP_IN("#a.conf#"),       DROP_IN(".a.conf"),
		DROP_IN("README"),  DROP_IN("a.conf.rpmsave"), DROP_IN(".a.conf.swp"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		save(names[i], "broken");
	assert_int_equal(symlink("an editor's lock", DROP_IN(".#a.conf")), 0);
	assert_int_equal(symlink("/dev/null", DROP_IN("masked.conf")), 0);
	assert_defaults(load_text(""));
}

static void only_the_installed_file_may_be_absent(void **state)
{
	assert_path_refused(MAIN, MAIN ": ", "No such file");
	assert_defaults(load(NULL));

	assert_int_equal(mkdir("installed.conf.d", 0700), 0);
	save("installed.conf.d/1.conf", QUIESCE "mode = observe");
	assert_int_equal(load(NULL)->mode, MODE_OBSERVE);

	assert_int_equal(symlink("unmounted/settings", "installed.conf"), 0);
	assert_path_refused(NULL, "installed.conf: ", "No such file");
}

static void what_is_not_a_text_file_is_refused(void **state)
{
	static const char damaged[] = QUIESCE "\n# \0\nmode = observe\n";
	static const char utf16[] = "\xff\xfe[\0q\0";

	save_bytes(MAIN, damaged, sizeof(damaged) - 1);
	assert_path_refused(MAIN, MAIN ":3: ", "NUL byte");
	save_bytes(MAIN, utf16, sizeof(utf16) - 1);
	assert_path_refused(MAIN, MAIN ":1: ", "UTF-16");
	assert_path_refused(MAIN ".d", MAIN ".d: ", "a directory");

	save(MAIN, "");
	assert_int_equal(mkfifo(DROP_IN("\x1b.conf"), 0600), 0);
	assert_path_refused(MAIN, DROP_IN("\\x1b.conf: "), "not a regular file");

	save("b.conf", "");
	save("b.conf.d", "");
	assert_path_refused("b.conf", "b.conf.d: ", "Not a directory");
}

static void the_size_limit_is_for_all_files_together(void **state)
{
	AUTO_FREE char *half = repeated("", "#\n", SETTINGS_SIZE_MAX / 4, "");

	save(DROP_IN("1.conf"), half);
	assert_defaults(load_text(half));
	save(DROP_IN("2.conf"), "\n");
	assert_path_refused(MAIN, DROP_IN("2.conf: "), "more than 1 MiB");

	assert_int_equal(truncate(MAIN, (off_t)1 << 32), 0);
	assert_path_refused(MAIN, MAIN ": ", "more than 1 MiB");
}

/* The user database: it knows only "probe", and fails with this error unless it is 0. */
static int database_error;

int getpwnam_r(const char *name, struct passwd *entry, char *buffer, size_t size,
	       struct passwd **found)
{
	entry->pw_uid = 2000;
	*found = !database_error && strcmp(name, "probe") == 0 ? entry : NULL;
	return database_error;
}

static char warning[SETTINGS_MESSAGE_SIZE];

static void record_warning(const char *message)
{
	COPY_STRING(warning, message);
}

static void an_unknown_user_is_only_a_warning(void **state)
{
	struct settings *s = load_text(PROCESSES "exempt_users = 'no such user' 4321 probe");

	assert_false(settings_exempts_user(s, 2000));
	assert_int_equal(settings_resolve_users(s, NULL, record_warning), 1);
	assert_string_equal(warning, "exempt_users: \"no such user\": unknown user; "
				     "it exempts nobody until a lookup succeeds");
	assert_true(settings_exempts_user(s, 4321) && settings_exempts_user(s, 2000));
	assert_false(settings_exempts_user(s, 0));
}

static void a_failed_lookup_costs_no_exemption(void **state)
{
	struct settings *earlier = load_text(PROCESSES "exempt_users = probe");

	database_error = EIO;
	assert_int_equal(settings_resolve_users(earlier, NULL, record_warning), 1);
	assert_non_null(strstr(warning, strerror(EIO)));
	database_error = 0;
	assert_int_equal(settings_resolve_users(earlier, NULL, NULL), 0);

	loaded = NULL;
	database_error = EIO;
	assert_int_equal(settings_resolve_users(load(MAIN), earlier, record_warning), 0);
	assert_non_null(strstr(warning, "the UID that it had before stays exempt"));
	assert_true(settings_exempts_user(loaded, 2000));
	database_error = 0;
	settings_free(earlier);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_directory, leave_directory)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_defaults_are_the_documented_ones),
		TEST(every_key_reaches_its_field),
		TEST(the_shipped_file_shows_every_default),
		TEST(the_omni_path_example_outlasts_a_longer_outage),
		TEST(files_as_people_save_them_read_as_clean_ones),
		TEST(the_tail_of_a_long_comment_is_no_setting),
		TEST(long_lines_lose_nothing),
		TEST(quotes_protect_spaces_and_comment_marks),
		TEST(an_unknown_key_is_told_what_was_meant),
		TEST(a_malformed_line_is_refused_by_its_number),
		TEST(a_bad_value_is_refused_with_the_cause),
		TEST(a_list_that_could_be_misread_is_refused),
		TEST(a_key_given_twice_must_agree),
		TEST(a_library_has_its_own_span_or_else_that_of_quiesce),
		TEST(a_hold_must_begin_before_the_release),
		TEST(the_policies_that_jobs_may_ask_for_are_a_list),
		TEST(a_later_file_replaces_an_earlier_key),
		TEST(backups_and_hidden_files_are_skipped),
		TEST(only_the_installed_file_may_be_absent),
		TEST(what_is_not_a_text_file_is_refused),
		TEST(the_size_limit_is_for_all_files_together),
		TEST(an_unknown_user_is_only_a_warning),
		TEST(a_failed_lookup_costs_no_exemption),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
