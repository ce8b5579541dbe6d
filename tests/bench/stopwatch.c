/*
 * stopwatch RANKS FILES SPINNERS: starts ranks on /dev/hfi1_0, each with FILES other files open.
 * The last SPINNERS of them spin, each on a core of its own, and the others sleep. It then times
 * what it is asked for on standard input, and answers in microseconds.
 *
 *   daemon|floor|script SETTLE_MS   event to all stopped, and event to all resumed
 *   open YOUNGER                    a process opening the device, to its entry in the ledger; so
 *                                   many other processes come and go between its start and its open
 *
 * It is the ranks' parent, so the kernel tells it when each has really stopped or run again.
 */
#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "harness/standin/verbs.h"
#include "ranks/ledger.h"

#define DEVICE_FILE "/dev/hfi1_0"
#define STATE "/sys/class/infiniband/hfi1_0/ports/1/state"
#define SIGNALLER_PRIORITY 10 /* the daemon's */
#define OWN_PRIORITY 5

static pid_t *ranks;
static int count;

static int checked(int result, const char *what)
{
	if (result < 0)
		err(1, "%s", what);
	return result;
}

static void set_priority(int priority)
{
	checked(sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
				   &(struct sched_param){ priority }),
		"SCHED_FIFO");
}

static _Noreturn void be_rank(int files, int core)
{
	cpu_set_t cores = { 0 };

	close(STDIN_FILENO);
	for (int i = 0; i < files; i++)
		checked(open("/etc/passwd", O_RDONLY), "/etc/passwd");
	checked(open(DEVICE_FILE, O_RDONLY), DEVICE_FILE);
	if (core >= 0) {
		CPU_SET(core, &cores);
		sched_setaffinity(0, sizeof(cores), &cores);
	}
	for (;;)
		if (core < 0)
			pause();
}

/* What the old driver did: wait for the event, and signal PIDs that are already known. */
static _Noreturn void be_floor(int fd)
{
	struct standin_event event;

	set_priority(SIGNALLER_PRIORITY);
	mlockall(MCL_CURRENT);
	while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1) > 0 &&
	       read(fd, &event, sizeof(event)) > 0)
		for (int i = 0; i < count; i++)
			kill(ranks[i], event.type == IBV_EVENT_PORT_ERR ? SIGSTOP : SIGCONT);
	_exit(0);
}

static _Noreturn void be_script(int fd)
{
	dup2(fd, STDIN_FILENO);
	execlp("sh", "sh", "-c", "while read -r sig; do fuser -s -k -$sig " DEVICE_FILE "; done",
	       NULL);
	err(1, "sh");
}

static int start_peer(void (*be)(int fd))
{
	int fds[2];

	checked(pipe2(fds, O_CLOEXEC), "pipe");
	if (checked(fork(), "fork") == 0) {
		close(fds[1]);
		be(fds[0]);
	}
	close(fds[0]);
	return fds[1];
}

/* From the last backwards, so that this process sleeps through the signalling. */
static uint64_t time_event(int fd, const void *event, size_t size, int change)
{
	uint64_t start_usec = clock_now_usec();
	siginfo_t info;

	checked((int)write(fd, event, size), "event");
	for (int i = count - 1; i >= 0; i--)
		checked(waitid(P_PID, ranks[i], &info, change), "waitid");
	return clock_now_usec() - start_usec;
}

static void trial(const char *who, int fd, unsigned settle_msec)
{
	for (int up = 0; up < 2; up++) {
		struct standin_event event = { up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR, 1 };
		int change = up ? WCONTINUED : WSTOPPED;
		uint64_t usec;

		usleep(settle_msec * 1000);
		if (strcmp(who, "daemon") == 0) {
			AUTO_CLOSE int state = checked(open(STATE, O_WRONLY), STATE);

			checked((int)write(state, up ? "4" : "1", 1), STATE);
		}
		if (strcmp(who, "script") == 0)
			usec = time_event(fd, up ? "CONT\n" : "STOP\n", 5, change);
		else
			usec = time_event(fd, &event, sizeof(event), change);
		printf("%llu%c", (unsigned long long)usec, up ? '\n' : ' ');
	}
}

static bool in_ledger(const volatile struct ledger_file *ledger, pid_t pid)
{
	for (unsigned slot = ledger->rank_end; slot-- > 0;)
		if (ledger->ranks[slot].pid == pid)
			return true;
	return false;
}

static void come_and_go(unsigned processes)
{
	for (unsigned i = 0; i < processes; i++) {
		pid_t pid = checked(fork(), "fork");

		if (pid == 0)
			_exit(0);
		waitpid(pid, NULL, 0);
	}
}

static void time_open(unsigned younger)
{
	AUTO_CLOSE int fd = checked(open(LEDGER_PATH, O_RDONLY), LEDGER_PATH);
	struct ledger_file *ledger = mmap(NULL, sizeof(*ledger), PROT_READ, MAP_SHARED, fd, 0);
	volatile uint64_t *opened_usec = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE,
					      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t pid;

	if (ledger == MAP_FAILED || opened_usec == MAP_FAILED)
		err(1, "mmap");
	pid = checked(fork(), "fork");
	if (pid == 0) {
		come_and_go(younger);
		*opened_usec = clock_now_usec();
		be_rank(0, -1);
	}
	while (!in_ledger(ledger, pid))
		usleep(100);
	printf("%llu\n", (unsigned long long)(clock_now_usec() - *opened_usec));
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	munmap(ledger, sizeof(*ledger));
	munmap((void *)opened_usec, sizeof(uint64_t));
}

int main(int argc, char **argv)
{
	int to_floor, to_script;
	char line[64];

	if (argc != 4 || access("/run/sandbox", F_OK) < 0)
		errx(2, "usage: tests/harness/sandbox stopwatch RANKS FILES SPINNERS");
	count = (int)strtol(argv[1], NULL, 10);
	ranks = calloc(count + 1, sizeof(*ranks));
	if (!ranks)
		err(1, "calloc");
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP },
		  NULL);
	for (int i = 0; i < count; i++)
		if ((ranks[i] = checked(fork(), "fork")) == 0)
			be_rank((int)strtol(argv[2], NULL, 10),
				i - count + (int)strtol(argv[3], NULL, 10));
	to_floor = start_peer(be_floor);
	to_script = start_peer(be_script);
	set_priority(OWN_PRIORITY);

	while (fgets(line, sizeof(line), stdin)) {
		char *rest;
		const char *who = strtok_r(line, " \n", &rest) ?: "";
		unsigned number = (unsigned)strtoul(rest, NULL, 10);

		if (strcmp(who, "daemon") == 0) {
			AUTO_CLOSE int fd =
				checked(open(STANDIN_EVENTS "/uverbs0", O_WRONLY), "events");

			trial(who, fd, number);
		} else if (strcmp(who, "open") == 0) {
			time_open(number);
		} else {
			trial(who, strcmp(who, "floor") == 0 ? to_floor : to_script, number);
		}
		fflush(stdout);
	}
	return 0;
}
