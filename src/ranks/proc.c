#include "ranks/proc.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "common/file.h"
#include "common/syscalls.h"
#include "common/timespan.h"
#include "common/util.h"

static bool has_pidfd;

static int gone_as_esrch(int r)
{
	return r == -ENOENT ? -ESRCH : r;
}

int proc_errno(void)
{
	return gone_as_esrch(negative_errno());
}

int proc_open(pid_t pid)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d", pid);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? proc_errno() : fd;
}

int proc_list(int dir, const char *name, DIR **out)
{
	int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), r;

	if (fd < 0)
		return proc_errno();
	*out = fdopendir(fd);
	if (*out)
		return 0;
	r = proc_errno();
	close(fd);
	return r;
}

int proc_read_stat(int dir, struct proc_stat *out)
{
	char text[1024];
	ssize_t n = file_read_line(dir, "stat", text, sizeof(text));

	return n < 0 ? gone_as_esrch((int)n) : proctext_stat(text, n, out);
}

int proc_reread_status(int fd, struct proc_status *out)
{
	char text[4096];
	size_t kept = 0;
	off_t offset = 0;

	*out = (struct proc_status){ 0 };
	while (!out->complete) {
		ssize_t n = pread(fd, text + kept, sizeof(text) - kept, offset);
		size_t used;

		if (n <= 0)
			return n < 0 ? proc_errno() : -EBADMSG;
		kept += n;
		offset += n;
		used = proctext_status(text, kept, out);
		/* Only the list of groups can outgrow the buffer, and no part of it is a key. */
		kept = used ? kept - used : kept % sizeof(text);
		memmove(text, text + used, kept);
	}
	return 0;
}

int proc_open_status(pid_t pid)
{
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? proc_errno() : fd;
}

int proc_read_status(int dir, const char *path, struct proc_status *out)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	*out = (struct proc_status){ 0 };
	return fd < 0 ? proc_errno() : proc_reread_status(fd, out);
}

bool proc_stat_may_block(pid_t pid)
{
	AUTO_CLOSE int fd = proc_open_status(pid);
	struct proc_status status;

	return fd >= 0 && proc_reread_status(fd, &status) == 0 && status.state != 'T';
}

/* Any failure counts as "unsupported": an old system call filter answers EPERM. */
static void probe_pidfd(void)
{
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, getpid(), 0);

	has_pidfd = fd >= 0 && syscall(SYS_pidfd_send_signal, fd, 0, NULL, 0) == 0;
}

bool proc_has_pidfd(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, probe_pidfd);
	return has_pidfd;
}

/*
 * A directory in /proc cannot be listed once its process is reaped, which is before the PID is
 * reused. Listing it into no room at all costs a fraction of any lookup in it.
 */
static int check_unreaped(int dir)
{
	char none;

	return syscall(SYS_getdents64, dir, &none, 0) < 0 && errno != EINVAL ? proc_errno() : 0;
}

int proc_pin(int dir, pid_t pid)
{
	int fd = proc_has_pidfd() ? (int)syscall(SYS_pidfd_open, pid, 0)
				  : fcntl(dir, F_DUPFD_CLOEXEC, 0);
	int r = fd < 0 ? proc_errno() : check_unreaped(dir);

	if (r < 0 && fd >= 0)
		close(fd);
	return r < 0 ? r : fd;
}

int proc_pin_started(pid_t pid, uint64_t start_ticks)
{
	AUTO_CLOSE int dir = proc_open(pid);
	struct proc_stat stat;
	int r = dir < 0 ? dir : proc_read_stat(dir, &stat);

	if (r < 0)
		return r;
	return stat.start_ticks == start_ticks ? proc_pin(dir, pid) : -ESRCH;
}

int proc_signal(int handle, pid_t pid, int signal)
{
	int r;

	if (has_pidfd)
		return syscall(SYS_pidfd_send_signal, handle, signal, NULL, 0) < 0 ? -errno : 0;
	r = check_unreaped(handle);
	if (r < 0)
		return r;
	return kill(pid, signal) < 0 ? -errno : 0;
}

uint64_t proc_start_usec(uint64_t start_ticks)
{
	return start_ticks * (USEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}
