/*
 * Processes: reading /proc, and handles that never come to mean another process. Functions return
 * -errno, with -ESRCH for a process that is gone. Only proc_list() allocates.
 */
#pragma once

#include <dirent.h>

#include "common/proctext.h"

/* Opens /proc/PID. Whatever is read through the descriptor is of this one process. */
int proc_open(pid_t pid);

/* Opens a directory below a process's for listing. */
int proc_list(int dir, const char *name, DIR **out);

/* -errno after a failed call on /proc, with -ESRCH for every way of saying "gone". */
int proc_errno(void);

/* Waits for an exec in progress, so the thread that signals must not call it. */
int proc_read_stat(int dir, struct proc_stat *out);

/* Whether that could happen now. A process that is stopped or gone is in no exec. */
bool proc_stat_may_block(pid_t pid);

/* Takes no lock that the process can hold. */
int proc_read_status(int dir, const char *path, struct proc_status *out);

/* The same through a descriptor that is open on the file, and may be read again and again. */
int proc_open_status(pid_t pid);
int proc_reread_status(int fd, struct proc_status *out);

/* Whether handles are pidfds, which poll readable on exit. The first call probes the kernel. */
bool proc_has_pidfd(void);

/* A handle on the process whose directory dir is: a pidfd, or else the directory itself. */
int proc_pin(int dir, pid_t pid);

/* The same, for the process with this PID and start time. */
int proc_pin_started(pid_t pid, uint64_t start_ticks);

/* The handle may also be the directory of a thread, which is then the one to be woken. */
int proc_signal(int handle, pid_t pid, int signal);

/* A start time on the clock of common/clock.h. */
uint64_t proc_start_usec(uint64_t start_ticks);
