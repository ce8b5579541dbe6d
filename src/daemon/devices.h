/* Holds a device open for its events while, and only while, a rank uses it: promise 8. */
#pragma once

#include <stdbool.h>

struct daemon;

/* Opens and closes devices to suit the ports and ranks there are now. */
void devices_update(struct daemon *d);

bool devices_is_open(const struct daemon *d, unsigned port);
