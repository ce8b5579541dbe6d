#include "discover/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/util.h"
#include "discover/job.h"
#include "ranks/proc.h"

#define READS_PER_USER_MAX 32
#define CONF_SIZE_MAX 16384
#define ANCESTORS_MAX 16

struct reader {
	uid_t uid;
	LIST_ENTRY(reader) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, reader) readers;

static bool begin_reading(struct reader *self)
{
	struct reader *other;
	unsigned count = 0;

	pthread_mutex_lock(&lock);
	LIST_FOREACH(other, &readers, link)
		count += other->uid == self->uid;
	LIST_INSERT_HEAD(&readers, self, link);
	pthread_mutex_unlock(&lock);
	return count < READS_PER_USER_MAX;
}

static void end_reading(struct reader *self)
{
	pthread_mutex_lock(&lock);
	LIST_REMOVE(self, link);
	pthread_mutex_unlock(&lock);
}

static void add_mapping(const char *path, const struct rules *rules, struct memory_facts *facts)
{
	marks_add_mapping(&facts->marks, path);
	if (!device_files_is_likely_name(basename(path)))
		return;
	for (int i = 0; i < rules->file_count; i++)
		if (strcmp(basename(path), basename(rules->files[i].path)) == 0)
			facts->mapped_ports |= rules->files[i].ports;
}

static int read_mappings(const struct memory_query *q, struct memory_facts *facts)
{
	int fd = openat(q->dir, "maps", O_RDONLY | O_CLOEXEC);
	AUTO_FCLOSE FILE *maps = NULL;
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (fd < 0)
		return proc_errno();
	maps = fdopen(fd, "r");
	if (!maps) {
		close(fd);
		return -ENOMEM;
	}
	while (getline(&line, &size, maps) > 0) {
		char *path = strchr(line, '/');

		if (!path)
			continue;
		*(strstr(path, " (deleted)\n") ?: strchrnul(path, '\n')) = '\0';
		add_mapping(path, q->rules, facts);
	}
	return ferror(maps) ? proc_errno() : 0;
}

/* In a container the file is the user's, and may be anything. Returns the length read. */
static size_t read_libfabric_conf(int dir, char text[static CONF_SIZE_MAX])
{
	AUTO_CLOSE int place = openat(dir, "root/etc/libfabric.conf", O_PATH | O_CLOEXEC);
	char path[32];
	struct stat st;
	ssize_t length;

	/* The files in /proc and /sys, some of which are changed by a read, have no blocks. */
	if (place < 0 || fstat(place, &st) < 0 || !S_ISREG(st.st_mode) || st.st_blocks == 0)
		return 0;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", place);
	length = file_read_line(AT_FDCWD, path, text, CONF_SIZE_MAX);
	for (ssize_t i = 0; i < length; i++)
		if (text[i] == '\n')
			text[i] = '\0';
	return MAX(length, 0);
}

/* Without cgroups, the one sure sign of a Slurm job is root's slurmstepd above the process. */
static bool job_from_slurmstepd(pid_t pid, char id[static JOB_ID_SIZE])
{
	for (int level = 0; level < ANCESTORS_MAX && pid > 1; level++) {
		AUTO_CLOSE int dir = proc_open(pid);
		struct proc_status status;
		struct proc_stat stat;
		char text[PATH_MAX];

		if (dir < 0 || proc_read_status(dir, "status", &status) < 0)
			return false;
		file_read_link(dir, "exe", text, sizeof(text));
		if (status.uid == 0 && strncmp(basename(text), "slurmstepd", 10) == 0)
			return file_read_line(dir, "cmdline", text, sizeof(text)) > 0 &&
			       job_from_step_title(text, id);
		if (proc_read_stat(dir, &stat) < 0)
			return false;
		pid = stat.parent;
	}
	return false;
}

static void find_job(const struct memory_query *q, const struct environment *env,
		     struct memory_facts *facts)
{
	size_t length = strlen(q->cgroups);
	char id[JOB_ID_SIZE];

	facts->job_nodes = job_node_count(env);
	facts->scheduled = job_is_in_environment(env);
	if (!facts->scheduled || job_from_cgroups(q->cgroups, length, id) ||
	    job_from_slurmstepd(q->parent, facts->job))
		return;
	facts->job_is_claimed = job_from_environment(q->cgroups, length, env, facts->job);
}

static int read_facts(const struct memory_query *q, struct memory_facts *facts)
{
	char conf_text[CONF_SIZE_MAX];
	struct environment env, conf = { conf_text, 0 };
	AUTO_FREE char *text = NULL;
	int r = read_mappings(q, facts);
	ssize_t length = r < 0 ? r : file_read_all(q->dir, "environ", &text);

	if (length < 0)
		return length == -ENOENT ? -ESRCH : (int)length;
	env = (struct environment){ text, length };
	if (facts->marks.system_libfabric)
		conf.length = read_libfabric_conf(q->dir, conf_text);
	marks_add_environment(&facts->marks, &env, &conf);
	find_job(q, &env, facts);
	return 0;
}

int memory_read(const struct memory_query *query, struct memory_facts *out)
{
	struct reader self = { .uid = query->uid };
	struct memory_facts facts = { 0 };
	int r = begin_reading(&self) ? read_facts(query, &facts) : -EBUSY;

	end_reading(&self);
	if (r == 0)
		*out = facts;
	return r;
}
