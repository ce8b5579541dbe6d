#include "discover/exempt.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "common/file.h"
#include "common/util.h"
#include "discover/job.h"
#include "ranks/proc.h"

#define FIRST_USER_UID 1000

/* Reading the link does not touch the file, which may be behind the dead link. */
static void read_executable(int dir, char path[static PATH_MAX])
{
	static const char deleted[] = " (deleted)"; /* upgraded while it runs */
	ssize_t n = file_read_link(dir, "exe", path, PATH_MAX) - (ssize_t)strlen(deleted);

	if (n > 0 && strcmp(path + n, deleted) == 0)
		path[n] = '\0';
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* These stop themselves when their child stops, and wait for a shell to resume them. */
static bool is_wrapper(const char *name)
{
	static const char *const wrappers[] = { "newgrp", "nsenter", "runuser", "script",
						"sg",     "su",      "sudo" };

	return is_among(name, wrappers, ARRAY_SIZE(wrappers));
}

static bool is_shell(const char *name)
{
	static const char *const shells[] = {
		"ash",   "bash",  "bash-static", "bsd-csh", "busybox", "csh",  "dash",
		"fish",  "ksh",   "ksh2020",     "ksh93",   "lksh",    "mksh", "oksh",
		"pdksh", "rbash", "sh",          "tcsh",    "yash",    "zsh",  "zsh-static"
	};

	return is_among(name, shells, ARRAY_SIZE(shells)) || fnmatch("zsh-[0-9]*", name, 0) == 0;
}

/* Exempts a process whose parent would react to its stop. */
static int check_parent(const struct proc_stat *stat, struct findings *f)
{
	AUTO_CLOSE int dir = proc_open(stat->parent);
	struct proc_stat parent;
	char path[PATH_MAX];
	int r;

	if (dir < 0)
		return dir == -ESRCH ? 0 : dir;
	read_executable(dir, path);
	if (is_wrapper(basename(path)))
		f->verdict = VERDICT_WRAPPER;
	if (!is_shell(basename(path)))
		return 0;
	r = proc_read_stat(dir, &parent);
	if (r < 0)
		return r == -ESRCH ? 0 : r;
	/* Only with job control does a shell put its children in another group. */
	if (parent.session == stat->session && parent.group != stat->group)
		f->verdict = VERDICT_JOB_CONTROL;
	return 0;
}

static bool command_is_listed(int dir, const char *name, const struct settings_words *patterns)
{
	char path[PATH_MAX];

	if (patterns->count == 0)
		return false;
	read_executable(dir, path);
	for (size_t i = 0; i < patterns->count; i++) {
		const char *pattern = patterns->items[i];

		if (strchr(pattern, '/') ? fnmatch(pattern, path, 0) == 0
					 : fnmatch(pattern, name, 0) == 0 ||
						   fnmatch(pattern, basename(path), 0) == 0)
			return true;
	}
	return false;
}

int exempt_check(int dir, pid_t pid, const struct proc_stat *stat, const struct settings *s,
		 struct findings *f)
{
	AUTO_FREE char *cgroups = NULL;
	struct proc_status status;
	int r = proc_read_status(dir, "status", &status);
	ssize_t length = r < 0 ? r : file_read_all(dir, "cgroup", &cgroups);

	if (length < 0)
		return length == -ENOENT ? -ESRCH : (int)length;
	f->uid = status.uid;
	job_from_cgroups(cgroups, length, f->job);
	if (f->verdict != VERDICT_RANK)
		return 0;

	if (settings_exempts_user(s, f->uid))
		f->verdict = VERDICT_LISTED_USER;
	else if (command_is_listed(dir, stat->name, &s->exempt_commands))
		f->verdict = VERDICT_LISTED_COMMAND;
	else if (job_cgroup_listed(cgroups, length, &s->exempt_cgroups))
		f->verdict = VERDICT_LISTED_CGROUP;
	else if (f->uid < FIRST_USER_UID && !f->job[0] && job_in_service(cgroups, length))
		f->verdict = VERDICT_SERVICE;
	else if (status.traced)
		f->verdict = VERDICT_TRACED;
	else
		r = check_parent(stat, f);
	if (f->verdict == VERDICT_RANK && stat->group == pid && stat->foreground == pid)
		f->verdict = VERDICT_FOREGROUND;
	return r;
}
