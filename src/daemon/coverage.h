/* What the daemon cannot protect: promise 12. */
#pragma once

#include "daemon/node-map.h"
#include "signaller/snapshot.h"

/* A new array, with a sentence for each device or set of ports. */
json_t *coverage_devices(const struct node_map *map);

/* Counts the PSM processes that an outage would not stop, or that one has failed to stop. */
unsigned coverage_ranks(const struct node_map *map, const struct snapshot *s);
