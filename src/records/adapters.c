#include "records/adapters.h"

#include <string.h>

#include "common/clock.h"
#include "common/text.h"

#define PORTS_FORMAT 1

/* The rate of an Ethernet port or a virtual function says nothing of a cable of the fabric. */
static bool has_fabric_cable(const struct health *health, unsigned slot)
{
	const struct sysfs_port *port = &health->jobs->ports->ports[slot].sysfs;

	return !port->is_ethernet && !port->is_virtual;
}

/* Whether a is slower or narrower than b. The kernel writes "100 Gb/sec (4X EDR)". */
static bool is_worse(const char *a, const char *b)
{
	const char *a_lanes = strchr(a, '('), *b_lanes = strchr(b, '(');

	return a[0] && (strtod(a, NULL) < strtod(b, NULL) ||
			(a_lanes && b_lanes &&
			 strtol(a_lanes + 1, NULL, 10) < strtol(b_lanes + 1, NULL, 10)));
}

static void judge_rate(struct health *health, unsigned slot, uint64_t now_usec)
{
	struct health_port *h = &health->ports[slot];
	bool degraded = has_fabric_cable(health, slot) && is_worse(h->rate, h->best_rate);

	if (!degraded && h->rate[0])
		memcpy(h->best_rate, h->rate, sizeof(h->best_rate));
	if (degraded && !h->degraded)
		health_tell(health, EVENT_PORT_DEGRADED, now_usec, slot, NULL,
			    "runs at %s, and has run at %s", h->rate, h->best_rate);
	h->degraded = degraded;
}

static void take_past(struct health_port *h, bool seen_active, const char *best_rate)
{
	h->known_before = true;
	if (h->cleared)
		return;
	h->seen_active |= seen_active;
	if (!h->best_rate[0] || is_worse(h->best_rate, best_rate))
		COPY_STRING(h->best_rate, best_rate);
}

/* An adapter that is new to the node has taken the place of those that have not come back. */
static void forget_replaced(struct health *health)
{
	const struct port_table *table = health->jobs->ports;
	bool any_new = false;

	portset_foreach(slot, health->remembered ? table->watched : 0)
		any_new |= has_fabric_cable(health, slot) && health->ports[slot].guid[0] &&
			   !health->ports[slot].known_before;
	portset_foreach(slot, any_new ? ~table->watched : 0)
		if (!table->ports[slot].sysfs.inode)
			health->ports[slot].seen_active = false;
}

static void identify(struct health *health, unsigned slot, const char *guid)
{
	struct health_port *h = &health->ports[slot];

	if (h->guid[0]) {
		health_forget_past(health, slot);
		h->known_before = false;
	}
	COPY_STRING(h->guid, guid);
	portset_foreach(other, ~health->jobs->ports->watched) {
		const struct health_port old = health->ports[other];

		if (strcmp(old.guid, guid) != 0)
			continue;
		take_past(h, old.seen_active, old.best_rate);
		health->ports[other].seen_active = false;
		health->ports[other].guid[0] = '\0';
	}
	forget_replaced(health);
}

bool adapters_take_reading(struct health *health, unsigned slot, const struct sysfs_link *link,
			   uint64_t now_usec)
{
	struct health_port *h = &health->ports[slot];
	bool other_adapter = link->guid[0] && strcmp(link->guid, h->guid) != 0;
	bool other_rate = !h->down && link->rate[0] && strcmp(link->rate, h->rate) != 0;

	if (other_adapter)
		identify(health, slot, link->guid);
	if (h->down)
		return other_adapter;
	if (link->rate[0])
		COPY_STRING(h->rate, link->rate);
	judge_rate(health, slot, now_usec);
	return outages_take_rate(&health->outages, slot, link->rate) || other_adapter || other_rate;
}

json_t *adapters_describe(const struct health *health)
{
	const struct port_table *table = health->jobs->ports;
	json_t *list = json_array();
	char name[PORTNAME_SIZE];

	portset_foreach(slot, table->watched | health_missing(health, table->watched)) {
		const struct health_port *h = &health->ports[slot];

		if (has_fabric_cable(health, slot))
			json_array_append_new(
				list, json_pack("{s:s, s:s, s:b, s:s}", "port",
						portname_format(name, port_table_name(table, slot)),
						"guid", h->guid, "seen_active", h->seen_active,
						"best_rate", h->best_rate));
	}
	return json_pack("{s:i, s:o}", "format", PORTS_FORMAT, "ports", list);
}

static void recall_port(struct health *health, struct port_table *ports, const json_t *port)
{
	const char *guid = json_text(port, "guid"), *rate = json_text(port, "best_rate"), *cause;
	struct portname name;
	struct health_port *h;
	int slot = -1;

	if (portname_parse(json_text(port, "port"), &name, &cause) < 0 || !name.port ||
	    !text_is_escaped(guid) || !text_is_escaped(rate))
		return;
	portset_foreach(present, guid[0] ? ports->watched : 0)
		if (strcmp(health->ports[present].guid, guid) == 0)
			slot = (int)present;
	if (slot < 0 && !settings_lists_port(&health->settings->ignore, &name))
		slot = port_table_slot(ports, &name);
	if (slot < 0 || !has_fabric_cable(health, slot))
		return;
	h = &health->ports[slot];
	if (!h->guid[0])
		COPY_STRING(h->guid, guid);
	if (guid[0] && strcmp(h->guid, guid) != 0)
		return;
	take_past(h, json_flag(port, "seen_active"), rate);
	if (ports->watched & PORTSET_OF(slot))
		judge_rate(health, slot, clock_now_usec());
}

void adapters_recall(struct health *health, struct port_table *ports, const json_t *remembered)
{
	json_t *port;
	size_t i;

	if (json_count(remembered, "format") == PORTS_FORMAT)
		json_array_foreach(json_object_get(remembered, "ports"), i, port)
			recall_port(health, ports, port);
	health->remembered = true;
	forget_replaced(health);
}
