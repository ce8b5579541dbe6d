#include "discover/suspended.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "common/file.h"
#include "common/util.h"
#include "ranks/proc.h"

static const struct freezer {
	const char *controller, *mount, *file, *frozen;
} freezers[] = {
	{ "::/", "/sys/fs/cgroup", "cgroup.events", "frozen 1" },
	{ "::/", "/sys/fs/cgroup/unified", "cgroup.events", "frozen 1" },
	{ ":freezer:/", "/sys/fs/cgroup/freezer", "freezer.state", "FROZEN" },
};

/* line is one of /proc/PID/cgroup: NUMBER:CONTROLLERS:/PATH. */
static bool has_frozen(const struct freezer *f, const char *line)
{
	const char *rest = strchrnul(line, ':');
	char path[PATH_MAX], state[128];

	if (strncmp(rest, f->controller, strlen(f->controller)) != 0)
		return false;
	snprintf(path, sizeof(path), "%s/%s/%s", f->mount, rest + strlen(f->controller), f->file);
	return file_read_line(AT_FDCWD, path, state, sizeof(state)) > 0 && strstr(state, f->frozen);
}

bool suspended_is(pid_t pid)
{
	AUTO_CLOSE int dir = proc_open(pid);
	AUTO_FREE char *cgroups = NULL;
	struct proc_status status;

	if (dir < 0 || proc_read_status(dir, "status", &status) < 0)
		return false;
	if (status.state == 'T' || status.state == 'R' ||
	    file_read_all(dir, "cgroup", &cgroups) < 0)
		return status.state == 'T';
	for (char *rest = cgroups, *line; (line = strsep(&rest, "\n"));)
		for (size_t i = 0; i < ARRAY_SIZE(freezers); i++)
			if (has_frozen(&freezers[i], line))
				return true;
	return false;
}
