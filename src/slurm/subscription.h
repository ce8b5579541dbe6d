/* Follows the daemon's jobs, and finds the daemon again when it has been away, without polling. */
#pragma once

#include <stdint.h>
#include <systemd/sd-event.h>

#include "common/json.h"

/* state is the daemon's whole state, or NULL when the connection has ended. */
typedef void subscription_handler(json_t *state, void *data);

struct subscription {
	subscription_handler *handler;
	void *data;

	sd_event *loop;
	sd_event_source *connection, *retry, *directory, *socket;
	unsigned retries_left;
	bool was_refused;
	char *buffer;
	size_t length;
};

/* For a struct in which only handler and data are set. */
int subscription_start(struct subscription *s, sd_event *loop);
