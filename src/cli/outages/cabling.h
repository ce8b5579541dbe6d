/* Which switch port each host's port is cabled to. */
#pragma once

#include <stdio.h>

#include "cli/outages/fleet.h"

/*
 * Reads a dump from ibnetdiscover, OpenSM or opaextractsellinks. The name is escaped. Returns a new
 * table, or NULL after saying why on standard error.
 */
json_t *cabling_read(FILE *file, const char *name);

/* By GUID, or else by the host's description: an object with "switch", "switch_guid" and
 * "switch_port". */
json_t *cabling_find(const json_t *cabling, const struct fleet_port *port);
