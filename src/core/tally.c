/* Turns what happened to each rank into one transition for each kind of transition. */
#include <string.h>

#include "core/internal.h"

/* The moves that observe mode tells without making them. */
static const bool by_policy[MOVE_COUNT] = {
	[MOVE_STOP_LINK] = true,  [MOVE_STOP_DRILL] = true, [MOVE_STOP_HOLD] = true,
	[MOVE_RUN_PERIOD] = true, [MOVE_GLANCE] = true,     [MOVE_ACTIVE] = true,
	[MOVE_DRILL_OVER] = true, [MOVE_HOLD_OVER] = true,  [MOVE_RELEASED] = true,
};

void tally_add(struct core *c, const struct core_rank *r, enum move move, uint64_t now_usec)
{
	struct rank_transition *t = &c->tallies[move].ranks;
	bool drill = r->waits_for && r->sigstop.memory.cycle.drill;

	if (t->count == 0) {
		c->tallies[move].usec = now_usec;
		t->move = move;
		t->observed = c->mode == MODE_OBSERVE && by_policy[move];
		t->drill = drill;
	}
	if (t->count < TRANSITION_PIDS)
		t->pids[t->count] = r->pid;
	t->count++;
	t->drill &= drill;
	t->ports |= r->waits_for;
	t->jobs[r->job / 64] |= UINT64_C(1) << r->job % 64;
}

void tally_outcome(struct core *c, const struct core_rank *r, enum sigstop_outcome outcome,
		   enum move move, uint64_t now_usec)
{
	static const enum move moves[] = {
		[OUTCOME_THEIRS] = MOVE_THEIRS,
		[OUTCOME_WOKEN] = MOVE_WOKEN,
		[OUTCOME_SIGNALLED] = MOVE_SIGNALLED,
		[OUTCOME_TRACED] = MOVE_TRACED,
		[OUTCOME_NOT_STOPPED] = MOVE_NOT_STOPPED,
		[OUTCOME_NOT_RUNNING] = MOVE_NOT_RUNNING,
		[OUTCOME_STOP_REFUSED] = MOVE_STOP_REFUSED,
		[OUTCOME_RESUME_REFUSED] = MOVE_RESUME_REFUSED,
	};

	if (outcome != OUTCOME_NONE && outcome != OUTCOME_CONFIRMED && outcome != OUTCOME_UNTRACED)
		tally_add(c, r, outcome == OUTCOME_DONE ? move : moves[outcome], now_usec);
}

/* A job's transition is a state, not an event, so one that found no room is simply told later. */
static void tell_jobs(struct core *c)
{
	c->jobs_untold = false;
	for (unsigned i = 0; i < c->job_end; i++) {
		struct core_job *j = &c->jobs[i];
		struct transition transition;

		if (memcmp(&j->state, &j->told, sizeof(j->state)) == 0)
			continue;
		transition = (struct transition){
			.kind = TRANSITION_JOB, .index = i, .usec = c->passed_usec, .job = j->state
		};
		if (c->tell(c->tell_data, &transition))
			j->told = j->state;
		else
			c->jobs_untold = true;
	}
}

bool core_tell(struct core *c)
{
	for (size_t move = 0; move < ARRAY_SIZE(c->tallies); move++) {
		struct transition transition;

		if (c->tallies[move].ranks.count == 0)
			continue;
		transition = (struct transition){ .kind = TRANSITION_RANKS,
						  .usec = c->tallies[move].usec,
						  .ranks = c->tallies[move].ranks };
		c->tell(c->tell_data, &transition);
		c->tallies[move].ranks = (struct rank_transition){ 0 };
	}
	if (c->jobs_untold)
		tell_jobs(c);
	if (c->confirmed)
		c->confirmed = !c->tell(c->tell_data,
					&(struct transition){ .kind = TRANSITION_CONFIRMED });
	return !c->jobs_untold && !c->confirmed;
}
