/* What the main thread has the guard do to its ports, devices and settings. */
#include "daemon/guard-internal.h"

/* The arguments of the calls below. */
struct order {
	struct guard *g;
	unsigned slot;
	const struct guard_port *port;
	struct ibv_context *device;
	portset ports, failed;
	const struct settings *settings;
	enum mode mode;
};

static void adopt(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;
	struct ledger_rank entry = ranks->ledger->ranks[o->slot];

	core_rank_adopt(core, o->slot, entry.pid, &entry.memory, entry.held, now_usec);
}

int guard_pin(struct guard *g, unsigned slot)
{
	return ranks_inherit(&g->ranks, slot);
}

void guard_adopt(struct guard *g, unsigned slot)
{
	guard_call(g, 0, adopt, &(struct order){ .slot = slot });
}

static void configure(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	core_configure(core, &o->settings->timing, o->mode, now_usec);
	o->g->configured = true;
	o->g->poll_interval_usec = o->settings->poll_interval_usec;
}

void guard_configure(struct guard *g, const struct settings *s, enum mode mode)
{
	guard_call(g, 0, configure, &(struct order){ g, .settings = s, .mode = mode });
}

static void add_port(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	o->g->ports[o->slot] = *o->port;
	core_port_add(core, o->slot, &ranks->ledger->ports[o->slot].memory, now_usec);
	guard_read_ports(o->g, PORTSET_OF(o->slot), PORTSET_OF(o->slot));
}

void guard_add_port(struct guard *g, unsigned slot, const struct guard_port *port)
{
	guard_call(g, 0, add_port, &(struct order){ g, slot, .port = port });
}

static void remove_port(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	core_port_remove(core, o->slot);
	o->g->unreadable &= ~PORTSET_OF(o->slot);
	o->g->failed &= ~PORTSET_OF(o->slot);
}

void guard_remove_port(struct guard *g, unsigned slot)
{
	guard_call(g, 0, remove_port, &(struct order){ g, .slot = slot });
}

static void listen_to(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;
	struct guard *g = o->g;

	g->devices[o->slot].context = o->device;
	g->devices[o->slot].ports = o->ports;
	g->listening &= ~PORTSET_OF(o->slot);
	if (!o->device)
		return;
	g->listening |= PORTSET_OF(o->slot);
	/* Events from before the open are not replayed. */
	guard_drain(g, o->slot);
	guard_read_ports(g, o->ports, o->ports);
}

void guard_listen(struct guard *g, unsigned slot, struct ibv_context *device, portset ports)
{
	guard_call(g, 0, listen_to, &(struct order){ g, slot, .device = device, .ports = ports });
}

static void use_ports(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	const struct order *o = data;

	o->g->used = o->ports;
}

void guard_use_ports(struct guard *g, portset ports)
{
	guard_call(g, 0, use_ports, &(struct order){ g, .ports = ports });
}

static void take_trouble(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct order *o = data;

	o->ports = o->g->unreadable;
	o->failed = o->g->failed;
	o->g->unreadable = o->g->failed = 0;
}

void guard_take_trouble(struct guard *g, portset *unreadable, portset *failed)
{
	struct order order = { .g = g };

	guard_call(g, 0, take_trouble, &order);
	*unreadable = order.ports;
	*failed = order.failed;
}

static void shut_down(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct guard *g = data;

	core_shut_down(core, now_usec);
	g->listening = 0;
	g->shut_down = true;
}

void guard_shut_down(struct guard *g)
{
	guard_call(g, 0, shut_down, g);
}
