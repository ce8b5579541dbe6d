/*
 * Decides when this node looks at each job that has lost time. A switch takes a thousand nodes
 * down at once, and they cannot talk to each other, so each waits a random time first. The first
 * to look writes the credit, and the rest find it written: one request a node, and one a minute.
 */
#include "slurm/watch.h"

#include <string.h>
#include <sys/queue.h>
#include <sys/random.h>

#include "runtime/log.h"
#include "runtime/timer.h"
#include "slurm/command.h"
#include "slurm/giveup.h"
#include "slurm/query.h"
#include "slurm/subscription.h"

/* Over how long the nodes spread their looks: before the job's size is known, and after. */
#define FIRST_SPREAD_USEC (10 * USEC_PER_SEC)
#define SPREAD_PER_NODE_USEC (20 * USEC_PER_MSEC)
#define SPREAD_MAX_USEC (20 * USEC_PER_SEC)

#define SETTLE_USEC USEC_PER_SEC
#define RETRY_USEC (2 * USEC_PER_SEC)
#define RETRY_MAX_USEC (20 * USEC_PER_SEC)
#define TEND_USEC (5 * USEC_PER_SEC)

/* A daemon that is restarted takes its outages up again. After this long, none is expected. */
#define ABSENCE_USEC USEC_PER_MIN

struct job {
	LIST_ENTRY(job) link;
	struct watch *watch;
	char name[JOB_ID_SIZE]; /* the daemon's */
	json_t *entry;          /* in the daemon's state */
	struct credit credit;
	sd_event_source *timer;
	uint64_t not_before_usec;
	double seen_until; /* with seen_lasting, what the last look was scheduled for */
	bool seen_lasting, is_listed, has_news, needed_nothing;
	long long given_up_at;
	unsigned failures;
};

struct watch {
	const char *config;
	struct settings_slurm settings;
	sd_event *loop;
	sd_event_source *tend, *absence;
	struct subscription subscription;
	struct giveup giveup;
	LIST_HEAD(, job) jobs;
	bool is_connected, tend_failed;
};

static long long unix_now(void)
{
	return (long long)(clock_read_usec(CLOCK_REALTIME) / USEC_PER_SEC);
}

static uint64_t random_usec(uint64_t below_usec)
{
	return (uint64_t)(drand48() * (double)below_usec);
}

static uint64_t spread_usec(const struct job *j)
{
	uint64_t nodes = 0;
	json_t *part;
	size_t i;

	json_array_foreach(j->credit.parts, i, part)
		nodes += query_number(part, "NumNodes");
	return nodes ? MIN(nodes * SPREAD_PER_NODE_USEC, SPREAD_MAX_USEC) : FIRST_SPREAD_USEC;
}

static void look_within(struct job *j, uint64_t usec)
{
	timer_by(j->timer,
		 MAX(clock_now_usec() + usec, j->not_before_usec) + random_usec(spread_usec(j)));
}

/* Read whenever there is work, so that a change needs no reload and an idle service no wake-up. */
static void read_settings(struct watch *w)
{
	char error[SETTINGS_MESSAGE_SIZE];
	struct settings *s;

	if (settings_load(w->config, &s, error) < 0) {
		log_error("Keeping the settings as they were: %s", error);
		return;
	}
	w->settings = s->slurm;
	settings_free(s);
}

static int on_tend(sd_event_source *timer, uint64_t usec, void *data)
{
	struct watch *w = data;
	int r = giveup_tend(&w->giveup, &w->settings, unix_now());

	if (r < 0 && !w->tend_failed)
		log_warning("Cannot change the node's state, and will try again: %s",
			    command_failure());
	w->tend_failed = r < 0;
	if (w->giveup.port[0])
		timer_within(w->tend, TEND_USEC + random_usec(FIRST_SPREAD_USEC));
	return 0;
}

static void follow_outage(struct watch *w, const struct loss *loss)
{
	/* An operator is at work. The time is counted afresh when the hold ends. */
	if (loss->is_held)
		w->giveup.down_since = 0;
	if (!giveup_deadline(loss, &w->settings))
		return;
	giveup_follow(&w->giveup, loss);
	timer_within(w->tend, TEND_USEC + random_usec(FIRST_SPREAD_USEC));
}

static int consider_giving_up(struct job *j)
{
	struct watch *w = j->watch;
	long long deadline = giveup_deadline(&j->credit.loss, &w->settings), now = unix_now();
	int r;

	if (!deadline || deadline == j->given_up_at || !w->is_connected)
		return 0;
	follow_outage(w, &j->credit.loss);
	if (now < deadline) {
		look_within(j, (deadline - now) * USEC_PER_SEC);
		return 0;
	}
	r = giveup_requeue(&w->giveup, &j->credit, &w->settings, now);
	if (r == 0)
		j->given_up_at = deadline;
	return r;
}

static int attend(struct job *j)
{
	const struct settings_slurm *s = &j->watch->settings;
	uint64_t began_usec = clock_now_usec();
	struct credit *c = &j->credit;
	bool keeps_account = s->max_credit_usec >= USEC_PER_MIN || s->notify;
	int r;

	if (!keeps_account && s->give_up_after_usec == USEC_NEVER)
		return 0;
	r = keeps_account ? credit_pass(c, s) : credit_look(c);
	/* A write that raced with ours has landed by then, however slow the controller is. */
	j->not_before_usec = clock_now_usec() + SETTLE_USEC + 2 * (clock_now_usec() - began_usec);
	if (r == -ENOTSUP)
		log_warning("Job %s gets no credit: %s", c->id, command_failure());
	else if (r < 0)
		return r;
	else if (keeps_account && c->wrote)
		timer_by(j->timer, j->not_before_usec);
	else if (keeps_account && c->look_in_seconds != PLAN_NEVER)
		look_within(j, c->look_in_seconds * USEC_PER_SEC);
	return consider_giving_up(j);
}

static int on_due(sd_event_source *timer, uint64_t usec, void *data)
{
	struct job *j = data;
	int r;

	j->has_news = false;
	read_settings(j->watch);
	r = attend(j);
	if (r == -ESRCH && !j->needed_nothing)
		log_info("Job %s needs nothing: %s", j->name, command_failure());
	j->needed_nothing = r == -ESRCH;
	/* Its ranks are still here, so Slurm's answer may yet change. */
	if (r == -ESRCH && j->seen_lasting)
		look_within(j, USEC_PER_MIN);
	if (r >= 0 || r == -ESRCH) {
		j->failures = 0;
		return 0;
	}
	if (!j->failures++)
		log_warning("Cannot attend to job %s, and will try again: %s", j->name,
			    command_failure());
	j->not_before_usec = clock_now_usec() + MIN(j->failures * RETRY_USEC, RETRY_MAX_USEC);
	look_within(j, 0);
	return 0;
}

static void job_free(struct job *j)
{
	LIST_REMOVE(j, link);
	sd_event_source_unref(j->timer);
	json_decref(j->credit.parts);
	json_decref(j->entry);
	free(j);
}

static struct job *job_get(struct watch *w, const char *name)
{
	struct job *j;

	LIST_FOREACH(j, &w->jobs, link)
		if (strcmp(j->name, name) == 0)
			return j;
	j = calloc(1, sizeof(*j));
	if (!j || timer_new(w->loop, &j->timer, on_due, j) < 0) {
		free(j);
		sd_event_exit(w->loop, -ENOMEM);
		return NULL;
	}
	j->watch = w;
	COPY_STRING(j->name, name);
	COPY_STRING(j->credit.id, name);
	LIST_INSERT_HEAD(&w->jobs, j, link);
	return j;
}

/* Schedules a look if a pause has begun or ended since the last was scheduled. */
static void job_review(struct job *j)
{
	double until = 0;
	struct loss loss;
	json_t *interval;
	size_t i;

	loss_read(&loss, j->credit.intervals, 0, (double)unix_now());
	json_array_foreach(json_object_get(j->entry, "intervals"), i, interval)
		until = MAX(until, json_seconds(interval, "end"));
	follow_outage(j->watch, &loss);
	/*
	 * The daemon converts its times for each line, so they differ a little from line to line.
	 */
	if (loss.lasting == j->seen_lasting && until < j->seen_until + 0.1)
		return;
	j->seen_lasting = loss.lasting;
	j->seen_until = until;
	if (!loss.lasting && !loss.span_count && !j->credit.parts) {
		timer_set(j->timer, USEC_NEVER);
		j->has_news = false;
	} else if (!j->has_news) {
		/* Drawing again at each flap would crowd the nodes at the start of the spread. */
		j->has_news = true;
		look_within(j, j->credit.parts ? 0 : SETTLE_USEC);
	}
}

/* A raw job ID or a SLUID. Any other belongs to another scheduler. */
static bool is_slurms(const char *id)
{
	const char *digits = id[0] == 's' ? "0123456789ABCDEFGHJKMNPQRSTVWXYZ" : "0123456789";

	id += id[0] == 's';
	return id[0] && !id[strspn(id, digits)];
}

static void take_entry(struct watch *w, json_t *entry)
{
	const char *name = json_text(entry, "job");
	struct job *j = is_slurms(name) && !json_flag(entry, "ended") ? job_get(w, name) : NULL;

	if (!j)
		return;
	json_decref(j->entry);
	j->entry = json_incref(entry);
	j->credit.intervals = json_object_get(entry, "intervals");
	j->credit.uid = json_object_get(entry, "uid");
	j->is_listed = true;
	job_review(j);
}

/* With no word from a daemon, no pause is known to last. */
static int on_absence(sd_event_source *timer, uint64_t usec, void *data)
{
	struct watch *w = data;
	json_t *interval;
	struct job *j;
	size_t i;

	LIST_FOREACH(j, &w->jobs, link) {
		json_array_foreach(json_object_get(j->entry, "intervals"), i, interval)
			if (!json_is_number(json_object_get(interval, "end")))
				json_object_set_new(interval, "end", json_integer(unix_now()));
		job_review(j);
	}
	return 0;
}

static void on_state(json_t *state, void *data)
{
	struct watch *w = data;
	struct job *j, *next;
	json_t *entry;
	size_t i;

	if (w->is_connected != !!state) {
		log_info(state ? "Following psm-quiesced" : "psm-quiesced has gone");
		timer_set(w->absence, state ? USEC_NEVER : clock_now_usec() + ABSENCE_USEC);
	}
	w->is_connected = state;
	if (!state)
		return;

	read_settings(w);
	if (strcmp(json_text(state, "mode"), "enforce") == 0)
		json_array_foreach(json_object_get(state, "jobs"), i, entry)
			take_entry(w, entry);
	else
		w->giveup.down_since = 0;
	for (j = LIST_FIRST(&w->jobs); j; j = next) {
		next = LIST_NEXT(j, link);
		if (j->is_listed)
			j->is_listed = false;
		else
			job_free(j);
	}
}

static int start(struct watch *w)
{
	long seed = getpid();
	int r = sd_event_default(&w->loop);

	/* Nodes that boot together from one image must still draw different times. */
	if (getrandom(&seed, sizeof(seed), 0) < 0)
		return negative_errno();
	srand48(seed);
	r = r < 0 ? r : timer_new(w->loop, &w->tend, on_tend, w);
	r = r < 0 ? r : timer_new(w->loop, &w->absence, on_absence, w);
	r = r < 0 ? r : subscription_start(&w->subscription, w->loop);
	/* Now, so that an outage need not wait for it. */
	query_own_node();
	giveup_load(&w->giveup);
	if (r >= 0 && w->giveup.is_drained)
		timer_within(w->tend, TEND_USEC);
	return r;
}

/* SIGTERM simply ends it: all that it knows is in the daemon, in Slurm or on disk. */
int watch_run(const char *config, const struct settings_slurm *s)
{
	struct watch w = { .config = config,
			   .settings = *s,
			   .subscription = { .handler = on_state, .data = &w } };
	int r = log_start();

	r = r < 0 ? r : start(&w);
	r = r < 0 ? r : sd_event_loop(w.loop);
	log_errno(r, "Cannot follow the daemon");
	log_flush();
	return EXIT_FAILURE;
}
