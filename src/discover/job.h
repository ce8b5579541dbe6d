/* What a process's cgroups say about it. Parses the text of /proc/PID/cgroup; no system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/limits.h"
#include "settings/settings.h"

/*
 * Finds the scheduler job, matching from the root of the hierarchy so that a user who may make
 * cgroups cannot forge one. Writes its ID as escaped text (a SLUID as it stands), or "" if there
 * is none. Returns whether there is one.
 */
bool job_from_cgroups(const char *text, size_t length, char id[static JOB_ID_SIZE]);

/* Whether the process is in a system .service unit; a user's own manager does not count. */
bool job_in_service(const char *text, size_t length);

/*
 * Whether exempt_cgroups lists one of its cgroups. An entry that starts with "/" names that
 * cgroup and all below it; any other names one component of the path. Both may hold wildcards.
 */
bool job_cgroup_listed(const char *text, size_t length, const struct settings_words *patterns);
