/*
 * A name is believed only where root, or a system account, made every cgroup from the root down
 * to it. Slices qualify, as systemd never delegates one; what lies inside any other unit may have
 * been made by a user. The kernel allows no newline in a cgroup's name, so lines cannot be forged.
 */
#include "discover/job.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "common/text.h"
#include "common/util.h"

#define DIGITS "0123456789"
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 14
#define F58_DIGITS "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
#define SYSTEM_UID_DIGITS 3 /* under 1000 */

/* A stretch of the text, which is not NUL-terminated. */
struct part {
	const char *at;
	size_t length;
};

struct cgroup {
	struct part controllers; /* empty for v2 */
	struct part path;        /* without its first slash */
};

/* Services that run users' commands, and where a job of theirs finds its ID. */
static const struct launcher {
	const char *unit, *variable;
} launchers[] = {
	{ "slurmd*.service", "SLURM_JOB_ID" },
	{ "pbs*.service", "PBS_JOBID" },
	{ "torque*.service", "PBS_JOBID" },
	{ "lsf*.service", "LSB_BATCH_JID" }, /* has the index of an array's element too */
	{ "lsf*.service", "LSB_JOBID" },
	{ "sge*.service", "JOB_ID" },
	{ "gridengine*.service", "JOB_ID" },
	{ "flux*.service", "FLUX_JOB_ID" },
	{ "condor*.service", NULL },
	{ "ssh*.service", NULL }, /* without pam_systemd, which compute nodes often leave out */
};

/* Takes what comes before the next separator off rest, and the separator too. */
static struct part take_until(struct part *rest, char separator)
{
	const char *end = memchr(rest->at, separator, rest->length);
	struct part head = { rest->at, end ? (size_t)(end - rest->at) : rest->length };

	rest->at += head.length + !!end;
	rest->length -= head.length + !!end;
	return head;
}

static bool take_prefix(struct part *p, const char *prefix)
{
	size_t length = strlen(prefix);

	if (p->length < length || memcmp(p->at, prefix, length) != 0)
		return false;
	p->at += length;
	p->length -= length;
	return true;
}

static bool take_suffix(struct part *p, const char *suffix)
{
	size_t length = strlen(suffix);

	if (p->length < length || memcmp(p->at + p->length - length, suffix, length) != 0)
		return false;
	p->length -= length;
	return true;
}

static struct part whole(const char *text)
{
	return (struct part){ text, strlen(text) };
}

static bool same(struct part a, struct part b)
{
	return a.length == b.length && memcmp(a.at, b.at, a.length) == 0;
}

static bool equals(struct part p, const char *text)
{
	return same(p, whole(text));
}

static bool made_of(struct part p, const char *set)
{
	for (size_t i = 0; i < p.length; i++)
		if (!p.at[i] || !strchr(set, p.at[i]))
			return false;
	return p.length > 0;
}

/* Each line is NUMBER:CONTROLLERS:/PATH. */
static bool next_cgroup(struct part *text, struct cgroup *cgroup)
{
	while (text->length) {
		struct part line = take_until(text, '\n');
		struct part number = take_until(&line, ':');

		cgroup->controllers = take_until(&line, ':');
		if (made_of(number, DIGITS) && take_prefix(&line, "/")) {
			cgroup->path = line;
			return true;
		}
	}
	return false;
}

/* Takes the leading slices off path, and returns the name that follows them. */
static struct part take_unit(struct part *path)
{
	struct part name, stem;

	do
		name = stem = take_until(path, '/');
	while (take_suffix(&stem, ".slice"));
	return name;
}

static bool is_system_service(struct part unit)
{
	return take_suffix(&unit, ".service") && !take_prefix(&unit, "user@");
}

static bool is_sluid(struct part name)
{
	return name.length == SLUID_LENGTH && take_prefix(&name, "s") &&
	       made_of(name, SLUID_DIGITS);
}

bool job_is_sluid(const char *name)
{
	return is_sluid((struct part){ name, strlen(name) });
}

static bool slurm_job_name(struct part name, struct part *id)
{
	*id = name;
	if (take_prefix(id, "job_"))
		return made_of(*id, DIGITS);
	return is_sluid(name);
}

/* /slurm[_NODE]/uid_U/job_J */
static bool slurm_v1(struct part path, struct part *id)
{
	struct part top = take_until(&path, '/'), user = take_until(&path, '/');

	return (equals(top, "slurm") || take_prefix(&top, "slurm_")) &&
	       take_prefix(&user, "uid_") && made_of(user, DIGITS) &&
	       slurm_job_name(take_until(&path, '/'), id);
}

/* /SLICE/[NODE_]slurmstepd.scope/job_J, or a SLUID in place of job_J */
static bool slurm_v2(struct part path, struct part *id)
{
	struct part scope = take_unit(&path);

	return take_suffix(&scope, "slurmstepd.scope") &&
	       (scope.length == 0 || take_suffix(&scope, "_")) &&
	       slurm_job_name(take_until(&path, '/'), id);
}

/* /PREFIX.service/jobid/ID on v1, /PREFIX.service/jobs/ID on v2; sites choose the prefix. */
static bool pbs(struct part path, struct part *id)
{
	struct part top = take_until(&path, '/');

	if (!is_system_service(top) ||
	    (!take_prefix(&path, "jobid/") && !take_prefix(&path, "jobs/")))
		return false;
	*id = take_until(&path, '/');
	return id->length > 0;
}

/* /pbspro.slice/pbspro-ID.slice, from older hooks under systemd */
static bool pbs_slice(struct part path, struct part *id)
{
	if (!take_prefix(&path, "pbspro.slice/pbspro-"))
		return false;
	*id = take_until(&path, '/');
	return take_suffix(id, ".slice") && id->length > 0;
}

/* /torque/ID, and /pbspro/ID from older hooks without systemd */
static bool torque(struct part path, struct part *id)
{
	if (!take_prefix(&path, "torque/") && !take_prefix(&path, "pbspro/"))
		return false;
	*id = take_until(&path, '/');
	return id->length > 0;
}

/* /lsf/CLUSTER/job.ID.PID.TIME, where an array's element has the ID 12[3] */
static bool lsf(struct part path, struct part *id)
{
	if (!take_prefix(&path, "lsf/") || take_until(&path, '/').length == 0 ||
	    !take_prefix(&path, "job."))
		return false;
	path = take_until(&path, '/');
	*id = take_until(&path, '.');
	return made_of(*id, DIGITS "[]");
}

/*
 * /SLICES/user@UID.service/SLICES/[imp-]shell-RANK-ID.service. Anyone can start a unit of that
 * name under their own manager, so only a system account's manager counts.
 */
static bool flux(struct part path, struct part *id)
{
	struct part uid = take_unit(&path);

	if (!take_prefix(&uid, "user@") || !take_suffix(&uid, ".service") ||
	    !made_of(uid, DIGITS) || uid.length > SYSTEM_UID_DIGITS)
		return false;
	*id = take_unit(&path);
	take_prefix(id, "imp-");
	return take_prefix(id, "shell-") && take_suffix(id, ".service") &&
	       made_of(take_until(id, '-'), DIGITS) && made_of(*id, F58_DIGITS) && *id->at == 'f' &&
	       id->length > 1;
}

/* A unit's name has "\x2d" for "-" and "\x5b" for "[", which the job's ID does not. */
static void write_id(char id[static JOB_ID_SIZE], struct part name)
{
	char plain[JOB_ID_SIZE];
	size_t length = 0;

	while (name.length && length < sizeof(plain)) {
		bool escaped = name.length >= 4 &&
			       made_of((struct part){ name.at + 2, 2 }, DIGITS "abcdef") &&
			       take_prefix(&name, "\\x");
		size_t used = escaped ? 2 : 1;

		plain[length] = name.at[0];
		if (escaped)
			plain[length] = strtoul((char[]){ name.at[0], name.at[1], '\0' }, NULL, 16);
		length++;
		name.at += used;
		name.length -= used;
	}
	text_escape(id, JOB_ID_SIZE, plain, length);
}

bool job_from_cgroups(const char *text, size_t length, char id[static JOB_ID_SIZE])
{
	static bool (*const layouts[])(struct part path, struct part * id) = {
		slurm_v2, slurm_v1, pbs, pbs_slice, torque, lsf, flux,
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct part rest = { text, length }, found;
		struct cgroup cgroup;

		while (next_cgroup(&rest, &cgroup))
			if (layouts[i](cgroup.path, &found)) {
				write_id(id, found);
				return true;
			}
	}
	id[0] = '\0';
	return false;
}

static struct part unit_of(const char *text, size_t length)
{
	struct part rest = { text, length }, path = { text, 0 };
	struct cgroup cgroup;

	/* Where systemd has a v1 hierarchy of its own, only that one is sure to name the unit. */
	while (next_cgroup(&rest, &cgroup)) {
		if (equals(cgroup.controllers, "name=systemd")) {
			path = cgroup.path;
			break;
		}
		if (cgroup.controllers.length == 0)
			path = cgroup.path;
	}
	return take_unit(&path);
}

bool job_in_service(const char *text, size_t length)
{
	return is_system_service(unit_of(text, length));
}

/* A backslash stands for itself, as systemd writes "-" in a name as "\x2d". */
static bool name_matches(struct part pattern, struct part name)
{
	char pattern_text[NAME_MAX + 1], name_text[NAME_MAX + 1];

	if (pattern.length > NAME_MAX || name.length > NAME_MAX)
		return false;
	*(char *)mempcpy(pattern_text, pattern.at, pattern.length) = '\0';
	*(char *)mempcpy(name_text, name.at, name.length) = '\0';
	return name.length > 0 && fnmatch(pattern_text, name_text, FNM_NOESCAPE) == 0;
}

static bool path_matches(struct part pattern, struct part path)
{
	if (take_prefix(&pattern, "/")) {
		while (pattern.length)
			if (!name_matches(take_until(&pattern, '/'), take_until(&path, '/')))
				return false;
		return true;
	}
	while (path.length)
		if (name_matches(pattern, take_until(&path, '/')))
			return true;
	return false;
}

bool job_cgroup_listed(const char *text, size_t length, const struct settings_words *patterns)
{
	struct part rest = { text, length };
	struct cgroup cgroup;

	while (next_cgroup(&rest, &cgroup))
		for (size_t i = 0; i < patterns->count; i++)
			if (path_matches(whole(patterns->items[i]), cgroup.path))
				return true;
	return false;
}

bool job_in_launcher(const char *text, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (name_matches(whole(launchers[i].unit), unit_of(text, length)))
			return true;
	return false;
}

bool job_from_step_title(const char *title, char id[static JOB_ID_SIZE])
{
	struct part rest = whole(title), number;

	if (!take_prefix(&rest, "slurmstepd: ["))
		return false;
	number = take_until(&rest, '.');
	if (!made_of(number, DIGITS))
		return false;
	write_id(id, number);
	return true;
}

static const char *id_in(const struct environment *env, const struct launcher *launcher)
{
	const char *id = launcher->variable ? environment_get(env, launcher->variable) : NULL;

	return id && id[0] && strlen(id) < JOB_ID_SIZE ? id : NULL;
}

bool job_from_environment(const char *text, size_t length, const struct environment *env,
			  char id[static JOB_ID_SIZE])
{
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++) {
		const char *claimed = id_in(env, &launchers[i]);

		if (claimed && name_matches(whole(launchers[i].unit), unit_of(text, length))) {
			text_escape(id, JOB_ID_SIZE, claimed, strlen(claimed));
			return true;
		}
	}
	return false;
}

bool job_is_in_environment(const struct environment *env)
{
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (id_in(env, &launchers[i]))
			return true;
	return false;
}

/* NUMBER[INDEX].SERVER, of which only the number is always there. */
struct pbs_id {
	struct part number, index, server;
};

static bool parse_pbs_id(const char *text, struct pbs_id *id)
{
	id->server = whole(text);
	id->index = take_until(&id->server, '.');
	id->number = take_until(&id->index, '[');
	return made_of(id->number, DIGITS) && !strpbrk(text, ", ") &&
	       (id->index.length == 0 ||
		(take_suffix(&id->index, "]") && made_of(id->index, DIGITS)));
}

/* A host's short name is the same as its full name. */
static bool same_server(struct part a, struct part b)
{
	while (a.length && b.length)
		if (!same(take_until(&a, '.'), take_until(&b, '.')))
			return false;
	return true;
}

bool job_id_matches(const char *given, const char *named)
{
	struct pbs_id a, b;

	if (strcmp(given, named) == 0)
		return given[0];
	/* 4182.0 as given is a step of a Slurm job, and not the job. */
	if (!parse_pbs_id(given, &a) || !parse_pbs_id(named, &b) || !same(a.number, b.number) ||
	    made_of(a.server, DIGITS))
		return false;
	/* On cgroup v2, 4182.1 is the job 4182 or 4182[0], and 4182.2 is 4182[1]. */
	if (made_of(b.server, DIGITS))
		return strtoul(b.server.at, NULL, 10) ==
		       (a.index.length ? strtoul(a.index.at, NULL, 10) : 0) + 1;
	return same(a.index, b.index) && same_server(a.server, b.server);
}

unsigned job_node_count(const struct environment *env)
{
	static const char *const names[] = { "SLURM_JOB_NUM_NODES", "SLURM_NNODES", "PBS_NUM_NODES",
					     "FLUX_JOB_NNODES" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *text = environment_get(env, names[i]);
		unsigned long count = text ? strtoul(text, NULL, 10) : 0;

		if (count > 0 && count <= UINT16_MAX)
			return count;
	}
	return 0;
}
