/*
 * The clocks of PSM2 and OPX, and the oracle for what they need of us: no rank runs past its limit,
 * and an OPX rank runs early in an outage. It judges ranks that have one port.
 */
#include "sim/sim.h"

#define MARGIN_USEC (10 * USEC_PER_SEC)
#define LOOK_USEC (250 * USEC_PER_MSEC) /* a library's own poll */
#define LAG_USEC USEC_PER_SEC           /* that, and how far the status page may trail sysfs */
#define GLANCE_USEC (2 * USEC_PER_SEC)

uint64_t libraries_limit_usec(const struct process *p)
{
	if (p->traits.library == LIBRARY_OPX)
		return p->traits.limit_usec;
	return p->traits.library == LIBRARY_PSM2 ? 70 * USEC_PER_SEC : USEC_NEVER;
}

enum job_policy libraries_policy(const struct process *p)
{
	return sim.timing.allowed[p->traits.policy] ? p->traits.policy : POLICY_SITE;
}

static const struct port *port_of(const struct process *p)
{
	return &sim.ports[__builtin_ctzll(p->ports)];
}

static bool is_judged(const struct process *p)
{
	return libraries_limit_usec(p) != USEC_NEVER && __builtin_popcountll(p->ports) == 1 &&
	       !kernel_is_doomed(&p->task);
}

/* Whether the site or the job has asked for what the library cannot bear, or we are blind. */
static bool is_left_to_its_fate(const struct process *p)
{
	const struct spans *s = &sim.spans;
	uint64_t safe_usec = MAX(usec_sub(libraries_limit_usec(p), MARGIN_USEC), GLANCE_USEC);

	return libraries_policy(p) == POLICY_OFF || libraries_policy(p) == POLICY_CYCLE ||
	       (s->hold_after_usec != USEC_AUTO && s->hold_after_usec > safe_usec) ||
	       s->stop_after_usec != USEC_AUTO || sim.mode == MODE_OBSERVE ||
	       sim.poll_interval_usec == USEC_NEVER || !p->is_rank || !port_of(p)->exists ||
	       p->released || sim.ledger.in_doubt;
}

static bool is_obstructed(const struct process *p)
{
	return p->suspended || p->task.freezer || p->task.tracer || p->task.refuses ||
	       p->unreadable ||
	       sim.now_usec < p->meddled_usec + sim.timing.wake_grace_usec + USEC_PER_SEC;
}

/* An outage's age passes over short spells of Active, and from a rank to a newcomer beside it. */
static bool may_be_released(const struct process *p)
{
	uint64_t outage_usec = MIN(p->library.fresh_usec ?: p->born_usec, port_of(p)->trouble_usec);

	for (unsigned i = 0; i < sim.cabled; i++)
		outage_usec = MIN(outage_usec, sim.ports[i].trouble_usec);
	return sim.now_usec - outage_usec >= sim.spans.release_after_usec;
}

static bool is_past_its_limit(const struct process *p)
{
	const struct port *port = port_of(p);

	return is_judged(p) && !p->library.forfeit && p->library.start_usec &&
	       port->state != PORT_ACTIVE &&
	       sim.now_usec - p->library.start_usec > libraries_limit_usec(p) &&
	       !may_be_released(p);
}

void libraries_check_cont(struct process *p)
{
	/* It may have dropped again since it was read. */
	if (port_of(p)->read == PORT_ACTIVE || is_left_to_its_fate(p) || is_obstructed(p))
		p->library.forfeit = true;
	if (is_past_its_limit(p))
		broken(1, p, "was sent SIGCONT past its library's limit");
}

static void run_on_active(struct process *p, uint64_t span_usec)
{
	p->library.active_usec += span_usec;
	if (p->library.active_usec >= LOOK_USEC)
		p->library.start_usec = 0;
	/* Nobody can know of an outage that came and went while the rank had no daemon. */
	p->library.forfeit |= p->library.start_usec && !p->library.witnessed;
	p->library.spell_usec = p->placed ? p->library.spell_usec + span_usec : 0;
	if (p->library.spell_usec > ACTIVE_SPELL_USEC + LOOK_USEC)
		p->library = (struct library_model){ .fresh = true, .fresh_usec = sim.now_usec };
}

static void run_on_dead(struct process *p, uint64_t span_usec)
{
	uint64_t unaided_usec = LOOK_USEC + (p->traits.library == LIBRARY_OPX ? GLANCE_USEC : 0);

	if (!p->library.start_usec) {
		p->library.start_usec = sim.now_usec - span_usec;
		p->library.active_usec = 0;
	}
	p->library.looked_usec += span_usec;
	/* Until a daemon knows it, and for OPX's first glance, it fares as it would without us. */
	p->library.forfeit |= !p->placed && sim.now_usec - p->library.start_usec + unaided_usec >
						    libraries_limit_usec(p);
	if (is_past_its_limit(p))
		broken(1, p, "runs past its library's limit");
}

/* Its first outage after a real spell of Active, with the daemon there throughout. */
static void check_glance(struct process *p)
{
	struct library_model *l = &p->library;

	l->fresh &= p->placed && !l->forfeit;
	if (!l->fresh || sim.now_usec - port_of(p)->dropped_usec < GLANCE_USEC)
		return;
	l->fresh = false;
	if (p->traits.library == LIBRARY_OPX && l->looked_usec < LAG_USEC)
		broken(1, p, "uses OPX, and was stopped before it had seen the link down");
	totals.glances += p->traits.library == LIBRARY_OPX;
}

void libraries_pass_time(struct process *p, uint64_t span_usec)
{
	bool active = port_of(p)->state == PORT_ACTIVE;
	bool runs = !p->ours && !p->suspended && !p->task.freezer;

	if (!is_judged(p) || !span_usec)
		return;
	p->library.forfeit |= is_left_to_its_fate(p) || is_obstructed(p);
	p->library.witnessed |= p->placed && port_of(p)->read != PORT_ACTIVE;
	if (!runs || !active)
		p->library.spell_usec = 0;
	if (runs && active)
		run_on_active(p, span_usec);
	else if (runs)
		run_on_dead(p, span_usec);
	if (!active)
		check_glance(p);
	p->library.forfeit |= is_left_to_its_fate(p) || is_obstructed(p);
	if (!runs && is_past_its_limit(p) && !p->library.saved) {
		p->library.saved = true;
		totals.saved++;
	}
}

void libraries_port_changed(unsigned port)
{
	foreach_process(p)
		if ((p->ports & PORTSET_OF(port)) && sim.ports[port].state == PORT_ACTIVE)
			p->library.fresh = false;
}
