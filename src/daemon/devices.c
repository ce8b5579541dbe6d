#include "daemon/devices.h"

#include "daemon/daemon.h"
#include "ports/verbs.h"
#include "runtime/memlock.h"

#define RETRY_USEC (2 * USEC_PER_SEC)
#define RETRY_AGAIN_USEC (60 * USEC_PER_SEC)

struct errand {
	struct work work;
	struct daemon *daemon;
	unsigned slot;
	struct sysfs_port port;
	ino_t node;
	struct ibv_context *context;
	int error;
};

bool devices_is_open(const struct daemon *d, unsigned port)
{
	for (unsigned slot = 0; slot < PORTS_MAX; slot++)
		if (d->fabric.devices[slot].context &&
		    (d->fabric.devices[slot].ports & PORTSET_OF(port)))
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

static void close_device(struct daemon *d, struct ibv_context *context)
{
	struct errand *e = malloc(sizeof(*e));

	if (!e) {
		verbs_close(context);
		return;
	}
	*e = (struct errand){ { .run = run_close, .done = end_close }, .context = context };
	workers_submit(d->workers, &e->work);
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
	struct daemon *d = e->daemon;
	struct fabric_device *device = &d->fabric.devices[e->slot];
	uint64_t wait_usec = device->complained ? RETRY_AGAIN_USEC : RETRY_USEC;

	*device = (struct fabric_device){ .context = e->context,
					  .node = e->node,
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
	devices_update(d);
}

static void open_device(struct daemon *d, unsigned slot)
{
	const struct fabric_port *p = &d->fabric.ports[slot];
	struct fabric_device *device = &d->fabric.devices[slot];
	uint64_t wait_usec = usec_sub(device->retry_usec, clock_now_usec());
	struct errand *e;

	if ((wait_usec && device->node == p->node) || !(e = malloc(sizeof(*e)))) {
		fabric_rescan_within(d, wait_usec ?: RETRY_USEC);
		return;
	}
	*e = (struct errand){
		{ .run = run_open, .done = end_open }, d, slot, p->sysfs, .node = p->node
	};
	device->opening = true;
	workers_submit(d->workers, &e->work);
}

/* The ports whose events would come through the device in this slot, if a rank uses any. */
static portset wanted_ports(const struct daemon *d, unsigned slot)
{
	ino_t node = d->fabric.ports[slot].node;
	portset ports = 0;

	portset_foreach(other, node ? d->fabric.watched : 0)
		if (d->fabric.ports[other].node == node)
			ports |= PORTSET_OF(other);
	if (!(ports & d->roster.ports) || (unsigned)__builtin_ctzll(ports) != slot)
		return 0;
	return ports;
}

void devices_update(struct daemon *d)
{
	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		struct fabric_device *device = &d->fabric.devices[slot];
		portset ports = wanted_ports(d, slot);

		if (device->context && (!ports || device->node != d->fabric.ports[slot].node)) {
			guard_listen(d->guard, slot, NULL, 0);
			close_device(d, device->context);
			*device = (struct fabric_device){ 0 };
		}
		if (device->context && device->ports != ports) {
			device->ports = ports;
			guard_listen(d->guard, slot, device->context, ports);
		}
		if (ports && !device->context && !device->opening)
			open_device(d, slot);
	}
}
