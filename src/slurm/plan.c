#include "slurm/plan.h"

#include "common/util.h"

/* A node whose pause lasts writes at least every 80 s, so one that has not is gone. */
#define SILENCE_SECONDS 150

/* However often its link flaps, the owner gets at most a line for each such time. */
#define TELL_EVERY_SECONDS 60

/* Not a whole minute, which would keep in step with a gang scheduler's slices of 30 s. */
#define SUSPENDED_LOOK_SECONDS 70

static long long minutes_up(long long seconds)
{
	return (seconds + 59) / 60;
}

static bool owes_line(const struct account *a, const struct plan_input *in)
{
	return in->notify && account_until(a) >= a->told_until + TELL_EVERY_SECONDS;
}

/* The pause is over here. Returns whether the account's list of nodes has changed. */
static bool leave(struct plan *p, const struct plan_input *in)
{
	struct account *a = &p->account;

	if (account_lists(a, in->node)) {
		account_unlist(a, in->node);
		p->tell = a->node_count == 0 && owes_line(a, in) && !in->is_suspended;
		if (p->tell)
			a->told_until = account_until(a);
		return true;
	}
	if (!owes_line(a, in))
		return false;
	if (a->node_count || in->is_suspended) {
		p->look_in_seconds = a->node_count ? SILENCE_SECONDS : SUSPENDED_LOOK_SECONDS;
		return false;
	}
	/* Several may claim the line at once. The one whose claim is still there later has it. */
	account_list(a, in->node);
	return true;
}

void plan_make(struct plan *p, const struct account *stored, const struct plan_input *in)
{
	struct account *a = &p->account;
	long long was_paused = account_paused_seconds(stored), paused, ahead;

	*p = (struct plan){ .account = *stored, .look_in_seconds = PLAN_NEVER };
	for (size_t i = 0; i < in->loss->span_count; i++)
		account_add(a, in->loss->spans[i]);
	a->told_until = MAX(a->told_until, in->told_until);
	paused = account_paused_seconds(a);
	ahead = in->loss->lasting || in->advance_seconds ? in->advance_seconds + PLAN_AHEAD_SECONDS
							 : 0;
	p->due_minutes = MIN(minutes_up(paused + ahead), in->max_minutes);
	if (in->advance_seconds)
		return;

	if (a->node_count && account_until(stored) <= in->now - SILENCE_SECONDS) {
		a->node_count = 0;
		if (account_lists(stored, in->node))
			account_list(a, in->node);
	}
	if (in->loss->lasting) {
		account_list(a, in->node);
		p->write = account_lists(a, in->node) != account_lists(stored, in->node) ||
			   minutes_up(paused) > minutes_up(was_paused);
		p->look_in_seconds = minutes_up(paused) * 60 - paused + 1;
	} else {
		p->write = leave(p, in) || paused > was_paused;
	}
	p->write |= a->told_until != stored->told_until;
}
