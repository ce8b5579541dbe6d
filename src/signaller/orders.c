/* Carries out the main thread's orders. */
#include <string.h>

#include "signaller/internal.h"

static void listen_to(struct signaller *s, const struct order *o)
{
	s->devices[o->slot].context = o->device;
	s->devices[o->slot].ports = o->ports;
	s->listening &= ~PORTSET_OF(o->slot);
	if (!o->device)
		return;
	s->listening |= PORTSET_OF(o->slot);
	/* Events from before the open are not replayed. */
	links_drain(s, o->slot);
	links_read(s, o->ports, o->ports);
}

static void count_ranks(struct signaller *s, struct job_ranks *jobs)
{
	const struct core *core = &s->core;

	s->used = 0;
	memset(jobs, 0, core->job_end * sizeof(*jobs));
	for (const struct core_rank *r = core->ranks; r < core->ranks + core->rank_end; r++) {
		if (!r->placed)
			continue;
		jobs[r->job].count++;
		jobs[r->job].ports |= r->ports;
		s->used |= r->ports;
	}
}

static void change_ranks(struct signaller *s, const struct order_ranks *o)
{
	portset wanted = 0;
	uint64_t now_usec;

	for (size_t i = 0; i < o->count; i++)
		wanted |= o->changes[i].place.ports;
	/* Nothing has been listening to a port that no rank used, so its state may be old. */
	links_read(s, wanted & ~s->used, 0);

	now_usec = clock_now_usec();
	for (struct rank_change *c = o->changes; c < o->changes + o->count; c++) {
		if (c->kind == RANK_ADD)
			ranks_enter(&s->ranks, c->slot, c->place.pid, c->start_ticks, c->handle);
		if (c->kind != RANK_REMOVE)
			core_rank_place(&s->core, c->slot, &c->place, now_usec);
		else if (core_rank_remove(&s->core, c->slot, now_usec))
			ranks_erase(&s->ranks, c->slot);
		else
			c->kind = RANK_KEPT;
	}
	count_ranks(s, o->jobs);
}

static unsigned count_held(const struct core *core)
{
	unsigned held = 0;

	for (unsigned i = 0; i < core->rank_end; i++)
		held += sigstop_is_held(&core->ranks[i].sigstop);
	return held;
}

static struct order_result release(struct core *core, const struct order *o, uint64_t now_usec)
{
	struct order_result result = { 0 };
	unsigned held = count_held(core);

	if (o->kind == ORDER_RESUME_ALL) {
		core_release_all(core, now_usec);
	} else {
		core_hold(core, o->job, 0);
		result.drills_ended = core_end_drills(core, o->job);
		core_step(core, now_usec);
	}
	result.resumed = held - MIN(held, count_held(core));
	return result;
}

static void copy(const struct core *core, struct snapshot *out, uint64_t now_usec)
{
	out->usec = now_usec;
	out->mode = core->mode;
	out->present = core->present;
	out->drilled = core->drilled;
	memcpy(out->drills, core->drills, sizeof(out->drills));
	portset_foreach(slot, core->present)
		out->ports[slot] = core->links[slot].memory;

	for (const struct core_rank *r = core->ranks; r < core->ranks + core->rank_end; r++) {
		out->known += r->placed;
		out->stopped += core_rank_is_stopped(r);
		out->unstoppable +=
			r->sigstop.state == SIGSTOP_LATE || r->sigstop.state == SIGSTOP_REFUSED;
		out->counted[core_rank_cause(r)] +=
			r->wanted && core_rank_counts_as_stopped(core, r);
		portset_foreach(slot, r->placed ? r->ports : 0)
			out->on_port[slot]++;
	}
	out->rank_end = MIN(out->rank_end, core->rank_end);
	memcpy(out->ranks, core->ranks, out->rank_end * sizeof(*out->ranks));
}

struct order_result orders_carry_out(struct signaller *s, const struct order *o)
{
	const struct ledger_file *ledger = s->ranks.ledger;
	uint64_t now_usec = clock_now_usec();
	struct order_result result = { 0 };
	struct core *core = &s->core;

	switch (o->kind) {
	case ORDER_NOTHING:
		break;
	case ORDER_CONFIGURE:
		core_configure(core, o->settings.timing, o->settings.mode, now_usec);
		s->poll_interval_usec = o->settings.poll_interval_usec;
		s->configured = true;
		break;
	case ORDER_ADD_PORT:
		s->ports[o->slot] = o->port;
		core_port_add(core, o->slot, &ledger->ports[o->slot].memory, now_usec);
		links_read(s, PORTSET_OF(o->slot), PORTSET_OF(o->slot));
		break;
	case ORDER_REMOVE_PORT:
		core_port_remove(core, o->slot);
		s->unreadable &= ~PORTSET_OF(o->slot);
		s->failed &= ~PORTSET_OF(o->slot);
		break;
	case ORDER_LISTEN:
		listen_to(s, o);
		break;
	case ORDER_TAKE_TROUBLE:
		result = (struct order_result){ .unreadable = s->unreadable, .failed = s->failed };
		s->unreadable = s->failed = 0;
		break;
	case ORDER_ADOPT:
		core_rank_adopt(core, o->slot, ledger->ranks[o->slot].pid,
				&ledger->ranks[o->slot].memory, ledger->ranks[o->slot].held,
				now_usec);
		break;
	case ORDER_CHANGE_RANKS:
		change_ranks(s, &o->ranks);
		result.used = s->used;
		break;
	case ORDER_PROLONG_GLANCE:
		result.glance_usec = core_rank_prolong_glance(core, o->slot, o->pid, now_usec);
		break;
	case ORDER_HOLD:
		core_hold(core, o->job, o->until_usec);
		break;
	case ORDER_DRILL:
		core_drill(core, o->ports, o->job, o->until_usec, now_usec);
		break;
	case ORDER_RELEASE:
	case ORDER_RESUME_ALL:
		return release(core, o, now_usec);
	case ORDER_SNAPSHOT:
		copy(core, o->snapshot, now_usec);
		break;
	case ORDER_SHUT_DOWN:
		core_shut_down(core, now_usec);
		s->listening = 0;
		s->shut_down = true;
		break;
	}
	return result;
}
