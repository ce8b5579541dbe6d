#include "ranks/ledger.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/util.h"

#define HEADER_SIZE offsetof(struct ledger_file, ports)

static bool is_uuid(const char id[static BOOT_ID_SIZE])
{
	return strnlen(id, BOOT_ID_SIZE) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' &&
	       id[23] == '-';
}

enum ledger_condition ledger_check(const void *bytes, size_t size, const char *boot_id)
{
	const struct ledger_file *file = bytes;

	if (size < HEADER_SIZE || memcmp(file->magic, LEDGER_MAGIC, sizeof(file->magic)) != 0)
		return LEDGER_FOREIGN;
	if (file->format != LEDGER_FORMAT)
		return LEDGER_FOREIGN;
	/* Another boot's ledger is dropped without a doubt, so damage must not pass for one. */
	if (strncmp(file->boot_id, boot_id, sizeof(file->boot_id)) != 0)
		return is_uuid(file->boot_id) ? LEDGER_OTHER_BOOT : LEDGER_FOREIGN;
	return size < sizeof(*file) || file->rank_end > RANKS_MAX ? LEDGER_TORN : LEDGER_SOUND;
}

void ledger_repair(struct ledger_file *file, enum ledger_condition condition, const char *boot_id)
{
	if (condition != LEDGER_SOUND && condition != LEDGER_TORN) {
		/* Slots are cleared as rank_end passes them. */
		memset(file, 0, offsetof(struct ledger_file, ranks));
		file->in_doubt = condition == LEDGER_FOREIGN;
		file->format = LEDGER_FORMAT;
		COPY_STRING(file->boot_id, boot_id);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		memcpy(file->magic, LEDGER_MAGIC, sizeof(file->magic));
		return;
	}
	file->in_doubt |= condition == LEDGER_TORN;
	file->rank_end = MIN(file->rank_end, RANKS_MAX);
	if (file->mode > LEDGER_MODE_OBSERVE)
		file->mode = LEDGER_MODE_DEFAULT;
	for (size_t i = 0; i < PORTS_MAX; i++)
		file->ports[i].device[DEVICE_NAME_SIZE - 1] = '\0';
	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		file->holds[i].job[JOB_ID_SIZE - 1] = '\0';
}

static int judge(struct ledger *l, char boot_id[static BOOT_ID_SIZE])
{
	uint64_t header[HEADER_SIZE / sizeof(uint64_t)] = { 0 };
	ssize_t n =
		file_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", boot_id, BOOT_ID_SIZE);
	struct stat st;

	if (n < 0)
		return (int)n;
	if (fstat(l->fd, &st) < 0 || pread(l->fd, header, sizeof(header), 0) < 0)
		return negative_errno();
	l->found = ledger_check(header, st.st_size, boot_id);
	return 0;
}

static int map(struct ledger *l, int flags, int fd)
{
	void *p = mmap(NULL, sizeof(*l->file), PROT_READ | PROT_WRITE, flags, fd, 0);

	if (p == MAP_FAILED)
		return negative_errno();
	l->file = p;
	return 0;
}

/* resume-all may have it for a moment, or a predecessor that is still being torn down. */
static int lock(struct ledger *l)
{
	for (int tries = 0; flock(l->fd, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK)
			return negative_errno();
		if (tries == 100)
			return -EBUSY;
		usleep(10000);
	}
	l->locked = true;
	return 0;
}

static int open_locked(struct ledger *l, const char *path)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
	char boot_id[BOOT_ID_SIZE];
	bool created;
	int r;

	l->fd = open(path, flags | O_CREAT | O_EXCL, 0600);
	created = l->fd >= 0;
	if (!created && errno == EEXIST)
		l->fd = open(path, flags);
	if (l->fd < 0)
		return negative_errno();
	if ((r = lock(l)) < 0 || (r = judge(l, boot_id)) < 0)
		return r;
	if (created && l->found == LEDGER_FOREIGN)
		l->found = LEDGER_NEW;

	/* Once it has grown, a torn ledger looks whole, so the doubt goes in first. */
	if (l->found == LEDGER_TORN && pwrite(l->fd, &(uint16_t){ 1 }, sizeof(uint16_t),
					      offsetof(struct ledger_file, in_doubt)) < 0)
		return negative_errno();
	r = -posix_fallocate(l->fd, 0, sizeof(*l->file));
	if (r == 0)
		r = map(l, MAP_SHARED, l->fd);
	if (r == 0)
		ledger_repair(l->file, l->found, boot_id);
	else if (l->found == LEDGER_NEW)
		unlink(path);
	return r;
}

int ledger_open(struct ledger *l, const char *path)
{
	int r;

	*l = (struct ledger){ .fd = -1 };
	r = open_locked(l, path);
	if (r < 0)
		ledger_close(l);
	return r;
}

static int open_borrowed(struct ledger *l, const char *path)
{
	char boot_id[BOOT_ID_SIZE];
	int r;

	l->fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (l->fd < 0)
		return negative_errno();
	l->locked = flock(l->fd, LOCK_EX | LOCK_NB) == 0;
	if ((r = judge(l, boot_id)) < 0)
		return r;

	if (l->locked && l->found == LEDGER_SOUND)
		return map(l, MAP_SHARED, l->fd);
	if ((r = map(l, MAP_PRIVATE | MAP_ANONYMOUS, -1)) < 0)
		return r;
	if (pread(l->fd, l->file, sizeof(*l->file), 0) < 0)
		return negative_errno();
	ledger_repair(l->file, l->found, boot_id);
	return 0;
}

int ledger_borrow(struct ledger *l, const char *path)
{
	int r;

	*l = (struct ledger){ .fd = -1 };
	r = open_borrowed(l, path);
	if (r < 0)
		ledger_close(l);
	return r;
}

void ledger_close(struct ledger *l)
{
	if (l->file)
		munmap(l->file, sizeof(*l->file));
	if (l->fd >= 0)
		close(l->fd);
	*l = (struct ledger){ .fd = -1 };
}
