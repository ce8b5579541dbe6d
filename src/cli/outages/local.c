#include "cli/outages/local.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>

#include "cli/outages/scan.h"
#include "cli/show.h"
#include "common/file.h"
#include "common/outage.h"
#include "common/text.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

/* One version of an outage. */
struct version {
	char *identity, *text;
	size_t order; /* in which it was read */
};

struct local {
	struct version *versions;
	size_t count;
	char boot[BOOT_ID_SIZE];
	bool failed;
};

enum {
	FORMAT,
	PORT,
	START,
	CAUSE,
	JOBS,
	ONLY_JOB,
	BOOT,
	MEMBERS
};

static const struct piece names[MEMBERS] = {
	[FORMAT] = MEMBER_NAME("format"), [PORT] = MEMBER_NAME("port"),
	[START] = MEMBER_NAME("start"),   [CAUSE] = MEMBER_NAME("cause"),
	[JOBS] = MEMBER_NAME("jobs"),     [ONLY_JOB] = MEMBER_NAME("only_job"),
	[BOOT] = MEMBER_NAME("boot"),
};

static void keep(struct local *l, const json_t *outage, char *text)
{
	const struct version version = { must(outage_identity(outage)), must(text), l->count };

	APPEND(l->versions, l->count, version);
}

static void pass_over(const struct member *members, void *data)
{
}

/* A finished outage, as the daemon wrote it, is kept as it is. Returns whether it was one. */
static bool keep_plain(struct local *l, char *text)
{
	static const struct piece job_names[] = { MEMBER_NAME("job") };
	static const struct shape job_shape = { job_names, .count = ARRAY_SIZE(job_names) };
	static const struct shape shape = { names, MEMBERS, JOBS, &job_shape };
	AUTO_JSON json_t *identifying = must(json_object());
	struct member m[MEMBERS];

	if (!scan_plain(text, strlen(text), &shape, m, pass_over, NULL) ||
	    m[FORMAT].type != MEMBER_NUMBER || m[FORMAT].number != OUTAGE_FORMAT ||
	    m[BOOT].type != MEMBER_ABSENT)
		return false;
	for (size_t i = 0; i < MEMBERS; i++)
		if (m[i].type == MEMBER_TEXT)
			json_object_set_new(identifying, names[i].at,
					    json_stringn(m[i].text.at, m[i].text.length));
	keep(l, identifying, strdup(text));
	return true;
}

static void keep_parsed(struct local *l, json_t *outage)
{
	if (json_text(outage, "boot")[0] && strcmp(json_text(outage, "boot"), l->boot) != 0)
		outage_cut_short(outage, true);
	json_object_del(outage, "boot");
	json_object_del(outage, "uptime_usec");
	keep(l, outage, json_dumps(outage, JSON_FLAGS));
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
	for (char *line = text, *end = text + length, *stop; line < end; line = stop + 1) {
		AUTO_JSON json_t *outage = NULL;

		stop = memchr(line, '\n', end - line) ?: end;
		*stop = '\0';
		if (line + strlen(line) == stop && keep_plain(l, line))
			continue;
		outage = outage_next(&(const char *){ line }, stop);
		/* A last line with no newline may be being written. */
		if (!outage)
			damaged += stop < end;
		else if (json_count(outage, "format") != OUTAGE_FORMAT)
			newer++;
		else
			keep_parsed(l, outage);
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

static int by_identity(const void *one, const void *other)
{
	const struct version *a = one, *b = other;

	return strcmp(a->identity, b->identity) ?: (a->order > b->order) - (a->order < b->order);
}

bool local_read(void (*take)(char *line, void *data), void *data)
{
	struct local l = { 0 };

	/* An outage moves down this list, so none is missed, and its last version wins. */
	file_read_boot_id(l.boot);
	read_directory(&l, OUTAGES_ONGOING);
	if (geteuid() == 0) {
		read_file(&l, ONGOING_PATH);
		read_file(&l, UNWRITTEN_PATH);
	}
	read_directory(&l, OUTAGES_NEWER);
	read_directory(&l, OUTAGES_OLDER);

	if (l.count)
		qsort(l.versions, l.count, sizeof(*l.versions), by_identity);
	for (size_t i = 0; i < l.count; i++) {
		struct version *v = &l.versions[i];

		if (i + 1 == l.count || strcmp(v->identity, v[1].identity) != 0)
			take(v->text, data);
		free(v->identity);
		free(v->text);
	}
	free(l.versions);
	return !l.failed;
}
