#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/file.h"
#include "settings/private.h"

struct loader {
	struct settings *settings;
	size_t used;                        /* of SETTINGS_SIZE_MAX */
	unsigned lines[SETTINGS_KEY_COUNT]; /* where the present file first gives each key, or 0 */
	char *error;
};

static int take_entry(const char *section, const char *name, const char *value, unsigned line,
		      void *data)
{
	struct loader *l = data;
	int r, i = settings_find_key(section, name, l->error);
	char *before = i < 0 ? NULL : strdup(l->settings->texts[i].shown);

	if (!before)
		return i < 0 ? i : -ENOMEM;
	r = settings_set_key(l->settings, i, value, l->error);
	if (r == 0 && l->lines[i] && strcmp(before, l->settings->texts[i].shown) != 0)
		r = settings_refuse(l->error, NULL, "line %u gives it another value; %s",
				    l->lines[i],
				    settings_keys[i].form & LIST ? "put the whole list on one line"
								 : "remove one of the two");
	l->lines[i] = l->lines[i] ?: line;
	free(before);
	return r;
}

/* A link that leads nowhere is not absent: someone meant there to be settings. */
static bool is_absent(const char *path)
{
	struct stat st;

	return lstat(path, &st) < 0 && errno == ENOENT;
}

static int load_file(struct loader *l, const char *path)
{
	AUTO_FREE char *text = NULL;
	struct stat st;
	ssize_t length;

	/* Look before opening: a FIFO would block, and opening a device can set it off. */
	settings_locate(l->error, path, 0);
	if (stat(path, &st) < 0)
		return negative_errno();
	if (S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3))
		return 0; /* /dev/null, the usual way to mask a file */
	if (S_ISDIR(st.st_mode))
		return settings_refuse(l->error, NULL, "a directory, not a settings file");
	if (!S_ISREG(st.st_mode))
		return settings_refuse(l->error, NULL, "a pipe or device, not a regular file");

	length = st.st_size > SETTINGS_SIZE_MAX ? st.st_size : file_read_all(AT_FDCWD, path, &text);
	if (length < 0)
		return length;
	l->used += length;
	if (l->used > SETTINGS_SIZE_MAX)
		return settings_refuse(l->error, NULL, "more than 1 MiB of settings in all");
	memset(l->lines, 0, sizeof(l->lines));
	return settings_read_entries(path, text, length, take_entry, l, l->error);
}

/* Backups end otherwise (x.conf~, x.conf.rpmsave, #x.conf#) or are hidden (.#x.conf). */
static int is_drop_in(const struct dirent *entry)
{
	return fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0;
}

/* Not alphasort(), whose order depends on the locale. */
static int by_bytes(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int load_drop_ins(struct loader *l, const char *main_path)
{
	AUTO_FREE struct dirent **entries = NULL;
	char path[PATH_MAX + NAME_MAX + 4];
	int count, r;

	snprintf(path, sizeof(path), "%s.d", main_path);
	settings_locate(l->error, path, 0);
	count = is_absent(path) ? 0 : scandir(path, &entries, is_drop_in, by_bytes);
	r = count < 0 ? negative_errno() : 0;
	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s.d/%s", main_path, entries[i]->d_name);
		free(entries[i]);
		if (r == 0)
			r = load_file(l, path);
	}
	return r;
}

/* The two keys may be in different files, so this waits for the last. */
static int check_holds(const struct settings *s, char *error)
{
	char span[TIMESPAN_SIZE];

	for (size_t i = 0; i < LIBRARY_COUNT; i++) {
		const uint64_t *hold_usec = &s->written[i].hold_after_usec;
		uint64_t release_usec = s->timing.spans[i].release_after_usec;
		size_t key = 0;

		if (*hold_usec >= USEC_UNSET || *hold_usec < release_usec)
			continue;
		while ((const char *)s + settings_keys[key].offset != (const char *)hold_usec)
			key++;
		snprintf(error, SETTINGS_MESSAGE_SIZE,
			 "%sit needs a later release_after, which is %s", s->texts[key].place,
			 timespan_format(span, release_usec));
		return -EINVAL;
	}
	return 0;
}

int settings_load(const char *path, struct settings **out, char error[static SETTINGS_MESSAGE_SIZE])
{
	const char *main_path = path ? path : PSMQ_CONFIG_FILE;
	struct loader l = { .settings = settings_defaults(), .error = error };
	int r = l.settings ? 0 : -ENOMEM;

	settings_locate(error, main_path, 0);
	if (r == 0 && (path || !is_absent(main_path)))
		r = load_file(&l, main_path);
	if (r == 0)
		r = load_drop_ins(&l, main_path);
	if (r == 0) {
		settings_settle(l.settings);
		r = check_holds(l.settings, error);
	}
	if (r == 0) {
		*out = l.settings;
		*error = '\0';
		return 0;
	}
	if (r != -EINVAL)
		settings_refuse(error, NULL, "%s", strerror(-r));
	settings_free(l.settings);
	return r;
}
