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

static bool equals(struct part p, const char *text)
{
	return take_prefix(&p, text) && p.length == 0;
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

static bool slurm_job_name(struct part name, struct part *id)
{
	*id = name;
	if (take_prefix(id, "job_"))
		return made_of(*id, DIGITS);
	return name.length == SLUID_LENGTH && take_prefix(&name, "s") &&
	       made_of(name, SLUID_DIGITS);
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
		slurm_v2, slurm_v1, pbs, pbs_slice, torque, flux,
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

bool job_in_service(const char *text, size_t length)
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
	return is_system_service(take_unit(&path));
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
		for (size_t i = 0; i < patterns->count; i++) {
			struct part pattern = { patterns->items[i], strlen(patterns->items[i]) };

			if (path_matches(pattern, cgroup.path))
				return true;
		}
	return false;
}
