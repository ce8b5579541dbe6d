/* Says when RDMA devices or their nodes may have come, gone or been renamed. */
#pragma once

#include <systemd/sd-event.h>

struct hotplug;

int hotplug_new(sd_event *loop, void (*changed)(void *data), void *data, struct hotplug **out);
