#include <pwd.h>
#include <string.h>

#include "settings/private.h"

#define ENTRY_SIZE_MAX (1024 * 1024)

/* Returns 0, -ENOENT if there is no such user, or why the lookup failed. */
static int look_up(struct settings_user *user)
{
	struct passwd entry, *found = NULL;
	int r = ERANGE;

	for (size_t size = 4096; r == ERANGE && size <= ENTRY_SIZE_MAX; size *= 4) {
		char *buffer = malloc(size);

		r = buffer ? getpwnam_r(user->name, &entry, buffer, size, &found) : ENOMEM;
		free(buffer);
	}
	if (!found)
		return r ? -r : -ENOENT;
	user->uid = entry.pw_uid;
	return 0;
}

static uid_t earlier_uid(const struct settings *earlier, const char *name)
{
	for (size_t i = 0; earlier && i < earlier->exempt_users.count; i++)
		if (strcmp(earlier->exempt_users.items[i].name, name) == 0)
			return earlier->exempt_users.items[i].uid;
	return SETTINGS_NO_UID;
}

size_t settings_resolve_users(struct settings *s, const struct settings *earlier,
			      void (*warn)(const char *message))
{
	size_t missing = 0;

	for (size_t i = 0; i < s->exempt_users.count; i++) {
		struct settings_user *user = &s->exempt_users.items[i];
		char message[SETTINGS_MESSAGE_SIZE] = "exempt_users: ";
		int r = user->uid == SETTINGS_NO_UID ? look_up(user) : 0;

		if (r == 0)
			continue;
		/* Even "unknown" may be a failure: that is what sssd's client says while sssd is
		 * down. */
		user->uid = earlier_uid(earlier, user->name);
		missing += user->uid == SETTINGS_NO_UID;
		settings_refuse(
			message, user->name, "%s; %s", r == -ENOENT ? "unknown user" : strerror(-r),
			user->uid != SETTINGS_NO_UID ? "the UID that it had before stays exempt"
						     : "it exempts nobody until a lookup succeeds");
		if (warn)
			warn(message);
	}
	return missing;
}

bool settings_exempts_user(const struct settings *s, uid_t uid)
{
	for (size_t i = 0; i < s->exempt_users.count; i++)
		if (s->exempt_users.items[i].uid == uid)
			return true;
	return false;
}
