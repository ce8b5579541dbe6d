#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether a process is stopped by a signal, or in a frozen cgroup, as a suspended job's are. */
bool suspended_is(pid_t pid);
