/*
 * The node's ports, by slot, as devices come, go and are renamed. A slot keeps its name after its
 * port has gone, and across a restart, until the slot is needed.
 */
#pragma once

#include "ports/fabric-kind.h"
#include "ports/sysfs.h"
#include "ranks/ledger.h"
#include "runtime/workers.h"
#include "settings/settings.h"

#define PORT_RETRY_USEC (2 * USEC_PER_SEC)
#define PORT_LIST_SIZE (4 * PORTNAME_SIZE)

struct port {
	struct sysfs_port sysfs;           /* name.port is 0 in an empty slot */
	char first_name[DEVICE_NAME_SIZE]; /* its device's, if we have seen that renamed */
	int state_fd, lid_fd;
	ino_t uverbs_inode; /* of its device's uverbs file, or 0 */
	enum {
		SERVICE_NORMAL,
		SERVICE_REMOVING, /* the uverbs file has gone, and the kernel waits for our close */
		SERVICE_FAILED,   /* DEVICE_FATAL, or its state cannot be read */
	} service;
};

/* An open device, kept in the slot of its first port. */
struct port_device {
	struct ibv_context *context;
	ino_t uverbs_inode;
	portset ports; /* whose events to take from it; 0 when it is about to be closed */
	bool opening, complained;
	uint64_t retry_usec;
};

enum port_change {
	PORT_WATCHED,   /* its descriptors are open */
	PORT_UNWATCHED, /* they are about to be closed, and the text says why */
	PORT_RENAMED,   /* it is about to take the name in the text */
	PORT_REPLACED,  /* another device has taken its name */
	PORT_FORGOTTEN, /* the slot is empty */
	PORT_LISTENING, /* the device in this slot has other ports to listen to */
};

struct port_hooks {
	void (*changed)(void *data, enum port_change change, unsigned slot, const char *text);
	/* The table is up to date. all has every port, ignored ones too. Returns -errno or 0. */
	int (*listed)(void *data, const struct sysfs_port *all, int count);
	void *data;
};

struct port_table {
	struct port ports[PORTS_MAX];
	struct port_device devices[PORTS_MAX];
	portset watched;
	enum fabric_kind fabric;
	portset used;  /* by ranks */
	bool crowded;  /* some ports have no slot */
	int unwatched; /* how many, not counting idle virtual functions */

	const struct settings_ports *ignore; /* the owner's to set, before any rescan */
	struct port_hooks hooks;
	struct ledger_file *ledger;
	struct workers *workers;
	struct hotplug *hotplug;
	sd_event_source *rescan_timer;
};

/* Takes the slots from the ledger. */
int port_table_init(struct port_table *t, sd_event *loop, struct workers *workers,
		    struct ledger_file *ledger, const struct port_hooks *hooks);

/* Reads the devices again, and reports what has changed. */
void port_table_rescan(struct port_table *t);
void port_table_rescan_soon(struct port_table *t);

/* Stops watching ports that cannot be read, or whose device has failed, until they recover. */
void port_table_give_up(struct port_table *t, portset unreadable, portset failed);

/* The slot of a port that is or was there; an empty slot is given the name. -1: no room. */
int port_table_slot(struct port_table *t, const struct portname *name);

/* The slots, watched or not, that a name stands for. */
portset port_table_match(const struct port_table *t, const struct portname *pattern);

/* "hfi1_0:1, hfi1_1:1". Returns out. */
char *port_table_names(const struct port_table *t, portset ports, char out[static PORT_LIST_SIZE]);

static inline const struct portname *port_table_name(const struct port_table *t, unsigned slot)
{
	return &t->ports[slot].sysfs.name;
}
