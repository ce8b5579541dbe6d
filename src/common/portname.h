/* A PORT as users write it: "hfi1_0:1", or "hfi1_0" for all of a device's ports. */
#pragma once

#include <stdbool.h>

#include "common/limits.h"

#define PORTNAME_SIZE (DEVICE_NAME_SIZE + 12)

struct portname {
	char device[DEVICE_NAME_SIZE];
	unsigned port; /* 0: all */
};

/* Returns 0, or -EINVAL with a static *cause. */
int portname_parse(const char *text, struct portname *name, const char **cause);

/* Returns out. */
char *portname_format(char out[static PORTNAME_SIZE], const struct portname *name);

/* Whether pattern, which may name a whole device, includes this one port. */
bool portname_matches(const struct portname *pattern, const struct portname *port);
