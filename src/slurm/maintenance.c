/*
 * Keeps no state of its own. The reservation and the holds each end by themselves, so the command
 * may die at any point, and running it again takes the work up where it was.
 */
#include "slurm/maintenance.h"

#include <err.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "common/clock.h"
#include "slurm/command.h"
#include "slurm/credit.h"
#include "slurm/nodes.h"
#include "slurm/query.h"
#include "slurm/reservation.h"

/* The reservation outlasts the holds by this much, so that no job starts into one. */
#define RESERVATION_MARGIN_SECONDS 30
#define CREDIT_ROUNDS_MAX 5
#define WAIT_ROUND "10s"

/* A job, or a component of one, that the work affects. */
struct part {
	json_t *row;
	json_t *other_nodes; /* those of its nodes that are not under maintenance */
};

struct work {
	const struct maintenance_options *options;
	struct settings_slurm settings;
	json_t *nodes;
	char *list;
	struct reservation reservation;
	struct credit *jobs;
	struct part *parts;
	size_t job_count, part_count;
	json_t *reports; /* the daemons' answers to which the jobs' intervals belong */
	bool is_renewal; /* the reservation was there */
	bool is_held;    /* and so was a hold, unless the first command died before it made any */
	bool has_failed;
};

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int signal)
{
	is_interrupted = true;
}

static int unless_interrupted(void)
{
	return is_interrupted ? command_fail(-EINTR, "interrupted") : 0;
}

/* The switch may be off by now, so a renewal goes on past a failure to extend what it can. */
static int unless_renewing(struct work *w, int r)
{
	if (r >= 0 || !w->is_held || w->options->dry_run || is_interrupted)
		return r;
	warnx("%s", command_failure());
	w->has_failed = true;
	return 0;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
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

static int run_on(json_t *nodes, const char *const *words)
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

static int find_jobs(struct work *w)
{
	AUTO_JSON json_t *rows = NULL;
	json_t *row;
	size_t i;
	int r = query_jobs_on(w->list, &rows);

	json_array_foreach(rows, i, row)
		r = r ?: unless_interrupted() ?: add_job(w, query_leader(row));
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

static int find_earlier_pauses(struct work *w)
{
	for (struct credit *job = w->jobs; job < w->jobs + w->job_count; job++) {
		int r = unless_interrupted();

		if (r == 0 && credit_has_account(job))
			r = find_lost_time(w, job);
		if (r < 0 && r != -ESRCH)
			return r;
	}
	return 0;
}

/* Each time slice ends in a SIGCONT, which breaks a hold. */
static int refuse_gang_scheduling(const struct work *w)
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

static void list_jobs(const struct work *w)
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
static int check_daemons(struct work *w)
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

/* As in the service, a write counts once a later look has found it still there. */
static int credit_jobs(struct work *w)
{
	bool is_settled = false;

	if (!w->job_count || w->settings.max_credit_usec < USEC_PER_MIN)
		return 0;
	for (int round = 0; round < CREDIT_ROUNDS_MAX && !is_settled; round++) {
		sleep(round ? 1 : 0);
		is_settled = true;
		for (struct credit *job = w->jobs; job < w->jobs + w->job_count; job++) {
			int r;

			if (round == 0)
				printf("Crediting job %s.\n", job->id);
			r = unless_interrupted() ?: credit_pass(job, &w->settings);
			if (r == -ENOTSUP && round == 0)
				warnx("job %s gets no credit: %s", job->id, command_failure());
			if (r < 0 && r != -ESRCH && r != -ENOTSUP)
				return r;
			is_settled &= r < 0 || !job->wrote;
		}
	}
	return is_settled ? 0 : command_fail(-EBUSY, "something keeps undoing the credit");
}

/* The nodes themselves are held whole. Elsewhere only the job is, so that its neighbours run on. */
static int hold(struct work *w)
{
	uint64_t until_usec = clock_now_usec() + w->options->for_usec;
	AUTO_FREE char *reason = command_word("--reason=%s", w->options->reason ?: "maintenance");
	char span[TIMESPAN_SIZE];
	int r;

	printf("Holding %s.\n", w->list);
	timespan_format(span, w->options->for_usec);
	r = run_on(w->nodes, WORDS("hold", "--maintenance", "--for", span, reason));
	r = unless_renewing(w, r);
	for (const struct part *p = w->parts; r == 0 && p < w->parts + w->part_count; p++) {
		size_t count = json_object_size(p->other_nodes);

		if (!count)
			continue;
		printf("Holding job %s on its %zu other node%s.\n", json_text(p->row, "JobArrayID"),
		       count, plural(count));
		timespan_format(span, MAX(usec_sub(until_usec, clock_now_usec()), USEC_PER_SEC));
		r = unless_interrupted()
			    ?: run_on(p->other_nodes,
				      WORDS("hold", "--job", json_text(p->row, "JobID"),
					    "--if-present", "--for", span, reason));
		r = unless_renewing(w, r);
	}
	return r ?: unless_interrupted();
}

/* Goes on past a failure, to release all that it can. */
static int release(const struct work *w)
{
	int r;

	printf("Releasing %s and %zu job%s.\n", w->list, w->job_count, plural(w->job_count));
	r = run_on(w->nodes, WORDS("release"));
	for (const struct part *p = w->parts; p < w->parts + w->part_count; p++)
		r = run_on(p->other_nodes, WORDS("release", "--job", json_text(p->row, "JobID")))
			    ?: r;
	return r;
}

static int reserve(struct work *w)
{
	return reservation_keep_until(&w->reservation,
				      time(NULL) + RESERVATION_MARGIN_SECONDS +
					      (long long)(w->options->for_usec / USEC_PER_SEC));
}

static int roll_back(const struct work *w, bool has_held)
{
	int r = has_held ? release(w) : 0;

	if (reservation_delete(&w->reservation) < 0)
		warnx("the reservation %s stays until it expires: %s", w->reservation.name,
		      command_failure());
	else
		warnx("rolled back; do not start the work");
	if (r < 0)
		warnx("if a node named above was held, that hold will end by itself");
	return EXIT_FAILURE;
}

static int begin(struct work *w)
{
	const struct maintenance_options *o = w->options;
	char span[TIMESPAN_SIZE];
	bool has_held = false;
	int r;

	w->is_renewal = w->reservation.until > time(NULL);
	timespan_format(span, o->for_usec);
	printf("%s %s for %s.\n",
	       o->dry_run      ? "Would reserve"
	       : w->is_renewal ? "Extending the work on"
			       : "Reserving",
	       w->list, span);
	/* First, so that no job starts after the jobs have been listed. */
	if (!o->dry_run && reserve(w) < 0) {
		warnx("cannot reserve the nodes: %s", command_failure());
		return EXIT_FAILURE;
	}
	r = find_jobs(w) ?: find_earlier_pauses(w);
	if (r == 0)
		list_jobs(w);
	r = r ?: refuse_gang_scheduling(w) ?: unless_renewing(w, check_daemons(w));
	if (r == 0 && !o->dry_run) {
		/* The second reservation makes up for the time that the steps since have taken. */
		r = unless_renewing(w, credit_jobs(w)) ?: reserve(w) ?: unless_interrupted();
		has_held = r == 0;
		r = r ?: hold(w);
	}

	if (r == 0 && o->dry_run)
		puts("This was a dry run, which changed nothing. Repeat it without --dry-run to "
		     "begin.");
	else if (r == 0 && !w->has_failed)
		printf("The jobs are held for %s, and the work can begin. When it is done, run:\n"
		       "  psm-quiesce-slurm maintenance --nodes '%s' --end\n",
		       span, w->list);
	if (r == 0 && !w->has_failed)
		return EXIT_SUCCESS;
	if (r < 0)
		warnx("%s", command_failure());
	/* The switch may be off by now, and releasing would kill the jobs. */
	if (w->is_renewal && !o->dry_run)
		warnx("the work was not extended everywhere; the earlier holds stand");
	return w->is_renewal || o->dry_run ? EXIT_FAILURE : roll_back(w, has_held);
}

static int await_links(const struct work *w)
{
	AUTO_FREE char *last = NULL;

	printf("Waiting for the links of %s.\n", w->list);
	for (;;) {
		AUTO_FREE char *complaints = NULL;

		if (nodes_run(w->nodes, WORDS("wait-active", "--timeout", WAIT_ROUND), NULL,
			      &complaints) == 0)
			return 0;
		if (complaints && (!last || strcmp(last, complaints) != 0)) {
			printf("Still waiting:\n%s", complaints);
			free(last);
			last = command_word("%s", complaints);
		}
		if (time(NULL) >= w->reservation.until)
			return command_fail(-ETIMEDOUT,
					    "the holds have expired, and the links named "
					    "above are still down");
		if (is_interrupted || sleep(1))
			return command_fail(-EINTR, "interrupted; the holds stand, and --end "
						    "--no-wait releases them at once");
	}
}

static int end(struct work *w)
{
	int r, released;

	if (!w->reservation.until)
		return command_fail(-ENOENT, "%s is not under maintenance; it may have expired",
				    w->list);
	r = w->options->no_wait ? 0 : await_links(w);
	r = r ?: find_jobs(w);
	if (r < 0)
		return r;
	released = release(w);
	/*
	 * A job that started on a node that is still held would be stopped, so that stays reserved.
	 */
	if (released < 0)
		return command_fail(released,
				    "the nodes named above could not be released; their "
				    "holds and the reservation will expire, or run this again");
	r = reservation_delete(&w->reservation);
	if (r == 0)
		puts("The maintenance is over.");
	return r;
}

static int prepare(struct work *w)
{
	const struct maintenance_options *o = w->options;
	int r = o->nodes ? nodes_add(w->nodes, o->nodes)
			 : nodes_add_switch(w->nodes, o->switch_name);

	r = r ?: nodes_format(w->nodes, &w->list);
	return r ?: reservation_find(&w->reservation, w->nodes, w->list);
}

static void work_free(struct work *w)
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

int maintenance_run(const struct maintenance_options *o, const struct settings_slurm *s)
{
	struct work w = {
		.options = o, .settings = *s, .nodes = json_object(), .reports = json_array()
	};
	const struct sigaction action = { .sa_handler = on_interrupt };
	int r, status = EXIT_SUCCESS;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
	sigaction(SIGPIPE, &action, NULL);
	setlinebuf(stdout);

	r = prepare(&w);
	if (r == 0 && o->for_usec)
		status = begin(&w);
	else if (r == 0)
		r = end(&w);
	if (r < 0) {
		warnx("%s", command_failure());
		status = r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	work_free(&w);
	return status;
}
