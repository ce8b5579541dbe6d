#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "common/text.h"
#include "settings/private.h"

#define SHOWN_TEXT_SIZE 120
#define SHOWN_PATH_SIZE 320 /* a cause may name a second file */

/* What is untrusted is cut short, so that the reason after it always fits. */
static char *shorten(char *out, size_t size, const char *text)
{
	size_t room = size - strlen("..."), used;

	used = strlen(text_escape(out, size, text, strlen(text)));
	if (used >= room - 1) {
		used = strlen(text_escape(out, room, text, strlen(text)));
		memcpy(out + used, "...", sizeof("..."));
	}
	return out;
}

int settings_refuse(struct settings_cause *cause, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(cause->text, sizeof(cause->text), format, args);
	va_end(args);
	return -EINVAL;
}

int settings_refuse_text(struct settings_cause *cause, const char *text, const char *format, ...)
{
	char shown[SHOWN_TEXT_SIZE];
	va_list args;
	int used;

	used = snprintf(cause->text, sizeof(cause->text),
			"\"%s\": ", shorten(shown, sizeof(shown), text));
	va_start(args, format);
	vsnprintf(cause->text + used, sizeof(cause->text) - used, format, args);
	va_end(args);
	return -EINVAL;
}

void settings_format_error(char error[static SETTINGS_MESSAGE_SIZE], const char *path,
			   unsigned line, const char *cause)
{
	char shown[SHOWN_PATH_SIZE];

	shorten(shown, sizeof(shown), path);
	if (line)
		snprintf(error, SETTINGS_MESSAGE_SIZE, "%s:%u: %s", shown, line, cause);
	else
		snprintf(error, SETTINGS_MESSAGE_SIZE, "%s: %s", shown, cause);
}
