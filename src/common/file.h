/* Small files. Each function returns -errno on failure. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* One read, terminated and without a final newline: for sysfs and /proc. Returns the length. */
ssize_t file_read_line(int dir, const char *path, char *out, size_t size);

/* The whole file, terminated, in a new buffer. Returns the length. */
ssize_t file_read_all(int dir, const char *path, char **out);

/* A symbolic link's target, terminated. Returns the length. */
ssize_t file_read_link(int dir, const char *path, char *out, size_t size);

/* Renames the new content into place, so that readers see the old file or the new, whole. */
int file_replace(const char *path, mode_t mode, const char *content, size_t length);

#define BOOT_ID_SIZE 40

/* Leaves id empty on failure. */
ssize_t file_read_boot_id(char id[static BOOT_ID_SIZE]);

/* Closes every descriptor of this thread, and opens /dev/null as the first three. */
void file_close_all(void);
