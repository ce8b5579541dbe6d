#include "discover/device-files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/util.h"

/* In order: PSM2's udev rule makes /dev/ipath a link to an hfi1 file, which must be found first. */
static const struct pattern {
	const char *directory, *prefix, *unit_prefix;
	enum file_kind kind;
} patterns[] = {
	{ "/dev", "hfi1_", "hfi1_", FILE_HFI1 },
	{ "/dev", "ipath", "qib", FILE_QIB },
	{ "/dev", "ipath", "", FILE_QIB_ANY },
	{ "/dev/infiniband", "uverbs", "uverbs", FILE_UVERBS },
};

/* What follows the prefix, if that is a unit number and so not ipath_diag0 or hfi1_gdr. */
static const char *unit_number(const struct pattern *p, const char *name)
{
	size_t digits;

	if (strncmp(name, p->prefix, strlen(p->prefix)) != 0)
		return NULL;
	name += strlen(p->prefix);
	digits = strspn(name, "0123456789");
	return !name[digits] && digits < 8 && (digits == 0) == (p->kind == FILE_QIB_ANY) ? name
											 : NULL;
}

bool device_files_is_likely_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (unit_number(&patterns[i], name))
			return true;
	return false;
}

static bool is_listed(const struct device_file *files, int count, dev_t number)
{
	for (int i = 0; i < count; i++)
		if (files[i].number == number)
			return true;
	return false;
}

static int list_pattern(const struct pattern *p, struct device_file **files, int count)
{
	AUTO_CLOSEDIR DIR *dir = opendir(p->directory);
	struct dirent *entry;

	if (!dir)
		return errno == ENOENT ? count : negative_errno();
	while ((entry = readdir(dir))) {
		const char *number = unit_number(p, entry->d_name);
		struct device_file *file;
		struct stat st;

		if (!number || fstatat(dirfd(dir), entry->d_name, &st, 0) < 0 ||
		    !S_ISCHR(st.st_mode) || is_listed(*files, count, st.st_rdev))
			continue;
		file = reallocarray(*files, count + 1, sizeof(*file));
		if (!file)
			return -ENOMEM;
		*files = file;
		file += count++;
		memset(file, 0, sizeof(*file)); /* padding too: lists are compared as bytes */
		file->kind = p->kind;
		file->number = st.st_rdev;
		file->inode = st.st_ino;
		snprintf(file->path, sizeof(file->path), "%s/%s%.8s", p->directory, p->prefix,
			 number);
		snprintf(file->unit, sizeof(file->unit), "%s%.8s", p->unit_prefix, number);
	}
	return count;
}

int device_files_list(struct device_file **out)
{
	struct device_file *files = NULL;
	int count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(patterns) && count >= 0; i++)
		count = list_pattern(&patterns[i], &files, count);
	if (count < 0)
		free(files);
	else
		*out = files;
	return count;
}
