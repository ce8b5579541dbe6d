/* Parsers for the text of /proc/PID/stat and /proc/PID/status. No system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_NAME_SIZE 16 /* TASK_COMM_LEN */
#define PROC_SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct proc_stat {
	char name[PROC_NAME_SIZE]; /* any bytes */
	pid_t parent, group, session;
	pid_t foreground; /* the foreground group of its terminal, or -1 */
	uint64_t start_ticks;
};

/* The kernel reads the state before the pending signals, which promise 3 relies on. */
struct proc_status {
	char state;
	pid_t process; /* Tgid */
	bool traced;
	uid_t uid; /* real */
	uint64_t thread_pending, shared_pending;
	uint64_t blocked, caught; /* by this thread; by a handler */
	bool has_pending;
	bool complete; /* SigCgt, the last line of interest, has been read */
};

/* Returns 0 or -EBADMSG. */
int proctext_stat(const char *text, size_t length, struct proc_stat *out);

/* Adds the whole lines in text to *out, which starts zeroed. Returns the bytes consumed. */
size_t proctext_status(const char *text, size_t length, struct proc_status *out);
