/* Holds a device open for its events while, and only while, a rank uses it: promise 8. */
#pragma once

#include "ports/port-table.h"

/* Opens and closes devices to suit the ports that ranks use now. */
void devices_update(struct port_table *t, portset used);

bool devices_is_open(const struct port_table *t, unsigned port);
