/* The commands that report on ports, events and accounts. A user sees no other user's job. */
#pragma once

#include "control/parts.h"

answer_fn reports_ports, reports_check, reports_events, reports_job, reports_subscribe;

/* These return new values. */
json_t *reports_mode(const struct parts *p);
json_t *reports_describe_ports(const struct parts *p, const struct snapshot *s);
json_t *reports_port_list(const struct parts *p, portset ports);
json_t *reports_name(const struct process *process);

json_t *reports_no_port(const struct portname *port);
