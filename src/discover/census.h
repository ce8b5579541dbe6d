/* The processes that there are, and how much each has run. Nothing here waits for a process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct census_entry {
	pid_t pid;
	uint64_t cpu_nsec; /* 0: not known */
};

struct census {
	struct census_entry *entries; /* in order of PID; the caller frees them */
	size_t count;
	size_t newest; /* the index of the process that began last */
};

/* Returns 0 or -errno. It takes milliseconds, so it is for a worker. */
int census_take(struct census *out);

const struct census_entry *census_find(const struct census *census, pid_t pid);

/* 0 if it is not known. The time of a thread that is running now is counted only at a tick. */
uint64_t census_cpu_nsec(pid_t pid);

/* The PID that the kernel gave out last, which may be a thread's; 0 if there is no telling. */
pid_t census_last_pid(void);

/* Whether this is the PID of a process, and not of a further thread. */
bool census_is_process(pid_t pid);
