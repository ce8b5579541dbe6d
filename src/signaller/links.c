/* Tells the core of the ports' events and states, and decides when to poll them. */
#include "ports/sysfs.h"
#include "ports/verbs.h"
#include "signaller/internal.h"

#define OUTAGE_POLL_USEC (250 * USEC_PER_MSEC)
#define DRAIN_MAX 100000 /* a device that never stops talking must not hold up the timers */

static void give_up(struct signaller *s, portset ports, portset *because)
{
	portset_foreach(slot, ports & s->core.present)
		core_port_remove(&s->core, slot);
	*because |= ports;
	s->trouble_untold = true;
}

void links_fail_device(struct signaller *s, unsigned device)
{
	s->listening &= ~PORTSET_OF(device);
	give_up(s, s->devices[device].ports, &s->failed);
}

void links_drain(struct signaller *s, unsigned device)
{
	portset ports = s->devices[device].ports & s->core.present;
	uint64_t now_usec = clock_now_usec();
	struct verbs_event event;

	for (int n = 0; n < DRAIN_MAX && verbs_next_event(s->devices[device].context, &event);
	     n++) {
		if (event.kind == VERBS_FATAL) {
			links_fail_device(s, device);
			return;
		}
		portset_foreach(slot, event.kind == VERBS_OTHER ? 0 : ports)
			if (s->ports[slot].number == event.port)
				core_port_event(&s->core, slot, event.kind == VERBS_PORT_ERROR,
						now_usec);
	}
}

/* Acts on each port before it reads the next, since some drivers ask their firmware. */
void links_read(struct signaller *s, portset ports, portset prompted)
{
	portset_foreach(slot, ports & s->core.present) {
		struct port_memory *memory = &s->core.links[slot].memory;
		int state = sysfs_read_state(s->ports[slot].state_fd);
		bool news = (uint32_t)state != memory->state || (prompted & PORTSET_OF(slot));
		int64_t lid;

		if (state < 0) {
			give_up(s, PORTSET_OF(slot), &s->unreadable);
			continue;
		}
		core_port_read(&s->core, slot, state, clock_now_usec());
		if (s->core.dirty)
			core_step(&s->core, clock_now_usec());
		/* A RoCE port has no LID, and is not asked for it at every poll. */
		if (state == PORT_ACTIVE && (news || memory->lid) &&
		    (lid = sysfs_read_lid(s->ports[slot].lid_fd)) > 0)
			core_port_read_lid(&s->core, slot, (uint32_t)lid, clock_now_usec());
		ledger_record_port(s->ranks.ledger, slot, memory);
	}
}

/* Whether ranks use a port whose events we do not get. */
static bool is_deaf(const struct signaller *s)
{
	portset unheard = s->used & s->core.present;

	portset_foreach(device, s->listening)
		unheard &= ~s->devices[device].ports;
	return unheard != 0;
}

/* A sick adapter that no rank uses must not come between stopped ranks and their SIGCONT. */
portset links_to_poll(const struct signaller *s)
{
	portset ports = s->core.present;

	portset_foreach(slot, s->core.waiting ? ports & ~s->used : 0)
		if (s->ports[slot].may_stall)
			ports &= ~PORTSET_OF(slot);
	return ports;
}

/* At the same wall-clock instants on every node, so that a job's ranks lose the same moments. */
void links_schedule_poll(struct signaller *s, bool polled)
{
	uint64_t period_usec = s->core.present ? s->poll_interval_usec : USEC_NEVER, wait_usec;

	if (core_in_outage(&s->core) || is_deaf(s))
		period_usec = MIN(period_usec, OUTAGE_POLL_USEC);
	if (!polled && period_usec == s->poll_period_usec)
		return;
	s->poll_period_usec = s->poll_usec = period_usec;
	if (period_usec == USEC_NEVER)
		return;

	wait_usec = period_usec - clock_read_usec(CLOCK_REALTIME) % period_usec;
	if (polled && wait_usec < period_usec / 100) /* woken a hair early for this same instant */
		wait_usec += period_usec;
	s->poll_usec = clock_now_usec() + wait_usec;
}
