/* Reads a topology: a subnet list, or the output of ibnetdiscover with or without -p. */
#pragma once

#include "routes/formats/fabric.h"

/* Leaves the fabric finished. */
int topology_read(struct fabric *f, struct input *in);

/* The parsers of one line in each format. */
struct topology_parser {
	struct fabric *fabric;
	struct input *in;
	int (*parse)(struct topology_parser *t, struct scan s);
	struct node *node; /* whose ports ibnetdiscover is listing */
	uint64_t switch_guid, switch_port_guid;
};

int subnet_list_line(struct topology_parser *t, struct scan s);
int netdiscover_line(struct topology_parser *t, struct scan s);
int netdiscover_ports_line(struct topology_parser *t, struct scan s);
