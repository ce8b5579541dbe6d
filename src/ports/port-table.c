#include "ports/port-table.h"

#include <string.h>
#include <sys/stat.h>

#include "common/text.h"
#include "ports/claims.h"
#include "ports/devices.h"
#include "ports/hotplug.h"
#include "runtime/log.h"
#include "runtime/timer.h"

static bool same_name(const struct portname *a, const struct portname *b)
{
	return a->port == b->port && strcmp(a->device, b->device) == 0;
}

portset port_table_match(const struct port_table *t, const struct portname *pattern)
{
	portset set = 0;

	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct portname *name = &t->ports[slot].sysfs.name;

		if (name->port && portname_matches(pattern, name))
			set |= PORTSET_OF(slot);
	}
	return set;
}

char *port_table_names(const struct port_table *t, portset ports, char out[static PORT_LIST_SIZE])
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
				 portname_format(name, &t->ports[slot].sysfs.name));
	}
	return out;
}

static void report(struct port_table *t, enum port_change change, unsigned slot, const char *text)
{
	t->hooks.changed(t->hooks.data, change, slot, text);
}

static void empty_slot(struct port_table *t, unsigned slot)
{
	t->ports[slot] = (struct port){ .state_fd = -1, .lid_fd = -1 };
	ledger_erase_port(t->ledger, slot);
	report(t, PORT_FORGOTTEN, slot, NULL);
}

/* An empty slot, or else one whose port is gone; never one of those taken. */
static int find_room(struct port_table *t, portset taken)
{
	portset free_slots = ~(taken | t->watched);
	int slot;

	portset_foreach(empty, free_slots)
		if (!t->ports[empty].sysfs.name.port)
			return (int)empty;
	if (!free_slots)
		return -1;
	slot = __builtin_ctzll(free_slots);
	empty_slot(t, slot);
	return slot;
}

int port_table_slot(struct port_table *t, const struct portname *name)
{
	portset known = port_table_match(t, name);
	int slot = known ? __builtin_ctzll(known) : find_room(t, 0);

	if (slot >= 0)
		t->ports[slot].sysfs.name = *name;
	return slot;
}

static void stop_watching(struct port_table *t, unsigned slot, const char *why)
{
	struct port *p = &t->ports[slot];

	if (!(t->watched & PORTSET_OF(slot)))
		return;
	report(t, PORT_UNWATCHED, slot, why);
	t->watched &= ~PORTSET_OF(slot);
	cleanup_close(&p->state_fd);
	cleanup_close(&p->lid_fd);
	p->state_fd = p->lid_fd = -1;
}

static void start_watching(struct port_table *t, unsigned slot)
{
	struct port *p = &t->ports[slot];

	p->state_fd = sysfs_open(&p->sysfs.name, "state");
	p->lid_fd = p->state_fd < 0 ? p->state_fd : sysfs_open(&p->sysfs.name, "lid");
	if (p->state_fd < 0 || (p->lid_fd < 0 && p->lid_fd != -ENOENT)) {
		cleanup_close(&p->state_fd);
		p->state_fd = p->lid_fd = -1;
		timer_within(t->rescan_timer, PORT_RETRY_USEC);
		return;
	}
	t->watched |= PORTSET_OF(slot);
	report(t, PORT_WATCHED, slot, NULL);
}

static ino_t uverbs_inode(const struct sysfs_port *port)
{
	char path[64];
	struct stat st;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", port->uverbs);
	return stat(path, &st) == 0 && S_ISCHR(st.st_mode) ? st.st_ino : 0;
}

static void update_service(struct port_table *t, unsigned slot)
{
	struct port *p = &t->ports[slot];

	p->uverbs_inode = uverbs_inode(&p->sysfs);
	/* While we hold it open, nothing but the device's removal takes the file away. */
	if (!p->uverbs_inode && devices_is_open(t, slot)) {
		p->service = SERVICE_REMOVING;
		stop_watching(t, slot, "is being removed");
	}
	if (p->service == SERVICE_REMOVING && p->uverbs_inode)
		p->service = SERVICE_NORMAL;
	if (p->service == SERVICE_FAILED && sysfs_port_state(&p->sysfs.name) == PORT_ACTIVE)
		p->service = SERVICE_NORMAL;
	/* A removal ends with a uevent, but a recovery with nothing. */
	if (p->service == SERVICE_FAILED)
		timer_within(t->rescan_timer, PORT_RETRY_USEC);
}

static void update_port(struct port_table *t, unsigned slot, const struct sysfs_port *now)
{
	struct port *p = &t->ports[slot];
	char name[PORTNAME_SIZE];

	if (p->sysfs.inode != now->inode) {
		stop_watching(t, slot, "is gone, and another has its name");
		ledger_record_port(t->ledger, slot, &(struct port_memory){ 0 });
		report(t, PORT_REPLACED, slot, NULL);
		p->service = SERVICE_NORMAL;
		p->first_name[0] = '\0';
	} else if (!same_name(&p->sysfs.name, &now->name)) {
		if (!p->first_name[0])
			memcpy(p->first_name, p->sysfs.name.device, sizeof(p->first_name));
		report(t, PORT_RENAMED, slot, portname_format(name, &now->name));
	}
	p->sysfs = *now;
	ledger_name_port(t->ledger, slot, now->name.device, now->name.port, now->inode);

	update_service(t, slot);
	if (p->service == SERVICE_NORMAL && !(t->watched & PORTSET_OF(slot)))
		start_watching(t, slot);
}

/* Finds the slots that ports have: by inode, which a rename keeps, or else by name. */
static portset match_slots(struct port_table *t, struct candidate *all, int count, portset taken,
			   bool by_inode)
{
	for (struct candidate *c = all; c < all + count; c++)
		portset_foreach(slot, c->slot < 0 ? ~taken : 0) {
			const struct sysfs_port *known = &t->ports[slot].sysfs;

			if (by_inode ? known->inode != c->port->inode
				     : !same_name(&known->name, &c->port->name))
				continue;
			c->slot = (int)slot;
			taken |= PORTSET_OF(slot);
			break;
		}
	return taken;
}

static void update_ports(struct port_table *t, struct candidate *all, int count)
{
	portset taken = match_slots(t, all, count, match_slots(t, all, count, 0, true), false);
	int unwatched = 0;

	portset_foreach(slot, ~taken)
		stop_watching(t, slot, "is gone");
	claims_settle(t, all, count);

	t->crowded = false;
	for (const struct candidate *c = all; c < all + count; c++) {
		if (c->chosen)
			continue;
		t->crowded |= c->claim != CLAIM_IGNORED;
		unwatched += c->claim != CLAIM_IGNORED && c->claim != CLAIM_IDLE_FUNCTION;
		if (c->slot < 0)
			continue;
		stop_watching(t, c->slot,
			      c->claim == CLAIM_IGNORED
				      ? "is now ignored"
				      : "is no longer watched, to make room for another");
		empty_slot(t, c->slot);
		taken &= ~PORTSET_OF(c->slot);
	}

	t->fabric = FABRIC_VIRTUAL;
	for (struct candidate *c = all; c < all + count; c++) {
		if (!c->chosen || (c->slot < 0 && (c->slot = find_room(t, taken)) < 0))
			continue;
		taken |= PORTSET_OF(c->slot);
		t->fabric = MIN(t->fabric, fabric_kind_of(c->port));
		update_port(t, c->slot, c->port);
	}

	if (unwatched && unwatched != t->unwatched)
		log_error("This node has more than the limit of %d ports, so %d are not watched; "
			  "list those that carry no jobs in [ports] ignore",
			  PORTS_MAX, unwatched);
	t->unwatched = unwatched;
}

/* A device that is being removed or renamed is read only in part, and is still what it was. */
static void complete_port(const struct port_table *t, struct sysfs_port *port)
{
	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct sysfs_port *known = &t->ports[slot].sysfs;

		if (known->inode != port->inode)
			continue;
		port->is_ethernet |= known->is_ethernet;
		port->is_virtual |= known->is_virtual;
		if (port->driver == DRIVER_OTHER)
			port->driver = known->driver;
	}
}

static int rescan(struct port_table *t)
{
	AUTO_FREE struct sysfs_port *ports = NULL;
	AUTO_FREE struct candidate *all = NULL;
	int r, count = sysfs_list_ports(&ports);

	if (count < 0)
		return count;
	all = calloc(count + 1, sizeof(*all));
	if (!all)
		return -ENOMEM;
	for (int i = 0; i < count; i++) {
		complete_port(t, &ports[i]);
		all[i] = (struct candidate){ &ports[i], .slot = -1 };
	}
	update_ports(t, all, count);
	r = t->hooks.listed(t->hooks.data, ports, count);
	devices_update(t, t->used);
	return r;
}

void port_table_rescan(struct port_table *t)
{
	int r = rescan(t);

	if (r < 0) {
		log_errno(r, "Cannot read the RDMA devices; trying again shortly");
		timer_within(t->rescan_timer, PORT_RETRY_USEC);
	}
}

void port_table_rescan_soon(struct port_table *t)
{
	timer_within(t->rescan_timer, 0);
}

void port_table_give_up(struct port_table *t, portset unreadable, portset failed)
{
	portset_foreach(slot, (unreadable | failed) & t->watched) {
		t->ports[slot].service = SERVICE_FAILED;
		stop_watching(t, slot,
			      failed & PORTSET_OF(slot) ? "is lost: its device has failed"
							: "is gone, or cannot be read");
	}
	devices_update(t, t->used);
	/* Not at once: a device that fails whenever it is opened must not make a tight loop. */
	timer_within(t->rescan_timer, PORT_RETRY_USEC);
}

static int on_rescan_timer(sd_event_source *source, uint64_t usec, void *data)
{
	port_table_rescan(data);
	return 0;
}

static void on_hotplug(void *data)
{
	port_table_rescan_soon(data);
}

int port_table_init(struct port_table *t, sd_event *loop, struct workers *workers,
		    struct ledger_file *ledger, const struct port_hooks *hooks)
{
	int r;

	t->hooks = *hooks;
	t->ledger = ledger;
	t->workers = workers;
	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct ledger_port *stored = &t->ledger->ports[slot];
		struct port *p = &t->ports[slot];

		*p = (struct port){ .state_fd = -1, .lid_fd = -1 };
		if (!stored->number || !text_is_escaped(stored->device))
			continue;
		COPY_STRING(p->sysfs.name.device, stored->device);
		p->sysfs.name.port = (unsigned)stored->number;
		p->sysfs.inode = stored->inode;
	}
	r = timer_new(loop, &t->rescan_timer, on_rescan_timer, t);
	return r < 0 ? r : hotplug_new(loop, on_hotplug, t, &t->hotplug);
}
