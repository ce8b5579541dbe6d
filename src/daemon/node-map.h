/* Works out which ports each device file stands for, and gives discovery its rules. */
#pragma once

#include "common/json.h"
#include "discover/discover.h"
#include "ports/port-table.h"
#include "runtime/reload.h"

struct node_map {
	const struct port_table *ports;
	struct discover *discover;
	struct edition_rules *rules;
	json_t *unmatched; /* a sentence for each file that matches no device */
	bool outdated;     /* the core has forgotten a port, so its ranks must be told again */
};

/* ports lists every port, ignored ones too. */
int node_map_update(struct node_map *map, struct edition *edition, const struct sysfs_port *ports,
		    int port_count);

/* For struct discover_hooks. */
void node_map_done(void *data, struct rules *rules);
