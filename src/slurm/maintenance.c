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
#include "common/text.h"
#include "slurm/command.h"
#include "slurm/nodes.h"
#include "slurm/query.h"
#include "slurm/work.h"

/* The reservation outlasts the holds by this much, so that no job starts into one. */
#define RESERVATION_MARGIN_SECONDS 30
#define CREDIT_ROUNDS_MAX 5
#define WAIT_ROUND "10s"

/* The switch may be off by now, so a renewal goes on past a failure to extend what it can. */
static int unless_renewing(struct work *w, int r)
{
	if (r >= 0 || !w->is_held || w->options->dry_run || work_is_interrupted())
		return r;
	warnx("%s", command_failure());
	w->has_failed = true;
	return 0;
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
			r = work_unless_interrupted() ?: credit_pass(job, &w->settings);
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
	r = work_run_on(w->nodes, WORDS("hold", "--maintenance", "--for", span, reason));
	r = unless_renewing(w, r);
	for (const struct part *p = w->parts; r == 0 && p < w->parts + w->part_count; p++) {
		size_t count = json_object_size(p->other_nodes);

		if (!count)
			continue;
		printf("Holding job %s on its %zu other node%s.\n", json_text(p->row, "JobArrayID"),
		       count, plural(count));
		timespan_format(span, MAX(usec_sub(until_usec, clock_now_usec()), USEC_PER_SEC));
		r = work_unless_interrupted()
			    ?: work_run_on(p->other_nodes,
					   WORDS("hold", "--job", json_text(p->row, "JobID"),
						 "--if-present", "--for", span, reason));
		r = unless_renewing(w, r);
	}
	return r ?: work_unless_interrupted();
}

/* Goes on past a failure, to release all that it can. */
static int release(const struct work *w)
{
	int r;

	printf("Releasing %s and %zu job%s.\n", w->list, w->job_count, plural(w->job_count));
	r = work_run_on(w->nodes, WORDS("release"));
	for (const struct part *p = w->parts; p < w->parts + w->part_count; p++)
		r = work_run_on(p->other_nodes,
				WORDS("release", "--job", json_text(p->row, "JobID")))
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
	r = work_find_jobs(w) ?: work_find_earlier_pauses(w);
	if (r == 0)
		work_list_jobs(w);
	r = r ?: work_refuse_gang_scheduling(w) ?: unless_renewing(w, work_check_daemons(w));
	if (r == 0 && !o->dry_run) {
		/* The second reservation makes up for the time that the steps since have taken. */
		r = unless_renewing(w, credit_jobs(w)) ?: reserve(w) ?: work_unless_interrupted();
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
		if (work_is_interrupted() || sleep(1))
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
	r = r ?: work_find_jobs(w);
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

int maintenance_run(const struct maintenance_options *o, const struct settings_slurm *s)
{
	struct work w = {
		.options = o, .settings = *s, .nodes = json_object(), .reports = json_array()
	};
	const struct sigaction action = { .sa_handler = work_interrupt };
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
