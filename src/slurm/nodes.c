#include "slurm/nodes.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "slurm/command.h"
#include "slurm/query.h"

#define WORDS_MAX 32
#define RUN_LIMIT_USEC (90 * USEC_PER_SEC)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

int nodes_add(json_t *set, const char *list)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	/* scontrol would take a leading dash for an option, a slash for a file, and ALL for all. */
	bool is_list = isalnum((unsigned char)list[0]) && strcasecmp(list, "ALL") != 0 &&
		       !list[strspn(list, NAME_CHARACTERS "[],")];
	int r = is_list ? command_run(WORDS("scontrol", "show", "hostnames", list), &o) : 0;
	char *rest = o.out, *name;

	if (r < 0)
		return r;
	is_list = is_list && o.out[0] && !o.out[strspn(o.out, NAME_CHARACTERS "\n")];
	if (!is_list)
		return command_fail(-EINVAL, "\"%s\" is not a list of nodes such as n[1-3],n7",
				    list);
	while ((name = strtok_r(NULL, "\n", &rest)))
		json_object_set_new(set, name, json_true());
	return 0;
}

int nodes_add_switch(json_t *set, const char *name)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	int r = command_run(WORDS("scontrol", "show", "topology"), &o);
	char *rest = o.out, *line;

	/* Given a name, scontrol would also answer for a node, with every switch above it. */
	while (r == 0 && (line = strtok_r(NULL, "\n", &rest))) {
		AUTO_FREE char *found = query_value(line, "SwitchName");
		AUTO_FREE char *list = query_value(line, "Nodes");

		if (list[0] && strcmp(found, name) == 0)
			return nodes_add(set, list);
	}
	return r
		       ?: command_fail(-EINVAL,
				       "\"%s\" is not a switch with nodes in Slurm's topology; "
				       "see scontrol show topology",
				       name);
}

void nodes_remove(json_t *set, json_t *others)
{
	const char *name;
	json_t *unused;

	json_object_foreach(others, name, unused)
		json_object_del(set, name);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* A new array of the set's own names. */
static const char **sorted(json_t *set)
{
	const char **names = calloc(json_object_size(set) + 1, sizeof(*names)), *name;
	size_t count = 0;
	json_t *unused;

	if (!names)
		return NULL;
	json_object_foreach(set, name, unused)
		names[count++] = name;
	qsort(names, count, sizeof(*names), compare_names);
	return names;
}

/* "scontrol show hostlist" keeps the order, so srun's task N runs on sorted()[N]. */
int nodes_format(json_t *set, char **list)
{
	AUTO_FREE const char **names = sorted(set);
	AUTO_OUTPUT struct command_output o = { 0 };
	AUTO_FREE char *all = NULL;
	size_t size;
	FILE *out = names ? open_memstream(&all, &size) : NULL;
	int r;

	if (!out)
		return command_fail(-ENOMEM, "out of memory");
	for (size_t i = 0; names[i]; i++)
		fprintf(out, "%s%s", i ? "," : "", names[i]);
	fclose(out);
	r = command_run(WORDS("scontrol", "show", "hostlist", all), &o);
	if (r == 0)
		*list = command_word("%.*s", (int)strcspn(o.out, "\n"), o.out);
	return r;
}

/* srun labels a line with its task's number. Returns the colon after that, or NULL. */
static char *read_label(const char *line, json_t *set, unsigned long *task)
{
	char *end;

	*task = strtoul(line, &end, 10);
	return end != line && *end == ':' && *task < json_object_size(set) ? end : NULL;
}

/* srun breaks a long line, so a node's lines are joined. */
static int collect(json_t *answers, const char *output, json_t *set)
{
	AUTO_FREE const char **names = sorted(set);
	AUTO_FREE char *copy = command_word("%s", output ?: "");
	char *text = copy, *line;

	if (!names)
		return command_fail(-ENOMEM, "out of memory");
	while ((line = strtok_r(NULL, "\n", &text))) {
		unsigned long task;
		const char *colon = read_label(line, set, &task);

		if (colon)
			json_object_set_new(answers, names[task],
					    json_sprintf("%s%s", json_text(answers, names[task]),
							 colon + 1 + (colon[1] == ' ')));
	}
	return 0;
}

static bool has_failed(const char *node, const char *remarks)
{
	AUTO_FREE char *remark = command_word("error: %s: task", node);

	return strstr(remarks, remark) != NULL;
}

/* With srun's remarks, passes on only the lines of the nodes that it names as having failed. */
static void relay(FILE *out, char *text, json_t *set, const char *remarks)
{
	AUTO_FREE const char **names = sorted(set);
	char *line;

	while (names && text && (line = strtok_r(NULL, "\n", &text))) {
		unsigned long task;
		char escaped[1024], *end = read_label(line, set, &task);
		bool is_labelled = end != NULL;

		if (is_labelled ? remarks && !has_failed(names[task], remarks)
				: !strstr(line, "error") || strstr(line, "Exited with exit code"))
			continue;
		line = is_labelled ? end : line;
		fprintf(out, "  %s%s\n", is_labelled ? names[task] : "",
			text_escape(escaped, sizeof(escaped), line, strlen(line)));
	}
}

int nodes_run(json_t *set, const char *const *words, json_t *answers, char **complaints)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	AUTO_FREE char *list = NULL;
	/* One node's failure must not cut the others short, whatever the site's defaults are. */
	const char *line[WORDS_MAX] = { "srun",      "--no-allocate", "--label",
					"--chdir=/", "--mpi=none",    "--kill-on-bad-exit=0",
					"--wait=0",  "--nodelist" };
	size_t count = 0, size;
	int r = nodes_format(set, &list);
	FILE *out;

	while (line[count])
		count++;
	line[count++] = list;
	line[count++] = "psm-quiesce";
	for (size_t i = 0; words[i]; i++)
		line[count++] = words[i];
	r = r ?: command_run_within(line, RUN_LIMIT_USEC, &o);
	if (answers && collect(answers, o.out, set) < 0)
		return -ENOMEM;
	if (r == 0)
		return 0;

	out = open_memstream(complaints, &size);
	if (!out)
		return -ENOMEM;
	/* hold and wait-active give their verdicts on standard output, whether good or bad. */
	relay(out, o.out, set, o.err);
	relay(out, o.err, set, NULL);
	if (r != -EREMOTEIO || ftell(out) == 0)
		fprintf(out, "  %s: %s\n", list ?: "", command_failure());
	fclose(out);
	return r;
}
