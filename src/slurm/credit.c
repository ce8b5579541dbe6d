#include "slurm/credit.h"

#include <string.h>

#include "common/clock.h"
#include "runtime/log.h"
#include "slurm/command.h"
#include "slurm/query.h"

/* Each takes about ten bytes of the comment, and a request whenever the credit grows. */
#define STEPS_MAX 256

static double unix_seconds(void)
{
	return clock_seconds(clock_read_usec(CLOCK_REALTIME));
}

static void read_account(struct account *a, const json_t *part, json_t **steps)
{
	account_read(a, json_text(part, "admin_comment"), query_number(part, "RestartCnt"), steps);
}

int credit_look(struct credit *c)
{
	json_t *parts, *leader;
	int r = query_job(c->id, &parts);

	if (r < 0)
		return r;
	json_decref(c->parts);
	c->parts = parts;
	leader = json_array_get(parts, 0);
	/* Next time, one request finds all the components. */
	COPY_STRING(c->id, json_text(leader, "JobID"));

	if (!query_is_running(leader))
		return command_fail(-ESRCH, "it is %s", json_text(leader, "State"));
	if (json_is_integer(c->uid) && json_integer_value(c->uid) != query_number(leader, "UserID"))
		return command_fail(-ESRCH, "the ranks that name it are not its owner's");
	loss_read(&c->loss, c->intervals, query_number(leader, "StartTime"), unix_seconds());
	if (!c->advance_seconds && !c->loss.span_count && !c->loss.lasting)
		return command_fail(-ESRCH, "this run of it has lost no time");
	return 0;
}

/* The leader's account speaks for a heterogeneous job, which dies with any of its components. */
static void make_plan(const struct credit *c, const struct settings_slurm *s, struct plan *p)
{
	const json_t *leader = json_array_get(c->parts, 0);
	struct account stored;

	read_account(&stored, leader, NULL);
	plan_make(p, &stored,
		  &(struct plan_input){
			  .loss = &c->loss,
			  .node = c->advance_seconds ? "" : query_own_node(),
			  .now = (long long)unix_seconds(),
			  .advance_seconds = c->advance_seconds,
			  .max_minutes = (long long)(s->max_credit_usec / USEC_PER_MIN),
			  .notify = s->notify,
			  .told_until = c->told_until,
			  .is_suspended = strcmp(json_text(leader, "State"), "SUSPENDED") == 0,
		  });
}

static long long shortfall(const struct plan *p, const json_t *part)
{
	struct account stored;

	read_account(&stored, part, NULL);
	return query_limit(part) == QUERY_NO_LIMIT ? 0
						   : MAX(p->due_minutes - stored.credit_minutes, 0);
}

long long credit_shortfall(const struct credit *c, const json_t *part,
			   const struct settings_slurm *s)
{
	struct plan p;

	make_plan(c, s, &p);
	return shortfall(&p, part);
}

bool credit_has_account(const struct credit *c)
{
	return account_is_in(json_text(json_array_get(c->parts, 0), "admin_comment"));
}

bool credit_covers_advance(const struct credit *c, const struct settings_slurm *s)
{
	struct plan p;

	make_plan(c, s, &p);
	return query_limit(json_array_get(c->parts, 0)) == QUERY_NO_LIMIT ||
	       p.due_minutes * 60 >= account_paused_seconds(&p.account) + c->advance_seconds;
}

static bool is_behind(const struct credit *c, const struct plan *p)
{
	json_t *part;
	size_t i;

	json_array_foreach(c->parts, i, part)
		if (shortfall(p, part))
			return true;
	/* A step may need the advance although its job has that much in hand. */
	return p->write || (c->advance_seconds && !c->has_written && p->due_minutes);
}

/* The limit is always sent: an account that a race puts back must take its limit with it. */
static int store(const json_t *part, const struct account *a, const json_t *steps, long long added)
{
	AUTO_FREE char *text = account_write(a, steps, json_text(part, "admin_comment"));
	AUTO_FREE char *job = command_word("JobId=%s", json_text(part, "JobArrayID"));
	AUTO_FREE char *comment = command_word("AdminComment=%s", text ?: "");
	AUTO_FREE char *limit = command_word("TimeLimit=%lld", query_limit(part) + added);

	if (!text)
		return command_fail(-ENOTSUP,
				    "its AdminComment has another member named psm-quiesce");
	return command_run(WORDS("scontrol", "update", job, comment,
				 query_limit(part) == QUERY_NO_LIMIT ? NULL : limit),
			   NULL);
}

/*
 * A step has no comment, so its job's account holds the base to which the credit is added. A base
 * is stored before the step is first raised, or the raised limit could be taken for the base.
 */
static int raise_steps(const json_t *part, json_t *limits, long long due_minutes, json_t *bases)
{
	AUTO_JSON json_t *known = NULL;
	struct account stored;
	bool has_new = false;
	const char *step;
	json_t *value;
	int r;

	read_account(&stored, part, &known);
	json_object_foreach(limits, step, value) {
		/* What the job lost before the step began is not the step's loss. */
		json_int_t base = json_integer_value(value) - account_paused_seconds(&stored) / 60;

		if (json_object_get(known, step)) {
			json_object_set_new(bases, step, json_integer(json_count(known, step)));
		} else if (json_object_size(bases) < STEPS_MAX) {
			json_object_set_new(bases, step, json_integer(base));
			has_new = true;
		}
	}
	if (json_object_size(bases) < json_object_size(limits))
		log_warning(
			"Job %s has more than %d steps with time limits; the rest get no credit",
			json_text(part, "JobArrayID"), STEPS_MAX);
	r = has_new ? store(part, &stored, bases, 0) : 0;

	json_object_foreach(bases, step, value) {
		long long minutes = json_integer_value(value) + due_minutes;
		AUTO_FREE char *id = command_word("StepId=%s.%s", json_text(part, "JobID"), step);
		AUTO_FREE char *limit = command_word("TimeLimit=%lld", minutes);

		if (r == 0 && minutes > json_count(limits, step))
			r = command_run(WORDS("scontrol", "update", id, limit), NULL);
		/*
		 * A refusal, as for a step that has just ended, must not cost the job its credit.
		 */
		if (r == -EREMOTEIO) {
			log_warning("Cannot set %s for %s: %s", limit, id, command_failure());
			r = 0;
		}
	}
	return r;
}

static int credit_part(const json_t *part, const json_t *bases, const struct plan *p)
{
	long long added = shortfall(p, part);
	struct account stored, next = p->account;
	int r;

	read_account(&stored, part, NULL);
	next.run = stored.run;
	next.credit_minutes = stored.credit_minutes + added;
	r = store(part, &next, bases, added);
	if (r == 0 && added)
		log_info("Job %s has lost %lld s; raised its time limit by %lld min to %lld min",
			 json_text(part, "JobArrayID"), account_paused_seconds(&next), added,
			 query_limit(part) + added);
	return r;
}

int credit_notify(const struct credit *c, const char *text)
{
	AUTO_FREE char *line = command_word("psm-quiesce: %s", text);

	return command_run(WORDS("scontrol", "notify", c->id, line), NULL);
}

static char *describe_cause(const struct loss *l)
{
	if (strcmp(l->cause, "link") == 0)
		return command_word("the fabric link %s of %s was down", l->port, query_own_node());
	return command_word("an administrator %s",
			    strcmp(l->cause, "drill") == 0 ? "rehearsed a link outage" : "held it");
}

static int tell_owner(struct credit *c, const struct plan *p)
{
	const json_t *leader = json_array_get(c->parts, 0);
	long long credit = p->account.credit_minutes + shortfall(p, leader);
	char lost[TIMESPAN_SIZE];
	AUTO_FREE char *cause = describe_cause(&c->loss);
	AUTO_FREE char *raised =
		command_word(", and its time limit was raised by %lld min", credit);
	AUTO_FREE char *text = command_word(
		"this job was paused because %s. It has lost %s in all%s.", cause,
		timespan_format(lost, account_paused_seconds(&p->account) * USEC_PER_SEC),
		credit ? raised : "");
	int r = credit_notify(c, text);

	/* A refusal, as for a job that has just been suspended, must not hold up the credit. */
	if (r == -EREMOTEIO && !strstr(command_failure(), "Unable to contact"))
		log_warning("Cannot tell the owner of job %s: %s", c->id, command_failure());
	else if (r < 0)
		return r;
	else
		log_info("Told the owner of job %s: %s", c->id, text);
	c->told_until = p->account.told_until;
	return 0;
}

/* Returns whether there is anything to write, or -errno. */
static int assess(struct credit *c, const struct settings_slurm *s, struct plan *p)
{
	int r = credit_look(c);

	if (r < 0)
		return r;
	make_plan(c, s, p);
	c->look_in_seconds = p->look_in_seconds;
	return is_behind(c, p);
}

static int read_steps(const struct credit *c, json_t *steps)
{
	json_t *part, *limits;
	size_t i;

	json_array_foreach(c->parts, i, part) {
		int r = query_step_limits(part, &limits);

		if (r < 0)
			return r;
		json_object_set_new(steps, json_text(part, "JobID"), limits);
	}
	return 0;
}

/* Fills bases with those of each part's steps. */
static int credit_steps(struct credit *c, const struct settings_slurm *s, struct plan *p,
			const json_t *steps, json_t *bases)
{
	struct loss planned_for = c->loss;
	bool has_any = false;
	json_t *part;
	size_t i;
	int r;

	json_array_foreach(c->parts, i, part) {
		const char *id = json_text(part, "JobID");
		AUTO_JSON json_t *own = json_object();

		r = raise_steps(part, json_object_get(steps, id), p->due_minutes, own);
		if (r < 0)
			return r;
		json_object_set(bases, id, own);
		has_any |= json_object_size(own) > 0;
	}
	if (!has_any)
		return 0;
	/* That can take seconds, and a write from the old reading would undo any made since. */
	r = credit_look(c);
	if (r < 0)
		return r;
	/* Time that was lost meanwhile is for the next pass, which raises the steps as well. */
	c->loss = planned_for;
	make_plan(c, s, p);
	return 0;
}

int credit_pass(struct credit *c, const struct settings_slurm *s)
{
	AUTO_JSON json_t *steps = json_object(), *bases = json_object();
	struct plan p;
	int r = assess(c, s, &p);

	/* The account is read again after the steps: it then has the base of any raised step. */
	if (r > 0)
		r = read_steps(c, steps) ?: assess(c, s, &p);
	if (r <= 0) {
		c->wrote &= r < 0;
		return r;
	}

	r = credit_steps(c, s, &p, steps, bases);
	if (r == 0 && p.tell)
		r = tell_owner(c, &p);
	/* The leader last, so that its account never claims what a component has yet to get. */
	for (size_t i = json_array_size(c->parts); r == 0 && i--;) {
		const json_t *part = json_array_get(c->parts, i);

		r = credit_part(part, json_object_get(bases, json_text(part, "JobID")), &p);
	}
	c->wrote |= r == 0;
	c->has_written |= r == 0;
	return r;
}
