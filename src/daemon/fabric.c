#include "daemon/fabric.h"

#include <string.h>

#include "common/text.h"
#include "daemon/daemon.h"
#include "daemon/devices.h"
#include "daemon/events.h"
#include "daemon/publish.h"
#include "daemon/rules.h"
#include "ports/hotplug.h"

#define RETRY_USEC (2 * USEC_PER_SEC)

static bool same_name(const struct portname *a, const struct portname *b)
{
	return a->port == b->port && strcmp(a->device, b->device) == 0;
}

portset fabric_match(const struct daemon *d, const struct portname *pattern)
{
	portset set = 0;

	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct portname *name = &d->fabric.ports[slot].sysfs.name;

		if (name->port && portname_matches(pattern, name))
			set |= PORTSET_OF(slot);
	}
	return set;
}

char *fabric_names(const struct daemon *d, portset ports, char out[static PORT_LIST_SIZE])
{
	char name[PORTNAME_SIZE];
	int used = 0, count = 0;

	out[0] = '\0';
	portset_foreach(slot, ports) {
		if (++count > 3) {
			snprintf(out + used, PORT_LIST_SIZE - used, " and %d more",
				 __builtin_popcountll(ports) - 3);
			break;
		}
		used += snprintf(out + used, PORT_LIST_SIZE - used, "%s%s", used ? ", " : "",
				 portname_format(name, &d->fabric.ports[slot].sysfs.name));
	}
	return out;
}

static void empty_slot(struct daemon *d, unsigned slot)
{
	d->fabric.ports[slot] = (struct fabric_port){ .state_fd = -1, .lid_fd = -1 };
	d->ledger.file->ports[slot] = (struct ledger_port){ 0 };
	d->health.ports[slot] = (struct health_port){ 0 };
}

/* An empty slot, or else one whose port is gone; never one of those taken. */
static int find_room(struct daemon *d, portset taken)
{
	portset free_slots = ~(taken | d->fabric.watched);
	int slot;

	portset_foreach(empty, free_slots)
		if (!d->fabric.ports[empty].sysfs.name.port)
			return (int)empty;
	if (!free_slots)
		return -1;
	slot = __builtin_ctzll(free_slots);
	empty_slot(d, slot);
	return slot;
}

int fabric_slot(struct daemon *d, const struct portname *name)
{
	portset known = fabric_match(d, name);
	int slot = known ? __builtin_ctzll(known) : find_room(d, 0);

	if (slot >= 0)
		d->fabric.ports[slot].sysfs.name = *name;
	return slot;
}

static void stop_watching(struct daemon *d, unsigned slot, const char *why)
{
	struct fabric_port *p = &d->fabric.ports[slot];

	if (!(d->fabric.watched & PORTSET_OF(slot)))
		return;
	events_emit_port(d, EVENT_PORT_GONE, 0, slot, NULL, "%s", why);
	roster_flush(d); /* what is queued may name the slot */
	guard_remove_port(d->guard, slot);
	d->fabric.watched &= ~PORTSET_OF(slot);
	d->fabric.dropped_port = true;
	cleanup_close(&p->state_fd);
	cleanup_close(&p->lid_fd);
	p->state_fd = p->lid_fd = -1;
}

static bool answers_from_memory(enum driver driver)
{
	return driver == DRIVER_HFI1 || driver == DRIVER_QIB;
}

static void start_watching(struct daemon *d, unsigned slot)
{
	struct fabric_port *p = &d->fabric.ports[slot];

	p->state_fd = sysfs_open(&p->sysfs.name, "state");
	p->lid_fd = p->state_fd < 0 ? p->state_fd : sysfs_open(&p->sysfs.name, "lid");
	if (p->state_fd < 0 || (p->lid_fd < 0 && p->lid_fd != -ENOENT)) {
		cleanup_close(&p->state_fd);
		p->state_fd = p->lid_fd = -1;
		fabric_rescan_within(d, RETRY_USEC);
		return;
	}
	d->fabric.watched |= PORTSET_OF(slot);
	health_watch(d, slot, d->ledger.file->ports[slot].memory.state);
	guard_add_port(d->guard, slot,
		       &(struct guard_port){ p->sysfs.name.port, p->state_fd, p->lid_fd,
					     !answers_from_memory(p->sysfs.driver) });
	health_read_counters(d, PORTSET_OF(slot));
}

static ino_t node_of(const struct sysfs_port *port, const struct node *nodes, int count)
{
	for (int i = 0; i < count; i++)
		if (nodes[i].kind == NODE_UVERBS && strcmp(nodes[i].unit, port->uverbs) == 0)
			return nodes[i].inode;
	return 0;
}

static void update_service(struct daemon *d, unsigned slot, ino_t node)
{
	struct fabric_port *p = &d->fabric.ports[slot];

	/* While we hold it open, nothing but the device's removal takes the node away. */
	if (!node && devices_is_open(d, slot)) {
		p->service = SERVICE_REMOVING;
		stop_watching(d, slot, "is being removed");
	}
	p->node = node;
	if (p->service == SERVICE_REMOVING && node)
		p->service = SERVICE_NORMAL;
	if (p->service == SERVICE_FAILED && sysfs_port_state(&p->sysfs.name) == PORT_ACTIVE)
		p->service = SERVICE_NORMAL;
	/* A removal ends with a uevent, but a recovery with nothing. */
	if (p->service == SERVICE_FAILED)
		fabric_rescan_within(d, RETRY_USEC);
}

static void update_port(struct daemon *d, unsigned slot, const struct sysfs_port *now, ino_t node)
{
	struct ledger_port *stored = &d->ledger.file->ports[slot];
	struct fabric_port *p = &d->fabric.ports[slot];

	if (p->sysfs.inode != now->inode) {
		stop_watching(d, slot, "is gone, and another has its name");
		stored->memory = (struct port_memory){ 0 };
		d->health.ports[slot].downed_usec = 0;
		p->service = SERVICE_NORMAL;
		p->first_name[0] = '\0';
	} else if (!same_name(&p->sysfs.name, &now->name)) {
		if (!p->first_name[0])
			memcpy(p->first_name, p->sysfs.name.device, sizeof(p->first_name));
		events_emit_port(d, EVENT_PORT_RENAMED, 0, slot, NULL, "is now %s:%u",
				 now->name.device, now->name.port);
	}
	p->sysfs = *now;
	COPY_STRING(stored->device, now->name.device);
	stored->number = now->name.port;
	stored->inode = now->inode;

	update_service(d, slot, node);
	if (p->service == SERVICE_NORMAL && !(d->fabric.watched & PORTSET_OF(slot)))
		start_watching(d, slot);
}

/* Gives slots to the ports that have none: by inode, which a rename keeps, or else by name. */
static portset match_slots(struct daemon *d, const struct sysfs_port *ports, int *slots, int count,
			   portset taken, bool by_inode)
{
	for (int i = 0; i < count; i++)
		portset_foreach(slot, slots[i] < 0 ? ~taken : 0) {
			const struct sysfs_port *known = &d->fabric.ports[slot].sysfs;

			if (by_inode ? known->inode != ports[i].inode
				     : !same_name(&known->name, &ports[i].name))
				continue;
			slots[i] = (int)slot;
			taken |= PORTSET_OF(slot);
			break;
		}
	return taken;
}

static void update_ports(struct daemon *d, const struct sysfs_port *ports, int *slots, int count,
			 const struct node *nodes, int node_count)
{
	const struct settings_ports *ignore = &daemon_settings(d)->ignore;
	portset taken = match_slots(d, ports, slots, count, 0, true);
	int unwatched = 0;

	taken = match_slots(d, ports, slots, count, taken, false);
	portset_foreach(slot, ~taken)
		stop_watching(d, slot, "is gone");

	for (int i = 0; i < count; i++) {
		if (slots[i] < 0 || !settings_lists_port(ignore, &ports[i].name))
			continue;
		stop_watching(d, slots[i], "is now ignored");
		empty_slot(d, slots[i]);
		taken &= ~PORTSET_OF(slots[i]);
	}

	for (int i = 0; i < count; i++) {
		if (settings_lists_port(ignore, &ports[i].name))
			continue;
		if (slots[i] < 0 && (slots[i] = find_room(d, taken)) < 0) {
			unwatched++;
			continue;
		}
		taken |= PORTSET_OF(slots[i]);
		update_port(d, slots[i], &ports[i], node_of(&ports[i], nodes, node_count));
	}

	if (unwatched && unwatched != d->fabric.unwatched)
		log_error("This node has more than the limit of %d ports, so %d are not watched; "
			  "list those that carry no jobs in [ports] ignore",
			  PORTS_MAX, unwatched);
	d->fabric.unwatched = unwatched;
}

static int rescan(struct daemon *d)
{
	AUTO_FREE struct sysfs_port *ports = NULL;
	AUTO_FREE struct node *nodes = NULL;
	AUTO_FREE int *slots = NULL;
	int node_count = nodes_list(&nodes);
	int count = node_count < 0 ? node_count : sysfs_list_ports(&ports);
	portset before = d->fabric.watched;
	int r;

	if (count < 0)
		return count;
	slots = reallocarray(NULL, count + 1, sizeof(*slots));
	if (!slots)
		return -ENOMEM;
	memset(slots, -1, count * sizeof(*slots));
	update_ports(d, ports, slots, count, nodes, node_count);

	r = rules_update(d, nodes, node_count, ports, count);
	devices_update(d);
	if (r > 0 || before != d->fabric.watched)
		publish_soon(d);
	return r;
}

void fabric_rescan(struct daemon *d)
{
	int r = rescan(d);

	if (r < 0) {
		log_errno(r, "Cannot read the RDMA devices; trying again shortly");
		fabric_rescan_within(d, RETRY_USEC);
	}
}

void fabric_rescan_within(struct daemon *d, uint64_t span_usec)
{
	timer_within(d->fabric.rescan_timer, span_usec);
}

void fabric_on_trouble(struct daemon *d)
{
	portset unreadable, failed;

	guard_take_trouble(d->guard, &unreadable, &failed);
	portset_foreach(slot, (unreadable | failed) & d->fabric.watched) {
		d->fabric.ports[slot].service = SERVICE_FAILED;
		stop_watching(d, slot,
			      failed & PORTSET_OF(slot) ? "is lost: its device has failed"
							: "is gone, or cannot be read");
	}
	devices_update(d);
	publish_soon(d);
	/* Not at once: a device that fails whenever it is opened must not make a tight loop. */
	fabric_rescan_within(d, RETRY_USEC);
}

static int on_rescan_timer(sd_event_source *source, uint64_t usec, void *data)
{
	fabric_rescan(data);
	return 0;
}

static void on_hotplug(void *data)
{
	fabric_rescan_within(data, 0);
}

int fabric_init(struct daemon *d)
{
	int r;

	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct ledger_port *stored = &d->ledger.file->ports[slot];
		struct fabric_port *p = &d->fabric.ports[slot];

		*p = (struct fabric_port){ .state_fd = -1, .lid_fd = -1 };
		if (!stored->number || !text_is_escaped(stored->device))
			continue;
		COPY_STRING(p->sysfs.name.device, stored->device);
		p->sysfs.name.port = (unsigned)stored->number;
		p->sysfs.inode = stored->inode;
	}
	r = timer_new(d->loop, &d->fabric.rescan_timer, on_rescan_timer, d);
	return r < 0 ? r : hotplug_new(d->loop, on_hotplug, d, &d->fabric.hotplug);
}
