#include "routes/dumps.h"

#include <time.h>

#include "common/text.h"
#include "common/timespan.h"
#include "routes/formats/alloc.h"

/* In order of preference. */
static const char *const usual_names[ROLE_COUNT][9] = {
	[ROLE_TOPOLOGY] = { "opensm-subnet.lst", "ibdiagnet2.lst", "ibdiagnet.lst",
			    "osm-subnet.lst", "subnet.lst", "ibnetdiscover.out",
			    "ibnetdiscover-p.out", "ibdiagnet2.ibnetdiscover" },
	[ROLE_UNICAST] = { "opensm.fdbs", "opensm-lfts.dump", "ibdiagnet2.fdbs", "ibdiagnet.fdbs",
			   "osm.fdbs", "dump_fts.out", "ibroute.out", "ibdiagnet2.far" },
	/* The second is an older layout, which is refused unless it lists no switch. */
	[ROLE_ADAPTIVE] = { "ibdiagnet2.far", "ibdiagnet2.ar" },
	[ROLE_MULTICAST] = { "opensm.mcfdbs", "ibdiagnet2.mcfdbs", "ibdiagnet.mcfdbs", "osm.mcfdbs",
			     "dump_fts-M.out" },
	[ROLE_PATH_SLS] = { "opensm-path-records.dump", "path-records.dump", "ibdiagnet2.psl",
			    "ibdiagnet.psl", "paths.psl" },
	[ROLE_SL2VL] = { "opensm-sl2vl.dump", "ibdiagnet2.slvl", "ibdiagnet.slvl" },
};

/* How to have each tool write what is missing, for a directory that holds files of that tool. */
static const struct maker {
	const char *prefix; /* of the files that show it */
	const char *names;  /* the prefix of its tables */
	const char *advice[ROLE_COUNT];
} makers[] = {
	{ "ibdiagnet2.",
	  "ibdiagnet2.",
	  {
		  [ROLE_TOPOLOGY] = "Run ibdiagnet -r again, with its lst output enabled",
		  [ROLE_UNICAST] =
			  "Run ibdiagnet -r --enable_output fdbs, or save the output of dump_fts",
		  [ROLE_MULTICAST] = "Run ibdiagnet -r --enable_output mcfdbs, or save the output "
				     "of dump_fts -M",
	  } },
	{ "ibdiagnet.",
	  "ibdiagnet.",
	  {
		  [ROLE_TOPOLOGY] = "Run ibdiagnet -r again",
		  [ROLE_UNICAST] = "Run ibdiagnet -r, or save the output of dump_fts",
		  [ROLE_MULTICAST] = "Run ibdiagnet -r, or save the output of dump_fts -M",
	  } },
	{ "ibnetdiscover",
	  "dump_fts",
	  {
		  [ROLE_TOPOLOGY] = "Run ibnetdiscover >ibnetdiscover.out 2>&1",
		  [ROLE_UNICAST] = "Run dump_fts >dump_fts.out 2>&1",
		  [ROLE_MULTICAST] = "Run dump_fts -M >dump_fts-M.out 2>&1",
	  } },
	{ NULL,
	  "opensm",
	  {
		  [ROLE_TOPOLOGY] = "OpenSM writes it after each full sweep; elsewhere, save the "
				    "output of ibnetdiscover",
		  [ROLE_UNICAST] =
			  "OpenSM writes it only with -D 0x43; the output of dump_fts serves too",
		  [ROLE_MULTICAST] = "OpenSM writes it only with -D 0x43; the output of dump_fts "
				     "-M serves too",
	  } },
};

char *dumps_escape(const char *path)
{
	size_t length = strlen(path), size = TEXT_ESCAPED_SIZE(length);

	return text_escape(must(malloc(size)), size, path, length);
}

static bool has_suffix(const char *name, const char *suffix)
{
	return scan_ends(&(struct scan){ name, name + strlen(name) }, suffix);
}

/*
 * The role's file in the directory, or NULL. Passing over another tool's is noted, given remarks.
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
			if (remarks && role == ROLE_UNICAST && strncmp(*name, "opensm", 6) != 0 &&
			    !has_suffix(*name, ".far"))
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
			&c->remarks, dump->name, "its age, %s, is over --max-age %s; %s",
			timespan_format(age, dump->age_usec / USEC_PER_SEC * USEC_PER_SEC),
			timespan_format(limit, request->max_age_usec),
			strstr(basename(path), "osm") || strstr(basename(path), "opensm")
				? "OpenSM keeps its old dumps after a failed sweep"
				: "capture it again");
	return 0;
}

/* OpenSM, if the directory has its topology or no other tool's files. */
static const struct maker *maker_of(const char *directory)
{
	const struct maker *opensm = &makers[ARRAY_SIZE(makers) - 1], *best = opensm;
	AUTO_CLOSEDIR DIR *dir = opendir(directory);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (!strcmp(entry->d_name, usual_names[ROLE_TOPOLOGY][0]))
			return opensm;
		for (const struct maker *m = makers; m < best; m++)
			if (!strncmp(entry->d_name, m->prefix, strlen(m->prefix)))
				best = m;
	}
	return best;
}

static const char *name_from(const struct maker *maker, enum role role)
{
	for (const char *const *name = usual_names[role]; *name; name++)
		if (!strncmp(*name, maker->names, strlen(maker->names)))
			return *name;
	return usual_names[role][0];
}

static int fail_missing(struct check *c, const char *directory, enum role role)
{
	AUTO_FREE char *name = dumps_escape(directory);
	const struct maker *maker = maker_of(directory);

	if (access(directory, F_OK) < 0)
		return remarks_error(&c->remarks, NULL, "%s: %s", name, strerror(errno));
	return remarks_error(&c->remarks, NULL,
			     "%s has no %s or other %s file. %s. -%c names a file", name,
			     name_from(maker, role), check_roles[role].label, maker->advice[role],
			     check_roles[role].flag);
}

/* NAME.far or the older NAME.ar, if the file is one that ibdiagnet2 writes beside them. */
static char *find_adaptive_beside(const char *file)
{
	if (!has_suffix(file, ".fdbs") && !has_suffix(file, ".lst") &&
	    !has_suffix(file, ".ibnetdiscover"))
		return NULL;
	for (const char *const *name = usual_names[ROLE_ADAPTIVE]; *name; name++) {
		char *path;

		if (asprintf(&path, "%.*s%s", (int)(strrchr(file, '.') - file), file,
			     strrchr(*name, '.')) < 0)
			out_of_memory();
		if (access(path, F_OK) == 0 || errno != ENOENT)
			return path;
		free(path);
	}
	return NULL;
}

/* Where there is such a file, the static routes are only some of those in use. */
static char *find_adaptive(const struct dump_request *request, const char *directory,
			   const char *unicast)
{
	char *path;

	if (has_suffix(unicast, ".far"))
		return NULL;
	path = find_adaptive_beside(unicast);
	if (!path && request->paths[ROLE_TOPOLOGY])
		path = find_adaptive_beside(request->paths[ROLE_TOPOLOGY]);
	if (path)
		return path;
	return request->directory || !request->paths[ROLE_UNICAST]
		       ? find(directory, ROLE_ADAPTIVE, NULL)
		       : NULL;
}

int dumps_open(struct check *c, struct dump_request *request)
{
	const char *directory = request->directory ? request->directory : default_directory();
	/* A command line that names its files must not pick up stray SLs from /var/log. */
	bool seek_lanes = request->directory ||
			  (!request->paths[ROLE_TOPOLOGY] && !request->paths[ROLE_UNICAST]);
	AUTO_FREE char *adaptive = NULL;

	for (size_t role = 0; role < ROLE_COUNT; role++) {
		bool needed = role == ROLE_TOPOLOGY || role == ROLE_UNICAST ||
			      (role == ROLE_MULTICAST && c->with_multicast);
		const char *path = request->paths[role];
		AUTO_FREE char *found = NULL;

		if (!path && role == ROLE_ADAPTIVE)
			path = adaptive;
		else if (!path && (needed || (seek_lanes && role != ROLE_MULTICAST)))
			found = find(directory, role,
				     request->paths[ROLE_AGAINST] ? NULL : &c->remarks);
		if (found)
			path = found;
		if (!path && needed)
			return fail_missing(c, directory, role);
		if (path && open_dump(c, request, role, path) < 0)
			return -EINVAL;
		if (role == ROLE_UNICAST)
			adaptive = find_adaptive(request, directory, path);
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
