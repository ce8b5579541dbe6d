#include <inttypes.h>

#include "routes/formats/alloc.h"
#include "routes/formats/lanes.h"

struct parser {
	struct sl2vl *sl2vl;
	const struct fabric *fabric;
	struct input *in;
	const struct endpoint *port; /* from the last header */
	const struct node *node;     /* from the last line of a .slvl file */
	bool any;
};

int lanes_parse_header(const struct fabric *f, struct input *in, struct scan s,
		       const struct endpoint **port)
{
	uint64_t guid, lid;

	if (!(scan_text(&s, "Switch") || scan_text(&s, "Channel Adapter") ||
	      scan_text(&s, "Router")) ||
	    !scan_0x(&s, &guid) || !scan_text(&s, ",") || !scan_text(&s, "base LID") ||
	    !scan_decimal(&s, &lid) || in->unterminated)
		return input_reject(in);
	*port = fabric_port(f, guid);
	if (!*port)
		return fabric_remark_unknown(in, REMARK_ERROR, "port", guid);
	if (endpoint_port(*port)->lid != lid_if_assigned(lid))
		return input_fail(
			in,
			"port 0x%016" PRIx64 " has LID %" PRIu64
			" here and LID %u in the topology; are the files from the same sweep?",
			guid, lid, endpoint_port(*port)->lid);
	return 0;
}

static int store(struct parser *p, struct sl2vl_row *slot, const struct sl2vl_row *row)
{
	if (slot->given && memcmp(slot->vls, row->vls, sizeof(row->vls)) != 0)
		return input_fail(p->in, "an earlier line gives these ports other VLs");
	*slot = *row;
	p->any = true;
	return 0;
}

static int store_for_switch(struct parser *p, const struct node *node, uint64_t in, uint64_t out,
			    const struct sl2vl_row *row)
{
	struct sl2vl_table *table = &p->sl2vl->switches[node->index];

	if (in > node->ports || out > node->ports)
		return input_fail(p->in, "port %" PRIu64 " is on a switch with %u ports",
				  in > out ? in : out, node->ports);
	if (!table->rows) {
		table->width = node->ports + 1;
		table->rows = zeroed(table->width * table->width, sizeof(*row));
	}
	return store(p, &table->rows[out * table->width + in], row);
}

static int store_for_host(struct parser *p, const struct endpoint *port,
			  const struct sl2vl_row *row)
{
	return store(p, &p->sl2vl->hosts[endpoint_port_id(port) - p->fabric->channel_count], row);
}

/*
 * ibdiagnet2 gives each port of a host a row too, with that port as the way out. A row that names
 * no port is taken for all of them.
 */
static int store_packed_for_host(struct parser *p, uint64_t guid, uint64_t out,
				 const struct sl2vl_row *row)
{
	struct node *node = fabric_node(p->fabric, guid);
	const struct endpoint *port = fabric_port(p->fabric, guid);

	if (node && out && out <= node->ports)
		return store_for_host(p, &(struct endpoint){ node, out }, row);
	if (port)
		return store_for_host(p, port, row);
	if (!node)
		return fabric_remark_unknown(p->in, REMARK_ERROR, "node", guid);
	if (out)
		return input_fail(p->in, "port %" PRIu64 " is on a host with %u ports", out,
				  node->ports);
	for (unsigned i = 1; i <= node->ports; i++)
		if (store_for_host(p, &(struct endpoint){ node, i }, row) < 0)
			return -EINVAL;
	return 0;
}

/* "0x<node GUID> IN OUT 0x01 0x23 ..." */
static int parse_packed(struct parser *p, uint64_t guid, struct scan s)
{
	struct sl2vl_row row = { .given = true };
	uint64_t in, out, pair;

	if (!scan_decimal(&s, &in) || !scan_decimal(&s, &out))
		return input_reject(p->in);
	for (size_t i = 0; i < sizeof(row.vls); i++) {
		bool cut = p->in->unterminated && (size_t)(s.end - s.at) < strlen("0x01");

		if (cut || !scan_0x(&s, &pair) || pair > UINT8_MAX)
			return input_reject(p->in);
		row.vls[i] = pair;
	}
	if (!scan_done(&s))
		return input_reject(p->in);
	if (!p->node || p->node->guid != guid)
		p->node = fabric_switch(p->fabric, guid);
	if (!p->node)
		return store_packed_for_host(p, guid, out ? out : in, &row);
	return store_for_switch(p, p->node, in, out, &row);
}

/* "IN OUT : v0 ... v15" */
static int parse_row(struct parser *p, uint64_t in, struct scan s)
{
	struct sl2vl_row row = { .given = true };
	uint64_t out, vl;

	if (!scan_decimal(&s, &out) || !scan_text(&s, ":"))
		return input_reject(p->in);
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		if (!scan_decimal(&s, &vl) || vl > VL_DROP)
			return input_fail(p->in, "a row needs %d VLs from 0 to %d", SL_COUNT,
					  VL_DROP);
		row.vls[sl / 2] |= vl << (sl % 2 ? 0 : 4);
	}
	if (!scan_done(&s))
		return input_reject(p->in);
	if (!p->port)
		return input_fail(p->in, "a row comes before its port's header");
	if (p->port->node->kind == NODE_SWITCH)
		return store_for_switch(p, p->port->node, in, out, &row);
	return store_for_host(p, p->port, &row);
}

static int parse_line(void *state, struct scan s)
{
	struct parser *p = state;
	uint64_t n;

	if (scan_0x(&s, &n))
		return parse_packed(p, n, s);
	if (scan_decimal(&s, &n))
		return parse_row(p, n, s);
	return lanes_parse_header(p->fabric, p->in, s, &p->port);
}

int sl2vl_read(struct sl2vl *v, const struct fabric *f, struct input *in)
{
	struct parser p = { .sl2vl = v, .fabric = f, .in = in };
	int r;

	v->switch_count = f->switch_count;
	v->switches = zeroed(v->switch_count, sizeof(*v->switches));
	v->hosts = zeroed(f->port_count - f->channel_count, sizeof(*v->hosts));
	r = input_parse(in, parse_line, &p);
	if (r == 0 && !p.any && !in->cut)
		return remarks_error(in->remarks, in->name, "the file holds no SL2VL tables");
	return r;
}

unsigned sl2vl_dropped_at(const struct sl2vl *v, const struct fabric *f,
			  const struct endpoint *source)
{
	unsigned dropped = 0;

	if (!v->hosts || source->node->kind == NODE_SWITCH)
		return 0;
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (sl2vl_row_vl(&v->hosts[endpoint_port_id(source) - f->channel_count], sl) ==
		    VL_DROP)
			dropped |= 1U << sl;
	return dropped;
}

void sl2vl_free(struct sl2vl *v)
{
	for (size_t i = 0; i < v->switch_count; i++)
		free(v->switches[i].rows);
	free(v->switches);
	free(v->hosts);
}
