/* Works out which ports each device node stands for, and gives discovery its rules. */
#pragma once

#include "discover/inspect.h"
#include "ports/sysfs.h"

struct daemon;

/* ports lists every port, ignored ones too. Returns 1 if the rules have changed, 0 or -errno. */
int rules_update(struct daemon *d, struct node *nodes, int node_count,
		 const struct sysfs_port *ports, int port_count);

/* For struct discover_hooks. */
void rules_done(void *data, struct rules *rules);
