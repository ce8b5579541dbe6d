/* The parsers of one line in each format of topology. */
#pragma once

#include "routes/formats/fabric.h"

struct topology_parser {
	struct fabric *fabric;
	struct input *in;
	int (*parse)(struct topology_parser *t, struct scan s);
	struct node *node;                              /* whose ports ibnetdiscover is listing */
	uint64_t device, switch_guid, switch_port_guid; /* from the lines above a node's own */
};

int subnet_list_line(struct topology_parser *t, struct scan s);
int netdiscover_line(struct topology_parser *t, struct scan s);
int netdiscover_ports_line(struct topology_parser *t, struct scan s);

/* Whether the line is meant as one of that format, though it may yet prove damaged. */
bool netdiscover_claims(const struct topology_parser *t, struct scan s);
bool netdiscover_ports_claims(struct scan s);
