#include "ports/counters.h"

#include <stdlib.h>

struct reading {
	struct work work;
	struct counters *counters;
	unsigned slot;
	struct portname name;
	int64_t downed;
	struct sysfs_link link;
};

static void run_read(struct work *work)
{
	struct reading *r = (struct reading *)work;

	r->downed = sysfs_link_downed(&r->name);
	r->link = sysfs_read_link(&r->name);
}

static void end_read(struct work *work)
{
	struct reading *r = (struct reading *)work;
	struct counters *c = r->counters;
	portset port = PORTSET_OF(r->slot);

	c->on_read(c->data, r->slot, r->downed, &r->link);
	free(r);
	c->reading &= ~port;
	counters_read(c, c->again & port);
}

void counters_read(struct counters *c, portset ports)
{
	ports &= c->table->watched;
	c->again = (c->again & ~ports) | (c->reading & ports);
	portset_foreach(slot, ports & ~c->reading) {
		struct reading *r = malloc(sizeof(*r));

		if (!r)
			return;
		*r = (struct reading){ { .run = run_read, .done = end_read },
				       c,
				       slot,
				       .name = *port_table_name(c->table, slot) };
		c->reading |= PORTSET_OF(slot);
		c->disturbed &= ~PORTSET_OF(slot);
		workers_submit(c->table->workers, &r->work);
	}
}
