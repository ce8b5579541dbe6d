/* The core's ports and drills, and which ranks they affect. */
#include "core/internal.h"

static void update_up(struct core *c, unsigned port)
{
	portset before = c->up;

	c->up &= ~PORTSET_OF(port);
	if (link_is_up(&c->links[port]))
		c->up |= PORTSET_OF(port) & c->present;
	c->dirty |= c->up != before;
}

void core_port_add(struct core *c, unsigned port, const struct port_memory *memory,
		   uint64_t now_usec)
{
	c->links[port] = (struct link){ 0 };
	if (memory->state <= PORT_ACTIVE && memory->active_usec <= now_usec &&
	    memory->changed_usec <= now_usec && memory->outage_usec <= now_usec)
		c->links[port].memory = *memory;
	c->present |= PORTSET_OF(port);
	update_up(c, port);
}

void core_port_remove(struct core *c, unsigned port)
{
	portset others = ~PORTSET_OF(port);

	c->present &= others;
	c->up &= others;
	c->drilled &= others;
	/* The slot may next be another device's. */
	for (unsigned i = 0; i < c->rank_end; i++) {
		c->ranks[i].ports &= others;
		c->ranks[i].sigstop.memory.keep.ports &= others;
	}
	c->dirty = true;
}

void core_port_event(struct core *c, unsigned port, bool error, uint64_t now_usec)
{
	if (!error) {
		link_active(&c->links[port], now_usec);
	} else if (link_error(&c->links[port], now_usec)) {
		c->announced |= PORTSET_OF(port);
		c->dirty = true;
	}
	update_up(c, port);
}

static void tell_port(struct core *c, unsigned port, const struct link_news *news)
{
	struct transition transition = {
		.kind = TRANSITION_PORT, .index = port, .usec = news->usec, .port = *news
	};

	c->tell(c->tell_data, &transition);
}

void core_port_read(struct core *c, unsigned port, enum port_state state, uint64_t now_usec)
{
	struct link_news news = link_read(&c->links[port], state, now_usec);

	update_up(c, port);
	if (news.from != news.to) {
		c->dirty = true;
		c->drilled &= ~PORTSET_OF(port); /* the real thing takes over */
		if (news.from != PORT_ACTIVE && (news.to == PORT_INIT || news.to == PORT_ARMED))
			c->trained |= PORTSET_OF(port);
	}
	if (news.from != news.to || news.bounces || news.stale_error)
		tell_port(c, port, &news);
}

void core_port_read_lid(struct core *c, unsigned port, uint32_t lid, uint64_t now_usec)
{
	struct link_news news = { .from = PORT_ACTIVE,
				  .to = PORT_ACTIVE,
				  .usec = now_usec,
				  .bounces = 1,
				  .new_lid = true };

	if (link_read_lid(&c->links[port], lid))
		tell_port(c, port, &news);
}

void core_drill(struct core *c, portset ports, unsigned job, uint64_t until_usec, uint64_t now_usec)
{
	portset_foreach(port, ports & c->up) {
		c->drills[port] = (struct core_drill){ now_usec, until_usec, job };
		c->drilled |= PORTSET_OF(port);
	}
	c->dirty = true;
}

portset core_end_drills(struct core *c, unsigned job)
{
	portset ended = 0;

	portset_foreach(port, c->drilled)
		if (job == WHOLE_NODE || c->drills[port].job == job)
			ended |= PORTSET_OF(port);
	c->drilled &= ~ended;
	c->dirty |= ended != 0;
	return ended;
}

uint64_t ports_expire_drills(struct core *c, uint64_t now_usec)
{
	uint64_t next_usec = USEC_NEVER;

	portset_foreach(port, c->drilled) {
		if (now_usec >= c->drills[port].until_usec)
			c->drilled &= ~PORTSET_OF(port);
		else
			next_usec = MIN(next_usec, c->drills[port].until_usec);
	}
	return next_usec;
}

bool core_in_outage(const struct core *c)
{
	portset_foreach(port, c->present & ~c->up)
		if (c->links[port].memory.active_usec)
			return true;
	return c->waiting;
}

static void assess_outage(const struct core *c, const struct core_rank *r, struct exposure *e,
			  uint64_t now_usec)
{
	portset down = r->ports & ~c->up;
	uint64_t last_usec = 0;

	portset_foreach(port, down) {
		const struct link *l = &c->links[port];
		uint64_t outage_usec = link_outage_usec(l, now_usec);

		if (!l->memory.active_usec)
			continue;
		last_usec = MAX(last_usec, outage_usec);
		if (l->memory.active_usec < r->born_usec)
			continue;
		e->error_usec =
			MIN(e->waits_for ? e->error_usec : USEC_NEVER, link_error_due_usec(l));
		e->waits_for |= PORTSET_OF(port);
		e->outage_usec = MIN(e->outage_usec, outage_usec);
		if (!l->suspect)
			e->down_usec = MIN(e->down_usec ?: USEC_NEVER, l->memory.active_usec);
	}
	/*
	 * It never had a port. Its outage began when the last of them went, if any was ever up, and
	 * it may have seen them down all its life.
	 */
	if (!e->waits_for && down && down == r->ports) {
		e->waits_for = down;
		e->outage_usec = last_usec ?: now_usec;
		e->down_usec = MAX(MIN(r->born_usec, now_usec), 1);
	}
	e->trained = e->waits_for & c->trained;
	e->late_error = e->waits_for & c->announced;
}

static void assess_drills(const struct core *c, const struct core_rank *r, struct exposure *e)
{
	portset_foreach(port, r->ports & c->drilled) {
		const struct core_drill *drill = &c->drills[port];

		if (drill->job != WHOLE_NODE && drill->job != r->job)
			continue;
		e->waits_for |= PORTSET_OF(port);
		e->drill = true;
		e->outage_usec = MIN(e->outage_usec, drill->from_usec);
		e->drill_end_usec = MAX(e->drill_end_usec, drill->until_usec);
	}
}

struct exposure ports_assess(const struct core *c, const struct core_rank *r, uint64_t now_usec)
{
	struct exposure e = { .outage_usec = now_usec };

	assess_outage(c, r, &e, now_usec);
	if (!e.waits_for)
		assess_drills(c, r, &e);
	return e;
}
