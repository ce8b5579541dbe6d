/*
 * The reservation that keeps new jobs off nodes under maintenance. It is named after the nodes, so
 * it is also the only record of the work, and the lock on it. It expires by itself.
 */
#pragma once

#include <stdbool.h>

#include "common/json.h"

struct reservation {
	char name[32];
	const char *list;
	long long until; /* Unix seconds; 0 while there is none */
};

/* list is the set by nodes_format(). -EBUSY: other maintenance has some of these nodes. */
int reservation_find(struct reservation *v, json_t *set, const char *list);

/* Makes or extends it, and never shortens it. */
int reservation_keep_until(struct reservation *v, long long until);

int reservation_delete(const struct reservation *v);
