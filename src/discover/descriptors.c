#include "discover/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/file.h"
#include "common/util.h"
#include "ranks/proc.h"

#define MANY 64 /* descriptors: with fewer, it is quickest to read them all */

enum guess {
	NO_FILE, /* a socket, a pipe, or closed */
	NAMED_LIKE_A_DEVICE,
	OTHER_FILE,
};

/* Only the PSM libraries and OPX open any but a uverbs file. */
static bool is_psm_file(const struct device_file *file)
{
	return file && file->kind != FILE_UVERBS;
}

static void add(struct descriptors *found, const struct device_file *file, int number)
{
	if (!found->file || (is_psm_file(file) && !is_psm_file(found->file))) {
		found->file = file;
		found->ports = 0;
		found->count = 0;
	}
	if (is_psm_file(file) != is_psm_file(found->file))
		return;
	found->ports |= file->ports;
	if (found->count < DESCRIPTORS_KEPT)
		found->numbers[found->count++] = number;
}

/* Whether opening any other device file would leave the answer as it is. */
static bool is_complete(const struct descriptors *found, const struct rules *rules)
{
	struct descriptors with_all = *found;

	for (int i = 0; i < rules->file_count; i++)
		add(&with_all, &rules->files[i], -1);
	return with_all.file == found->file && with_all.ports == found->ports;
}

/* Reading a link asks no file server. */
static enum guess guess(int list, const char *name)
{
	char target[PATH_MAX];
	ssize_t n = file_read_link(list, name, target, sizeof(target));

	if (n == -ENOENT || (n > 0 && target[0] != '/'))
		return NO_FILE;
	return device_files_is_likely_name(basename(target)) ? NAMED_LIKE_A_DEVICE : OTHER_FILE;
}

/* A container runtime's O_PATH descriptor names a file without opening it. Its link has no mode. */
static bool is_really_open(int list, const char *name)
{
	struct stat link;

	return fstatat(list, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && (link.st_mode & S_IRWXU);
}

/* Matches by device number, so that containers count. Returns whether the answer is complete. */
static bool match(int list, const char *name, const struct rules *rules, struct descriptors *found)
{
	struct statx st;

	/* A plain stat() would ask the file's server, which may be behind the dead link. */
	if (statx(list, name, AT_STATX_DONT_SYNC, STATX_TYPE, &st) < 0 || !S_ISCHR(st.stx_mode))
		return false;
	for (int i = 0; i < rules->file_count; i++)
		if (rules->files[i].number == makedev(st.stx_rdev_major, st.stx_rdev_minor) &&
		    is_really_open(list, name)) {
			add(found, &rules->files[i], (int)strtol(basename(name), NULL, 10));
			return is_complete(found, rules);
		}
	return false;
}

/* Whether these descriptors alone give the complete answer. */
static bool suffice(int dir, const struct rules *rules, const int *numbers, unsigned count,
		    struct descriptors *found)
{
	char name[32];

	*found = (struct descriptors){ 0 };
	for (unsigned i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "fd/%d", numbers[i]);
		if (guess(dir, name) == NAMED_LIKE_A_DEVICE && match(dir, name, rules, found))
			return true;
	}
	return false;
}

static bool is_in_use(int dir, int number)
{
	char name[32], target[2];

	snprintf(name, sizeof(name), "fd/%d", number);
	return file_read_link(dir, name, target, sizeof(target)) > 0;
}

/* The kernel gives out the lowest free number, so the newest files end a run of numbers in use. */
static bool newest_suffice(int dir, const struct rules *rules, struct descriptors *found)
{
	int numbers[DESCRIPTORS_KEPT], last = 0, step;

	for (step = MANY; step < INT_MAX / 4 && is_in_use(dir, step); step *= 2)
		last = step;
	if (last == 0)
		return false;
	for (step /= 4; step > 0; step /= 2)
		last += is_in_use(dir, last + step) ? step : 0;
	for (int i = 0; i < DESCRIPTORS_KEPT; i++)
		numbers[i] = last + 1 - DESCRIPTORS_KEPT + i;
	return suffice(dir, rules, numbers, DESCRIPTORS_KEPT, found);
}

/*
 * Lustre before 2.14 asks its server for any statx(). So files named like devices go first, and the
 * rest are looked at only if none of those is a PSM file.
 */
static int read_all(int dir, const struct rules *rules, unsigned limit, struct descriptors *found)
{
	AUTO_CLOSEDIR DIR *list = NULL;
	AUTO_FREE int *rest = NULL;
	unsigned count = 0, rest_count = 0, rest_size = 0;
	int r = proc_list(dir, "fd", &list);
	struct dirent *entry;
	char name[16];

	*found = (struct descriptors){ 0 };
	if (r < 0)
		return r;
	while ((entry = readdir(list))) {
		enum guess kind;

		if (entry->d_name[0] == '.')
			continue;
		if (count++ == limit)
			return -E2BIG;
		kind = guess(dirfd(list), entry->d_name);
		if (kind == NAMED_LIKE_A_DEVICE && match(dirfd(list), entry->d_name, rules, found))
			return 1;
		if (kind != OTHER_FILE)
			continue;
		if (rest_count == rest_size) {
			int *more = reallocarray(rest, rest_size += rest_size + 16, sizeof(*rest));

			if (!more)
				return -ENOMEM;
			rest = more;
		}
		rest[rest_count++] = (int)strtol(entry->d_name, NULL, 10);
	}
	for (unsigned i = is_psm_file(found->file) ? rest_count : 0; i < rest_count; i++) {
		snprintf(name, sizeof(name), "%d", rest[i]);
		if (match(dirfd(list), name, rules, found))
			break;
	}
	found->among_many = count >= MANY;
	return count > 0;
}

int descriptors_read(int dir, const struct rules *rules, const struct descriptors *earlier,
		     unsigned limit, struct descriptors *out)
{
	if (suffice(dir, rules, earlier->numbers, earlier->count, out) ||
	    newest_suffice(dir, rules, out))
		return 1;
	return read_all(dir, rules, limit, out);
}

bool descriptors_recall(int dir, const struct rules *rules, const struct descriptors *earlier,
			struct descriptors *out)
{
	suffice(dir, rules, earlier->numbers, earlier->count, out);
	out->among_many = true;
	return out->count == earlier->count && out->count > 0 && out->count < DESCRIPTORS_KEPT;
}
