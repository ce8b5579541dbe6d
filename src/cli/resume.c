#include "cli/resume.h"

#include <err.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "discover/exempt.h"
#include "discover/inspect.h"
#include "ranks/proc.h"
#include "signaller/keeper.h"

static bool has_hold(const struct ledger_file *file)
{
	for (size_t i = 0; i < LEDGER_HOLDS; i++)
		if (file->holds[i].until_usec > clock_now_usec())
			return true;
	return false;
}

int resume_from_ledger(bool hand_over, json_t **reply)
{
	struct ledger ledger;
	int r = ledger_borrow(&ledger, LEDGER_PATH);
	bool damaged = r == -ENOENT && rescue_follows_a_crash(), hold_kept = false;
	struct toll toll = { 0 };

	if (r == 0) {
		damaged = ledger.file->in_doubt;
		hold_kept = has_hold(ledger.file);
		toll = hand_over ? keeper_hand_over(&ledger) : rescue_ranks(ledger.file, false);
		if (!hand_over)
			ledger_let_go(&ledger);
		ledger_close(&ledger);
	}
	*reply = json_pack("{s:i, s:i, s:i, s:i, s:b, s:b}", "resumed", toll.resumed,
			   "still_stopped", toll.stuck, "theirs", toll.theirs, "kept", toll.kept,
			   "damaged", damaged, "hold_kept", hold_kept);
	return r == -ENOENT ? 0 : r;
}

/* The marks in a process's memory are evidence enough for a SIGCONT. */
static struct queue_pairs assume_pairs(pid_t pid, uint64_t asked_usec,
				       const struct portname ports[static PORTS_MAX])
{
	return (struct queue_pairs){ .any = true };
}

/* With D and Z, a stop may be hidden by the cgroup v1 freezer or show only in other threads. */
static bool may_be_stopped(pid_t pid, const char *states)
{
	AUTO_CLOSE int fd = proc_open_status(pid);
	struct proc_status status;

	return fd >= 0 && proc_reread_status(fd, &status) == 0 && strchr(states, status.state);
}

static void resume_if_rank(pid_t pid, const struct rules *rules, struct toll *toll)
{
	struct inspection i = { pid, .rules = rules, .pairs_of = assume_pairs,
				.descriptors_max = UINT_MAX };
	int r = inspect(&i);

	if (r == 0 && i.handle >= 0)
		r = proc_signal(i.handle, pid, SIGCONT);
	if (r < 0 && r != -ESRCH) {
		warnx("cannot resume PID %d: %s", pid, strerror(-r));
		toll->stuck++;
	}
	toll->resumed += r == 0 && i.handle >= 0;
	cleanup_close(&i.handle);
}

static int resume_found(const struct rules *rules, const char *states, struct toll *toll)
{
	AUTO_CLOSEDIR DIR *dir = opendir("/proc");
	const struct dirent *entry;

	if (!dir)
		return negative_errno();
	while ((entry = readdir(dir))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && may_be_stopped(pid, states))
			resume_if_rank(pid, rules, toll);
	}
	return 0;
}

static int resume_by_settings(const struct settings *settings, struct toll *toll)
{
	AUTO_FREE struct device_file *files = NULL;
	int count = device_files_list(&files);
	struct rules rules = { files, count, .settings = settings };

	/*
	 * A file with no ports would be taken for one that PSM cannot use. Which they are is moot.
	 */
	for (int i = 0; i < count; i++)
		files[i].ports = PORTSET_OF(0);
	exempt_read_login_defs();
	/* A look at one that waits for dead storage can wait too, so those go last. */
	return MIN(count, 0) ?: resume_found(&rules, "T", toll) ?: resume_found(&rules, "DZ", toll);
}

int resume_every_rank(json_t *reply)
{
	struct toll toll = { .resumed = (int)json_count(reply, "resumed") };
	char error[SETTINGS_MESSAGE_SIZE];
	struct settings *settings;
	int r;

	if (settings_load(NULL, &settings, error) < 0 && !(settings = settings_defaults()))
		return -ENOMEM;
	settings_resolve_users(settings, NULL, NULL);
	r = resume_by_settings(settings, &toll);
	settings_free(settings);
	json_object_set_new(reply, "resumed", json_integer(toll.resumed));
	json_object_set_new(reply, "still_stopped", json_integer(toll.stuck));
	json_object_set_new(reply, "theirs", json_integer(0));
	json_object_set_new(reply, "damaged", json_false());
	return r;
}
