/* Runs Slurm's commands, and ours: without a shell, one at a time, and each with a deadline. */
#pragma once

#include <stdint.h>

#include "common/timespan.h"
#include "common/util.h"

/* An unreachable controller keeps a command waiting for up to a minute. */
#define COMMAND_LIMIT_USEC (15 * USEC_PER_SEC)

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct command_output {
	char *out, *err;
};

void command_output_free(struct command_output *o);
#define AUTO_OUTPUT __attribute__((cleanup(command_output_free)))

/* Takes out of our environment what would filter, redirect or reformat the commands' work. */
void command_prepare(void);

/*
 * Returns 0 if it exited 0, -EREMOTEIO if it did not, or another -errno. Fills *o, unless that is
 * NULL, whenever the command ran.
 */
int command_run_within(const char *const *words, uint64_t limit_usec, struct command_output *o);

static inline int command_run(const char *const *words, struct command_output *o)
{
	return command_run_within(words, COMMAND_LIMIT_USEC, o);
}

/* What went wrong last, as one line of escaped text. */
const char *command_failure(void);

/* Sets that line, and returns error. */
int command_fail(int error, const char *format, ...) PRINTF_LIKE(2, 3);

/* A new string. Ends the program if memory has run out, as its work can be taken up again. */
char *command_word(const char *format, ...) PRINTF_LIKE(1, 2);
