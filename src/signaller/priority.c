#include "signaller/priority.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/util.h"

#define REAL_TIME_PRIORITY 10 /* above every job, and below the kernel's interrupt threads */
#define BEST_NICE (-20)
#define SLICE_NSEC 100000 /* the shortest that the kernel takes */

static bool lists_cpu(const char *path)
{
	char line[256], *rest = line, *word;

	if (file_read_line(AT_FDCWD, path, line, sizeof(line)) <= 0)
		return false;
	while ((word = strsep(&rest, " ")))
		if (strcmp(word, "cpu") == 0)
			return true;
	return false;
}

/*
 * On cgroup v2, a kernel with RT_GROUP_SCHED lets nobody turn the cpu controller on while any
 * service has a real-time thread, and does not show whether it is such a kernel. Once the
 * controller is on, asking is safe, since such a kernel then refuses. On v1 a refused move concerns
 * only us.
 */
static bool might_block_cpu_controller(void)
{
	return lists_cpu("/sys/fs/cgroup/cgroup.controllers") &&
	       !lists_cpu("/sys/fs/cgroup/cgroup.subtree_control");
}

/* From Linux 6.12, a thread that wakes gets the core at once only if its slice is the shorter. */
static void do_without_real_time(void)
{
	const struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_nsec, deadline_nsec, period_nsec;
	} attributes = { sizeof(attributes), SCHED_OTHER, .nice = BEST_NICE,
			 .slice_nsec = SLICE_NSEC };

	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

int priority_raise(void)
{
	struct sched_param real_time = { .sched_priority = REAL_TIME_PRIORITY };
	int r = might_block_cpu_controller()
			? -EBUSY
			: -pthread_setschedparam(pthread_self(), SCHED_FIFO, &real_time);

	if (r < 0)
		do_without_real_time();
	return r;
}
