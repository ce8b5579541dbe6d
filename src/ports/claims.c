#include "ports/claims.h"

static enum claim claim_of(const struct port_table *t, const struct candidate *c, bool crowded)
{
	if (settings_lists_port(t->ignore, &c->port->name))
		return CLAIM_IGNORED;
	if (c->slot >= 0 && (t->used & PORTSET_OF(c->slot)))
		return CLAIM_IN_USE;
	if (c->port->driver != DRIVER_OTHER)
		return CLAIM_PSM_ADAPTER;
	if (!c->port->is_virtual)
		return CLAIM_PHYSICAL;
	/* Reading the state may ask the firmware, so it is done only if it matters. */
	return !crowded || sysfs_port_state(&c->port->name) == PORT_ACTIVE ? CLAIM_ACTIVE_FUNCTION
									   : CLAIM_IDLE_FUNCTION;
}

static void choose(struct candidate *all, int count, enum claim claim, bool with_slot, int *room)
{
	for (struct candidate *c = all; c < all + count; c++)
		if (*room > 0 && c->claim == claim && (c->slot >= 0) == with_slot) {
			c->chosen = true;
			--*room;
		}
}

void claims_settle(const struct port_table *t, struct candidate *all, int count)
{
	int room = PORTS_MAX;

	for (int i = 0; i < count; i++)
		all[i].claim = claim_of(t, &all[i], count > PORTS_MAX);
	for (enum claim claim = 0; claim != CLAIM_IGNORED; claim++) {
		choose(all, count, claim, true, &room);
		choose(all, count, claim, false, &room);
	}
}
