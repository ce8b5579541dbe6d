/*
 * Each user's share of the thread that answers. Users other than root get a tenth of its time
 * between them, and what one of them uses delays only that one.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define SHARES_USERS_MAX 128
#define SHARES_REST_FACTOR 9

struct shares {
	struct share {
		uid_t uid;
		uint64_t due_usec;
	} users[SHARES_USERS_MAX];
};

void shares_charge(struct shares *s, uid_t uid, uint64_t used_usec, uint64_t now_usec);

/* When the user may next be served. */
uint64_t shares_due_usec(const struct shares *s, uid_t uid);
