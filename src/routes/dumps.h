/* Finds the dumps by their usual names, opens them, and knows their age. */
#pragma once

#include <sys/stat.h>

#include "routes/check.h"

struct dump_request {
	const char *directory;         /* or NULL */
	const char *paths[ROLE_COUNT]; /* those named on the command line */
	uint64_t max_age_usec;
	struct stat opened[ROLE_COUNT];
};

/* These fail with an error among the check's remarks. */
int dumps_open(struct check *c, struct dump_request *request);

/* OpenSM rewrites its dumps in place, so what was read may be part old and part new. */
int dumps_verify_unchanged(struct check *c, const struct dump_request *request);

bool dumps_include(const struct check *c, const struct dump_request *request, const char *path);

/* A path as text; the caller frees it. */
char *dumps_escape(const char *path);
