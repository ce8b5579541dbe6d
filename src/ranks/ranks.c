#include "ranks/ranks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "common/util.h"
#include "ranks/proc.h"

#define STOPS (PROC_SIGNAL_BIT(SIGSTOP) | PROC_SIGNAL_BIT(SIGTSTP))

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	ledger_record_rank(((struct ranks *)data)->ledger, slot, memory, held);
}

static int send_signal(void *data, unsigned slot, int signal)
{
	struct ranks *r = data;

	return proc_signal(r->handles[slot], r->ledger->ranks[slot].pid, signal);
}

static void take_spares(struct ranks *r)
{
	for (size_t i = 0; i < ARRAY_SIZE(r->spare_fds); i++)
		if (r->spare_fds[i] < 0)
			r->spare_fds[i] = open("/proc", O_PATH | O_CLOEXEC);
}

/* Returns whether what failed with this error is now worth another try. */
static bool give_up_spares(struct ranks *r, int error)
{
	if (error != -EMFILE && error != -ENFILE)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(r->spare_fds); i++) {
		cleanup_close(&r->spare_fds[i]);
		r->spare_fds[i] = -1;
	}
	return true;
}

/* By PID, which may have been reused: but then whatever we decide goes to a dead handle. */
static int read_status(void *data, unsigned slot, struct proc_status *out)
{
	struct ranks *r = data;
	pid_t pid = r->ledger->ranks[slot].pid;
	int fd = r->status_fds[slot] >= 0 ? r->status_fds[slot] : proc_open_status(pid), result;
	bool keep = r->ledger->ranks[slot].held && slot < r->status_slots;

	if (give_up_spares(r, fd)) {
		fd = proc_open_status(pid);
		keep = false;
	}
	result = fd < 0 ? fd : proc_reread_status(fd, out);
	r->status_fds[slot] = keep && result == 0 ? fd : -1;
	if (r->status_fds[slot] < 0)
		cleanup_close(&fd);
	take_spares(r);
	/* Only the handle can say that it is gone; /proc may be hiding it. */
	if (result == -ESRCH && send_signal(r, slot, 0) != -ESRCH)
		return -ENOENT;
	return result;
}

/* Returns whether to go on to the next thread. */
typedef bool thread_fn(void *data, pid_t thread, const struct proc_status *status);

static int visit_thread(int dir, const char *name, thread_fn *visit, void *data)
{
	struct proc_status status;
	char path[32];
	int r;

	snprintf(path, sizeof(path), "%.20s/status", name);
	r = name[0] == '.' ? -ESRCH : proc_read_status(dir, path, &status);
	if (r == -ESRCH || (r == 0 && (status.state == 'Z' || status.state == 'X')))
		return true;
	return r < 0 ? r : visit(data, (pid_t)strtol(name, NULL, 10), &status);
}

/* With getdents, since opendir() allocates. */
static int list_threads(pid_t pid, thread_fn *visit, void *data)
{
	_Alignas(struct dirent64) char entries[2048];
	AUTO_CLOSE int dir = -1;
	char path[32];
	long n;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return proc_errno();
	while ((n = syscall(SYS_getdents64, dir, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < n;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			int r = visit_thread(dir, entry->d_name, visit, data);

			if (r <= 0)
				return r;
			at += entry->d_reclen;
		}
	}
	return n < 0 ? proc_errno() : 0;
}

static int foreach_live_thread(struct ranks *r, unsigned slot, thread_fn *visit, void *data)
{
	int result = list_threads(r->ledger->ranks[slot].pid, visit, data);

	if (give_up_spares(r, result))
		result = list_threads(r->ledger->ranks[slot].pid, visit, data);
	take_spares(r);
	return result;
}

struct survey {
	enum threads highest;
	pid_t runner; /* one that can take a signal now */
};

static bool survey_thread(void *data, pid_t thread, const struct proc_status *status)
{
	struct survey *s = data;

	if (status->traced || status->state == 't' || status->state == 'T') {
		s->highest =
			status->state == 'T' && !status->traced ? THREADS_STOPPED : THREADS_TRACED;
		return false;
	}
	if (status->state != 'D')
		s->runner = thread;
	s->highest = s->runner ? THREADS_RUNNING : THREADS_WAITING;
	return true;
}

static int read_threads(void *data, unsigned slot)
{
	struct survey s = { THREADS_EXITED, 0 };

	return foreach_live_thread(data, slot, survey_thread, &s) ?: (int)s.highest;
}

static bool narrow_blocked(void *data, pid_t thread, const struct proc_status *status)
{
	uint64_t *blocked = data;

	*blocked &= status->blocked;
	return *blocked != 0;
}

static int read_blocked(void *data, unsigned slot, uint64_t *out)
{
	*out = UINT64_MAX;
	return foreach_live_thread(data, slot, narrow_blocked, out);
}

/*
 * A signal sent to a thread's ID is still the whole process's, but wakes that thread. tgkill()
 * would leave the first SIGSTOP pending, and we would take that for someone else's.
 */
static void redirect_stop(void *data, unsigned slot)
{
	struct ranks *r = data;
	struct survey s = { THREADS_EXITED, 0 };
	struct proc_status status;
	AUTO_CLOSE int dir = -1;

	if (foreach_live_thread(r, slot, survey_thread, &s) < 0 || s.highest != THREADS_RUNNING)
		return;
	dir = proc_open(s.runner);
	if (dir < 0 || proc_read_status(dir, "status", &status) < 0 ||
	    status.process != r->ledger->ranks[slot].pid ||
	    (status.shared_pending & STOPS) != PROC_SIGNAL_BIT(SIGSTOP))
		return;
	if (send_signal(r, slot, SIGCONT) == 0 && proc_signal(dir, s.runner, SIGSTOP) < 0)
		send_signal(r, slot, SIGSTOP);
}

struct rank_ops ranks_init(struct ranks *r, struct ledger_file *ledger, unsigned status_slots)
{
	r->ledger = ledger;
	r->status_slots = status_slots;
	r->spare_fds[0] = r->spare_fds[1] = -1;
	take_spares(r);
	return (struct rank_ops){
		record, send_signal, read_status, read_threads, read_blocked, redirect_stop, r
	};
}

void ranks_enter(struct ranks *r, unsigned slot, pid_t pid, uint64_t start_ticks, int handle)
{
	ledger_enter_rank(r->ledger, slot, pid, start_ticks);
	r->handles[slot] = handle;
	r->status_fds[slot] = -1;
}

int ranks_inherit(struct ranks *r, unsigned slot)
{
	const struct ledger_rank *entry = &r->ledger->ranks[slot];
	int handle = entry->pid > 0 ? proc_pin_started(entry->pid, entry->start_ticks) : -ESRCH;

	r->status_fds[slot] = -1;
	if (handle == -ESRCH)
		ranks_erase(r, slot);
	r->handles[slot] = handle;
	return handle;
}

void ranks_erase(struct ranks *r, unsigned slot)
{
	ledger_erase_rank(r->ledger, slot);
	cleanup_close(&r->status_fds[slot]);
	r->handles[slot] = r->status_fds[slot] = -1;
}
