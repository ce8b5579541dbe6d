/* Whether one rank should be stopped now, and what happens to it next. It sends no signal. */
#include "core/internal.h"

/* What is known of the rank at this step. */
struct circumstances {
	struct exposure ports;
	struct plan plan;
	uint64_t clock_usec; /* what its plan's spans are counted from */
	uint64_t hold_usec;  /* when the operator's hold ends; 0: there is none */
};

uint64_t decide_hold_end(const struct core *c, const struct core_rank *r)
{
	return MAX(c->jobs[WHOLE_NODE].hold_until_usec, c->jobs[r->job].hold_until_usec);
}

static void step_clock(struct core_rank *r, struct circumstances *s, uint64_t now_usec)
{
	struct rank_memory *m = &r->sigstop.memory;
	bool stopped = sigstop_is_held(&r->sigstop) || r->sigstop.state == SIGSTOP_THEIRS;
	struct clock_input in = { .down_usec = s->ports.down_usec,
				  .running_usec = stopped ? USEC_NEVER : m->resumed_usec,
				  .late_error = s->ports.late_error };

	library_clock_step(&m->clock, &s->plan, &in, now_usec);
	/* An error that has yet to be confirmed starts no clock. */
	s->clock_usec = s->ports.drill ? s->ports.outage_usec : (m->clock.start_usec ?: now_usec);
}

/* Nothing but Active or release_after ends such a stop: not a hold's end, nor new settings. */
static bool must_not_run(const struct core_rank *r, const struct circumstances *s,
			 uint64_t now_usec)
{
	return sigstop_is_kept(&r->sigstop, now_usec) && s->ports.down_usec &&
	       now_usec >= usec_add(s->clock_usec, s->plan.safe_usec);
}

static struct cycle_input input_for_cycle(const struct core_rank *r, const struct circumstances *s,
					  uint64_t now_usec)
{
	const struct library_clock *clock = &r->sigstop.memory.clock;
	struct cycle_input in = {
		.affected = s->ports.waits_for,
		.trained = s->ports.trained,
		.drill = s->ports.drill,
		.outage_usec = s->ports.outage_usec,
		.stop_usec = usec_add(s->clock_usec, s->plan.stop_after_usec),
		.hold_usec = usec_add(s->clock_usec, s->plan.hold_after_usec),
	};

	if (must_not_run(r, s, now_usec))
		in.stop_usec = in.hold_usec = s->clock_usec;
	else if (s->plan.glances_first)
		in.stop_usec =
			MAX(in.stop_usec, s->ports.down_usec ? clock->glance_usec : USEC_NEVER);
	else if (s->plan.awaits_error)
		in.stop_usec = MAX(in.stop_usec, MIN(s->ports.error_usec, in.hold_usec));
	return in;
}

static struct keep terms_of_keep(const struct core_rank *r, const struct circumstances *s,
				 const struct cycle_input *in, uint64_t now_usec)
{
	uint64_t unsafe_usec = usec_add(s->clock_usec, s->plan.safe_usec);
	uint64_t release_usec = cycle_release_usec(&r->sigstop.memory.cycle, &s->plan);

	if (!s->ports.down_usec)
		return (struct keep){ 0 };
	return (struct keep){
		.from_usec = s->hold_usec ? unsafe_usec : MAX(unsafe_usec, in->hold_usec),
		.until_usec = now_usec < release_usec ? release_usec : s->hold_usec,
		.ports = s->ports.waits_for,
	};
}

/*
 * wake_grace must not cost a job its life. It is left whole only for a rank that was told to end,
 * or that someone resumed when it was already too late: Slurm sends SIGCONT before its SIGTERM.
 */
static uint64_t grace_end(const struct core *c, const struct core_rank *r,
			  const struct circumstances *s)
{
	const struct rank_memory *m = &r->sigstop.memory;
	uint64_t end_usec = m->woken_usec ? usec_add(m->woken_usec, c->timing.wake_grace_usec) : 0;
	uint64_t cut_usec = m->keep.from_usec;

	if (m->woken_usec >= cut_usec)
		cut_usec = usec_add(cut_usec, (s->plan.limit_usec - s->plan.safe_usec) / 2);
	if (m->ending || m->woken_usec >= cut_usec || cut_usec >= m->keep.until_usec)
		return end_usec;
	return MIN(end_usec, cut_usec);
}

static struct next sooner(struct next next, enum action action, uint64_t usec)
{
	return usec < next.usec ? (struct next){ action, usec } : next;
}

struct decision decide(const struct core *c, struct core_rank *r, uint64_t now_usec)
{
	struct rank_memory *m = &r->sigstop.memory;
	struct circumstances s = { .ports = ports_assess(c, r, now_usec) };
	struct decision d = { .waits_for = s.ports.waits_for };
	struct cycle_input in;
	uint64_t grace_usec;

	d.on_hold = now_usec < decide_hold_end(c, r);
	s.hold_usec = d.on_hold ? decide_hold_end(c, r) : 0;
	s.plan = library_plan(&c->timing, &r->traits, s.ports.drill);
	step_clock(r, &s, now_usec);
	in = input_for_cycle(r, &s, now_usec);
	d.wake_usec = cycle_step(&m->cycle, &s.plan, &in, now_usec);
	m->keep = terms_of_keep(r, &s, &in, now_usec);
	grace_usec = grace_end(c, r, &s);

	d.glancing = d.on_hold && now_usec < m->clock.glance_usec;
	d.in_grace = now_usec < grace_usec && (d.on_hold || d.waits_for);
	d.wanted = (d.on_hold ? !d.glancing : m->cycle.phase == PHASE_STOP) && !d.in_grace;

	if (d.in_grace)
		d.next = (struct next){ ACTION_GRACE_ENDS, grace_usec };
	else if (d.on_hold)
		d.next = (struct next){ ACTION_STOP,
					d.glancing ? m->clock.glance_usec : USEC_NEVER };
	else
		d.next = cycle_next(&m->cycle, &s.plan, &in, now_usec);
	if (d.on_hold)
		d.next = sooner(d.next, ACTION_HOLD_ENDS, s.hold_usec);
	else if (s.ports.drill)
		d.next = sooner(d.next, ACTION_DRILL_ENDS, s.ports.drill_end_usec);
	d.wake_usec = MIN(d.wake_usec, d.next.usec);
	return d;
}
