#include "ranks/ledger.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/util.h"
#include "ranks/format-1.h"

#define HEADER_SIZE offsetof(struct ledger_file, ports)

/* Death can come between any two stores, so the compiler must keep them in order. */
#define IN_ORDER() __atomic_signal_fence(__ATOMIC_SEQ_CST)
#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

static bool is_uuid(const char id[static BOOT_ID_SIZE])
{
	return strnlen(id, BOOT_ID_SIZE) == 36 && id[8] == '-' && id[13] == '-' && id[18] == '-' &&
	       id[23] == '-';
}

enum ledger_condition ledger_check(const void *bytes, size_t size, const char *boot_id)
{
	const struct ledger_file *file = bytes;
	size_t full_size;

	if (size < HEADER_SIZE || memcmp(file->magic, LEDGER_MAGIC, sizeof(file->magic)) != 0)
		return LEDGER_FOREIGN;
	if (file->format != LEDGER_FORMAT && file->format != 1)
		return LEDGER_FOREIGN;
	/* Another boot's ledger is dropped without a doubt, so damage must not pass for one. */
	if (strncmp(file->boot_id, boot_id, sizeof(file->boot_id)) != 0)
		return is_uuid(file->boot_id) ? LEDGER_OTHER_BOOT : LEDGER_FOREIGN;
	full_size = file->format == 1 ? FORMAT_1_SIZE : sizeof(*file);
	return size < full_size || file->rank_end > RANKS_MAX ? LEDGER_TORN : LEDGER_SOUND;
}

void ledger_repair(struct ledger_file *file, enum ledger_condition condition, const char *boot_id)
{
	if (condition != LEDGER_SOUND && condition != LEDGER_TORN) {
		/* Slots are cleared as rank_end passes them. */
		memset(file, 0, offsetof(struct ledger_file, ranks));
		file->in_doubt = condition == LEDGER_FOREIGN;
		file->format = LEDGER_FORMAT;
		COPY_STRING(file->boot_id, boot_id);
		IN_ORDER();
		memcpy(file->magic, LEDGER_MAGIC, sizeof(file->magic));
		return;
	}
	file->in_doubt |= condition == LEDGER_TORN;
	file->rank_end = MIN(file->rank_end, RANKS_MAX);
	if (file->mode > LEDGER_MODE_OBSERVE)
		file->mode = LEDGER_MODE_DEFAULT;
	for (size_t i = 0; i < PORTS_MAX; i++)
		TERMINATE(file->ports[i].device);
	for (struct ledger_hold *h = file->holds; h < file->holds + LEDGER_HOLDS; h++) {
		TERMINATE(h->job);
		TERMINATE(h->sluid);
		TERMINATE(h->reason);
		TERMINATE(h->who);
	}
}

static int judge(struct ledger *l, char boot_id[static BOOT_ID_SIZE])
{
	uint64_t header[HEADER_SIZE / sizeof(uint64_t)] = { 0 };
	ssize_t n = file_read_boot_id(boot_id);
	struct stat st;

	if (n < 0)
		return (int)n;
	if (fstat(l->fd, &st) < 0 || pread(l->fd, header, sizeof(header), 0) < 0)
		return negative_errno();
	l->found = ledger_check(header, st.st_size, boot_id);
	memcpy(&l->format, (char *)header + offsetof(struct ledger_file, format),
	       sizeof(l->format));
	return 0;
}

static bool needs_migration(const struct ledger *l)
{
	return l->format == 1 && (l->found == LEDGER_SOUND || l->found == LEDGER_TORN);
}

/*
 * A mapping of the descriptor itself would keep its lock for as long as any thread is left, and one
 * that waits for a dead disk can outlast the daemon. So the file is opened again.
 */
static int map(struct ledger *l, int flags, int fd)
{
	AUTO_CLOSE int again = -1;
	char path[32];
	void *p;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	again = open(path, O_RDWR | O_CLOEXEC);
	p = mmap(NULL, sizeof(*l->file), PROT_READ | PROT_WRITE, flags, again < 0 ? fd : again, 0);
	if (p == MAP_FAILED)
		return negative_errno();
	l->file = p;
	return 0;
}

/* The new file takes the old one's name when it is whole and locked, so a crash leaves either. */
static int migrate(struct ledger *l, const char *path, const char *boot_id)
{
	struct ledger next = { .found = l->found, .format = l->format, .locked = true };
	char next_path[PATH_MAX];
	int r;

	snprintf(next_path, sizeof(next_path), "%s.new", path);
	next.fd = open(next_path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_CREAT | O_TRUNC, 0600);
	if (next.fd < 0 || flock(next.fd, LOCK_EX | LOCK_NB) < 0)
		r = negative_errno();
	else if ((r = -posix_fallocate(next.fd, 0, sizeof(*next.file))) == 0 &&
		 (r = map(&next, MAP_SHARED, next.fd)) == 0)
		r = format_1_read(l->fd, next.file);
	if (r == 0) {
		ledger_repair(next.file, l->found, boot_id);
		r = rename(next_path, path) < 0 ? negative_errno() : 0;
	}
	if (r < 0) {
		unlink(next_path);
		ledger_close(&next);
		return r;
	}
	ledger_close(l);
	*l = next;
	return 0;
}

/* -EBUSY also if a migration has put another file in its place. */
static int try_lock(struct ledger *l, const char *path)
{
	struct stat ours, named;

	if (flock(l->fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? -EBUSY : negative_errno();
	if (fstat(l->fd, &ours) < 0 || stat(path, &named) < 0 || ours.st_ino != named.st_ino)
		return -EBUSY;
	l->locked = true;
	return 0;
}

/* resume-all may have it for a moment, or a predecessor that is still being torn down. */
static int lock(struct ledger *l, const char *path, bool *created)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;

	for (int tries = 0;; tries++) {
		int r;

		l->fd = open(path, flags | O_CREAT | O_EXCL, 0600);
		*created |= l->fd >= 0;
		if (l->fd < 0 && errno == EEXIST)
			l->fd = open(path, flags);
		r = l->fd < 0 ? negative_errno() : try_lock(l, path);
		if (r != -EBUSY || tries == 100)
			return r;
		ledger_close(l);
		usleep(10000);
	}
}

static int open_locked(struct ledger *l, const char *path)
{
	char boot_id[BOOT_ID_SIZE];
	bool created = false;
	int r;

	if ((r = lock(l, path, &created)) < 0 || (r = judge(l, boot_id)) < 0)
		return r;
	if (needs_migration(l))
		return migrate(l, path, boot_id);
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
	else
		l->file->claims++;
	return r;
}

static int open_borrowed(struct ledger *l, const char *path)
{
	char boot_id[BOOT_ID_SIZE];
	int r;

	l->fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	if (l->fd >= 0)
		try_lock(l, path);
	else
		l->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (l->fd < 0)
		return negative_errno();
	if ((r = judge(l, boot_id)) < 0)
		return r;

	if (l->locked && l->found == LEDGER_SOUND && !needs_migration(l))
		return map(l, MAP_SHARED, l->fd);
	if (l->locked && needs_migration(l) && migrate(l, path, boot_id) == 0)
		return 0;

	if ((r = map(l, MAP_PRIVATE | MAP_ANONYMOUS, -1)) < 0)
		return r;
	if (needs_migration(l))
		r = format_1_read(l->fd, l->file);
	else if (pread(l->fd, l->file, sizeof(*l->file), 0) < 0)
		r = negative_errno();
	if (r == 0)
		ledger_repair(l->file, l->found, boot_id);
	return r;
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

void ledger_enter_rank(struct ledger_file *file, unsigned slot, int32_t pid, uint64_t start_ticks)
{
	for (; file->rank_end <= slot; file->rank_end++) {
		file->ranks[file->rank_end].pid = 0;
		IN_ORDER();
	}
	file->ranks[slot] = (struct ledger_rank){ .start_ticks = start_ticks };
	IN_ORDER();
	file->ranks[slot].pid = pid;
}

void ledger_record_rank(struct ledger_file *file, unsigned slot, const struct rank_memory *memory,
			bool held)
{
	file->ranks[slot].memory = *memory;
	IN_ORDER();
	file->ranks[slot].held = held;
	IN_ORDER();
}

void ledger_erase_rank(struct ledger_file *file, unsigned slot)
{
	file->ranks[slot].pid = 0;
}

void ledger_name_port(struct ledger_file *file, unsigned slot, const char *device, unsigned number,
		      uint64_t inode)
{
	COPY_STRING(file->ports[slot].device, device);
	file->ports[slot].inode = inode;
	IN_ORDER();
	file->ports[slot].number = number;
}

void ledger_record_port(struct ledger_file *file, unsigned slot, const struct port_memory *memory)
{
	file->ports[slot].memory = *memory;
}

void ledger_erase_port(struct ledger_file *file, unsigned slot)
{
	file->ports[slot].number = 0;
	IN_ORDER();
	file->ports[slot] = (struct ledger_port){ 0 };
}

void ledger_record_hold(struct ledger_file *file, unsigned index, const struct ledger_hold *hold)
{
	struct ledger_hold *place = &file->holds[index], details = *hold;
	uint64_t until_usec = hold->until_usec;

	details.until_usec = place->until_usec;
	*place = details;
	IN_ORDER();
	place->until_usec = until_usec;
}

void ledger_end_hold(struct ledger_file *file, unsigned index)
{
	file->holds[index].until_usec = 0;
}

void ledger_set_mode(struct ledger_file *file, enum ledger_mode mode)
{
	file->mode = mode;
}

void ledger_set_doubt(struct ledger_file *file, bool in_doubt)
{
	file->in_doubt = in_doubt;
}

struct ledger_stamp ledger_let_go(struct ledger *l)
{
	struct ledger_stamp stamp = { 0 };
	struct stat st;

	l->file->claims++;
	/* From the file, since what is mapped may be a private copy. */
	if (fstat(l->fd, &st) == 0 && pread(l->fd, &stamp.claims, sizeof(stamp.claims),
					    offsetof(struct ledger_file, claims)) > 0)
		stamp.inode = st.st_ino;
	/* Closing is not enough: the lock would last as long as a child's copy of the mapping. */
	flock(l->fd, LOCK_UN);
	l->locked = false;
	return stamp;
}

enum ledger_tenure ledger_tenure(const char *path, const struct ledger_stamp *stamp)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	uint64_t claims;
	struct stat st;

	if (fd < 0)
		return errno == ENOENT ? LEDGER_LOST : LEDGER_OURS;
	if (fstat(fd, &st) < 0 || st.st_ino != stamp->inode ||
	    pread(fd, &claims, sizeof(claims), offsetof(struct ledger_file, claims)) !=
		    sizeof(claims))
		return LEDGER_LOST;
	return claims == stamp->claims ? LEDGER_OURS : LEDGER_CLAIMED;
}
