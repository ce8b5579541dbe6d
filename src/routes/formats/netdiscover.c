/* ibnetdiscover's two layouts: a section for each node, and with -p a line for each port. */
#include "routes/formats/topology-lines.h"

/* "S-0002c90200400018", in its quotes. */
static bool scan_node_id(struct scan *s, struct cable_end *end)
{
	end->kind = scan_text(s, "\"S-") ? NODE_SWITCH : NODE_HOST;
	return (end->kind == NODE_SWITCH || scan_text(s, "\"H-") || scan_text(s, "\"R-")) &&
	       scan_hex(s, &end->node_guid) && scan_text(s, "\"");
}

/*
 * "[3]", then perhaps its label on the chassis, as "[ext 9]" or ibdiagnet2's "(1/2/1)", and for a
 * host the port's GUID in parentheses. A label can look like a GUID, but is a smaller number.
 */
static bool scan_port(struct scan *s, struct cable_end *end)
{
	if (!scan_text(s, "[") || !scan_decimal(s, &end->port) || !scan_text(s, "]"))
		return false;
	for (;;) {
		const char *closer = scan_text(s, "[") ? "]" : scan_text(s, "(") ? ")" : NULL;
		struct scan label = *s;
		uint64_t guid;

		if (!closer)
			return true;
		if (!scan_past(s, closer))
			return false;
		if (memchr(label.at, '"', s->at - label.at))
			return false;
		if (end->kind == NODE_HOST && scan_hex(&label, &guid) && scan_text(&label, ")"))
			end->port_guid = MAX(end->port_guid, guid);
	}
}

static bool scan_lid(struct scan *s, struct cable_end *end)
{
	end->has_lid = true;
	return scan_text(s, "lid") && scan_decimal(s, &end->lid) && scan_text(s, "lmc") &&
	       scan_decimal(s, &end->lmc);
}

/* A description is not escaped, so it runs to the last quote of the line. */
static bool scan_quoted(struct scan *s, char quote, struct scan *text)
{
	if (scan_done(s) || *s->at != quote)
		return false;
	text->at = s->at + 1;
	text->end = memrchr(text->at, quote, s->end - text->at);
	return text->end && scan_skip(s, text->end + 1 - s->at);
}

static int parse_node(struct topology_parser *t, struct scan s)
{
	struct cable_end end = { .device = t->device };

	t->device = 0;
	if (!scan_decimal(&s, &end.ports) || !scan_node_id(&s, &end) || !scan_text(&s, "#") ||
	    !scan_quoted(&s, '"', &end.description))
		return input_reject(t->in);
	if (end.kind == NODE_SWITCH) {
		if (!scan_past(&s, "port 0") || !scan_lid(&s, &end))
			return input_reject(t->in);
		end.port_guid =
			t->switch_guid == end.node_guid ? t->switch_port_guid : end.node_guid;
	}
	t->node = fabric_add_node(t->fabric, t->in, &end);
	if (!t->node)
		return -EINVAL;
	t->node->port[0].listings++;
	return 0;
}

static int parse_cable(struct topology_parser *t, struct scan s)
{
	struct cable_end ends[2] = { 0 };

	if (!t->node)
		return input_fail(t->in, "a port comes before its node's Switch, Ca or Rt line");
	ends[0] = (struct cable_end){ .kind = t->node->kind,
				      .node_guid = t->node->guid,
				      .ports = t->node->ports };
	if (!scan_port(&s, &ends[0]) || !scan_node_id(&s, &ends[1]) || !scan_port(&s, &ends[1]) ||
	    !(scan_text(&s, "#") || scan_done(&s)) ||
	    (t->node->kind == NODE_HOST && !scan_lid(&s, &ends[0])))
		return input_reject(t->in);
	return fabric_add_cable(t->fabric, t->in, ends, false);
}

/* The lines about a node that come before its own. */
static const char *const headings[] = { "vendid=", "devid=",  "sysimgguid=", "switchguid=",
					"caguid=", "rtguid=", NULL };

/* Those with which -g groups the nodes. A login banner could have them too. */
static const char *const groupings[] = { "Chassis ", "Non-Chassis Nodes", "Hostname:", NULL };

static bool starts_any(struct scan s, const char *const *starts)
{
	while (*starts && !scan_starts(&s, *starts))
		starts++;
	return *starts;
}

static bool scan_node_kind(struct scan *s)
{
	return scan_text(s, "Switch") || scan_text(s, "Ca") || scan_text(s, "Rt");
}

bool netdiscover_claims(const struct topology_parser *t, struct scan s)
{
	uint64_t n;

	if (starts_any(s, headings) || (t->parse == netdiscover_line && starts_any(s, groupings)))
		return true;
	if (scan_text(&s, "["))
		return scan_decimal(&s, &n) && scan_text(&s, "]") && scan_find(&s, "\"");
	return scan_node_kind(&s) && scan_decimal(&s, &n) && scan_starts(&s, "\"");
}

int netdiscover_line(struct topology_parser *t, struct scan s)
{
	if (scan_starts(&s, "["))
		return parse_cable(t, s);
	if (scan_node_kind(&s))
		return parse_node(t, s);
	t->node = NULL;
	if (scan_text(&s, "devid=") && !scan_0x(&s, &t->device))
		return input_reject(t->in);
	if (scan_text(&s, "switchguid=")) {
		if (!scan_0x(&s, &t->switch_guid))
			return input_reject(t->in);
		t->switch_port_guid = t->switch_guid;
		if (scan_text(&s, "(") && !scan_hex(&s, &t->switch_port_guid))
			return input_reject(t->in);
	}
	return 0;
}

/* "SW 19 1 0x00066a00ec002dea". With no node GUID, each port of a host becomes a node. */
static bool scan_listed_port(struct scan *s, struct cable_end *end)
{
	end->kind = scan_text(s, "SW") ? NODE_SWITCH : NODE_HOST;
	if ((end->kind == NODE_HOST && !scan_text(s, "CA") && !scan_text(s, "RT")) ||
	    !scan_decimal(s, &end->lid) || !scan_decimal(s, &end->port) ||
	    !scan_0x(s, &end->port_guid))
		return false;
	end->node_guid = end->port_guid;
	end->has_lid = true;
	return true;
}

bool netdiscover_ports_claims(struct scan s)
{
	uint64_t lid;

	/* Without the blank it is the name of a machine, as in the prompt "SW1 #". */
	return (scan_text(&s, "SW") || scan_text(&s, "CA") || scan_text(&s, "RT")) &&
	       is_blank(s.at[-1]) && scan_decimal(&s, &lid);
}

int netdiscover_ports_line(struct topology_parser *t, struct scan s)
{
	struct cable_end ends[2] = { 0 };
	struct scan names;
	const char *middle;

	if (!scan_listed_port(&s, &ends[0]))
		return input_reject(t->in);
	/* The width and the speed. */
	while (!scan_done(&s) && *s.at != '-' && *s.at != '\'')
		s.at++;
	if (scan_quoted(&s, '\'', &ends[0].description) && scan_done(&s))
		return fabric_add_node(t->fabric, t->in, &ends[0]) ? 0 : -EINVAL;

	if (!scan_text(&s, "-") || !scan_listed_port(&s, &ends[1]) || !scan_text(&s, "(") ||
	    !scan_quoted(&s, '\'', &names) || !scan_text(&s, ")") || !scan_done(&s))
		return input_reject(t->in);
	middle = scan_find(&names, "' - '");
	if (!middle)
		return input_reject(t->in);
	ends[0].description = (struct scan){ names.at, middle };
	ends[1].description = (struct scan){ middle + strlen("' - '"), names.end };
	return fabric_add_cable(t->fabric, t->in, ends, false);
}
