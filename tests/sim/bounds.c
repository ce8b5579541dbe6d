/* Judges who is stopped after each turn, and for how long as time passes. */
#include "sim/sim.h"

/* For the time that a turn takes, and for a late timer. */
#define SLACK_USEC (2 * USEC_PER_MSEC)
#define OUTAGE_POLL_USEC (250 * USEC_PER_MSEC)
#define STALE_ERROR_USEC (59 * USEC_PER_SEC)

/* A drop is dated only as well as the port is read, so some ranks may or may not be affected. */
static bool is_affected(const struct process *p, bool surely)
{
	bool any_active = false;

	portset_foreach(i, p->placed_ports) {
		const struct port *port = &sim.ports[i];

		if (port->read == PORT_ACTIVE)
			any_active = true;
		else if ((surely ? port->surely_active_usec : port->maybe_active_usec) >=
			 p->born_usec)
			return true;
	}
	return p->placed_ports && !any_active;
}

static bool is_on_hold(const struct process *p, uint64_t usec)
{
	return usec < MAX(sim.ledger.holds[0], sim.ledger.holds[p->job]);
}

static bool is_drilled(const struct process *p, uint64_t usec)
{
	portset_foreach(i, p->placed_ports)
		if (usec < sim.ports[i].drill_usec &&
		    (!sim.ports[i].drill_job || sim.ports[i].drill_job == p->job))
			return true;
	return false;
}

static bool is_ordered_stopped(const struct process *p)
{
	return is_on_hold(p, sim.now_usec - SLACK_USEC) || is_drilled(p, sim.now_usec - SLACK_USEC);
}

/* Whether its library may have it stay stopped with no daemon, or before it is known again. */
static bool may_be_kept(const struct process *p)
{
	return libraries_limit_usec(p) != USEC_NEVER;
}

static bool may_stay_stopped(const struct process *p)
{
	return may_be_kept(p) || libraries_policy(p) == POLICY_HOLD ||
	       sim.spans.hold_after_usec < USEC_AUTO;
}

static bool may_be_left_running(const struct process *p)
{
	return p->traits.library == LIBRARY_OPX || libraries_policy(p) == POLICY_OFF ||
	       sim.spans.stop_after_usec != USEC_AUTO || sim.spans.release_after_usec != USEC_NEVER;
}

/* Two seconds to see the link down, and one more if it comes back meanwhile. */
static bool may_be_glancing(const struct process *p)
{
	uint64_t alarm_usec = p->placed_usec;

	portset_foreach(i, p->placed_ports)
		alarm_usec = MAX(alarm_usec, sim.ports[i].alarm_usec);
	return p->traits.library == LIBRARY_OPX &&
	       sim.now_usec < alarm_usec + 3 * USEC_PER_SEC + SLACK_USEC;
}

static bool is_stopped_by_us(const struct process *p)
{
	return p->ours && !is_theirs(p) && !kernel_is_doomed(&p->task);
}

/* After a refusal, the core is allowed promise 3's second to try again. */
static bool is_beyond_reach(const struct process *p)
{
	return p->task.refuses || sim.now_usec < p->refused_usec + USEC_PER_SEC;
}

void bounds_check_stop(struct process *p)
{
	portset erring = 0, believed = 0;

	if (sim.mode == MODE_OBSERVE)
		broken(2, p, "was stopped in observe mode");
	p->slack_usec += SLACK_USEC;
	p->running_usec = p->spared_usec = 0;
	if (is_on_hold(p, sim.now_usec - SLACK_USEC))
		p->stopped_usec = 0;
	if (libraries_policy(p) == POLICY_OFF && !is_on_hold(p, sim.now_usec - SLACK_USEC))
		broken(2, p, "was stopped, though its job had asked to be left alone");
	if (is_affected(p, false) || is_ordered_stopped(p))
		return;

	portset_foreach(i, p->placed_ports) {
		const struct port *port = &sim.ports[i];

		erring |= port->erring ? PORTSET_OF(i) : 0;
		if (!port->futile_usec || sim.now_usec > port->futile_usec + STALE_ERROR_USEC)
			believed |= erring & PORTSET_OF(i);
	}
	if (!erring)
		broken(2, p, "was stopped with nothing wrong on its ports");
	if (!believed)
		broken(5, p, "was stopped by one stale error after another");
	if (__builtin_popcountll(erring) == 1)
		sim.ports[__builtin_ctzll(erring)].stopped_ranks = true;
}

void bounds_note_clear(void)
{
	foreach_process(p)
		if (p->placed && !p->clear_usec && !is_affected(p, true))
			p->clear_usec = sim.now_usec;
}

void bounds_port_read(unsigned i, enum port_state state)
{
	struct port *port = &sim.ports[i];
	bool changed = state != port->read;

	if (port->stopped_ranks && state == PORT_ACTIVE)
		port->futile_usec = sim.now_usec;
	port->erring = port->stopped_ranks = false;
	port->read = state;
	if (!changed)
		return;
	port->alarm_usec = sim.now_usec;
	port->drill_usec = 0;
	bounds_note_clear();
}

void bounds_forget(struct process *p)
{
	p->library.forfeit = true;
	p->stopped_usec = p->spared_usec = p->outage_usec = p->grace_usec = 0;
}

/* Anything that entitles a rank to run, or keeps the core from stopping it, for a while. */
static bool is_excused(const struct process *p)
{
	return !p->placed || p->released || sim.mode == MODE_OBSERVE || p->was_traced ||
	       p->refused_usec || p->resumed_usec || kernel_is_doomed(&p->task) ||
	       sim.now_usec < p->disturbed_usec + sim.timing.wake_grace_usec + USEC_PER_SEC;
}

static void count_stopped(struct process *p, uint64_t span_usec)
{
	bool all_active = true;

	if (is_on_hold(p, sim.now_usec - span_usec - SLACK_USEC) || is_beyond_reach(p) ||
	    may_stay_stopped(p))
		p->stopped_usec = p->slack_usec = 0;
	else if ((p->stopped_usec += span_usec) >
		 2 * sim.spans.interval_usec + p->slack_usec + SLACK_USEC)
		broken(4, p, "was stopped for over two intervals without a full run period");

	if (!kernel_is_pending(&p->task, SIGTERM) || p->unreadable || is_beyond_reach(p))
		p->ignored_usec = 0;
	else if ((p->ignored_usec += span_usec) > USEC_PER_SEC)
		broken(3, p, "stayed stopped for over a second with SIGTERM pending");

	portset_foreach(i, p->placed_ports)
		all_active &= sim.ports[i].state == PORT_ACTIVE;
	if (!all_active || !p->placed || is_ordered_stopped(p) || is_beyond_reach(p))
		p->healthy_usec = 0;
	else if ((p->healthy_usec += span_usec) > OUTAGE_POLL_USEC + SLACK_USEC &&
		 p->healthy_usec > span_usec)
		broken(5, p, "stayed stopped for over a poll on ports that are Active");
}

/* With no daemon, the keeper owes it a resume at Active, at release_after, and for SIGTERM. */
static void count_kept(struct process *p, uint64_t span_usec)
{
	bool all_active = true,
	     overdue = p->outage_usec && !p->clear_usec &&
		       !is_on_hold(p, sim.now_usec - span_usec) &&
		       sim.now_usec - span_usec - p->outage_usec > sim.spans.release_after_usec;

	portset_foreach(i, p->ports)
		all_active &= sim.ports[i].state == PORT_ACTIVE || !sim.ports[i].exists;
	if (is_beyond_reach(p) ||
	    !(all_active || overdue || (kernel_is_pending(&p->task, SIGTERM) && !p->unreadable)))
		p->owed_usec = 0;
	else if ((p->owed_usec += span_usec) > USEC_PER_SEC)
		broken(1, p, "is left stopped by the keeper");
}

static void count_running(struct process *p, uint64_t span_usec)
{
	p->ignored_usec = p->healthy_usec = p->owed_usec = 0;
	p->running_usec += span_usec;
	if (p->running_usec + SLACK_USEC >= sim.spans.run_interval_usec ||
	    is_on_hold(p, sim.now_usec - span_usec - SLACK_USEC))
		p->stopped_usec = p->slack_usec = 0;

	if (kernel_read_threads(&p->task) == THREADS_WAITING || (p->task.tracer && may_be_kept(p)))
		p->unseen_usec = 0;
	else if (p->resumed_usec && is_held(p) && sim.alive && !p->suspended && !p->unreadable &&
		 !is_beyond_reach(p) && !kernel_is_doomed(&p->task) &&
		 (p->unseen_usec += span_usec) > USEC_PER_SEC)
		broken(3, p, "was resumed by someone else, and a second later we still hold it");

	if (is_excused(p) || !is_affected(p, true) || may_be_left_running(p))
		p->spared_usec = 0;
	else if ((p->spared_usec += span_usec) > sim.spans.run_interval_usec + 2 * SLACK_USEC)
		broken(5, p, "ran on a dead port for longer than a run period");
}

/* Called once the clock has moved. */
void bounds_pass_time(void)
{
	uint64_t span_usec = sim.now_usec - sim.judged_usec;

	sim.judged_usec = sim.now_usec;
	foreach_process(p) {
		if (p->task.refuses)
			p->refused_usec = sim.now_usec;
		p->was_traced |= p->task.tracer;
		if (p->suspended || p->task.freezer || p->unreadable ||
		    kernel_read_threads(&p->task) == THREADS_WAITING)
			p->disturbed_usec = sim.now_usec;
		libraries_pass_time(p, span_usec);
		if (!is_stopped_by_us(p))
			count_running(p, span_usec);
		else if (sim.alive && !sim.ledger.in_doubt)
			count_stopped(p, span_usec);
		else if (sim.keeping && !sim.ledger.in_doubt)
			count_kept(p, span_usec);
	}
}

/* The least that the age of its outage can be, for a rank that is surely affected. */
static uint64_t outage_age_usec(struct process *p)
{
	if (!p->outage_usec ||
	    (p->clear_usec && sim.now_usec - p->clear_usec + SLACK_USEC >= USEC_PER_SEC))
		p->outage_usec = sim.now_usec;
	p->clear_usec = 0;
	return sim.now_usec - p->outage_usec;
}

static void check_process(struct process *p)
{
	uint64_t age_usec = p->placed && is_affected(p, true) ? outage_age_usec(p) : 0;

	/* A drill has an age of its own. */
	if (is_drilled(p, sim.now_usec - SLACK_USEC))
		p->outage_usec = 0;
	if (is_on_hold(p, sim.now_usec) && !p->ours && !is_excused(p) && !may_be_glancing(p))
		broken(1, p, "runs, though the operator's hold should have been taken up");
	if (!is_stopped_by_us(p) || is_beyond_reach(p) || sim.ledger.in_doubt)
		return;
	if (is_held(p) && !p->placed && may_be_kept(p) && sim.mode == MODE_ENFORCE)
		return;
	if (!is_held(p) || !p->placed || sim.mode == MODE_OBSERVE)
		broken(1, p, "is left stopped, and is no longer ours to stop");
	if (is_ordered_stopped(p))
		return;
	if (!is_affected(p, false))
		broken(5, p, "is left stopped, though its ports read Active");
	if (age_usec > usec_add(sim.spans.release_after_usec, SLACK_USEC))
		broken(4, p, "is stopped past release_after");
}

void bounds_check_turn(void)
{
	foreach_process(p)
		check_process(p);
}

void bounds_check_all_resumed(bool but_the_kept)
{
	foreach_process(p)
		if (is_stopped_by_us(p) && !is_beyond_reach(p) && !sim.ledger.in_doubt &&
		    !(but_the_kept && may_be_kept(p)))
			broken(1, p, "is left stopped after all were to be resumed");
}
