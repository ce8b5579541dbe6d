#include "ranks/ranks.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "common/util.h"
#include "ranks/proc.h"

static void close_status(struct ranks *r, unsigned slot)
{
	cleanup_close(&r->status_fds[slot]);
	r->status_fds[slot] = -1;
}

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	ledger_record_rank(((struct ranks *)data)->ledger, slot, memory, held);
	if (!held)
		close_status(data, slot);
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

static int read_thread(int dir, const char *tid)
{
	struct proc_status status;
	char path[32];
	int r;

	snprintf(path, sizeof(path), "%.20s/status", tid);
	r = proc_read_status(dir, path, &status);
	if (r < 0)
		return r == -ESRCH ? THREADS_EXITED : r;
	if (status.state == 't' || status.traced)
		return THREADS_TRACED;
	if (status.state == 'T')
		return THREADS_STOPPED;
	return status.state == 'Z' || status.state == 'X' ? THREADS_EXITED : THREADS_RUNNING;
}

/* With getdents, since opendir() allocates. */
static int survey_threads(pid_t pid)
{
	_Alignas(struct dirent64) char entries[2048];
	AUTO_CLOSE int dir = -1;
	int highest = THREADS_EXITED;
	char path[32];
	long n;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (dir < 0)
		return proc_errno();
	while ((n = syscall(SYS_getdents64, dir, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < n;) {
			const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
			int state = entry->d_name[0] == '.' ? THREADS_EXITED
							    : read_thread(dir, entry->d_name);

			if (state < 0 || state >= THREADS_STOPPED)
				return state;
			highest = MAX(highest, state);
			at += entry->d_reclen;
		}
	}
	return n < 0 ? proc_errno() : highest;
}

static int read_threads(void *data, unsigned slot)
{
	struct ranks *r = data;
	int result = survey_threads(r->ledger->ranks[slot].pid);

	if (give_up_spares(r, result))
		result = survey_threads(r->ledger->ranks[slot].pid);
	take_spares(r);
	return result;
}

struct rank_ops ranks_init(struct ranks *r, struct ledger_file *ledger, unsigned status_slots)
{
	r->ledger = ledger;
	r->status_slots = status_slots;
	r->spare_fds[0] = r->spare_fds[1] = -1;
	take_spares(r);
	return (struct rank_ops){ record, send_signal, read_status, read_threads, r };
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
	r->handles[slot] = -1;
}
