#include "routes/compare.h"

#include "routes/formats/alloc.h"

static unsigned count_entries(const struct unicast_table *table)
{
	unsigned entries = 0;

	for (unsigned lid = 1; lid < table->size; lid++)
		entries += table->port[lid] != NO_PORT;
	return entries;
}

static bool differ(const struct unicast_table *a, const struct unicast_table *b,
		   struct difference *d)
{
	unsigned size = a->size > b->size ? a->size : b->size;

	if (a->size == b->size && (!size || !memcmp(a->port, b->port, size)))
		return false;
	for (unsigned lid = 1; lid < size; lid++) {
		unsigned before = unicast_port(a, lid), after = unicast_port(b, lid);

		if (before == after)
			continue;
		if (after == NO_PORT)
			d->lost++;
		else if (before == NO_PORT)
			d->added++;
		else
			d->changed++;
		if (!d->first_lid) {
			d->first_lid = lid;
			d->first_ports[0] = before;
			d->first_ports[1] = after;
		}
	}
	d->entries[0] = count_entries(a);
	d->entries[1] = count_entries(b);
	return d->first_lid;
}

size_t compare_tables(const struct fabric *f, const struct unicast *first,
		      const struct unicast *second, struct difference **differences)
{
	struct difference *all = NULL;
	size_t count = 0;

	for (size_t i = 0; i < f->switch_count; i++) {
		struct difference d = { .guid = f->switches[i]->guid, .node = f->switches[i] };

		if (differ(&first->tables[i], &second->tables[i], &d))
			APPEND(all, count, d);
	}
	for (size_t i = 0; i < second->stranger_count; i++)
		APPEND(all, count, (struct difference){ .guid = second->strangers[i] });
	*differences = all;
	return count;
}
