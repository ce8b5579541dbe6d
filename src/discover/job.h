/* Which job a process is in, by the text of /proc/PID/cgroup or failing that. No system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/limits.h"
#include "discover/environment.h"
#include "settings/settings.h"

/*
 * Finds the scheduler job, matching from the root of the hierarchy so that a user who may make
 * cgroups cannot forge one. Writes its ID as escaped text (a SLUID as it stands), or "" if there
 * is none. Returns whether there is one.
 */
bool job_from_cgroups(const char *text, size_t length, char id[static JOB_ID_SIZE]);

/* The same from the title of a slurmstepd, such as "slurmstepd: [6230.0]". */
bool job_from_step_title(const char *title, char id[static JOB_ID_SIZE]);

/*
 * The same from the environment, which anyone can forge. So it counts only inside the scheduler's
 * own service, where no user's process runs at a site that gives its jobs cgroups.
 */
bool job_from_environment(const char *text, size_t length, const struct environment *env,
			  char id[static JOB_ID_SIZE]);

/* Whether some scheduler has left a job's ID in the environment. */
bool job_is_in_environment(const struct environment *env);

/* How many nodes the job has, as Slurm, Torque or Flux says in the environment; 0 if none does. */
unsigned job_node_count(const struct environment *env);

/*
 * Whether an ID as an operator or a hook gives it means the job that discovery has named. PBS
 * spells one job as 4182, 4182.head and 4182.head.example.org, and its cgroup on v2 as 4182.1.
 */
bool job_id_matches(const char *given, const char *named);

/* Whether a name from job_from_cgroups() is a SLUID, which Slurm uses from 26.05 on. */
bool job_is_sluid(const char *name);

/* Whether the process is in a service that runs users' commands: a scheduler's, or sshd. */
bool job_in_launcher(const char *text, size_t length);

/* Whether the process is in a system .service unit; a user's own manager does not count. */
bool job_in_service(const char *text, size_t length);

/*
 * Whether exempt_cgroups lists one of its cgroups. An entry that starts with "/" names that
 * cgroup and all below it; any other names one component of the path. Both may hold wildcards.
 */
bool job_cgroup_listed(const char *text, size_t length, const struct settings_words *patterns);
