/* Which RDMA device files a process has open. It may block, so it runs on a worker. */
#pragma once

#include "discover/rules.h"

#define DESCRIPTORS_KEPT 8

struct descriptors {
	/* Among the rules: an hfi1 or qib file if it has one, else a uverbs file, else NULL. */
	const struct device_file *file;
	portset ports;                 /* of all its files of that sort */
	int numbers[DESCRIPTORS_KEPT]; /* of the first descriptors that are open on those */
	unsigned count;
	bool among_many; /* the answer took a reading of many descriptors */
};

/*
 * Reads the descriptors of the thread whose /proc directory is dir. Those that were found earlier
 * are tried first, then the newest, and it stops as soon as no further one could change the answer.
 *
 * Returns 1, or 0 if the thread has no descriptor at all, or -errno: -E2BIG if that would take
 * more than limit descriptors.
 */
int descriptors_read(int dir, const struct rules *rules, const struct descriptors *earlier,
		     unsigned limit, struct descriptors *out);

/* The same for a process that has not run since the earlier answer. False: it cannot tell. */
bool descriptors_recall(int dir, const struct rules *rules, const struct descriptors *earlier,
			struct descriptors *out);
