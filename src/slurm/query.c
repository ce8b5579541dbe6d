#include "slurm/query.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "common/clock.h"
#include "slurm/command.h"

#define WORDS_MAX 16

/* JobID is the raw ID. JobArrayID is the name that updates one task or component and no other. */
#define JOB_FIELDS                                                                                \
	WORDS("JobID", "JobArrayID", "HetJobID", "State", "RestartCnt", "StartTime", "TimeLimit", \
	      "NumNodes", "NodeList", "Partition", "UserID", "UserName", "Requeue", "BatchFlag",  \
	      "admin_comment")

/* Splits what is left of the output at the next mark. */
static json_t *take_field(char **rest, const char *mark)
{
	char *field = *rest, *end = strstr(field, mark);

	if (!end)
		return NULL;
	*end = '\0';
	*rest = end + strlen(mark);
	return json_string_nocheck(strcmp(field, "(null)") == 0 ? "" : field);
}

int query_table(const char *const *words, const char *const *fields, json_t **rows)
{
	/* A site's comment may hold any character, so each field ends in a mark that it cannot. */
	AUTO_FREE char *mark = command_word("|%llx|", (unsigned long long)clock_now_usec());
	AUTO_FREE char *format = command_word("--Format=");
	AUTO_OUTPUT struct command_output o = { 0 };
	AUTO_JSON json_t *table = json_array();
	const char *line[WORDS_MAX] = { 0 };
	size_t count = 0;
	int r;

	for (const char *const *field = fields; *field; field++) {
		AUTO_FREE char *before = format;

		format = command_word("%s%s:0%s%s", before, *field, mark, field[1] ? "," : "");
	}
	for (; words[count]; count++)
		line[count] = words[count];
	line[count++] = "--noheader";
	line[count] = format;
	r = command_run(line, &o);
	if (r < 0)
		return o.err && strstr(o.err, "Invalid job id") ? -ESRCH : r;

	for (char *rest = o.out; *rest; rest += strspn(rest, "\n")) {
		json_t *row = json_object();

		json_array_append_new(table, row);
		for (const char *const *field = fields; *field; field++)
			if (json_object_set_new(row, *field, take_field(&rest, mark)) < 0)
				return command_fail(-EBADMSG, "%s did not print the field %s: %s",
						    words[0], *field, o.err[0] ? o.err : rest);
	}
	*rows = json_incref(table);
	return 0;
}

long long query_number(const json_t *row, const char *field)
{
	return strtoll(json_text(row, field), NULL, 10);
}

/* [DAYS-][HOURS:]MINUTES:SECONDS, or a word such as UNLIMITED. */
long long query_limit(const json_t *row)
{
	const char *text = json_text(row, "TimeLimit");
	long long days = 0, seconds = 0;
	char *end;

	if (strchr(text, '-')) {
		days = strtoll(text, &end, 10);
		text = end + 1;
	}
	for (; isdigit((unsigned char)*text); text = end + (*end == ':'))
		seconds = seconds * 60 + strtoll(text, &end, 10);
	return *text || days + seconds == 0 ? QUERY_NO_LIMIT : days * 24 * 60 + seconds / 60;
}

bool query_is_running(const json_t *job)
{
	static const char *const states[] = { "RUNNING",     "SUSPENDED", "STOPPED",
					      "CONFIGURING", "RESIZING",  "SIGNALING" };

	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		if (strcmp(json_text(job, "State"), states[i]) == 0)
			return true;
	return false;
}

const char *query_leader(const json_t *job)
{
	return json_text(job, query_number(job, "HetJobID") > 0 ? "HetJobID" : "JobID");
}

/* With one ID, squeue has the controller send that job alone, not the whole queue. */
static int query_id(const char *id, json_t **rows)
{
	AUTO_FREE char *jobs = command_word("--jobs=%s", id);

	return query_table(WORDS("squeue", "--local", "--states=all", jobs), JOB_FIELDS, rows);
}

int query_job(const char *id, json_t **rows)
{
	AUTO_JSON json_t *found = NULL, *ours = NULL, *parts = json_array();
	const char *leader;
	json_t *row;
	size_t i;
	int r = query_id(id, &found);

	if (r < 0)
		return r;
	/* One task of an array has the array's ID, which lists them all. */
	json_array_foreach(found, i, row)
		if (!ours &&
		    (!isdigit((unsigned char)id[0]) || !strcmp(json_text(row, "JobID"), id)))
			ours = json_incref(row);
	if (!ours)
		return command_fail(-ESRCH, "Slurm has no job %s", id);

	leader = query_leader(ours);
	if (strcmp(leader, id) != 0 && query_number(ours, "HetJobID") > 0) {
		json_decref(found);
		found = NULL;
		r = query_id(leader, &found);
		if (r < 0)
			return r;
	}
	json_array_foreach(found, i, row) {
		if (strcmp(json_text(row, "JobID"), leader) == 0)
			json_array_insert(parts, 0, row);
		else if (strcmp(query_leader(row), leader) == 0)
			json_array_append(parts, row);
	}
	if (!json_array_size(parts))
		return command_fail(-ESRCH, "Slurm has no job %s", leader);
	*rows = json_incref(parts);
	return 0;
}

int query_jobs_on(const char *nodes, json_t **rows)
{
	AUTO_FREE char *list = command_word("--nodelist=%s", nodes);

	return query_table(
		WORDS("squeue", "--local", "--all", "--states=R,S,ST,CF", "--sort=i", list),
		JOB_FIELDS, rows);
}

/*
 * "squeue --steps" fetches every step of the cluster. scontrol fetches one job's, but prints their
 * names, which can forge lines. A name cannot hide a limit, so scontrol can rule limits out.
 */
static int may_have_step_limits(const json_t *job)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	int r = command_run(WORDS("scontrol", "show", "step", json_text(job, "JobID")), &o);

	/* It also fails for a job that has no step. Of any other refusal, squeue is the judge. */
	if (r < 0)
		return r == -EREMOTEIO ? !strstr(command_failure(), "not found") : r;
	for (const char *p = o.out; (p = strstr(p, "TimeLimit=")); p++)
		if (isdigit((unsigned char)p[strlen("TimeLimit=")]))
			return true;
	return false;
}

int query_step_limits(const json_t *job, json_t **limits)
{
	AUTO_JSON json_t *rows = NULL;
	json_t *row;
	size_t i;
	int r = may_have_step_limits(job);

	if (r > 0)
		r = query_table(WORDS("squeue", "--local", "--all", "--steps"),
				WORDS("JobID", "StepID", "TimeLimit"), &rows);
	if (r < 0)
		return r;
	*limits = json_object();
	json_array_foreach(rows, i, row) {
		const char *dot = strchr(json_text(row, "StepID"), '.');
		char number[32];

		if (query_number(row, "JobID") != query_number(job, "JobID") || !dot ||
		    !isdigit((unsigned char)dot[1]) || query_limit(row) == QUERY_NO_LIMIT)
			continue;
		snprintf(number, sizeof(number), "%lld", strtoll(dot + 1, NULL, 10));
		json_object_set_new(*limits, number, json_integer(query_limit(row)));
	}
	return 0;
}

char *query_value(const char *line, const char *key)
{
	AUTO_FREE char *padded = command_word(" %.*s", (int)strcspn(line, "\n"), line);
	AUTO_FREE char *wanted = command_word(" %s=", key);
	const char *value = strstr(padded, wanted);

	value = value ? value + strlen(wanted) : "";
	return command_word("%.*s", (int)strcspn(value, " "), value);
}

const char *query_own_node(void)
{
	static char name[HOST_NAME_MAX + 1];
	static bool is_known;
	AUTO_OUTPUT struct command_output o = { 0 };

	if (is_known)
		return name;
	is_known = command_run(WORDS("scontrol", "show", "aliases"), &o) == 0;
	if (is_known && isalnum((unsigned char)o.out[0])) {
		COPY_STRING(name, o.out);
		name[strcspn(name, " \n")] = '\0';
	} else {
		gethostname(name, sizeof(name) - 1);
		name[strcspn(name, ".")] = '\0';
	}
	return name;
}
