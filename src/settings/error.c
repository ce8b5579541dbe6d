#include <stdarg.h>
#include <string.h>

#include "common/text.h"
#include "settings/private.h"

#define SHOWN_TEXT_SIZE 120
#define SHOWN_PATH_SIZE 320

/* What is untrusted is cut short, so that the reason after it always fits. Returns the end. */
static char *shorten(char *out, size_t size, const char *text)
{
	size_t room = size - strlen("...");
	size_t used = strlen(text_escape(out, size, text, strlen(text)));

	if (used < room - 1)
		return out + used;
	return stpcpy(out + strlen(text_escape(out, room, text, strlen(text))), "...");
}

void settings_locate(char *error, const char *path, unsigned line)
{
	sprintf(shorten(error, SHOWN_PATH_SIZE, path), line ? ":%u: " : ": ", line);
}

int settings_refuse(char *error, const char *text, const char *format, ...)
{
	char *end = error + strlen(error);
	va_list args;

	if (text)
		end = stpcpy(shorten(stpcpy(end, "\""), SHOWN_TEXT_SIZE, text), "\": ");
	va_start(args, format);
	vsnprintf(end, error + SETTINGS_MESSAGE_SIZE - end, format, args);
	va_end(args);
	return -EINVAL;
}
