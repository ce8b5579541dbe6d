/* A request on the control socket: one JSON object on one line. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/portname.h"

/* Strings are escaped text, and empty when absent. */
struct request {
	char command[24];
	char job[JOB_ID_SIZE];
	char sluid[SLUID_SIZE];
	char mode[16];
	char reason[HOLD_REASON_SIZE], who[HOLD_WHO_SIZE];
	struct portname port;
	uint64_t for_usec;
	pid_t pid;
	bool all, if_present, maintenance;
	bool json; /* the tool will print JSON, which for status has every rank */
};

/* Returns 0, or -EINVAL with a static *cause. Members that it does not know are passed over. */
int request_parse(const char *text, size_t length, struct request *out, const char **cause);
