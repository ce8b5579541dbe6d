#include "daemon/coverage.h"

struct tally {
	bool ports_are_missing; /* otherwise a rank with no port uses only ignored ones */
	unsigned count;
};

json_t *coverage_devices(const struct node_map *map)
{
	const struct port_table *t = map->ports;
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	json_array_extend(list, map->unmatched);
	if (t->unwatched)
		json_array_append_new(list,
				      json_sprintf("%d ports past the limit of %d are not watched",
						   t->unwatched, PORTS_MAX));
	portset_foreach(slot, ~t->watched)
		if (t->ports[slot].service == SERVICE_FAILED && t->ports[slot].uverbs_inode)
			json_array_append_new(
				list,
				json_sprintf("%s is not watched, as its device has failed or "
					     "cannot be read",
					     portname_format(name, port_table_name(t, slot))));
	return list;
}

static void count(void *data, const struct process *p)
{
	struct tally *tally = data;

	tally->count += verdict_is_unprotected(p->findings.verdict) ||
			(p->slot >= 0 && !p->findings.ports && tally->ports_are_missing);
}

unsigned coverage_ranks(const struct node_map *map, const struct snapshot *s)
{
	AUTO_JSON json_t *devices = coverage_devices(map);
	struct tally tally = { json_array_size(devices) > 0, s->unstoppable };

	discover_foreach(map->discover, count, &tally);
	return tally.count;
}
