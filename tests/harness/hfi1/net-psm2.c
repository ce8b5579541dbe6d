/*
 * net.h on PSM2 itself, set up as Open MPI sets it up: PSM2's own error handler, and 180 s to
 * connect. $JOB_RANK and $JOB_RANKS place the process, and addresses pass through files.
 */
#include <err.h>
#include <psm2.h>
#include <psm2_mq.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "net.h"

#define MUST(call) must(call, #call)
#define SECOND 1000000000LL

static psm2_ep_t endpoint;
static psm2_mq_t queue;
static psm2_epid_t ids[MAX_RANKS];
static psm2_epaddr_t addresses[MAX_RANKS];
static psm2_mq_req_t pending[MAX_PENDING];
static int rank_count, pending_count;

static void must(psm2_error_t error, const char *call)
{
	if (error != PSM2_OK)
		errx(1, "%s: %s", call, psm2_error_get_string(error));
}

static int from_environment(const char *name, int most)
{
	const char *text = getenv(name);

	if (!text || atoi(text) < 0 || atoi(text) > most)
		errx(2, "$%s must be from 0 to %d", name, most);
	return atoi(text);
}

/* Each address is the target of a link, which appears whole or not at all. */
static void swap_ids(int rank)
{
	char name[32], text[32];
	ssize_t length;

	snprintf(name, sizeof(name), "address%d", rank);
	snprintf(text, sizeof(text), "%llu", (unsigned long long)ids[rank]);
	if (symlink(text, name) < 0)
		err(1, "%s", name);
	for (int r = 0; r < rank_count; r++) {
		snprintf(name, sizeof(name), "address%d", r);
		while ((length = readlink(name, text, sizeof(text) - 1)) < 0)
			usleep(50000);
		text[length] = '\0';
		ids[r] = strtoull(text, NULL, 10);
	}
}

void net_open(int *rank, int *ranks)
{
	static const psm2_uuid_t key = "psm-quiesce job";
	int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
	struct psm2_ep_open_opts options;

	*ranks = rank_count = from_environment("JOB_RANKS", MAX_RANKS);
	*rank = from_environment("JOB_RANK", rank_count - 1);
	MUST(psm2_init(&major, &minor));
	MUST(psm2_ep_open_opts_get_defaults(&options));
	MUST(psm2_ep_open(key, &options, &endpoint, &ids[*rank]));
	MUST(psm2_error_register_handler(endpoint, PSM2_ERRHANDLER_PSM_HANDLER));
	MUST(psm2_mq_init(endpoint, PSM2_MQ_ORDERMASK_ALL, NULL, 0, &queue));
	swap_ids(*rank);
}

void net_connect(void)
{
	psm2_error_t errors[MAX_RANKS];

	MUST(psm2_ep_connect(endpoint, rank_count, ids, NULL, errors, addresses, 180 * SECOND));
}

void net_receive(int from, void *buffer, size_t length, int tag)
{
	MUST(psm2_mq_irecv(queue, tag, ~0ULL, 0, buffer, length, NULL, &pending[pending_count++]));
}

void net_send(int to, const void *buffer, size_t length, int tag)
{
	MUST(psm2_mq_isend(queue, addresses[to], 0, tag, buffer, length, NULL,
			   &pending[pending_count++]));
}

void net_wait_all(void)
{
	psm2_mq_status_t status;

	while (pending_count) {
		MUST(psm2_mq_wait(&pending[--pending_count], &status));
		MUST(status.error_code);
	}
}

void net_close(void)
{
	MUST(psm2_mq_finalize(queue));
	MUST(psm2_ep_close(endpoint, PSM2_EP_CLOSE_GRACEFUL, 5 * SECOND));
	MUST(psm2_finalize());
}
