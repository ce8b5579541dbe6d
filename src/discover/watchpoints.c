#include "discover/watchpoints.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/file.h"
#include "common/util.h"
#include "ranks/proc.h"

#define DEBUG_REGISTERS 4
#define PORT_STATUS_OFFSET 8      /* of port, in struct hfi1_status */
#define STATUS_TOKEN 0xdabbad0008 /* the top 40 bits of the offset at which a library maps it */

/*
 * The page is mapped read-only and by itself. Older drivers leave the library's offset in view.
 * Newer ones show 0, as they do for up to two other such pages, whose second word nothing reads.
 */
uint64_t watchpoints_address(const char *line)
{
	const char *name = strrchr(line, '/');
	uint64_t start, end, offset;

	if (!name || strncmp(name, "/hfi1_", strlen("/hfi1_")) != 0 ||
	    sscanf(line, "%" SCNx64 "-%" SCNx64 " r--s %" SCNx64, &start, &end, &offset) != 3)
		return 0;
	if (end - start != (uint64_t)getpagesize() || (offset && offset >> 24 != STATUS_TOKEN))
		return 0;
	return start + PORT_STATUS_OFFSET;
}

/* Returns how many there are. */
static int find_addresses(int dir, uint64_t addresses[static DEBUG_REGISTERS])
{
	AUTO_FREE char *maps = NULL;
	ssize_t length = file_read_all(dir, "maps", &maps);
	int count = 0;

	if (length < 0)
		return (int)length;
	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		uint64_t address = watchpoints_address(line);

		if (address && count == DEBUG_REGISTERS)
			return -ENOSPC;
		if (address)
			addresses[count++] = address;
	}
	return count ?: -ENODATA;
}

static int set_one(struct watchpoints *w, pid_t thread, uint64_t address)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.size = sizeof(attr),
		.bp_type = HW_BREAKPOINT_RW, /* x86 has none for reads alone */
		.bp_addr = address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.exclude_kernel = 1,
		.inherit = 1,
	};
	int fd = (int)syscall(SYS_perf_event_open, &attr, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return errno == ESRCH ? 0 : negative_errno();
	w->fds[w->count++] = fd;
	return 0;
}

static int set_all(struct watchpoints *w, int dir, unsigned max_fds)
{
	uint64_t addresses[DEBUG_REGISTERS];
	AUTO_CLOSEDIR DIR *threads = NULL;
	int count = find_addresses(dir, addresses);
	int r = count < 0 ? count : proc_list(dir, "task", &threads);
	const struct dirent *entry;

	if (r < 0)
		return r;
	if (max_fds < (unsigned)count)
		return -EMFILE;
	if (!(w->fds = calloc(max_fds, sizeof(*w->fds))))
		return -ENOMEM;
	while (w->count + count <= max_fds && (entry = readdir(threads))) {
		pid_t thread = atoi(entry->d_name);

		for (int i = 0; thread > 0 && i < count; i++)
			if ((r = set_one(w, thread, addresses[i])) < 0)
				return r;
	}
	return w->count ? 0 : -ESRCH;
}

int watchpoints_set(struct watchpoints *w, pid_t pid, unsigned max_fds)
{
	AUTO_CLOSE int dir = proc_open(pid);
	int r = dir < 0 ? dir : set_all(w, dir, max_fds);

	if (r < 0)
		watchpoints_clear(w);
	return r;
}

bool watchpoints_are_unread(const struct watchpoints *w)
{
	for (unsigned i = 0; i < w->count; i++) {
		uint64_t hits;

		if (read(w->fds[i], &hits, sizeof(hits)) != sizeof(hits) || hits)
			return false;
	}
	return w->count > 0;
}

void watchpoints_clear(struct watchpoints *w)
{
	for (unsigned i = 0; i < w->count; i++)
		close(w->fds[i]);
	free(w->fds);
	*w = (struct watchpoints){ 0 };
}
