/* The command line of psm-quiesce. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/json.h"
#include "common/portname.h"

#define EXIT_USAGE 2

/* What a command takes. */
enum {
	ARG_PORT = 1 << 0, /* these four stand alone, after the command */
	ARG_PID = 1 << 1,
	ARG_ID = 1 << 2,
	ARG_MODE = 1 << 3,
	ARG_JOB = 1 << 4,
	ARG_FOR = 1 << 5,
	ARG_TIMEOUT = 1 << 6,
	ARG_SLUID = 1 << 7,
	ARG_BRIEF = 1 << 8,
	ARG_CONFIG = 1 << 9,
	ARG_UNLESS_RUNNING = 1 << 10,
	ARG_END,
};
#define ARG_COUNT (__builtin_ctz(ARG_END - 1) + 1)

struct arguments;

struct command {
	const char *name, *synopsis, *summary;
	unsigned allowed, required;
	int (*run)(const struct arguments *a);
	void (*show)(const json_t *reply);
	unsigned limit_seconds; /* for the daemon to answer */
};

struct arguments {
	const struct command *command;
	unsigned given;
	bool json;
	struct portname port;
	pid_t pid;
	char job[JOB_ID_SIZE], sluid[SLUID_SIZE];
	const char *mode, *config;
	uint64_t span_usec;
};

/* Exits after --help, --version or a mistake. commands ends with an empty row. */
void arguments_parse(int argc, char **argv, const struct command *commands, struct arguments *a);
