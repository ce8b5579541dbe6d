/*
 * Which adapter is behind each port, the best rate that its link has had, and what is remembered
 * of both across a reboot. A port is followed by its GUID, so a replaced adapter starts afresh.
 */
#pragma once

#include "records/health.h"

/* Takes what was read from a port. Returns whether anything has changed. */
bool adapters_take_reading(struct health *health, unsigned slot, const struct sysfs_link *link,
			   uint64_t now_usec);

/* What is to be remembered, as a new object. */
json_t *adapters_describe(const struct health *health);

/* Takes that, or NULL, from before the boot. A port that is expected and absent is given a slot. */
void adapters_recall(struct health *health, struct port_table *ports, const json_t *remembered);
