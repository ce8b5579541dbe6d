/* The keeper is the core with no rank ever placed, which does nothing but end their keeps. */
#include "signaller/keeper.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/paths.h"
#include "common/util.h"
#include "core/core.h"
#include "ports/sysfs.h"
#include "ranks/ranks.h"

#define POLL_USEC (100 * USEC_PER_MSEC)

struct keeper {
	struct ranks ranks; /* first, so that the data of its ops is the keeper too */
	struct rank_ops plain_ops;
	struct ledger_stamp stamp;
	struct core core;
};

/* It holds no lock, which could keep a daemon from starting. So it asks before each act. */
static enum ledger_tenure leave_if_relieved(const struct ledger_stamp *stamp)
{
	enum ledger_tenure tenure = ledger_tenure(LEDGER_PATH, stamp);

	if (tenure == LEDGER_CLAIMED)
		_exit(EXIT_SUCCESS);
	return tenure;
}

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	struct keeper *k = data;

	leave_if_relieved(&k->stamp);
	k->plain_ops.record(data, slot, memory, held);
}

static int send_signal(void *data, unsigned slot, int signal)
{
	struct keeper *k = data;

	leave_if_relieved(&k->stamp);
	return k->plain_ops.signal(data, slot, signal);
}

static bool tell_nobody(void *data, const struct transition *transition)
{
	return true;
}

static void take_over(struct keeper *k, struct ledger_file *file)
{
	struct rank_ops ops = k->plain_ops = ranks_init(&k->ranks, file, 0);
	portset ports = 0;

	ops.record = record;
	ops.signal = send_signal;
	core_init(&k->core, &ops, tell_nobody, NULL);
	for (unsigned slot = 0; slot < file->rank_end; slot++) {
		struct ledger_rank entry = file->ranks[slot];

		if (!entry.held || ranks_inherit(&k->ranks, slot) < 0)
			continue;
		core_rank_adopt(&k->core, slot, entry.pid, &entry.memory, true, clock_now_usec());
		ports |= entry.memory.keep.ports;
	}
	portset_foreach(slot, ports)
		core_port_add(&k->core, slot, &file->ports[slot].memory, clock_now_usec());
}

/* Ports are known by their inodes, which a rename keeps and a driver's reload does not. */
static void read_ports(struct keeper *k)
{
	AUTO_FREE struct sysfs_port *ports = NULL;
	int count = sysfs_list_ports(&ports);

	portset_foreach(slot, count < 0 ? 0 : k->core.present) {
		int i = 0, state;

		while (i < count && ports[i].inode != k->ranks.ledger->ports[slot].inode)
			i++;
		if (i == count)
			core_port_remove(&k->core, slot);
		else if ((state = sysfs_port_state(&ports[i].name)) >= 0)
			core_port_read(&k->core, slot, state, clock_now_usec());
		if (k->core.dirty && leave_if_relieved(&k->stamp) == LEDGER_OURS)
			ledger_record_port(k->ranks.ledger, slot, &k->core.links[slot].memory);
	}
}

static bool holds_any(const struct core *c)
{
	for (const struct core_rank *r = c->ranks; r < c->ranks + c->rank_end; r++)
		if (sigstop_is_held(&r->sigstop))
			return true;
	return false;
}

static sigset_t ending_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGQUIT);
	sigaddset(&set, SIGTERM);
	return set;
}

/* Returns when it holds no rank, when it is told to end, or when the ledger is taken away. */
static void keep(struct keeper *k)
{
	const sigset_t ending = ending_signals();
	const struct timespec poll = clock_timespec(POLL_USEC);

	while (leave_if_relieved(&k->stamp) == LEDGER_OURS) {
		read_ports(k);
		while (core_step(&k->core, clock_now_usec()) <= clock_now_usec())
			;
		if (!holds_any(&k->core) || sigtimedwait(&ending, NULL, &poll) > 0)
			return;
	}
}

/* Or ps and pidof would take it for the program that it was forked from. */
static void take_name(void)
{
	AUTO_FREE char *arguments = NULL;
	ssize_t size = file_read_all(AT_FDCWD, "/proc/self/cmdline", &arguments);

	prctl(PR_SET_NAME, KEEPER_NAME);
	if (size >= (ssize_t)sizeof(KEEPER_NAME) && strcmp(arguments, program_invocation_name) == 0)
		strncpy(program_invocation_name, KEEPER_NAME, size);
}

static _Noreturn void become_keeper(struct ledger_file *file, const struct ledger_stamp *stamp)
{
	struct keeper *k;
	struct rlimit limit;

	setsid();
	take_name();
	file_close_all();
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	/* Its code may be on storage behind the dead link, and so may the caller's directory. */
	mlockall(MCL_CURRENT);
	if (chdir("/") == 0 && (k = calloc(1, sizeof(*k)))) {
		k->stamp = *stamp;
		take_over(k, file);
		keep(k);
	}
	leave_if_relieved(stamp);
	rescue_ranks(file, false);
	_exit(EXIT_SUCCESS);
}

/* Returns once the keeper has left our session and closed our descriptors. */
static bool fork_keeper(struct ledger_file *file, const struct ledger_stamp *stamp)
{
	sigset_t all, before;
	int ready[2];
	char none;
	pid_t pid;

	if (pipe(ready) < 0)
		ready[0] = ready[1] = -1;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pid = fork();
	if (pid == 0)
		become_keeper(file, stamp);
	sigprocmask(SIG_SETMASK, &before, NULL);
	cleanup_close(&ready[1]);
	while (read(ready[0], &none, 1) < 0 && errno == EINTR)
		;
	cleanup_close(&ready[0]);
	return pid > 0;
}

struct toll keeper_hand_over(struct ledger *ledger)
{
	struct toll toll = rescue_ranks(ledger->file, true), rest;
	struct ledger_stamp stamp = ledger_let_go(ledger);

	if (!toll.kept || (ledger_tenure(LEDGER_PATH, &stamp) != LEDGER_LOST &&
			   fork_keeper(ledger->file, &stamp)))
		return toll;
	rest = rescue_ranks(ledger->file, false);
	rest.resumed += toll.resumed;
	rest.theirs += toll.theirs;
	return rest;
}
