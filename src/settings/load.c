#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "settings/private.h"

#define READ_SIZE 32768

struct loader {
	struct settings_parser parser;
	size_t left; /* of SETTINGS_SIZE_MAX */
	char **drop_ins;
	size_t drop_in_count;
	char *error;
};

static int fail(struct loader *l, const char *path, int r, const char *cause)
{
	settings_format_error(l->error, path, 0, cause ? cause : strerror(-r));
	return r;
}

/* A link that leads nowhere is not absent: someone meant there to be settings. */
static bool is_absent(const char *path)
{
	struct stat st;

	return lstat(path, &st) < 0 && errno == ENOENT;
}

/* Returns the length, which is more than limit if the file is. The caller frees *text. */
static ssize_t read_text(const char *path, char **text, size_t limit)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	size_t length = 0;
	ssize_t n;

	if (fd < 0)
		return -errno;
	do {
		char *grown = realloc(*text, length + READ_SIZE);

		if (!grown)
			return -ENOMEM;
		*text = grown;
		n = TEMP_FAILURE_RETRY(read(fd, grown + length, READ_SIZE));
		if (n < 0)
			return -errno;
		length += n;
	} while (n > 0 && length <= limit);
	return length;
}

static int load_file(struct loader *l, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct stat st;
	ssize_t length;

	/* Look before opening: a FIFO would block, and opening a device can set it off. */
	if (stat(path, &st) < 0)
		return fail(l, path, -errno, NULL);
	if (S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3))
		return 0; /* /dev/null, the usual way to mask a file */
	if (S_ISDIR(st.st_mode))
		return fail(l, path, -EISDIR, "a directory, not a settings file");
	if (!S_ISREG(st.st_mode))
		return fail(l, path, -EINVAL, "a pipe, socket or device, not a regular file");

	length = read_text(path, &text, l->left);
	if (length < 0)
		return fail(l, path, length, NULL);
	if ((size_t)length > l->left)
		return fail(l, path, -EFBIG, "the settings files hold more than 1 MiB in all");
	l->left -= length;
	return settings_parse(&l->parser, path, text, length, l->error);
}

/* Backups end otherwise (x.conf~, x.conf.rpmsave, #x.conf#) or are hidden (.#x.conf). */
static int is_drop_in(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');

	return entry->d_name[0] != '.' && suffix && strcmp(suffix, ".conf") == 0;
}

/* Not alphasort(), whose order depends on the locale. */
static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int list_drop_ins(struct loader *l, const char *directory)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_drop_in, by_bytes), kept = 0;

	if (count < 0) {
		int r = -errno;

		return is_absent(directory) ? 0 : fail(l, directory, r, NULL);
	}
	l->drop_ins = calloc(count + 1, sizeof(*l->drop_ins));
	for (int i = 0; i < count; i++) {
		char *path;

		if (l->drop_ins && asprintf(&path, "%s/%s", directory, entries[i]->d_name) >= 0)
			l->drop_ins[kept++] = path;
		free(entries[i]);
	}
	l->drop_in_count = kept;
	return kept == count ? 0 : fail(l, directory, -ENOMEM, NULL);
}

static int load_all(struct loader *l, const char *path, bool optional)
{
	AUTO_FREE char *directory = NULL;
	int r = 0;

	if (!l->parser.settings || asprintf(&directory, "%s.d", path) < 0) {
		directory = NULL;
		return fail(l, path, -ENOMEM, NULL);
	}
	if (!optional || !is_absent(path))
		r = load_file(l, path);
	if (r == 0)
		r = list_drop_ins(l, directory);
	for (size_t i = 0; r == 0 && i < l->drop_in_count; i++)
		r = load_file(l, l->drop_ins[i]);
	return r < 0 ? r : settings_parse_finish(&l->parser, l->error);
}

int settings_load(const char *path, struct settings **out, char error[static SETTINGS_MESSAGE_SIZE])
{
	struct loader l = {
		.parser.settings = settings_defaults(),
		.left = SETTINGS_SIZE_MAX,
		.error = error,
	};
	int r = load_all(&l, path ? path : PSMQ_CONFIG_FILE, !path);

	for (size_t i = 0; i < l.drop_in_count; i++)
		free(l.drop_ins[i]);
	free(l.drop_ins);
	if (r < 0)
		settings_free(l.parser.settings);
	else
		*out = l.parser.settings;
	return r;
}
