#include "discover/exempt.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "common/file.h"
#include "common/util.h"
#include "discover/job.h"
#include "ranks/proc.h"

#define FIRST_USER_UID 1000

static uid_t first_user_uid = FIRST_USER_UID;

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
		"ash",   "bash",    "bash-static", "bsd-csh", "busybox", "csh",       "dash",
		"ksh",   "ksh2020", "ksh93",       "lksh",    "mksh",    "oksh",      "pdksh",
		"rbash", "sh",      "tcsh",        "yash",    "zsh",     "zsh-static"
	};

	return is_among(name, shells, ARRAY_SIZE(shells)) || fnmatch("zsh-[0-9]*", name, 0) == 0;
}

/* Even in a script, fish takes a stop for an exit with status 0. */
static bool is_fish(const char *name)
{
	return strcmp(name, "fish") == 0 || fnmatch("fish[-0-9]*", name, 0) == 0;
}

/* Spares a process whose parent would react to its stop. */
static int check_parent(const struct proc_stat *stat, enum verdict *verdict)
{
	AUTO_CLOSE int dir = proc_open(stat->parent);
	struct proc_stat parent;
	char path[PATH_MAX];
	int r;

	if (dir < 0)
		return dir == -ESRCH ? 0 : dir;
	read_executable(dir, path);
	if (is_wrapper(basename(path)))
		*verdict = VERDICT_WRAPPER;
	if (is_fish(basename(path)))
		*verdict = VERDICT_FISH;
	if (!is_shell(basename(path)))
		return 0;
	r = proc_read_stat(dir, &parent);
	if (r < 0)
		return r == -ESRCH ? 0 : r;
	/* Only with job control does a shell put its children in another group. */
	if (parent.session == stat->session && parent.group != stat->group)
		*verdict = VERDICT_JOB_CONTROL;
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

/* Old directories give people UIDs from 500, so a low UID alone does not make a service. */
static bool is_service(const struct candidate *c)
{
	size_t length = strlen(c->cgroups);
	uid_t uid = c->status->uid;

	return uid < first_user_uid && !c->in_job && job_in_service(c->cgroups, length) &&
	       (uid == 0 || !job_in_launcher(c->cgroups, length));
}

int exempt_check(const struct candidate *c, const struct settings *s, enum verdict *verdict)
{
	int r = 0;

	*verdict = VERDICT_RANK;
	if (settings_exempts_user(s, c->status->uid))
		*verdict = VERDICT_LISTED_USER;
	else if (command_is_listed(c->dir, c->stat->name, &s->exempt_commands))
		*verdict = VERDICT_LISTED_COMMAND;
	else if (job_cgroup_listed(c->cgroups, strlen(c->cgroups), &s->exempt_cgroups))
		*verdict = VERDICT_LISTED_CGROUP;
	else if (is_service(c))
		*verdict = VERDICT_SERVICE;
	else if (c->status->traced)
		*verdict = VERDICT_TRACED;
	else
		r = check_parent(c->stat, verdict);
	if (*verdict == VERDICT_RANK && c->stat->group == c->pid && c->stat->foreground == c->pid)
		*verdict = VERDICT_FOREGROUND;
	return r;
}

void exempt_read_login_defs(void)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/login.defs", "re");
	unsigned long users_from = FIRST_USER_UID, system_to = 0;
	char line[256], key[32], value[32];

	while (file && fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%31s %31s", key, value) != 2)
			continue;
		if (strcmp(key, "UID_MIN") == 0)
			users_from = strtoul(value, NULL, 0) ?: FIRST_USER_UID;
		else if (strcmp(key, "SYS_UID_MAX") == 0)
			system_to = strtoul(value, NULL, 0);
	}
	/* A higher UID_MIN often just keeps local accounts clear of the directory's users. */
	first_user_uid = MIN(MAX(users_from, system_to + 1), FIRST_USER_UID);
}
