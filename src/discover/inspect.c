#include "discover/inspect.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/file.h"
#include "common/util.h"
#include "discover/exempt.h"
#include "discover/psm3.h"
#include "ranks/proc.h"

static void count_node(const struct node *node, struct findings *f)
{
	if (!f->node[0] || (!f->traits.library && node->kind != NODE_UVERBS))
		COPY_STRING(f->node, node->path);
	if (node->kind == NODE_UVERBS) {
		f->has_uverbs = true;
		return;
	}
	f->traits.library = node->kind == NODE_HFI1 ? LIBRARY_PSM2 : LIBRARY_PSM1;
	f->ports |= node->ports;
}

/* A container runtime's O_PATH descriptor names the node without opening it. Its link has no mode.
 */
static bool is_really_open(int files, const char *name)
{
	struct stat link;

	return fstatat(files, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IRWXU);
}

/* Matches by device number, so that containers count. */
static void match_file(int files, const char *name, const struct rules *rules, struct findings *f)
{
	struct statx st;

	/* A plain stat() would ask the file's server, which may be behind the dead link. */
	if (statx(files, name, AT_STATX_DONT_SYNC, STATX_TYPE, &st) < 0 || !S_ISCHR(st.stx_mode))
		return;
	for (int i = 0; i < rules->node_count; i++)
		if (rules->nodes[i].number == makedev(st.stx_rdev_major, st.stx_rdev_minor) &&
		    is_really_open(files, name))
			count_node(&rules->nodes[i], f);
}

/*
 * Lustre before 2.14 asks its server even so, while reading a link asks nobody. So files named like
 * nodes go first, and the rest are looked at only if none is a PSM node. Returns how many are open.
 */
static int find_nodes(int dir, const struct rules *rules, struct findings *f)
{
	AUTO_CLOSEDIR DIR *files = NULL;
	AUTO_FREE int *rest = NULL;
	int count = 0, rest_count = 0, r = proc_list(dir, "fd", &files);
	struct dirent *entry;
	char text[PATH_MAX];

	if (r < 0)
		return r;
	while ((entry = readdir(files))) {
		int *more;

		if (entry->d_name[0] == '.')
			continue;
		count++;
		if (file_read_link(dirfd(files), entry->d_name, text, sizeof(text)) > 0 &&
		    text[0] != '/')
			continue; /* a socket or a pipe */
		if (nodes_is_likely_name(basename(text))) {
			match_file(dirfd(files), entry->d_name, rules, f);
			continue;
		}
		if (!(more = reallocarray(rest, rest_count + 1, sizeof(*rest))))
			return -ENOMEM;
		rest = more;
		rest[rest_count++] = (int)strtol(entry->d_name, NULL, 10);
	}
	for (int i = f->traits.library ? rest_count : 0; i < rest_count; i++) {
		snprintf(text, sizeof(text), "%d", rest[i]);
		match_file(dirfd(files), text, rules, f);
	}
	return count;
}

/*
 * Returns the /proc directory of a live thread. When the first thread has exited and others go on,
 * the process's own directory shows no files, maps or executable.
 */
static int open_other_thread(int dir, pid_t pid)
{
	AUTO_CLOSEDIR DIR *threads = NULL;
	struct dirent *entry;
	struct stat st;
	int fd, r;

	/* The link count is two more than the threads. This spares listing every kernel thread. */
	if (fstatat(dir, "task", &st, 0) < 0 || st.st_nlink <= 3)
		return -ESRCH;
	if ((r = proc_list(dir, "task", &threads)) < 0)
		return r;
	while ((entry = readdir(threads))) {
		if (entry->d_name[0] == '.' || strtol(entry->d_name, NULL, 10) == pid)
			continue;
		fd = openat(dirfd(threads), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0 || errno != ENOENT)
			return fd < 0 ? proc_errno() : fd;
	}
	return -ESRCH;
}

/* The maps come first, since on mlx5 listing the pairs costs a firmware command for each. */
static int check_psm3(const struct inspection *i, int thread, struct findings *f)
{
	/* maps can block for as long as the process's storage is away, so a rank's is not reread.
	 */
	bool known = i->findings.is_psm3 && i->findings.start_ticks == f->start_ticks;
	int r = known ? 1 : psm3_is_mapped(thread);
	portset ports;

	f->verdict = VERDICT_NO_PSM3;
	if (r <= 0)
		return r;
	r = psm3_queue_pairs(i->pid, i->asked_usec, i->rules->ports, &ports);
	if (r <= 0) {
		f->verdict = VERDICT_NO_UD_PAIR;
		return r;
	}
	/* The pair may be that of a library loaded since. */
	if (!known && (r = psm3_is_mapped(thread)) <= 0)
		return r;
	f->verdict = VERDICT_RANK;
	f->is_psm3 = true;
	f->traits.library = LIBRARY_PSM3;
	f->ports = ports;
	return 0;
}

static int examine(struct inspection *i, struct findings *f)
{
	AUTO_CLOSE int dir = proc_open(i->pid);
	AUTO_CLOSE int other = -1;
	struct proc_stat stat;
	int thread = dir, r = dir < 0 ? dir : find_nodes(dir, i->rules, f);

	if (r == 0) {
		thread = other = open_other_thread(dir, i->pid);
		if (other != -ESRCH)
			r = other < 0 ? other : find_nodes(other, i->rules, f);
	}
	if (r < 0 || !f->node[0])
		return r;

	if ((r = proc_read_stat(dir, &stat)) < 0)
		return r;
	f->start_ticks = stat.start_ticks;
	memcpy(f->name, stat.name, sizeof(f->name));
	f->verdict = VERDICT_RANK;
	if (!f->traits.library && (r = check_psm3(i, thread, f)) < 0)
		return r;
	if ((r = exempt_check(thread, i->pid, &stat, i->rules->settings, f)) < 0)
		return r;

	if (f->verdict != VERDICT_RANK || (i->pinned && i->findings.start_ticks == f->start_ticks))
		return 0;
	return i->handle = proc_pin(dir, i->pid);
}

int inspect(struct inspection *i)
{
	struct findings f = { 0 };
	int r;

	i->handle = -1;
	r = examine(i, &f);
	/* A security module may hide a process even from root. */
	if (r == -EACCES && !f.node[0])
		return -ESRCH;
	if (r < 0)
		return r;
	i->findings = f;
	return 0;
}

const char *verdict_reason(enum verdict verdict)
{
	switch (verdict) {
	case VERDICT_NO_NODE:
		return "has no RDMA node open";
	case VERDICT_NO_UD_PAIR:
		return "not PSM: has no UD queue pair";
	case VERDICT_NO_PSM3:
		return "not PSM: does not map PSM3, or uses UCX";
	case VERDICT_LISTED_USER:
		return "exempt: listed in exempt_users";
	case VERDICT_LISTED_COMMAND:
		return "exempt: listed in exempt_commands";
	case VERDICT_LISTED_CGROUP:
		return "exempt: listed in exempt_cgroups";
	case VERDICT_SERVICE:
		return "exempt: a system service";
	case VERDICT_JOB_CONTROL:
		return "exempt: under a shell's job control, which takes a stop for an exit";
	case VERDICT_WRAPPER:
		return "exempt: its parent (su, sudo, sg or the like) would stop too, and for good";
	case VERDICT_FOREGROUND:
		return "exempt: leads a terminal's foreground process group";
	case VERDICT_TRACED:
		return "exempt: traced by a debugger";
	case VERDICT_OVER_LIMIT:
		return "refused: over the limit of ranks";
	case VERDICT_RANK:
		break;
	}
	return NULL;
}

bool verdict_is_unprotected(enum verdict verdict)
{
	return verdict >= VERDICT_JOB_CONTROL;
}
