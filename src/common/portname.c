#include "common/portname.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-."
#define PORT_NUMBER_MAX 255 /* verbs carries it in a byte */

static const char *parse(const char *text, struct portname *name)
{
	size_t length = strspn(text, NAME_CHARACTERS);
	const char *number;
	unsigned long port;

	/* A bare number is the second half of "hfi1_0 1", and ".." would leave sysfs. */
	if (strspn(text, DIGITS "_-.") == length || (text[length] && text[length] != ':'))
		return "not a port; write a device like hfi1_0, or one of its ports like hfi1_0:1";
	if (length >= sizeof(name->device))
		return "a device name has at most 63 characters";
	memcpy(name->device, text, length);
	if (!text[length])
		return NULL;

	number = text + length + 1;
	port = strtoul(number, NULL, 10);
	if (number[strspn(number, DIGITS)] || port < 1 || port > PORT_NUMBER_MAX)
		return "a port number from 1 to 255 must follow the colon";
	name->port = port;
	return NULL;
}

int portname_parse(const char *text, struct portname *name, const char **cause)
{
	struct portname parsed = { 0 };

	*cause = parse(text, &parsed);
	if (*cause)
		return -EINVAL;
	*name = parsed;
	return 0;
}

char *portname_format(char out[static PORTNAME_SIZE], const struct portname *name)
{
	if (name->port)
		snprintf(out, PORTNAME_SIZE, "%s:%u", name->device, name->port);
	else
		snprintf(out, PORTNAME_SIZE, "%s", name->device);
	return out;
}

bool portname_matches(const struct portname *pattern, const struct portname *port)
{
	return (pattern->port == 0 || pattern->port == port->port) &&
	       strcmp(pattern->device, port->device) == 0;
}
