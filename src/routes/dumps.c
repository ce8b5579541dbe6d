#include "routes/dumps.h"

#include <time.h>

#include "common/text.h"
#include "common/timespan.h"
#include "routes/formats/alloc.h"

/* In order of preference. */
static const char *const usual_names[ROLE_COUNT][8] = {
	[ROLE_TOPOLOGY] = { "opensm-subnet.lst", "ibdiagnet2.lst", "ibdiagnet.lst",
			    "osm-subnet.lst", "subnet.lst", "ibnetdiscover.out",
			    "ibnetdiscover-p.out" },
	[ROLE_UNICAST] = { "opensm.fdbs", "opensm-lfts.dump", "ibdiagnet2.fdbs", "ibdiagnet.fdbs",
			   "osm.fdbs", "dump_fts.out", "ibroute.out" },
	[ROLE_MULTICAST] = { "opensm.mcfdbs", "ibdiagnet2.mcfdbs", "ibdiagnet.mcfdbs", "osm.mcfdbs",
			     "dump_fts-M.out" },
	[ROLE_PATH_SLS] = { "opensm-path-records.dump", "path-records.dump", "ibdiagnet2.psl",
			    "ibdiagnet.psl", "paths.psl" },
	[ROLE_SL2VL] = { "opensm-sl2vl.dump", "ibdiagnet2.slvl", "ibdiagnet.slvl" },
};

char *dumps_escape(const char *path)
{
	size_t length = strlen(path), size = TEXT_ESCAPED_SIZE(length);

	return text_escape(must(malloc(size)), size, path, length);
}

/* The role's file in the directory, or NULL. Passing over another tool's is noted, given remarks.
 */
static char *find(const char *directory, enum role role, struct remarks *remarks)
{
	const char *slash = *directory && directory[strlen(directory) - 1] == '/' ? "" : "/";
	const char *chosen = NULL;
	char *found = NULL;

	for (const char *const *name = usual_names[role]; *name; name++) {
		char *path;

		if (asprintf(&path, "%s%s%s", directory, slash, *name) < 0)
			out_of_memory();
		if (access(path, F_OK) < 0 && errno == ENOENT) {
			free(path);
		} else if (!found) {
			found = path;
			chosen = *name;
		} else {
			if (remarks && role == ROLE_UNICAST && strncmp(*name, "opensm", 6) != 0)
				remarks_note(remarks,
					     "the tables in %s were checked, and not those in %s; "
					     "-f chooses, and --against compares",
					     chosen, *name);
			free(path);
		}
	}
	return found;
}

/* Where OpenSM writes, or failing that where ibdmchk also looks. */
static const char *default_directory(void)
{
	const char *set = getenv("OSM_TMP_DIR"), *usual = "/var/log", *old = "/var/cache/ibutils";
	AUTO_FREE char *in_usual = find(usual, ROLE_TOPOLOGY, NULL);
	AUTO_FREE char *in_old = find(old, ROLE_TOPOLOGY, NULL);

	if (set && *set)
		return set;
	return !in_usual && in_old ? old : usual;
}

static uint64_t usec_of(const struct timespec *t)
{
	return t->tv_sec < 0 ? 0 : t->tv_sec * USEC_PER_SEC + t->tv_nsec / 1000;
}

static int open_dump(struct check *c, struct dump_request *request, enum role role,
		     const char *path)
{
	struct stat *st = &request->opened[role];
	struct dump *dump = &c->dumps[role];
	char age[TIMESPAN_SIZE], limit[TIMESPAN_SIZE];
	struct timespec now;

	dump->name = dumps_escape(path);
	dump->file = fopen(path, "re");
	if (!dump->file || fstat(fileno(dump->file), st) < 0)
		return remarks_error(&c->remarks, dump->name, "%s", strerror(errno));
	dump->regular = S_ISREG(st->st_mode);
	if (!dump->regular)
		return 0;

	clock_gettime(CLOCK_REALTIME, &now);
	dump->size = st->st_size;
	dump->age_usec = usec_sub(usec_of(&now), usec_of(&st->st_mtim));
	if (usec_of(&st->st_mtim) > usec_of(&now) + USEC_PER_MIN)
		remarks_note(&c->remarks, "%s is dated in the future, so its age means nothing",
			     dump->name);
	if (dump->age_usec > request->max_age_usec)
		return remarks_error(
			&c->remarks, dump->name,
			"its age, %s, is over --max-age %s; OpenSM keeps its old dumps after a "
			"failed sweep",
			timespan_format(age, dump->age_usec / USEC_PER_SEC * USEC_PER_SEC),
			timespan_format(limit, request->max_age_usec));
	return 0;
}

static int fail_missing(struct check *c, const char *directory, enum role role)
{
	AUTO_FREE char *name = dumps_escape(directory);

	if (access(directory, F_OK) < 0)
		return remarks_error(&c->remarks, NULL, "%s: %s", name, strerror(errno));
	return remarks_error(&c->remarks, NULL,
			     "%s has no %s or other %s file; name one with -%c%s", name,
			     usual_names[role][0], check_roles[role].label, check_roles[role].flag,
			     role == ROLE_TOPOLOGY ? "" : ". OpenSM writes it only with -D 0x43");
}

int dumps_open(struct check *c, struct dump_request *request)
{
	const char *directory = request->directory ? request->directory : default_directory();
	/* A command line that names its files must not pick up stray SLs from /var/log. */
	bool seek_lanes = request->directory ||
			  (!request->paths[ROLE_TOPOLOGY] && !request->paths[ROLE_UNICAST]);

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		bool needed = role == ROLE_TOPOLOGY || role == ROLE_UNICAST ||
			      (role == ROLE_MULTICAST && c->with_multicast);
		const char *path = request->paths[role];
		AUTO_FREE char *found = NULL;

		if (!path && (needed || (seek_lanes && role != ROLE_MULTICAST)))
			found = find(directory, role,
				     request->paths[ROLE_AGAINST] ? NULL : &c->remarks);
		if (found)
			path = found;
		if (!path && needed)
			return fail_missing(c, directory, role);
		if (path && open_dump(c, request, role, path) < 0)
			return -EINVAL;
	}
	return 0;
}

int dumps_verify_unchanged(struct check *c, const struct dump_request *request)
{
	for (size_t role = 0; role < ROLE_COUNT; role++) {
		const struct stat *before = &request->opened[role];
		const struct dump *dump = &c->dumps[role];
		struct stat now;

		if (!dump->regular || (role == ROLE_MULTICAST && !c->with_multicast))
			continue;
		if (fstat(fileno(dump->file), &now) < 0)
			return remarks_error(&c->remarks, dump->name, "%s", strerror(errno));
		if (now.st_size != before->st_size ||
		    usec_of(&now.st_mtim) != usec_of(&before->st_mtim))
			return remarks_error(
				&c->remarks, dump->name,
				"the file was rewritten during the check; run it again");
	}
	return 0;
}

bool dumps_include(const struct check *c, const struct dump_request *request, const char *path)
{
	struct stat st;

	if (stat(path, &st) < 0)
		return false;
	for (size_t role = 0; role < ROLE_COUNT; role++)
		if (c->dumps[role].regular && request->opened[role].st_dev == st.st_dev &&
		    request->opened[role].st_ino == st.st_ino)
			return true;
	return false;
}
