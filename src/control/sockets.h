/*
 * The control sockets: one request for each connection, and one reply unless it subscribes. Nothing
 * here waits for a client, and what a client may do is decided by its peer credentials.
 */
#pragma once

#include <systemd/sd-event.h>

#include "control/session.h"

struct sockets;

/* Returns the reply, or NULL to be called again shortly. */
typedef json_t *sockets_fn(void *data, struct session *session);

int sockets_new(sd_event *loop, sockets_fn *answer, void *data, struct sockets **out);

/* Something that a command may be waiting for has happened. sockets may be NULL. */
void sockets_wake(struct sockets *sockets);

/* Has the answer of each subscriber sent to it again. sockets may be NULL. */
void sockets_publish(struct sockets *sockets);

void sockets_remove(void);
