/*
 * kill-at N -t THREAD: kills the thread's process at the Nth point that the thread comes to.
 * kill-at N COMMAND...: the same for any thread of the command, counting from its first flock().
 *
 * There is a point before each system call, and one after each call that sends a signal. No other
 * instant looks different from outside the process. Prints "tracing", and then "killed".
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/ptrace.h>

#include "common/syscalls.h"

/* PTRACE_GET_SYSCALL_INFO and the start of its answer, which RHEL 8's headers lack. */
enum {
	GET_CALL = 0x420e,
	AT_ENTRY = 1
};

struct call {
	__u8 op;
	__u32 architecture;
	__u64 instruction, stack, number;
};

static long trace(long request, pid_t thread, unsigned long address, unsigned long data)
{
	return syscall(SYS_ptrace, request, thread, address, data);
}

static pid_t launch(char **command)
{
	pid_t child = fork();

	if (child == 0) {
		raise(SIGSTOP);
		execvp(command[0], command);
	}
	if (child <= 0 || waitpid(child, NULL, WUNTRACED) < 0)
		err(1, "%s", command[0]);
	return child;
}

static bool is_point(pid_t thread, bool *counting)
{
	static pid_t signaller;
	struct call call = { 0 };
	bool signalled = thread == signaller;

	trace(GET_CALL, thread, sizeof(call), (unsigned long)&call);
	if (signalled)
		signaller = 0;
	if (call.op != AT_ENTRY)
		return signalled;
	if (call.number == SYS_kill || call.number == SYS_pidfd_send_signal)
		signaller = thread;
	*counting |= call.number == SYS_flock;
	return *counting;
}

int main(int argc, char **argv)
{
	bool attach, counting;
	pid_t target, thread;
	long left;
	int status;

	if (argc < 3 || ((attach = strcmp(argv[2], "-t") == 0) && argc != 4))
		errx(2, "usage: kill-at N -t THREAD | kill-at N COMMAND...");
	setlinebuf(stdout);
	left = strtol(argv[1], NULL, 10);
	counting = attach;
	target = attach ? (pid_t)strtol(argv[3], NULL, 10) : launch(argv + 2);
	if (trace(PTRACE_SEIZE, target, 0,
		  PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) < 0 ||
	    (attach ? trace(PTRACE_INTERRUPT, target, 0, 0) : kill(target, SIGCONT)) < 0)
		err(1, "ptrace");

	for (bool first = true; (thread = waitpid(-1, &status, __WALL)) > 0; first = false) {
		bool at_call = WIFSTOPPED(status) && WSTOPSIG(status) == (SIGTRAP | 0x80);

		if (first)
			puts("tracing");
		if (at_call && is_point(thread, &counting) && --left == 0)
			kill(target, SIGKILL);
		else if (WIFSTOPPED(status))
			trace(PTRACE_SYSCALL, thread, 0,
			      at_call || status >> 16 ? 0 : WSTOPSIG(status));
	}
	puts(left <= 0 ? "killed" : "it ended first");
	return 0;
}
