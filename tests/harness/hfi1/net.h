/* What job.c needs of a message library. Each call succeeds or ends the process. */
#pragma once

#include <stddef.h>

enum {
	MAX_RANKS = 8,
	MAX_PENDING = 130,
};

void net_open(int *rank, int *ranks);
void net_connect(void);
void net_receive(int from, void *buffer, size_t length, int tag);
void net_send(int to, const void *buffer, size_t length, int tag);
void net_wait_all(void);
void net_close(void);
