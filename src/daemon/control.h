/*
 * The control sockets: one request and one reply for each connection. Nothing here waits for a
 * client, and what a client may do is decided by its peer credentials.
 */
#pragma once

struct daemon;

int control_start(struct daemon *d);

/* Something that a command may be waiting for has happened. */
void control_wake(struct daemon *d);

void control_stop(void);
