/* Lists of NAME=VALUE, as in /proc/PID/environ. No system call. */
#pragma once

#include <stddef.h>
#include <string.h>

struct environment {
	const char *text; /* each entry ends with a NUL, and text[length] is one too */
	size_t length;
};

/* As getenv() has it: the first value of that name, or NULL. */
static inline const char *environment_get(const struct environment *env, const char *name)
{
	size_t length = strlen(name);

	for (size_t at = 0; at < env->length; at += strlen(env->text + at) + 1)
		if (strncmp(env->text + at, name, length) == 0 && env->text[at + length] == '=')
			return env->text + at + length + 1;
	return NULL;
}
