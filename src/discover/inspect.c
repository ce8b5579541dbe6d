#include "discover/inspect.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/util.h"
#include "discover/census.h"
#include "discover/exempt.h"
#include "discover/job.h"
#include "ranks/proc.h"

/* For how long the list of queue pairs must lack a known one before it is believed. */
#define PAIR_DOUBT_USEC (900 * USEC_PER_MSEC)

/* One inspection in progress. */
struct look {
	struct inspection *i;
	bool same_process; /* as in the earlier findings */
	struct memory_query query;
	int memory_error;
	struct findings findings;
	struct notes notes;
};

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

/* If that fails, what was read before still stands. */
static void read_memory(struct look *l)
{
	l->i->in_memory = true;
	l->memory_error = l->i->memory_blocked ? -EBUSY : memory_read(&l->query, &l->notes.memory);
	l->i->in_memory = false;
}

static void set_library(struct look *l, enum library library, portset ports, bool settled)
{
	l->findings.verdict = VERDICT_RANK;
	l->findings.traits = marks_traits(&l->notes.memory.marks, library);
	l->findings.ports = ports;
	l->notes.settled = settled && l->memory_error == 0;
}

/* A list can skip a pair or fail, and that must not cost a known rank its protection. */
static bool doubt_missed_pairs(struct look *l, const struct queue_pairs *pairs)
{
	const struct inspection *i = l->i;
	uint64_t since_usec = i->notes.pairs_missed_usec ?: i->asked_usec;

	if ((pairs->any && !(i->findings.ports & ~pairs->ports)) ||
	    (!pairs->error && i->asked_usec >= since_usec + PAIR_DOUBT_USEC))
		return false;
	l->notes.pairs_missed_usec = pairs->error ? i->asked_usec : since_usec;
	return true;
}

/* The marks come first, since on mlx5 listing the pairs costs a firmware command for each. */
static int judge_psm3(struct look *l)
{
	const struct inspection *i = l->i;
	const struct marks *marks = &l->notes.memory.marks;
	bool known = l->same_process && i->findings.traits.library == LIBRARY_PSM3;
	bool inherited = l->same_process && i->pinned && !i->findings.traits.library;
	struct queue_pairs pairs;

	l->findings.verdict = VERDICT_NO_PSM3;
	if (!known && !l->memory_error && !marks_suggest_psm3(marks))
		return 0;
	pairs = i->pairs_of(i->pid, i->asked_usec, i->rules->ports);
	if ((known || inherited) && doubt_missed_pairs(l, &pairs)) {
		/* The ledger gives no ports to keep, so the owner goes on with what it has. */
		if (inherited)
			return pairs.error ?: -EAGAIN;
		pairs.any = true;
		pairs.ports |= i->findings.ports;
	}
	if (!pairs.any) {
		l->findings.verdict = VERDICT_NO_UD_PAIR;
		return pairs.error;
	}
	if (!known) {
		/* The pair may be that of a library loaded since. */
		read_memory(l);
		if (l->memory_error || !marks_suggest_psm3(marks))
			return l->memory_error;
	}
	set_library(l, LIBRARY_PSM3, pairs.ports, true);
	return 0;
}

static int judge_library(struct look *l)
{
	const struct descriptors *open = &l->notes.descriptors;
	const struct memory_facts *memory = &l->notes.memory;
	enum library library;

	switch (open->file->kind) {
	case FILE_QIB:
	case FILE_QIB_ANY:
		set_library(l, LIBRARY_PSM1, open->ports, true);
		return 0;
	case FILE_HFI1:
		library = marks_hfi1_library(&memory->marks);
		set_library(l, library, open->ports, marks_settle_hfi1(&memory->marks));
		l->notes.may_change = library == LIBRARY_OPX && !l->notes.settled;
		return 0;
	case FILE_UVERBS:
		break;
	}
	l->notes.may_change = true;
	if (!open->ports)
		return judge_psm3(l);
	/*
	 * hfi2 gives its contexts through uverbs. libfabric opens every device, but maps its own.
	 */
	if (memory->marks.opx_memory) {
		set_library(l, LIBRARY_OPX, (open->ports & memory->mapped_ports) ?: open->ports,
			    memory->mapped_ports == open->ports);
		return 0;
	}
	return memory->marks.read ? judge_psm3(l) : l->memory_error;
}

/* For a process that has a device file open. thread is the directory that shows it. */
static int judge(struct look *l, int dir, int thread)
{
	const struct inspection *i = l->i;
	struct findings *f = &l->findings;
	AUTO_FREE char *cgroups = NULL;
	struct proc_status status;
	struct proc_stat stat;
	ssize_t length;
	int r;

	COPY_STRING(f->device_file, l->notes.descriptors.file->path);
	if ((r = proc_read_stat(dir, &stat)) < 0 ||
	    (r = proc_read_status(thread, "status", &status)) < 0)
		return r;
	f->start_ticks = stat.start_ticks;
	f->uid = status.uid;
	memcpy(f->name, stat.name, sizeof(f->name));
	if ((length = file_read_all(thread, "cgroup", &cgroups)) < 0)
		return length == -ENOENT ? -ESRCH : (int)length;

	l->same_process = i->findings.start_ticks == f->start_ticks;
	l->query = (struct memory_query){ thread, f->uid, stat.parent, cgroups, i->rules };
	if (l->same_process)
		l->notes.memory = i->notes.memory;
	if (!l->same_process || !i->notes.settled)
		read_memory(l);
	if (l->memory_error == -ESRCH)
		return -ESRCH;
	f->job_nodes = l->notes.memory.job_nodes;
	if (!job_from_cgroups(cgroups, length, f->job)) {
		COPY_STRING(f->job, l->notes.memory.job);
		f->job_is_claimed = l->notes.memory.job_is_claimed;
	}

	if ((r = judge_library(l)) < 0 || f->verdict != VERDICT_RANK)
		return r;
	return exempt_check(&(struct candidate){ i->pid, thread, &stat, &status, cgroups,
						 f->job[0] || l->notes.memory.scheduled },
			    i->rules->settings, &f->verdict);
}

/* Only when none of its threads is running is a process's CPU time sure to be up to date. */
static bool has_not_run(const struct inspection *i, int dir)
{
	AUTO_CLOSEDIR DIR *threads = NULL;
	struct proc_status status;
	struct dirent *entry;
	char path[NAME_MAX + 16];

	if (proc_list(dir, "task", &threads) < 0)
		return false;
	while ((entry = readdir(threads))) {
		snprintf(path, sizeof(path), "%s/status", entry->d_name);
		if (entry->d_name[0] != '.' &&
		    (proc_read_status(dirfd(threads), path, &status) < 0 || status.state == 'R'))
			return false;
	}
	return census_cpu_nsec(i->pid) == i->notes.cpu_nsec;
}

/* With a second adapter on the node, nothing less than all its descriptors rules that one out. */
static int read_descriptors(struct look *l, int thread)
{
	const struct inspection *i = l->i;
	const struct descriptors *earlier = &i->notes.descriptors;

	l->notes.cpu_nsec = census_cpu_nsec(i->pid);
	if (earlier->among_many && i->notes.cpu_nsec && l->notes.cpu_nsec == i->notes.cpu_nsec &&
	    has_not_run(i, thread) &&
	    descriptors_recall(thread, i->rules, earlier, &l->notes.descriptors))
		return 1;
	return descriptors_read(thread, i->rules, earlier, i->descriptors_max,
				&l->notes.descriptors);
}

static int examine(struct look *l)
{
	struct inspection *i = l->i;
	AUTO_CLOSE int dir = proc_open(i->pid);
	AUTO_CLOSE int other = -1;
	int thread = dir, r = dir < 0 ? dir : read_descriptors(l, dir);

	if (r == 0) {
		thread = other = open_other_thread(dir, i->pid);
		if (other != -ESRCH)
			r = other < 0 ? other : read_descriptors(l, other);
	}
	/* A security module may hide a process even from root. */
	if (r == -EACCES)
		return -ESRCH;
	if (r < 0 || !l->notes.descriptors.file)
		return MIN(r, 0);

	r = judge(l, dir, thread);
	if (r < 0 || l->findings.verdict != VERDICT_RANK || (i->pinned && l->same_process))
		return r;
	i->handle = proc_pin(dir, i->pid);
	return MIN(i->handle, 0);
}

int inspect(struct inspection *i)
{
	struct look l = { .i = i };
	int r;

	i->handle = -1;
	r = examine(&l);
	i->findings = l.findings;
	if (r == 0 || r == -EAGAIN)
		i->notes = l.notes;
	return r;
}
