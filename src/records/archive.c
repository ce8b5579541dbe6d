#include "records/archive.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/file.h"
#include "common/util.h"

#define PORTS_FILE "ports.json"
#define SCRATCH_FILE "new"
#define NAME_SIZE 32
/* Users open their files by name, and cannot list who else has one. */
#define DIRECTORY_MODE 0711

static int open_directory(int parent, const char *name, mode_t mode)
{
	bool made = mkdirat(parent, name, mode) == 0;
	int fd;

	if (!made && errno != EEXIST)
		return negative_errno();
	fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return negative_errno();
	if (made)
		fchmod(fd, mode); /* whatever the umask */
	return fd;
}

static int open_top(const struct archive *a)
{
	return open_directory(AT_FDCWD, a->path, 0755);
}

static int open_part(int top, const char *name)
{
	return top < 0 ? top : open_directory(top, name, DIRECTORY_MODE);
}

/* On a file system with no ACLs a user's file stays root's alone, and the user is told so. */
static void let_read(int fd, const char *name)
{
	const uint32_t nobody = htole32((uint32_t)ACL_UNDEFINED_ID);
	const char *number = strchr(name, '-');
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[5];
	} acl = { { htole32(POSIX_ACL_XATTR_VERSION) },
		  { { htole16(ACL_USER_OBJ), htole16(ACL_READ | ACL_WRITE), nobody },
		    { htole16(ACL_USER), htole16(ACL_READ),
		      htole32(number ? strtoul(number + 1, NULL, 10) : 0) },
		    { htole16(ACL_GROUP_OBJ), 0, nobody },
		    { htole16(ACL_MASK), htole16(ACL_READ), nobody },
		    { htole16(ACL_OTHER), 0, nobody } } };

	if (strcmp(name, OUTAGES_PUBLIC) == 0)
		fchmod(fd, 0644);
	else if (number)
		fsetxattr(fd, "system.posix_acl_access", &acl, sizeof(acl), 0);
}

/* Adds the outage, with these jobs, to the lines of one file. */
static void add_view(json_t *files, const char *name, const json_t *outage, json_t *jobs)
{
	AUTO_JSON json_t *view = json_copy((json_t *)outage);

	json_object_set(view, "jobs", jobs);
	if (!json_object_get(files, name))
		json_object_set_new(files, name, json_array());
	json_array_append(json_object_get(files, name), view);
}

static void add_views(json_t *files, const json_t *outage)
{
	AUTO_JSON json_t *by_user = json_object();
	AUTO_JSON json_t *none = json_array();
	json_t *jobs = json_object_get(outage, "jobs") ?: none, *job;
	char name[NAME_SIZE];
	const char *key;
	size_t i;

	add_view(files, OUTAGES_ALL, outage, jobs);
	if (!json_object_get(outage, "only_job"))
		add_view(files, OUTAGES_PUBLIC, outage, none);
	json_array_foreach(jobs, i, job) {
		if (!json_count(job, "uid"))
			continue;
		snprintf(name, sizeof(name), OUTAGES_OF_USER, (unsigned)json_count(job, "uid"));
		if (!json_object_get(by_user, name))
			json_object_set_new(by_user, name, json_array());
		json_array_append(json_object_get(by_user, name), job);
	}
	json_object_foreach(by_user, key, jobs)
		add_view(files, key, outage, jobs);
}

/* An array of outages for each file's name. */
static json_t *share_out(const char *lines)
{
	const char *end = lines + strlen(lines);
	json_t *files = json_object();

	while (lines < end) {
		AUTO_JSON json_t *outage = outage_next(&lines, end);

		if (outage)
			add_views(files, outage);
	}
	return files;
}

static int write_whole(int fd, const char *text, size_t length)
{
	errno = ENOSPC; /* what a short write means */
	return write(fd, text, length) == (ssize_t)length && fdatasync(fd) == 0 ? 0
										: negative_errno();
}

/* Returns a new string. */
static char *print_lines(const char *before, const json_t *outages)
{
	char *text = NULL;
	size_t length, i;
	FILE *out = open_memstream(&text, &length);
	json_t *outage;

	if (!out)
		return NULL;
	fputs(before, out);
	json_array_foreach(outages, i, outage) {
		json_dumpf(outage, out, JSON_FLAGS);
		fputc('\n', out);
	}
	fclose(out);
	return text;
}

/* Notes the file's earlier size in sizes, before it writes. */
static int append_to(int dir, const char *name, const json_t *outages, json_t *sizes)
{
	AUTO_CLOSE int fd =
		openat(dir, name, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	AUTO_FREE char *text = NULL;
	char last = '\n';
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || (st.st_size && pread(fd, &last, 1, st.st_size - 1) < 0))
		return negative_errno();
	json_object_set_new(sizes, name, json_integer(st.st_size));
	if (st.st_size == 0)
		let_read(fd, name);
	/* A line that a crash tore must not take the next with it. */
	text = print_lines(last == '\n' ? "" : "\n", outages);
	return text ? write_whole(fd, text, strlen(text)) : -ENOMEM;
}

/* Removes the files that keep does not name, unless it is NULL. Returns the room that the rest
 * take. */
static long long sweep(int dir, const json_t *keep)
{
	int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	long long bytes = 0;
	struct dirent *entry;
	struct stat st;

	while (listing && (entry = readdir(listing))) {
		if (entry->d_name[0] == '.')
			continue;
		if (keep && !json_object_get(keep, entry->d_name))
			unlinkat(dir, entry->d_name, 0);
		else if (fstatat(dir, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += MAX(st.st_size, st.st_blocks * 512);
	}
	return bytes;
}

static int make_room(const struct archive *a, int top)
{
	AUTO_JSON json_t *nothing = json_object();
	AUTO_CLOSE int newer = open_part(top, OUTAGES_NEWER);
	AUTO_CLOSE int older = -1;

	if (newer < 0 || sweep(newer, NULL) < a->directory_bytes)
		return MIN(newer, 0);
	older = open_part(top, OUTAGES_OLDER);
	if (older < 0)
		return older;
	sweep(older, nothing);
	return renameat(top, OUTAGES_NEWER, top, OUTAGES_OLDER) < 0 ? negative_errno() : 0;
}

static void undo_appends(int dir, json_t *sizes)
{
	const char *name;
	json_t *size;

	json_object_foreach(sizes, name, size) {
		AUTO_CLOSE int fd = openat(dir, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);

		/* If this fails too, readers count what is then written twice only once. */
		if (fd >= 0 && ftruncate(fd, json_integer_value(size)) < 0)
			continue;
	}
}

int archive_append(const struct archive *a, const char *lines)
{
	AUTO_JSON json_t *files = share_out(lines);
	AUTO_JSON json_t *sizes = json_object();
	AUTO_CLOSE int top = open_top(a);
	int r = make_room(a, top);
	AUTO_CLOSE int dir = r < 0 ? r : open_part(top, OUTAGES_NEWER);
	const char *name;
	json_t *outages;

	if (dir < 0)
		return dir;
	json_object_foreach(files, name, outages)
		r = r ?: append_to(dir, name, outages, sizes);
	if (r < 0)
		undo_appends(dir, sizes);
	else
		fsync(dir);
	return r;
}

static int replace(int dir, const char *name, const char *text)
{
	AUTO_CLOSE int fd = -1;
	int r;

	/* One that a crash left may be another user's to read. */
	unlinkat(dir, SCRATCH_FILE, 0);
	fd = openat(dir, SCRATCH_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return negative_errno();
	let_read(fd, name);
	r = text ? write_whole(fd, text, strlen(text)) : -ENOMEM;
	return r ?: renameat(dir, SCRATCH_FILE, dir, name) < 0 ? negative_errno() : 0;
}

int archive_set_ongoing(const struct archive *a, const char *lines)
{
	AUTO_JSON json_t *files = share_out(lines);
	AUTO_CLOSE int top = open_top(a);
	AUTO_CLOSE int dir = open_part(top, OUTAGES_ONGOING);
	const char *name;
	json_t *outages;
	int r = 0;

	if (dir < 0)
		return dir;
	json_object_foreach(files, name, outages) {
		char *text = print_lines("", outages);

		r = r ?: replace(dir, name, text);
		free(text);
	}
	sweep(dir, files);
	fsync(dir);
	return r;
}

static void add_identities(json_t *identities, const char *lines)
{
	for (const char *end = lines + strlen(lines); lines < end;) {
		AUTO_JSON json_t *outage = outage_next(&lines, end);
		char *identity = outage_identity(outage);

		json_object_set_new(identities, identity, json_true());
		free(identity);
	}
}

int archive_close_abandoned(const struct archive *a, const char *finished, const char *ongoing)
{
	AUTO_JSON json_t *known = json_object();
	AUTO_JSON json_t *abandoned = json_array();
	AUTO_CLOSE int top = open_top(a);
	AUTO_FREE char *text = NULL;
	ssize_t length = top < 0 ? top : file_read_all(top, OUTAGES_ONGOING "/" OUTAGES_ALL, &text);
	char boot[BOOT_ID_SIZE], *lines;
	int r;

	if (length < 0)
		return length == -ENOENT && top >= 0 ? 0 : (int)length;
	file_read_boot_id(boot);
	add_identities(known, finished);
	add_identities(known, ongoing);
	for (const char *p = text; p < text + length;) {
		AUTO_JSON json_t *outage = outage_next(&p, text + length);
		char *identity = outage_identity(outage);

		if (json_object_get(outage, "boot"))
			outage_cut_short(outage, strcmp(json_text(outage, "boot"), boot) != 0);
		if (outage && identity && !json_object_get(known, identity))
			json_array_append(abandoned, outage);
		free(identity);
	}
	lines = print_lines("", abandoned);
	r = !lines ? -ENOMEM : lines[0] ? archive_append(a, lines) : 0;
	free(lines);
	return r;
}

int archive_read_ports(const struct archive *a, json_t **ports)
{
	AUTO_CLOSE int top = open_top(a);
	AUTO_FREE char *text = NULL;
	ssize_t length = top < 0 ? top : file_read_all(top, PORTS_FILE, &text);

	*ports = length < 0 ? NULL : json_loadb(text, length, 0, NULL);
	return length >= 0 || (length == -ENOENT && top >= 0) ? 0 : (int)length;
}

int archive_write_ports(const struct archive *a, const char *text)
{
	AUTO_CLOSE int top = open_top(a);
	int r = top < 0 ? top : replace(top, PORTS_FILE, text);

	if (r == 0)
		fsync(top);
	return r;
}
