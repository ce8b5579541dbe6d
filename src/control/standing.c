#include "control/standing.h"

#include "common/clock.h"
#include "discover/suspended.h"
#include "records/accounts.h"

static const char *const standing_names[] = {
	[STANDING_RUNNING] = "running",
	[STANDING_SUSPENDED] = "suspended",
	[STANDING_LEFT_RUNNING] = "left-running",
	[STANDING_RELEASED] = "released",
	[STANDING_RUN_PERIOD] = "run-period",
	[STANDING_GRACE] = "grace",
	[STANDING_THEIRS] = "theirs",
	[STANDING_UNSTOPPABLE] = "unstoppable",
	[STANDING_WOULD_STOP] = "would-stop",
	[STANDING_STOPPED] = "stopped",
};

static const char *const action_names[] = {
	[ACTION_STOP] = "stop",
	[ACTION_RESUME] = "resume",
	[ACTION_RELEASE] = "release",
	[ACTION_HOLD_ENDS] = "hold-ends",
	[ACTION_DRILL_ENDS] = "drill-ends",
	[ACTION_GRACE_ENDS] = "grace-ends",
};

enum standing standing_of(const struct snapshot *s, const struct core_rank *r)
{
	enum phase phase = r->sigstop.memory.cycle.phase;

	if (core_rank_is_stopped(r))
		return STANDING_STOPPED;
	if (r->sigstop.state == SIGSTOP_THEIRS)
		return STANDING_THEIRS;
	if (r->wanted)
		return s->mode == MODE_OBSERVE ? STANDING_WOULD_STOP : STANDING_UNSTOPPABLE;
	if (r->in_grace)
		return STANDING_GRACE;
	if (phase == PHASE_RUN)
		return STANDING_RUN_PERIOD;
	if (phase == PHASE_RELEASED)
		return STANDING_RELEASED;
	return r->waits_for || r->on_hold ? STANDING_LEFT_RUNNING : STANDING_RUNNING;
}

void standing_describe(json_t *object, const struct snapshot *s, const struct core_rank *r)
{
	enum standing standing = standing_of(s, r);
	bool affected = r->waits_for || r->on_hold;
	AUTO_JSON json_t *members = NULL;
	json_t *next = NULL;

	if (!sigstop_is_held(&r->sigstop) && standing != STANDING_THEIRS && suspended_is(r->pid))
		standing = STANDING_SUSPENDED;
	if (affected && r->next.usec != USEC_NEVER && standing != STANDING_THEIRS)
		next = json_pack("{s:s, s:f}", "action", action_names[r->next.action], "seconds",
				 clock_seconds(usec_sub(r->next.usec, s->usec)));
	members = json_pack("{s:s, s:s?, s:s?, s:s, s:o?}", "state", standing_names[standing],
			    "cause", affected ? cause_name(core_rank_cause(r)) : NULL, "library",
			    library_name(r->traits.library), "policy", job_policy_name(r->policy),
			    "next", next);
	json_object_update(object, members);
}
