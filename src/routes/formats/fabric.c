#include "routes/formats/fabric.h"

#include <inttypes.h>
#include <search.h>

#include "common/text.h"
#include "routes/formats/alloc.h"

#define AGGREGATION_DEVICE 0xcf09
#define AGGREGATION_NAME "Mellanox Technologies Aggregation Node"

static int compare_guids(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

struct node *fabric_node(const struct fabric *f, uint64_t node_guid)
{
	struct node **found = tfind(&node_guid, &f->tree, compare_guids);

	return found ? *found : NULL;
}

const struct endpoint *fabric_port(const struct fabric *f, uint64_t port_guid)
{
	const struct port_guid *found = NULL;

	if (f->port_guid_count)
		found = bsearch(&port_guid, f->port_guids, f->port_guid_count, sizeof(*found),
				compare_guids);
	return found ? &found->where : NULL;
}

struct node *fabric_switch(const struct fabric *f, uint64_t guid)
{
	struct node *node = fabric_node(f, guid);
	const struct endpoint *port = node ? NULL : fabric_port(f, guid);

	if (port)
		node = port->node;
	return node && node->kind == NODE_SWITCH ? node : NULL;
}

int fabric_remark_unknown(struct input *in, enum remark_kind kind, const char *what, uint64_t guid)
{
	input_remark(in, kind,
		     "%s 0x%016" PRIx64
		     " is not in the topology; are the files complete, and from the same sweep?",
		     what, guid);
	return kind == REMARK_ERROR ? -EINVAL : 0;
}

int fabric_fail_lid(struct input *in, uint64_t lid)
{
	return input_fail(in, "LID %" PRIu64 " is past InfiniBand's limit of %d unicast LIDs", lid,
			  LID_MAX);
}

int fabric_fail_port(struct input *in, uint64_t port)
{
	return input_fail(in, "port %" PRIu64 " is past InfiniBand's limit of %d ports", port,
			  PORT_MAX);
}

static int check_ranges(struct input *in, const struct cable_end *end)
{
	if (end->ports > PORT_MAX || end->port > PORT_MAX)
		return fabric_fail_port(in, end->ports > PORT_MAX ? end->ports : end->port);
	if (end->ports && end->port > end->ports)
		return input_fail(in, "port %" PRIu64 " is on a node with %" PRIu64 " ports",
				  end->port, end->ports);
	if (end->lmc > LMC_MAX)
		return input_fail(in, "LMC %" PRIu64 " is past InfiniBand's limit of %d", end->lmc,
				  LMC_MAX);
	if (lid_if_assigned(end->lid) > LID_MAX)
		return fabric_fail_lid(in, end->lid);
	return 0;
}

static struct node *new_node(struct fabric *f, struct input *in, const struct cable_end *end)
{
	struct node *node;

	if (f->node_count == LID_MAX) {
		input_fail(in, "more nodes than InfiniBand's %d unicast LIDs", LID_MAX);
		return NULL;
	}
	node = zeroed(1, sizeof(*node));
	*node = (struct node){ .guid = end->node_guid,
			       .kind = end->kind,
			       .index = NONE,
			       .line = in->number,
			       .port = zeroed(1, sizeof(struct port)) };
	must(tsearch(node, &f->tree, compare_guids));
	APPEND(f->nodes, f->node_count, node);
	if (node->kind == NODE_SWITCH) {
		node->index = f->switch_count;
		APPEND(f->switches, f->switch_count, node);
	}
	return node;
}

static int update_node(struct node *node, struct input *in, const struct cable_end *end)
{
	unsigned ports = end->ports > end->port ? end->ports : end->port;
	struct port *port;

	if (node->kind != end->kind)
		return input_fail(
			in, "node 0x%016" PRIx64 " is both a switch and a host (see line %lu)",
			node->guid, node->line);
	if (ports > node->ports) {
		node->port = extended(node->port, (node->ports + 1) * sizeof(*port),
				      (ports + 1) * sizeof(*port), 0);
		node->ports = ports;
	}
	if (end->device)
		node->device = end->device;
	if (!node->name && end->description.at) {
		size_t length = end->description.end - end->description.at;
		char name[TEXT_ESCAPED_SIZE(128)];

		node->name =
			must(strdup(text_escape(name, sizeof(name), end->description.at, length)));
	}

	port = &node->port[node->kind == NODE_SWITCH ? 0 : end->port];
	if (end->port_guid)
		port->guid = end->port_guid;
	if (!end->has_lid)
		return 0;
	if (port->addressed && port->lid != lid_if_assigned(end->lid))
		return input_fail(in,
				  "node 0x%016" PRIx64 " has LID %" PRIu64
				  " here and LID %u on an earlier line",
				  node->guid, end->lid, port->lid);
	port->addressed = true;
	port->lid = lid_if_assigned(end->lid);
	port->lmc = end->lmc;
	return 0;
}

struct node *fabric_add_node(struct fabric *f, struct input *in, const struct cable_end *end)
{
	struct node *node;

	if (check_ranges(in, end) < 0)
		return NULL;
	node = fabric_node(f, end->node_guid);
	if (!node)
		node = new_node(f, in, end);
	return node && update_node(node, in, end) == 0 ? node : NULL;
}

int fabric_add_cable(struct fabric *f, struct input *in, const struct cable_end ends[2], bool down)
{
	struct node *nodes[2];

	for (int i = 0; i < 2; i++) {
		if (!ends[i].port)
			return input_fail(in, "a cable cannot be on port 0");
		nodes[i] = fabric_add_node(f, in, &ends[i]);
		if (!nodes[i])
			return -EINVAL;
	}
	for (int i = 0; i < 2; i++) {
		struct port *port = &nodes[i]->port[ends[i].port];

		if (port->peer && (port->peer != nodes[!i] || port->peer_port != ends[!i].port))
			return input_fail(in,
					  "port %" PRIu64 " of node 0x%016" PRIx64
					  " has a different cable on an earlier line",
					  ends[i].port, nodes[i]->guid);
		port->peer = nodes[!i];
		port->peer_port = ends[!i].port;
		port->down |= down;
		port->listings += i == 0;
	}
	return 0;
}

static void add_endpoint(struct fabric *f, struct endpoint e)
{
	const struct port *port = endpoint_port(&e);
	const struct node *peer = e.port ? port->peer : e.node;
	unsigned limit = port->lid + (1U << LMC_MAX);

	if (peer->kind == NODE_SWITCH)
		f->channels[peer->first_port + port->peer_port].to_endpoint = f->endpoint_count;
	if (limit > f->lid_limit)
		f->lid_limit = limit;
	APPEND(f->endpoints, f->endpoint_count, e);
}

static void index_ports(struct fabric *f, struct node *node)
{
	for (unsigned p = 0; p <= node->ports; p++) {
		struct port *port = &node->port[p];

		if (port->peer && port->peer->port[port->peer_port].listings) {
			f->listed_twice |= port->listings > 0;
			f->listed_once |= !port->listings;
		}
		if (port->down)
			port->peer = NULL;
		if (port->guid)
			APPEND(f->port_guids, f->port_guid_count,
			       (struct port_guid){ port->guid, { node, p } });
		if (node->kind == NODE_SWITCH)
			f->channels[node->first_port + p] = (struct channel){
				.from = node->index,
				.to_switch = port->peer ? port->peer->index : NONE,
				.to_endpoint = NONE,
				.to_port = port->peer_port,
			};
	}
}

/* Any host can take the name, so that decides only where the topology has no device IDs. */
static bool is_aggregation_node(const struct node *node)
{
	for (unsigned p = 1; p <= node->ports; p++)
		if (node->port[p].peer && node->port[p].peer->kind != NODE_SWITCH)
			return false;
	return node->device ? node->device == AGGREGATION_DEVICE
			    : node->ports == 1 && !strcmp(node->name, AGGREGATION_NAME);
}

/* Returns whether it has a cable. */
static bool add_adapter(struct fabric *f, struct node *node)
{
	size_t before = f->endpoint_count;

	node->first_port = f->port_count;
	f->port_count += node->ports + 1;
	for (unsigned p = 1; p <= node->ports; p++)
		if (node->port[p].peer)
			add_endpoint(f, (struct endpoint){ node, p });
	return f->endpoint_count > before;
}

void fabric_finish(struct fabric *f)
{
	for (size_t i = 0; i < f->switch_count; i++) {
		f->switches[i]->first_port = f->channel_count;
		f->channel_count += f->switches[i]->ports + 1;
	}
	f->port_count = f->channel_count;
	f->channels = zeroed(f->channel_count, sizeof(*f->channels));
	for (size_t i = 0; i < f->node_count; i++)
		index_ports(f, f->nodes[i]);
	if (f->port_guid_count)
		qsort(f->port_guids, f->port_guid_count, sizeof(*f->port_guids), compare_guids);

	for (size_t i = 0; i < f->node_count; i++)
		if (f->nodes[i]->kind == NODE_HOST && !is_aggregation_node(f->nodes[i]))
			f->host_count += add_adapter(f, f->nodes[i]);
	f->host_port_count = f->endpoint_count;
	for (size_t i = 0; i < f->node_count; i++)
		if (f->nodes[i]->kind == NODE_HOST && is_aggregation_node(f->nodes[i]))
			f->aggregation_count += add_adapter(f, f->nodes[i]);
	for (size_t i = 0; i < f->switch_count; i++)
		add_endpoint(f, (struct endpoint){ f->switches[i], 0 });
}

static void free_node(void *p)
{
	struct node *node = p;

	free(node->name);
	free(node->port);
	free(node);
}

void fabric_free(struct fabric *f)
{
	tdestroy(f->tree, free_node);
	free(f->nodes);
	free(f->switches);
	free(f->endpoints);
	free(f->channels);
	free(f->port_guids);
}
