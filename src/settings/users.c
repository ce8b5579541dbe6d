#include <errno.h>
#include <pwd.h>
#include <string.h>

#include "settings/private.h"

#define ENTRY_SIZE_MAX (1024 * 1024)

/* Returns 0, -ENOENT if there is no such user, or why the lookup failed. */
static int find_user(const char *name, uid_t *uid)
{
	struct passwd entry, *found = NULL;
	int r = ERANGE;

	if (settings_parse_uid(name, uid))
		return 0;
	for (size_t size = 4096; r == ERANGE && size <= ENTRY_SIZE_MAX; size *= 4) {
		char *buffer = malloc(size);

		r = buffer ? getpwnam_r(name, &entry, buffer, size, &found) : ENOMEM;
		free(buffer);
	}
	if (!found)
		return r ? -r : -ENOENT;
	*uid = entry.pw_uid;
	return 0;
}

int settings_resolve_users(struct settings *s, void (*warn)(const char *message, void *data),
			   void *data)
{
	uid_t *uids = calloc(s->exempt_users.count + 1, sizeof(*uids));
	size_t count = 0;

	if (!uids)
		return -ENOMEM;
	for (size_t i = 0; i < s->exempt_users.count; i++) {
		char message[SETTINGS_MESSAGE_SIZE];
		struct settings_cause cause;
		int r = find_user(s->exempt_users.items[i], &uids[count]);

		if (r == 0) {
			count++;
		} else if (warn) {
			settings_refuse_text(&cause, s->exempt_users.items[i], "%s",
					     r == -ENOENT ? "unknown user" : strerror(-r));
			snprintf(message, sizeof(message),
				 "exempt_users: %s; this entry exempts nobody", cause.text);
			warn(message, data);
		}
	}
	free(s->exempt_uids);
	s->exempt_uids = uids;
	s->exempt_uid_count = count;
	return 0;
}
