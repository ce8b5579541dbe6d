/* One run: reads the dumps, follows the routes, and holds what was found. */
#pragma once

#include "routes/compare.h"
#include "routes/trace.h"
#include "routes/unowned.h"

/* In the order in which they are read. */
enum role {
	ROLE_TOPOLOGY,
	ROLE_UNICAST,
	ROLE_ADAPTIVE,
	ROLE_MULTICAST,
	ROLE_PATH_SLS,
	ROLE_SL2VL,
	ROLE_AGAINST,
	ROLE_COUNT,
};

struct role_text {
	const char *key, *label, *content, *activity;
	char flag;
};

extern const struct role_text check_roles[ROLE_COUNT];

struct dump {
	FILE *file;   /* NULL if there is none for the role */
	char *name;   /* escaped */
	bool regular; /* the size and the age are known */
	uint64_t size, age_usec;
};

/* From best to worst. */
enum verdict {
	VERDICT_CLEAN,
	VERDICT_DIFFERS,
	VERDICT_LOOP,
	VERDICT_BROKEN,
};

struct check {
	/* Set by the caller, with routing.all_paths. */
	struct dump dumps[ROLE_COUNT];
	int lmc; /* negative to recover it; afterwards, the one used */
	bool with_multicast;

	struct remarks remarks;
	struct routing routing;
	struct traffic traffic;
	struct unowned unowned;
	struct graph graph;
	struct tally tally;
	uint64_t dependencies;
	unsigned groups;
	struct difference *differences;
	size_t difference_count;
	enum verdict verdict;
};

/* On failure, one of the remarks is the error. */
int check_run(struct check *c);

/* Closes the dumps too. */
void check_free(struct check *c);
