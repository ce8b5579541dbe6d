#include "discover/census.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "common/file.h"
#include "common/util.h"

uint64_t census_cpu_nsec(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

int census_take(struct census *out)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	struct dirent *entry;
	size_t size = 0;
	pid_t last;

	*out = (struct census){ 0 };
	if (!proc)
		return negative_errno();
	for (errno = 0; (entry = readdir(proc)); errno = 0) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0)
			continue;
		if (out->count == size) {
			struct census_entry *more =
				reallocarray(out->entries, size += size / 2 + 256, sizeof(*more));

			if (!more)
				return -ENOMEM;
			out->entries = more;
		}
		out->entries[out->count++] = (struct census_entry){ pid, census_cpu_nsec(pid) };
	}
	if (errno)
		return negative_errno();
	last = census_last_pid();
	while (out->newest + 1 < out->count && out->entries[out->newest + 1].pid <= last)
		out->newest++;
	return 0;
}

static int compare_entries(const void *a, const void *b)
{
	return ((const struct census_entry *)a)->pid - ((const struct census_entry *)b)->pid;
}

const struct census_entry *census_find(const struct census *census, pid_t pid)
{
	if (census->count == 0)
		return NULL;
	return bsearch(&(struct census_entry){ .pid = pid }, census->entries, census->count,
		       sizeof(*census->entries), compare_entries);
}

pid_t census_last_pid(void)
{
	const char *last_field;
	char text[128];

	file_read_line(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
	last_field = strrchr(text, ' ');
	return last_field ? (pid_t)strtol(last_field, NULL, 10) : 0;
}

bool census_is_process(pid_t pid)
{
	clockid_t clock;

	return pid > 0 && clock_getcpuclockid(pid, &clock) == 0;
}
