/* sim [--trace] FIRST [COUNT]: runs the seeds from FIRST on, and exits 1 at a broken promise. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "sim/sim.h"

struct sim sim;
struct totals totals;

/* SplitMix64: the same on every machine, and good from consecutive seeds. */
unsigned below(unsigned limit)
{
	uint64_t z = sim.random += UINT64_C(0x9e3779b97f4a7c15);

	z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
	return (unsigned)(((z >> 32) * limit) >> 32);
}

void print_trace(const char *format, ...)
{
	va_list args;

	printf("%12.6f ", (double)sim.now_usec / USEC_PER_SEC);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

void broken(int promise, const struct process *p, const char *what)
{
	printf("Seed %" PRIu64 " breaks promise %d: PID %d %s\n", sim.seed, promise, p ? p->pid : 0,
	       what);
	printf("To replay it: %s --trace %" PRIu64 "\n", program_invocation_name, sim.seed);
	exit(1);
}

static bool parse(const char *text, uint64_t *out)
{
	char *end;

	*out = strtoull(text, &end, 10);
	return *text >= '0' && *text <= '9' && !*end;
}

int main(int argc, char **argv)
{
	static const char *const races[] = {
		[RACE_MERGED] = "merged with ours",
		[RACE_CONT] = "raced our SIGCONT",
		[RACE_CRASH] = "raced our crash",
		[RACE_UNSEEN] = "followed a SIGCONT between two looks",
		[RACE_HIDDEN] = "hidden from /proc",
		[RACE_RESENT] = "SIGTSTP sent again after their SIGCONT",
	};
	bool tracing = argc > 1 && strcmp(argv[1], "--trace") == 0;
	uint64_t first, count = 1;

	argc -= tracing;
	argv += tracing;
	if (argc < 2 || argc > 3 || !parse(argv[1], &first) ||
	    (argv[2] && !parse(argv[2], &count))) {
		fputs("usage: sim [--trace] FIRST [COUNT]\n", stderr);
		return 2;
	}
	for (uint64_t seed = first; seed - first < count; seed++) {
		sim = (struct sim){ .seed = seed, .random = seed, .tracing = tracing };
		world_run();
	}

	printf("%" PRIu64 " seeds passed: %" PRIu64 " turns, %" PRIu64 " stops, %" PRIu64
	       " crashes, %" PRIu64 " keepers,\n%" PRIu64 " ranks kept past their limit, %" PRIu64
	       " OPX ranks shown the link down,\n%" PRIu64 " stops by others, of which\n",
	       count, totals.turns, totals.stops, totals.crashes, totals.keepers, totals.saved,
	       totals.glances, totals.suspensions);
	for (enum race race = RACE_MERGED; race < RACE_COUNT; race++)
		printf("%10" PRIu64 " %s\n", totals.races[race], races[race]);
	return 0;
}
