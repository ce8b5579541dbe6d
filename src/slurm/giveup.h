/*
 * Giving up on a link: drains this node and requeues its jobs, and returns the node when the link
 * is back. A drain is ours only by its reason, and any other reason is left as it is.
 */
#pragma once

#include "common/portname.h"
#include "slurm/credit.h"

struct giveup {
	/*
	 * The outage is followed apart from its jobs: once one node has requeued a job, the others
	 * must still drain, or the job could start again on them.
	 */
	char port[PORTNAME_SIZE]; /* "": none is followed */
	long long down_since;
	bool is_drained;
};

/* Takes up a drain that an earlier process, or an earlier boot, has left. */
void giveup_load(struct giveup *g);

/* Follows the outage that this loss shows, unless another port is followed already. */
void giveup_follow(struct giveup *g, const struct loss *loss);

/* Drains or undrains if it is time. Call it now and then for as long as a port is followed. */
int giveup_tend(struct giveup *g, const struct settings_slurm *s, long long now);

/* When to give up on the job with this loss, in Unix seconds; 0 for never. */
long long giveup_deadline(const struct loss *loss, const struct settings_slurm *s);

/* Requeues a job whose deadline has passed, if Slurm allows that. Fails as credit_pass() does. */
int giveup_requeue(struct giveup *g, struct credit *c, const struct settings_slurm *s,
		   long long now);
