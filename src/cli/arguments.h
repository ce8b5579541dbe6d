/* The command line of psm-quiesce. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/json.h"
#include "common/portname.h"
#include "control/commands.h"

#define EXIT_USAGE 2

struct arguments {
	enum command_id id;
	const struct command *command;
	unsigned given;
	bool json;
	struct portname port;
	pid_t pid;
	char job[JOB_ID_SIZE], sluid[SLUID_SIZE], reason[HOLD_REASON_SIZE];
	const char *mode, *config;
	uint64_t span_usec;
	int64_t since_msec; /* since 1970 */
	const char *topology;
	const char *const *files; /* ends with NULL */
};

/* Exits after --help, --version or a mistake. */
void arguments_parse(int argc, char **argv, struct arguments *a);
