/* Which of a node's ports say whether it is fit for a job, when the settings do not name them. */
#pragma once

#include "ports/sysfs.h"

/* From the most likely to carry a PSM job to the least. The first that a node has is its fabric. */
enum fabric_kind {
	FABRIC_PSM, /* Omni-Path or True Scale */
	FABRIC_INFINIBAND,
	FABRIC_ETHERNET,
	FABRIC_VIRTUAL,
};

static inline enum fabric_kind fabric_kind_of(const struct sysfs_port *port)
{
	if (port->is_virtual)
		return FABRIC_VIRTUAL;
	if (port->is_ethernet)
		return FABRIC_ETHERNET;
	return port->driver == DRIVER_OTHER ? FABRIC_INFINIBAND : FABRIC_PSM;
}

/* Such a port may come and go without harm to the node, until a rank uses it. */
static inline bool fabric_kind_is_incidental(enum fabric_kind kind, enum fabric_kind fabric)
{
	return kind != fabric && kind != FABRIC_PSM && kind != FABRIC_INFINIBAND;
}

/* Whether the node is unfit without a port, given its past since boot or clear. */
static inline bool fabric_needs_port(bool seen_active, bool incidental, bool used)
{
	return seen_active && (used || !incidental);
}
