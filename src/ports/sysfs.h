/* RDMA ports as sysfs shows them. Reading sysfs pins no driver. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/port.h"
#include "common/portname.h"

enum driver {
	DRIVER_OTHER,
	DRIVER_HFI1,
	DRIVER_HFI2,
	DRIVER_QIB,
};

struct sysfs_port {
	struct portname name;
	uint64_t inode; /* of its state file: the same after a rename, new after a reload */
	enum driver driver;
	char uverbs[32];  /* "uverbs0"; empty if it has none */
	bool is_ethernet; /* RoCE or iWARP, and not InfiniBand or Omni-Path */
	bool is_virtual;  /* an SR-IOV virtual function of an adapter in this node */
};

/*
 * Lists every port, sorted by name, in a new array. Asks no adapter. Returns the count or -errno.
 */
int sysfs_list_ports(struct sysfs_port **out);

/*
 * The name that the kernel gave a renamed hfi1 or qib device, such as "hfi1_0". Its interrupts keep
 * the unit's number in their names. Returns false if they do not show it.
 */
bool sysfs_kernel_name(const char *device, char name[static DEVICE_NAME_SIZE]);

#define SYSFS_FILE_SIZE 96

/* Whether a port of the fabric lacks a file in /dev that jobs open. If so, names one. */
bool sysfs_lacks_device_file(const struct sysfs_port *port, char path[static SYSFS_FILE_SIZE]);

/* Opens one of a port's files. The descriptor outlasts a rename. */
int sysfs_open(const struct portname *port, const char *file);

/* These ask the driver, and return -errno once the device is gone. */
int sysfs_read_state(int fd); /* an enum port_state */
int64_t sysfs_read_lid(int fd);

/* The same by name. */
int sysfs_port_state(const struct portname *port);

/* "Polling", "Disabled" and so on; "unknown" if it cannot be read. */
const char *sysfs_physical_state(const struct portname *port);

#define SYSFS_GUID_SIZE 20
#define SYSFS_RATE_SIZE 40

struct sysfs_link {
	char guid[SYSFS_GUID_SIZE]; /* "0x0011750101091234"; empty if it cannot be read */
	char rate[SYSFS_RATE_SIZE]; /* "100 Gb/sec (4X EDR)"; empty unless the port is Active */
};

/* This asks the driver too. */
struct sysfs_link sysfs_read_link(const struct portname *port);

/* On hfi1 this can wait a second for the firmware, and log an error: never call it on a timer. */
int64_t sysfs_link_downed(const struct portname *port);
