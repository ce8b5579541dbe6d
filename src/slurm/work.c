#include "slurm/work.h"

#include <err.h>
#include <signal.h>
#include <string.h>

#include "common/text.h"
#include "slurm/command.h"
#include "slurm/nodes.h"
#include "slurm/query.h"

static volatile sig_atomic_t is_interrupted;

void work_interrupt(int signal)
{
	is_interrupted = true;
}

bool work_is_interrupted(void)
{
	return is_interrupted;
}

int work_unless_interrupted(void)
{
	return is_interrupted ? command_fail(-EINTR, "interrupted") : 0;
}

/* Says what the nodes had against it. */
static int ask(json_t *nodes, const char *const *words, json_t *answers)
{
	AUTO_FREE char *complaints = NULL;

	if (!json_object_size(nodes) || nodes_run(nodes, words, answers, &complaints) == 0)
		return 0;
	fputs(complaints ?: "", stderr);
	return command_fail(-EREMOTEIO, "psm-quiesce %s failed on the nodes named above", words[0]);
}

int work_run_on(json_t *nodes, const char *const *words)
{
	return ask(nodes, words, NULL);
}

static void *append(void *array, size_t *count, size_t size)
{
	array = reallocarray(array, *count + 1, size);
	if (!array)
		errx(EXIT_FAILURE, "out of memory");
	memset((char *)array + (*count)++ * size, 0, size);
	return array;
}

static int add_job(struct work *w, const char *leader)
{
	struct credit *job;
	json_t *row;
	size_t i;
	int r;

	for (i = 0; i < w->job_count; i++)
		if (strcmp(w->jobs[i].id, leader) == 0)
			return 0;
	w->jobs = append(w->jobs, &w->job_count, sizeof(*w->jobs));
	job = &w->jobs[w->job_count - 1];
	COPY_STRING(job->id, leader);
	job->advance_seconds = (long long)howmany(w->options->for_usec, USEC_PER_SEC) ?: 1;
	r = credit_look(job);
	if (r == -ESRCH) {
		json_decref(job->parts);
		w->job_count--;
		return 0;
	}
	json_array_foreach(job->parts, i, row) {
		struct part part = { json_incref(row), json_object() };

		w->parts = append(w->parts, &w->part_count, sizeof(*w->parts));
		w->parts[w->part_count - 1] = part;
		r = r ?: nodes_add(part.other_nodes, json_text(row, "NodeList"));
		nodes_remove(part.other_nodes, w->nodes);
	}
	return r;
}

int work_find_jobs(struct work *w)
{
	AUTO_JSON json_t *rows = NULL;
	json_t *row;
	size_t i;
	int r = query_jobs_on(w->list, &rows);

	json_array_foreach(rows, i, row)
		r = r ?: work_unless_interrupted() ?: add_job(w, query_leader(row));
	return r;
}

/*
 * Where the service does not run, nothing has booked the time that earlier work took, and its
 * credit would pass for unused. Every node of the job was held, so the one that lost most will do.
 */
static int find_lost_time(struct work *w, struct credit *job)
{
	double most = 0;
	json_t *row;
	size_t i;

	json_array_foreach(job->parts, i, row) {
		AUTO_JSON json_t *nodes = json_object(), *answers = json_object();
		AUTO_FREE char *complaints = NULL;
		const char *name;
		json_t *answer;
		int r = nodes_add(nodes, json_text(row, "NodeList"));

		if (r < 0)
			return r;
		/* It fails on a node where the job has had no rank. */
		nodes_run(nodes, WORDS("job", json_text(row, "JobID"), "--json"), answers,
			  &complaints);
		json_object_foreach(answers, name, answer) {
			/* A site's TaskProlog may have printed something first. */
			AUTO_JSON json_t *report =
				json_loads(strchrnul(json_string_value(answer), '{'), 0, NULL);

			if (json_count(report, "uid") != query_number(row, "UserID") ||
			    json_seconds(report, "seconds_stopped") <= most)
				continue;
			most = json_seconds(report, "seconds_stopped");
			job->intervals = json_object_get(report, "intervals");
			json_array_append(w->reports, report);
		}
	}
	return job->intervals ? credit_look(job) : 0;
}

int work_find_earlier_pauses(struct work *w)
{
	for (struct credit *job = w->jobs; job < w->jobs + w->job_count; job++) {
		int r = work_unless_interrupted();

		if (r == 0 && credit_has_account(job))
			r = find_lost_time(w, job);
		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

/* Each time slice ends in a SIGCONT, which breaks a hold. */
int work_refuse_gang_scheduling(const struct work *w)
{
	AUTO_OUTPUT struct command_output o = { 0 };
	int r = command_run(WORDS("scontrol", "--all", "--oneliner", "show", "partition"), &o);
	char *rest = o.out, *line;

	while (r == 0 && (line = strtok_r(NULL, "\n", &rest))) {
		AUTO_FREE char *name = query_value(line, "PartitionName");
		AUTO_FREE char *mode = query_value(line, "PreemptMode");

		for (size_t i = 0; i < w->part_count && strstr(mode, "GANG"); i++)
			if (strcmp(json_text(w->parts[i].row, "Partition"), name) == 0)
				return command_fail(-ENOTSUP,
						    "job %s cannot be held, because its "
						    "partition %s has gang scheduling",
						    json_text(w->parts[i].row, "JobArrayID"), name);
	}
	return r;
}

void work_list_jobs(const struct work *w)
{
	json_t *row;
	size_t i;

	printf("%zu job%s on these nodes%s\n", w->job_count, plural(w->job_count),
	       w->job_count ? ":" : ".");
	if (w->job_count)
		printf("  %-12s %-8s %-12s %-8s %s\n", "JOB", "USER", "LIMIT", "CREDIT", "NODES");
	for (const struct credit *job = w->jobs; job < w->jobs + w->job_count; job++)
		json_array_foreach(job->parts, i, row) {
			AUTO_FREE char *credit =
				command_word("+%lldmin", credit_shortfall(job, row, &w->settings));

			printf("  %-12s %-8s %-12s %-8s %s\n", json_text(row, "JobArrayID"),
			       json_text(row, "UserName"), json_text(row, "TimeLimit"), credit,
			       json_text(row, "NodeList"));
		}
	for (const struct credit *job = w->jobs; job < w->jobs + w->job_count; job++)
		if (!credit_covers_advance(job, &w->settings))
			warnx("max_credit does not cover this pause for job %s, which may reach "
			      "its time limit",
			      job->id);
	for (const struct part *p = w->parts; p < w->parts + w->part_count; p++)
		if (strcmp(json_text(p->row, "State"), "SUSPENDED") == 0)
			warnx("job %s is suspended, and the hold fails if Slurm has frozen a rank "
			      "of it; resume it first",
			      json_text(p->row, "JobArrayID"));
}

/* These three read a line of "psm-quiesce status --brief". */
static bool only_observes_its_ranks(const char *status)
{
	return strncmp(status, "observe", strlen("observe")) == 0 && !strstr(status, " of 0 ranks");
}

static bool is_on_hold(const char *status)
{
	return strstr(status, "; on hold") != NULL;
}

static bool has_unprotected(const char *status)
{
	return strstr(status, "not all is protected") != NULL;
}

/* Sets *list to the nodes whose status passes the test, if there are any. */
static int pick_nodes(json_t *statuses, bool (*test)(const char *status), char **list)
{
	AUTO_JSON json_t *picked = json_object();
	const char *name;
	json_t *status;

	json_object_foreach(statuses, name, status)
		if (test(json_string_value(status)))
			json_object_set_new(picked, name, json_true());
	return json_object_size(picked) ? nodes_format(picked, list) : 0;
}

/* A limit is never lowered, so whatever can be found wrong is found before any credit is given. */
int work_check_daemons(struct work *w)
{
	AUTO_JSON json_t *all = json_copy(w->nodes);
	AUTO_JSON json_t *statuses = json_object();
	AUTO_FREE char *observing = NULL;
	AUTO_FREE char *unprotected = NULL;
	const char *name;
	json_t *status;
	int r;

	for (size_t i = 0; i < w->part_count; i++)
		json_object_update(all, w->parts[i].other_nodes);
	printf("Asking the daemon on %zu node%s.\n", json_object_size(all),
	       plural(json_object_size(all)));
	r = ask(all, WORDS("status", "--brief"), statuses);
	json_object_foreach(statuses, name, status)
		w->is_held |= w->is_renewal && is_on_hold(json_string_value(status));
	r = r ?: pick_nodes(statuses, only_observes_its_ranks, &observing);
	r = r ?: pick_nodes(statuses, has_unprotected, &unprotected);
	if (unprotected)
		warnx("the hold may fail, because a process or a device is unprotected on %s; "
		      "run \"psm-quiesce status\" there",
		      unprotected);
	if (observing)
		return command_fail(-EPERM,
				    "no rank can be held on %s, where the mode is observe; "
				    "run \"psm-quiesce mode enforce\" there first",
				    observing);
	return r;
}

void work_free(struct work *w)
{
	for (size_t i = 0; i < w->job_count; i++)
		json_decref(w->jobs[i].parts);
	for (size_t i = 0; i < w->part_count; i++) {
		json_decref(w->parts[i].row);
		json_decref(w->parts[i].other_nodes);
	}
	free(w->jobs);
	free(w->parts);
	free(w->list);
	json_decref(w->nodes);
	json_decref(w->reports);
}
