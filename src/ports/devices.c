#include "ports/devices.h"

#include "ports/verbs.h"
#include "runtime/log.h"
#include "runtime/memlock.h"
#include "runtime/timer.h"

#define RETRY_AGAIN_USEC (60 * USEC_PER_SEC)

struct errand {
	struct work work;
	struct port_table *table;
	unsigned slot;
	struct sysfs_port port;
	ino_t uverbs_inode;
	struct ibv_context *context;
	int error;
};

bool devices_is_open(const struct port_table *t, unsigned port)
{
	for (unsigned slot = 0; slot < PORTS_MAX; slot++)
		if (t->devices[slot].context && (t->devices[slot].ports & PORTSET_OF(port)))
			return true;
	return false;
}

static void run_close(struct work *work)
{
	verbs_close(((struct errand *)work)->context);
}

static void end_close(struct work *work)
{
	free(work);
}

static void close_device(struct port_table *t, struct ibv_context *context)
{
	struct errand *e = malloc(sizeof(*e));

	if (!e) {
		verbs_close(context);
		return;
	}
	*e = (struct errand){ { .run = run_close, .done = end_close }, .context = context };
	workers_submit(t->workers, &e->work);
}

static void run_open(struct work *work)
{
	struct errand *e = (struct errand *)work;

	e->error = verbs_open(e->port.uverbs, &e->context);
	memlock_lock_libraries(); /* the first open loads the providers */
}

static void end_open(struct work *work)
{
	AUTO_FREE struct errand *e = (struct errand *)work;
	struct port_table *t = e->table;
	struct port_device *device = &t->devices[e->slot];
	uint64_t wait_usec = device->complained ? RETRY_AGAIN_USEC : PORT_RETRY_USEC;

	*device = (struct port_device){ .context = e->context,
					.uverbs_inode = e->uverbs_inode,
					.complained = device->complained };
	if (e->error < 0) {
		if (!device->complained)
			log_warning_errno(
				e->error,
				"Cannot open %s, so only a poll will notice its link drop "
				"(is its libibverbs provider installed?)",
				e->port.name.device);
		device->retry_usec = clock_now_usec() + wait_usec;
	}
	device->complained = e->error < 0;
	devices_update(t, t->used);
}

static void open_device(struct port_table *t, unsigned slot)
{
	const struct port *p = &t->ports[slot];
	struct port_device *device = &t->devices[slot];
	uint64_t wait_usec = usec_sub(device->retry_usec, clock_now_usec());
	struct errand *e;

	if ((wait_usec && device->uverbs_inode == p->uverbs_inode) || !(e = malloc(sizeof(*e)))) {
		timer_within(t->rescan_timer, wait_usec ?: PORT_RETRY_USEC);
		return;
	}
	*e = (struct errand){ { .run = run_open, .done = end_open },
			      t,
			      slot,
			      p->sysfs,
			      .uverbs_inode = p->uverbs_inode };
	device->opening = true;
	workers_submit(t->workers, &e->work);
}

/* The ports whose events would come through the device in this slot, if a rank uses any. */
static portset wanted_ports(const struct port_table *t, unsigned slot)
{
	ino_t uverbs_inode = t->ports[slot].uverbs_inode;
	portset ports = 0;

	portset_foreach(other, uverbs_inode ? t->watched : 0)
		if (t->ports[other].uverbs_inode == uverbs_inode)
			ports |= PORTSET_OF(other);
	if (!(ports & t->used) || (unsigned)__builtin_ctzll(ports) != slot)
		return 0;
	return ports;
}

static void listen_to(struct port_table *t, unsigned slot, portset ports)
{
	t->devices[slot].ports = ports;
	t->hooks.changed(t->hooks.data, PORT_LISTENING, slot, NULL);
}

void devices_update(struct port_table *t, portset used)
{
	t->used = used;
	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		struct port_device *device = &t->devices[slot];
		portset ports = wanted_ports(t, slot);

		if (device->context &&
		    (!ports || device->uverbs_inode != t->ports[slot].uverbs_inode)) {
			listen_to(t, slot, 0);
			close_device(t, device->context);
			*device = (struct port_device){ 0 };
		}
		if (device->context && device->ports != ports)
			listen_to(t, slot, ports);
		if (ports && !device->context && !device->opening)
			open_device(t, slot);
	}
}
