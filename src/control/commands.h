/* The one table of commands: the tool reads its command line by it, and the daemon its requests. */
#pragma once

#include <stdbool.h>

enum command_id {
	COMMAND_STATUS,
	COMMAND_PS,
	COMMAND_EVENTS,
	COMMAND_JOB,
	COMMAND_OUTAGES,
	COMMAND_REPORT,
	COMMAND_CHECK,
	COMMAND_CLEAR,
	COMMAND_WAIT_ACTIVE,
	COMMAND_HOLD,
	COMMAND_RELEASE,
	COMMAND_DRILL,
	COMMAND_MODE,
	COMMAND_RELOAD,
	COMMAND_RESUME_ALL,
	COMMAND_JOB_START,
	COMMAND_JOB_END,
	COMMAND_PORTS,
	COMMAND_SUBSCRIBE,
	COMMAND_COUNT,
};

/* What a command takes, as flags. */
#define ARG_PORT (1U << 0) /* these four stand alone, after the command */
#define ARG_PID (1U << 1)
#define ARG_ID (1U << 2)
#define ARG_MODE (1U << 3)
#define ARG_JOB (1U << 4)
#define ARG_FOR (1U << 5)
#define ARG_TIMEOUT (1U << 6)
#define ARG_SLUID (1U << 7)
#define ARG_BRIEF (1U << 8)
#define ARG_CONFIG (1U << 9)
#define ARG_UNLESS_RUNNING (1U << 10)
#define ARG_STRICT (1U << 11)
#define ARG_REASON (1U << 12)
#define ARG_MAINTENANCE (1U << 13)
#define ARG_IF_PRESENT (1U << 14)
#define ARG_ALL (1U << 15)
#define ARG_EVERY_RANK (1U << 16)
#define ARG_SINCE (1U << 17)
#define ARG_ON_PORT (1U << 18)
#define ARG_TOPOLOGY (1U << 19)
#define ARG_FILES (1U << 20)
#define ARG_COUNT 21

struct command {
	const char *name, *synopsis;
	const char *summary; /* NULL: only programs ask for it */
	unsigned allowed, required;
	unsigned limit_seconds; /* for the daemon to answer */
	bool public;            /* other users than root may ask */
	bool needs_ranks;  /* until the first search is over, its answer would leave some out */
	bool even_if_gone; /* worth doing even if the client has given up */
};

extern const struct command commands[COMMAND_COUNT];

/* Returns COMMAND_COUNT if there is none of this name. */
enum command_id commands_find(const char *name);
