#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/util.h"

ssize_t file_read_line(int dir, const char *path, char *out, size_t size)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	ssize_t n;

	out[0] = '\0';
	if (fd < 0 || (n = read(fd, out, size - 1)) < 0)
		return negative_errno();
	if (n > 0 && out[n - 1] == '\n')
		n--;
	out[n] = '\0';
	return n;
}

ssize_t file_read_all(int dir, const char *path, char **out)
{
	AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	size_t size = 0, length = 0;
	char *text = NULL;
	ssize_t n;

	if (fd < 0)
		return negative_errno();
	do {
		if (length + 1 >= size) {
			char *larger = realloc(text, size = size ? 2 * size : 4096);

			if (!larger) {
				free(text);
				return -ENOMEM;
			}
			text = larger;
		}
		n = read(fd, text + length, size - length - 1);
		if (n < 0) {
			n = negative_errno();
			free(text);
			return n;
		}
		length += n;
	} while (n > 0);
	text[length] = '\0';
	*out = text;
	return (ssize_t)length;
}

ssize_t file_read_link(int dir, const char *path, char *out, size_t size)
{
	ssize_t n = readlinkat(dir, path, out, size - 1);

	out[n < 0 ? 0 : n] = '\0';
	return n < 0 ? negative_errno() : n;
}

int file_replace(const char *path, mode_t mode, const char *content, size_t length)
{
	AUTO_CLOSE int fd = -1;
	char scratch[256];
	int r = 0;

	snprintf(scratch, sizeof(scratch), "%s.new", path);
	fd = open(scratch, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);
	if (fd < 0)
		return negative_errno();

	errno = ENOSPC; /* what a short write means */
	if (write(fd, content, length) != (ssize_t)length || fchmod(fd, mode) < 0 ||
	    rename(scratch, path) < 0) {
		r = negative_errno();
		unlink(scratch);
	}
	return r;
}

ssize_t file_read_boot_id(char id[static BOOT_ID_SIZE])
{
	id[0] = '\0';
	return file_read_line(AT_FDCWD, "/proc/sys/kernel/random/boot_id", id, BOOT_ID_SIZE);
}

void file_close_all(void)
{
	DIR *dir;
	int null;

	close(STDIN_FILENO); /* so that there is one for the listing */
	dir = opendir("/proc/thread-self/fd");
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd != dirfd(dir))
			close(fd);
	}
	cleanup_closedir(&dir);
	while ((null = open("/dev/null", O_RDWR)) >= 0 && null < STDERR_FILENO)
		;
}
