/* The commands that only report. Other users see ports, counts and their own processes. */
#pragma once

#include "daemon/commands.h"
#include "discover/discover.h"

command_fn reports_status, reports_ports, reports_check, reports_ps, reports_events;

/* These return new values. */
json_t *reports_mode(const struct daemon *d);
json_t *reports_port_list(const struct daemon *d, portset ports);
json_t *reports_name(const struct process *p);
