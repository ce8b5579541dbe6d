/* The nodes and cables of a subnet. Nodes are known by GUID, never by name. */
#pragma once

#include "routes/formats/input.h"

#define LID_MAX 0xbfff
#define LID_UNASSIGNED 0xffff /* what some adapters show until they are given one */
#define PORT_MAX 254
#define LMC_MAX 7
#define NONE UINT32_MAX

enum node_kind {
	NODE_HOST, /* or a router: packets start and end there */
	NODE_SWITCH,
};

struct port {
	uint64_t guid;
	struct node *peer; /* NULL without a working cable */
	uint16_t lid;      /* of a host's port, or a switch's port 0; 0 if it has none */
	uint8_t peer_port;
	uint8_t lmc;
	bool addressed; /* the topology gave the LID */
	bool down;
	uint16_t listings; /* the topology's lines that start from it; for port 0, its sections */
};

struct node {
	uint64_t guid; /* first, as the key of the search tree */
	enum node_kind kind;
	uint32_t index;      /* among the switches; NONE for a host */
	uint32_t first_port; /* see fabric.channels */
	unsigned ports;
	unsigned device;    /* its ID; 0 if the topology does not say */
	unsigned long line; /* where it was first mentioned */
	struct port *port;  /* 0 to ports */
	char *name;         /* escaped; NULL until it is described */
};

/* Where routes start and end: a cabled port of a host or an aggregation node, or port 0 of a
 * switch. */
struct endpoint {
	struct node *node;
	uint8_t port;
};

/* A switch's port as a way out, with what following a route needs close at hand. */
struct channel {
	uint32_t from;        /* switch */
	uint32_t to_switch;   /* or NONE */
	uint32_t to_endpoint; /* or NONE */
	uint8_t to_port;
};

struct port_guid {
	uint64_t guid; /* first, as the key */
	struct endpoint where;
};

struct fabric {
	void *tree;
	struct node **nodes, **switches;
	size_t node_count, switch_count;
	bool states_lmc;       /* the topology's format gives each port's LMC */
	bool lacks_node_guids; /* the topology's format knows hosts only by port GUID */

	/* Set by fabric_finish(). */
	size_t host_count, host_port_count;
	size_t aggregation_count;       /* SHARP's nodes inside switches, which look like hosts */
	bool listed_twice, listed_once; /* some cable is, from both its ends or from one */
	struct endpoint *endpoints;     /* the hosts' ports, the aggregation nodes, the switches */
	size_t endpoint_count;
	struct channel *channels; /* the switches' ports, at first_port + port */
	size_t channel_count;
	size_t port_count; /* the hosts' ports are numbered after the channels */
	struct port_guid *port_guids;
	size_t port_guid_count;
	unsigned lid_limit; /* above every LID that a port could own with any LMC */
};

/* What a line of a topology says about one end of a cable. */
struct cable_end {
	enum node_kind kind;
	uint64_t node_guid, port_guid; /* the second is 0 if not given */
	uint64_t ports;                /* 0 if not given */
	uint64_t port;
	uint64_t device; /* 0 if not given */
	bool has_lid;
	uint64_t lid, lmc;
	struct scan description; /* at is NULL if not given */
};

/* These fail, through input_fail(), on what is out of range or contradicts an earlier line. */
struct node *fabric_add_node(struct fabric *f, struct input *in, const struct cable_end *end);
int fabric_add_cable(struct fabric *f, struct input *in, const struct cable_end ends[2], bool down);

void fabric_finish(struct fabric *f);
void fabric_free(struct fabric *f);

struct node *fabric_node(const struct fabric *f, uint64_t node_guid);

/* NULL if the topology lacks it. endpoint_port() of the result has the far end of its cable. */
const struct endpoint *fabric_port(const struct fabric *f, uint64_t port_guid);

/* By the GUID of the node or of its port 0, as the dumps use both. */
struct node *fabric_switch(const struct fabric *f, uint64_t guid);

/* input_fail() for a number past LID_MAX or PORT_MAX. */
int fabric_fail_lid(struct input *in, uint64_t lid);
int fabric_fail_port(struct input *in, uint64_t port);

/* Remarks on a GUID that the topology lacks. Returns -EINVAL if the kind is an error. */
int fabric_remark_unknown(struct input *in, enum remark_kind kind, const char *what, uint64_t guid);

static inline uint64_t lid_if_assigned(uint64_t lid)
{
	return lid == LID_UNASSIGNED ? 0 : lid;
}

static inline struct port *endpoint_port(const struct endpoint *e)
{
	return &e->node->port[e->port];
}

/* Below fabric.port_count. */
static inline uint32_t endpoint_port_id(const struct endpoint *e)
{
	return e->node->first_port + e->port;
}
