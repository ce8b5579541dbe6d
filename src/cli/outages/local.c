#include "cli/outages/local.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>

#include "cli/show.h"
#include "common/file.h"
#include "common/outage.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

struct local {
	json_t *lines; /* by identity; as text, which takes a tenth of the room */
	char boot[BOOT_ID_SIZE];
	bool failed;
};

static void keep(struct local *l, json_t *outage)
{
	char *identity = must(outage_identity(outage)), *text;

	if (json_text(outage, "boot")[0] && strcmp(json_text(outage, "boot"), l->boot) != 0)
		outage_cut_short(outage, true);
	json_object_del(outage, "boot");
	json_object_del(outage, "uptime_usec");
	text = must(json_dumps(outage, JSON_FLAGS));
	json_object_set_new(l->lines, identity, json_string(text));
	free(text);
	free(identity);
}

static void read_file(struct local *l, const char *path)
{
	AUTO_FREE char *text = NULL;
	ssize_t length = file_read_all(AT_FDCWD, path, &text);
	long long damaged = 0, newer = 0;

	if (length < 0) {
		if (length != -ENOENT)
			warnx("%s: %s", path, strerror((int)-length));
		l->failed |= length != -ENOENT;
		return;
	}
	for (const char *p = text; p < text + length;) {
		AUTO_JSON json_t *outage = outage_next(&p, text + length);

		/* A last line with no newline may be being written. */
		if (!outage)
			damaged += p[-1] == '\n';
		else if (json_count(outage, "format") != OUTAGE_FORMAT)
			newer++;
		else
			keep(l, outage);
	}
	if (damaged)
		warnx("%s: %lld damaged line%s left out", path, damaged, plural(damaged));
	if (newer)
		warnx("%s: %lld line%s from a later release left out", path, newer, plural(newer));
}

static void read_directory(struct local *l, const char *directory)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), STATE_DIR "/%s/%s", directory,
		 geteuid() == 0 ? OUTAGES_ALL : OUTAGES_PUBLIC);
	read_file(l, path);
	if (geteuid() == 0)
		return;
	snprintf(path, sizeof(path), STATE_DIR "/%s/" OUTAGES_OF_USER, directory, geteuid());
	read_file(l, path);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool local_read(void (*take)(json_t *outage, void *data), void *data)
{
	struct local l = { .lines = must(json_object()) };
	const char **order, *identity;
	size_t count = 0;
	json_t *line;

	/* An outage moves down this list, so none is missed, and its last version wins. */
	file_read_boot_id(l.boot);
	read_directory(&l, OUTAGES_ONGOING);
	if (geteuid() == 0) {
		read_file(&l, ONGOING_PATH);
		read_file(&l, UNWRITTEN_PATH);
	}
	read_directory(&l, OUTAGES_NEWER);
	read_directory(&l, OUTAGES_OLDER);

	order = zeroed(json_object_size(l.lines) + 1, sizeof(*order));
	json_object_foreach(l.lines, identity, line)
		order[count++] = identity;
	qsort(order, count, sizeof(*order), by_text);
	for (size_t i = 0; i < count; i++) {
		AUTO_JSON json_t *outage = must(json_loads(json_text(l.lines, order[i]), 0, NULL));

		take(outage, data);
	}
	free(order);
	json_decref(l.lines);
	return !l.failed;
}
