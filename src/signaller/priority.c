#include "signaller/priority.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "common/file.h"
#include "common/util.h"

#define REAL_TIME_PRIORITY 10 /* above every job, and below the kernel's interrupt threads */
#define BEST_NICE (-20)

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

int priority_raise(void)
{
	struct sched_param real_time = { .sched_priority = REAL_TIME_PRIORITY };
	int r = might_block_cpu_controller()
			? -EBUSY
			: -pthread_setschedparam(pthread_self(), SCHED_FIFO, &real_time);

	/* On Linux this is for the calling thread alone. */
	if (r < 0)
		setpriority(PRIO_PROCESS, 0, BEST_NICE);
	return r;
}
