#include "control/shares.h"

#include "common/util.h"

void shares_charge(struct shares *s, uid_t uid, uint64_t used_usec, uint64_t now_usec)
{
	struct share *own = NULL, *idlest = s->users;
	uint64_t users = 1;

	for (struct share *u = s->users; u < s->users + SHARES_USERS_MAX; u++) {
		if (u->uid == uid)
			own = u;
		else
			users += u->due_usec > now_usec;
		if (u->due_usec < idlest->due_usec)
			idlest = u;
	}
	if (!own)
		*(own = idlest) = (struct share){ .uid = uid };
	own->due_usec = MAX(own->due_usec, now_usec) + SHARES_REST_FACTOR * users * used_usec;
}

uint64_t shares_due_usec(const struct shares *s, uid_t uid)
{
	for (const struct share *u = s->users; u < s->users + SHARES_USERS_MAX; u++)
		if (u->uid == uid)
			return u->due_usec;
	return 0;
}
