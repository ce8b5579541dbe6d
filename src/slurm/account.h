/*
 * A job's account of time lost and given back. It is kept in the job's AdminComment, which Slurm
 * changes in one update with the time limit, so the two always agree. Every value is absolute:
 * writing one twice, or in a race with another node, adds nothing. Makes no system call.
 */
#pragma once

#include "slurm/loss.h"

#define ACCOUNT_SPANS_MAX 8
#define ACCOUNT_NODES_MAX 4
#define ACCOUNT_NODE_SIZE 65

struct account {
	/* These two outlast a requeue, as the raised limit does. */
	long long credit_minutes;
	long long run; /* Slurm's RestartCnt */

	/* The latest pauses, in order and apart. Earlier ones are a sum, and closed to change. */
	struct span spans[ACCOUNT_SPANS_MAX];
	size_t span_count;
	long long closed_seconds, closed_until;

	/* A few of the nodes on which the pause lasts. The last to leave tells the owner. */
	char nodes[ACCOUNT_NODES_MAX][ACCOUNT_NODE_SIZE];
	size_t node_count;
	long long told_until; /* the end of the last pause that the owner knows of */
};

bool account_is_in(const char *comment);

/*
 * Reads the account of this run, which is empty if there is none. *steps, unless steps is NULL,
 * is a new object that maps a step's number to the limit to which its credit is added.
 */
void account_read(struct account *a, const char *comment, long long run, json_t **steps);

/*
 * A new comment, with this account and every other byte of the old one. A JSON object or array
 * stays one. NULL if it is an object in which the site has taken the account's name.
 */
char *account_write(const struct account *a, const json_t *steps, const char *comment);

/* Books the time, unless it is booked already. */
void account_add(struct account *a, struct span span);

long long account_paused_seconds(const struct account *a);

/* The end of the last pause; 0 if there was none. */
long long account_until(const struct account *a);

bool account_lists(const struct account *a, const char *node);

/* Does nothing if the node is listed, or there is no room. */
void account_list(struct account *a, const char *node);
void account_unlist(struct account *a, const char *node);
