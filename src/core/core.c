/* The core's ranks and holds, and the pass that decides for each rank. */
#include <string.h>

#include "core/internal.h"

void core_init(struct core *c, const struct rank_ops *ops, core_tell_fn *tell, void *tell_data)
{
	c->ops = *ops;
	c->tell = tell;
	c->tell_data = tell_data;
	c->job_end = 1;
	c->pass_usec = c->confirm_usec = c->watch_usec = USEC_NEVER;
}

static void remember(struct core *c, const struct core_rank *r)
{
	c->ops.record(c->ops.data, r->sigstop.slot, &r->sigstop.memory,
		      sigstop_is_held(&r->sigstop));
}

/* Returns whether a signal was sent. */
static bool resume(struct core *c, struct core_rank *r, enum move move, uint64_t now_usec)
{
	if (!sigstop_is_held(&r->sigstop))
		return false;
	tally_outcome(c, r, sigstop_resume(&r->sigstop, &c->ops, now_usec), move, now_usec);
	return true;
}

static void resume_all(struct core *c, bool but_the_kept, uint64_t now_usec)
{
	unsigned count = 0;

	for (struct core_rank *r = c->ranks; r < c->ranks + c->rank_end; r++) {
		if (but_the_kept && sigstop_is_kept(&r->sigstop, now_usec))
			continue;
		count += resume(c, r, MOVE_LET_GO, now_usec);
		r->wanted = false;
	}
	if (count)
		watch_signalled(c, count, now_usec);
	c->dirty = true;
}

static enum job_policy policy_in_force(const struct core *c, const struct core_rank *r)
{
	return library_plan(&c->timing, &r->traits, false).policy;
}

void core_configure(struct core *c, const struct timing *timing, enum mode mode, uint64_t now_usec)
{
	if (mode != c->mode)
		resume_all(c, false, now_usec);
	c->timing = *timing;
	c->mode = mode;
	for (struct core_rank *r = c->ranks; r < c->ranks + c->rank_end; r++)
		r->policy = policy_in_force(c, r);
	c->dirty = true;
}

static struct core_rank *occupy(struct core *c, unsigned slot, pid_t pid)
{
	c->ranks[slot] =
		(struct core_rank){ .sigstop.slot = slot, .pid = pid, .next.usec = USEC_NEVER };
	c->rank_end = MAX(c->rank_end, slot + 1);
	return &c->ranks[slot];
}

void core_rank_adopt(struct core *c, unsigned slot, pid_t pid, const struct rank_memory *memory,
		     bool held, uint64_t now_usec)
{
	struct core_rank *r = occupy(c, slot, pid);
	struct rank_memory *m = &r->sigstop.memory;

	*m = *memory;
	m->woken_usec = MIN(m->woken_usec, now_usec);
	m->resumed_usec = MIN(m->resumed_usec, now_usec);
	cycle_repair(&m->cycle, now_usec);
	library_clock_repair(&m->clock, now_usec);
	/* However long ago its run period was meant to begin, it begins now. */
	if (held && m->cycle.phase != PHASE_STOP)
		m->cycle.since_usec = 0;
	r->sigstop.state = held ? SIGSTOP_STOPPED : SIGSTOP_FREE;
	r->sigstop.looked = true;

	if (sigstop_is_kept(&r->sigstop, now_usec)) {
		r->wanted = c->dirty = true;
		watch_soon(c, now_usec);
	} else if (resume(c, r, MOVE_RECOVERED, now_usec)) {
		watch_signalled(c, 1, now_usec);
	}
}

/* One that stays stopped by its own clock, or for its own library, sets no pace for a newcomer. */
static bool sets_the_pace(const struct core *c, const struct core_rank *other,
			  const struct core_rank *r, uint64_t now_usec)
{
	const struct cycle *cycle = &other->sigstop.memory.cycle;
	struct plan plan = library_plan(&c->timing, &other->traits, cycle->drill);
	uint64_t start_usec = other->sigstop.memory.clock.start_usec;

	if (cycle->phase == PHASE_RELEASED)
		return true;
	return other->traits.library == r->traits.library && other->policy == r->policy &&
	       other->traits.psm2_route == r->traits.psm2_route &&
	       other->traits.answers_late == r->traits.answers_late &&
	       (!start_usec || now_usec < usec_add(start_usec, plan.hold_after_usec));
}

static void join_sibling(struct core *c, struct core_rank *r, portset waits_for, uint64_t now_usec)
{
	/* With no port up, all are in one outage, though the older wait only for ports they had. */
	bool cut_off = !(r->ports & c->up);

	/* Slots are mostly filled in order, so the search goes backwards and ends at once. */
	for (unsigned n = 1; n < c->rank_end; n++) {
		const struct core_rank *other =
			&c->ranks[(r->sigstop.slot + c->rank_end - n) % c->rank_end];

		if (other->placed && other->sigstop.state != SIGSTOP_GONE &&
		    other->ports == r->ports && sets_the_pace(c, other, r, now_usec) &&
		    (cut_off || ports_assess(c, other, now_usec).waits_for == waits_for)) {
			r->sigstop.memory.cycle = other->sigstop.memory.cycle;
			return;
		}
	}
}

static bool is_involved(const struct core_rank *r)
{
	return r->waits_for || r->on_hold || r->sigstop.memory.cycle.phase != PHASE_CLEAR;
}

void core_rank_place(struct core *c, unsigned slot, const struct core_place *place,
		     uint64_t now_usec)
{
	struct core_rank *r = &c->ranks[slot];
	const struct cycle *cycle = &r->sigstop.memory.cycle;
	portset waits_for;

	if (!r->pid)
		occupy(c, slot, place->pid);
	if (place->rescue && r->sigstop.state == SIGSTOP_FREE) {
		tally_outcome(c, r, sigstop_rescue(&r->sigstop, &c->ops, now_usec), MOVE_RECOVERED,
			      now_usec);
		watch_signalled(c, 1, now_usec);
	}
	if (!r->placed)
		sigstop_meet(&r->sigstop, &c->ops);
	if (r->sigstop.state == SIGSTOP_TRACED)
		r->sigstop.state = SIGSTOP_FREE;
	r->born_usec = place->born_usec;
	r->ports = place->ports & c->present;
	r->job = place->job;
	r->traits = place->traits;
	r->policy = policy_in_force(c, r);
	r->placed = true;
	c->job_end = MAX(c->job_end, place->job + 1);

	waits_for = ports_assess(c, r, now_usec).waits_for;
	if (cycle_is_at_rest(cycle, now_usec))
		join_sibling(c, r, waits_for, now_usec);
	remember(c, r);
	c->dirty |= waits_for || now_usec < decide_hold_end(c, r) || is_involved(r) || r->wanted ||
		    r->sigstop.state == SIGSTOP_THEIRS || (cycle->spent_usec && !cycle->since_usec);
}

bool core_rank_remove(struct core *c, unsigned slot, uint64_t now_usec)
{
	struct core_rank *r = &c->ranks[slot];

	c->dirty |= is_involved(r);
	resume(c, r, MOVE_DROPPED, now_usec);
	if (sigstop_is_held(&r->sigstop)) {
		r->placed = r->wanted = false;
		watch_signalled(c, 1, now_usec);
		return false;
	}
	*r = (struct core_rank){ 0 };
	while (c->rank_end > 0 && !c->ranks[c->rank_end - 1].pid)
		c->rank_end--;
	return true;
}

uint64_t core_rank_prolong_glance(struct core *c, unsigned slot, pid_t pid, uint64_t now_usec)
{
	struct core_rank *r = &c->ranks[slot];

	if (r->pid != pid)
		return 0;
	if (!sigstop_is_held(&r->sigstop))
		library_clock_prolong_glance(&r->sigstop.memory.clock, now_usec);
	remember(c, r);
	c->dirty = true;
	return r->sigstop.memory.clock.glance_usec;
}

void core_hold(struct core *c, unsigned job, uint64_t until_usec)
{
	c->jobs[job].hold_until_usec = until_usec;
	c->job_end = MAX(c->job_end, job + 1);
	c->dirty = true;
}

void core_release_all(struct core *c, uint64_t now_usec)
{
	core_end_drills(c, WHOLE_NODE);
	for (unsigned i = 0; i < c->job_end; i++)
		c->jobs[i].hold_until_usec = 0;
	for (unsigned i = 0; i < c->rank_end; i++) {
		if (!c->ranks[i].pid)
			continue;
		cycle_release(&c->ranks[i].sigstop.memory.cycle, now_usec);
		remember(c, &c->ranks[i]);
	}
	resume_all(c, false, now_usec);
}

void core_shut_down(struct core *c, uint64_t now_usec)
{
	resume_all(c, true, now_usec);
	for (unsigned i = 0; i < c->job_end; i++)
		c->jobs[i].state.stopped = 0;
	c->passed_usec = now_usec;
	c->jobs_untold = true;
}

/* Called before r->on_hold and r->waits_for are brought up to date. */
static enum move reason_to_resume(const struct core *c, const struct core_rank *r)
{
	const struct cycle *cycle = &r->sigstop.memory.cycle;

	if (r->glancing)
		return MOVE_GLANCE;
	if (r->on_hold)
		return MOVE_HOLD_OVER;
	if (cycle->phase == PHASE_RUN || cycle->phase == PHASE_WAIT)
		return MOVE_RUN_PERIOD;
	if (cycle->phase == PHASE_RELEASED)
		return MOVE_RELEASED;
	if (!(r->waits_for & r->ports))
		return MOVE_DROPPED;
	return cycle->drill ? MOVE_DRILL_OVER : MOVE_ACTIVE;
}

/* Returns whether a signal was sent. */
static bool let_run(struct core *c, struct core_rank *r, uint64_t now_usec)
{
	enum move move = reason_to_resume(c, r);

	if (c->mode == MODE_OBSERVE && r->wanted && move != MOVE_DROPPED)
		tally_add(c, r, move, now_usec);
	if (r->sigstop.state == SIGSTOP_REFUSED)
		r->sigstop.state = SIGSTOP_FREE;
	return r->wanted && resume(c, r, move, now_usec);
}

static bool keep_stopped(struct core *c, struct core_rank *r, uint64_t now_usec)
{
	static const enum move moves[] = { [CAUSE_LINK] = MOVE_STOP_LINK,
					   [CAUSE_DRILL] = MOVE_STOP_DRILL,
					   [CAUSE_HOLD] = MOVE_STOP_HOLD };
	enum move move = moves[core_rank_cause(r)];
	enum sigstop_outcome outcome;

	if (c->mode == MODE_OBSERVE) {
		if (!r->wanted)
			tally_add(c, r, move, now_usec);
		return false;
	}
	outcome = sigstop_stop(&r->sigstop, &c->ops, now_usec);
	tally_outcome(c, r, outcome, move, now_usec);
	return outcome == OUTCOME_DONE;
}

static void count_toward_job(struct core *c, const struct core_rank *r)
{
	struct job_state *s = &c->jobs[r->job].state;

	if (r->waits_for) {
		enum cause cause = r->sigstop.memory.cycle.drill ? CAUSE_DRILL : CAUSE_LINK;

		s->causes |= 1 << cause;
		s->port[cause] = __builtin_ctzll(r->waits_for);
	}
	if (r->on_hold)
		s->causes |= 1 << CAUSE_HOLD;
	if (r->wanted && core_rank_counts_as_stopped(c, r))
		s->stopped |= 1 << core_rank_cause(r);
	if (r->waits_for || r->on_hold)
		s->libraries |= 1 << r->traits.library;
	s->observed = s->causes && c->mode == MODE_OBSERVE;
}

/* Returns whether a signal was sent. */
static bool act(struct core *c, struct core_rank *r, uint64_t now_usec)
{
	struct rank_memory before = r->sigstop.memory;
	struct decision d = decide(c, r, now_usec);
	bool signalled = false;

	if (memcmp(&before, &r->sigstop.memory, sizeof(before)) != 0)
		remember(c, r);
	r->glancing = d.glancing;
	if (!d.wanted)
		signalled = let_run(c, r, now_usec);
	r->waits_for = d.waits_for;
	r->on_hold = d.on_hold;
	r->in_grace = d.in_grace;
	if (d.wanted)
		signalled = keep_stopped(c, r, now_usec);
	r->wanted = d.wanted;
	r->next = d.next;
	c->pass_usec = MIN(c->pass_usec, d.wake_usec);

	/* Nothing is asked of it now, so whoever has it may let it go unwatched. */
	if (sigstop_is_theirs(&r->sigstop) && !is_involved(r))
		r->sigstop.state = SIGSTOP_FREE;
	return signalled;
}

/* For a rank that was handed over stopped. Returns whether a signal was sent. */
static bool keep_unplaced(struct core *c, struct core_rank *r, uint64_t now_usec)
{
	const struct keep *keep = &r->sigstop.memory.keep;

	r->waits_for = keep->ports & ~c->up;
	r->wanted = r->waits_for && sigstop_is_kept(&r->sigstop, now_usec);
	if (r->wanted) {
		c->pass_usec = MIN(c->pass_usec, keep->until_usec);
		return false;
	}
	r->waits_for = 0;
	return resume(c, r, MOVE_RECOVERED, now_usec);
}

static void pass(struct core *c, uint64_t now_usec)
{
	unsigned signalled = 0;

	c->dirty = c->waiting = false;
	c->passed_usec = now_usec;
	c->pass_usec = ports_expire_drills(c, now_usec);
	for (unsigned i = 0; i < c->job_end; i++)
		c->jobs[i].state = (struct job_state){ 0 };

	for (unsigned i = 0; i < c->rank_end; i++) {
		struct core_rank *r = &c->ranks[i];

		if (r->sigstop.state == SIGSTOP_GONE)
			continue;
		if (r->placed) {
			signalled += act(c, r, now_usec);
			count_toward_job(c, r);
		} else if (r->wanted) {
			signalled += keep_unplaced(c, r, now_usec);
		}
		c->waiting |= r->waits_for != 0;
	}

	c->trained = c->announced = 0;
	c->jobs_untold = true;
	if (signalled)
		watch_signalled(c, signalled, now_usec);
}

uint64_t core_step(struct core *c, uint64_t now_usec)
{
	uint64_t watch_usec;

	if (c->dirty || now_usec >= c->pass_usec)
		pass(c, now_usec);
	watch_usec = watch_step(c, now_usec);
	return c->dirty ? now_usec : MIN(c->pass_usec, watch_usec);
}
