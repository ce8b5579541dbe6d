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
	h->guid_was_active |= seen_active;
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
			health->ports[slot].seen_active = health->ports[slot].guid_was_active =
				false;
}

/*
 * The kernel numbers adapters as it finds them, so when one dies the next takes its name. The two
 * then change places, and the dead one is missed under the name that is left over.
 */
static void identify(struct health *health, unsigned slot, const char *guid)
{
	portset watched = health->jobs->ports->watched;
	struct health_port *h = &health->ports[slot];
	const struct health_port displaced = *h;

	if (h->guid[0]) {
		health_forget_past(health, slot);
		h->known_before = false;
	}
	COPY_STRING(h->guid, guid);
	portset_foreach(other, ~PORTSET_OF(slot)) {
		struct health_port *old = &health->ports[other];
		bool present = watched & PORTSET_OF(other);

		if (strcmp(old->guid, guid) != 0 || (present && old->guid_read))
			continue;
		take_past(h, present ? old->guid_was_active : old->seen_active, old->best_rate);
		health_forget_past(health, other);
		memcpy(old->guid, displaced.guid, sizeof(old->guid));
		if (displaced.guid[0])
			take_past(old, displaced.guid_was_active, displaced.best_rate);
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
	h->guid_read |= link->guid[0] != '\0';
	h->guid_was_active |= h->guid_read && !h->down && has_fabric_cable(health, slot);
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

static const json_t *find_remembered(const json_t *list, const char *guid)
{
	json_t *port;
	size_t i;

	json_array_foreach(list, i, port)
		if (strcmp(json_text(port, "guid"), guid) == 0)
			return port;
	return NULL;
}

/* If a known adapter has taken this one's name, the two change places, as in identify(). */
static int find_slot(struct health *health, struct port_table *ports, const json_t *list,
		     const json_t *port)
{
	const char *guid = json_text(port, "guid"), *cause;
	struct portname name;

	portset_foreach(present, guid[0] ? ports->watched : 0)
		if (strcmp(health->ports[present].guid, guid) == 0)
			return (int)present;
	for (size_t moves = 0; port && moves < json_array_size(list); moves++) {
		int slot;

		if (portname_parse(json_text(port, "port"), &name, &cause) < 0 || !name.port ||
		    settings_lists_port(&health->settings->ignore, &name))
			return -1;
		slot = port_table_slot(ports, &name);
		if (slot < 0 || !guid[0] || !health->ports[slot].guid[0] ||
		    strcmp(health->ports[slot].guid, guid) == 0)
			return slot;
		port = find_remembered(list, health->ports[slot].guid);
	}
	return -1;
}

static void recall_port(struct health *health, struct port_table *ports, const json_t *list,
			const json_t *port)
{
	const char *guid = json_text(port, "guid"), *rate = json_text(port, "best_rate");
	int slot = text_is_escaped(guid) && text_is_escaped(rate)
			   ? find_slot(health, ports, list, port)
			   : -1;
	struct health_port *h;

	if (slot < 0 || !has_fabric_cable(health, slot))
		return;
	h = &health->ports[slot];
	if (!h->guid[0])
		COPY_STRING(h->guid, guid);
	take_past(h, json_flag(port, "seen_active"), rate);
	if (ports->watched & PORTSET_OF(slot))
		judge_rate(health, slot, clock_now_usec());
}

void adapters_recall(struct health *health, struct port_table *ports, const json_t *remembered)
{
	const json_t *list = json_object_get(remembered, "ports");
	json_t *port;
	size_t i;

	if (json_count(remembered, "format") == PORTS_FORMAT)
		json_array_foreach(list, i, port)
			recall_port(health, ports, list, port);
	health->remembered = true;
	forget_replaced(health);
}
