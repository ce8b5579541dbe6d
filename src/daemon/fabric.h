/*
 * The node's ports, by slot, as devices come, go and are renamed. A slot keeps its name and history
 * after its port has gone, and across a restart, until the slot is needed.
 */
#pragma once

#include <systemd/sd-event.h>

#include "discover/inspect.h"
#include "ports/sysfs.h"

struct daemon;

struct fabric_port {
	struct sysfs_port sysfs;           /* name.port is 0 in an empty slot */
	char first_name[DEVICE_NAME_SIZE]; /* its device's, if we have seen that renamed */
	int state_fd, lid_fd;
	ino_t node; /* the inode of its device's uverbs node, or 0 */
	enum {
		SERVICE_NORMAL,
		SERVICE_REMOVING, /* its node has gone, and the kernel is waiting for the last close
				   */
		SERVICE_FAILED,   /* DEVICE_FATAL, or its state cannot be read */
	} service;
};

/* An open device, kept in the slot of its first port. */
struct fabric_device {
	struct ibv_context *context;
	ino_t node;
	portset ports;
	bool opening, complained;
	uint64_t retry_usec;
};

struct fabric {
	struct fabric_port ports[PORTS_MAX];
	struct fabric_device devices[PORTS_MAX];
	portset watched;
	int unwatched;     /* ports past the limit */
	bool dropped_port; /* since the rules were made */
	struct edition_rules *rules;
	struct hotplug *hotplug;
	sd_event_source *rescan_timer;
};

/* Takes the slots from the ledger. */
int fabric_init(struct daemon *d);

/* Reads the devices and nodes again, and passes on what has changed. */
void fabric_rescan(struct daemon *d);
void fabric_rescan_within(struct daemon *d, uint64_t span_usec);

/* After TRANSITION_TROUBLE. */
void fabric_on_trouble(struct daemon *d);

/* The slot of a port that is or was there; an empty slot is given the name. -1: no room. */
int fabric_slot(struct daemon *d, const struct portname *name);

/* The slots, watched or not, that a name stands for. */
portset fabric_match(const struct daemon *d, const struct portname *pattern);

#define PORT_LIST_SIZE (4 * PORTNAME_SIZE)

/* "hfi1_0:1, hfi1_1:1". Returns out. */
char *fabric_names(const struct daemon *d, portset ports, char out[static PORT_LIST_SIZE]);
