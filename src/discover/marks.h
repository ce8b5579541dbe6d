/*
 * Which library holds a process's device, by the marks that each leaves in its mappings and its
 * environment. That a library is loaded proves nothing: Open MPI loads PSM2 and libfabric whichever
 * it uses, and libfabric loads all its providers. No system call.
 */
#pragma once

#include "common/policy.h"
#include "discover/environment.h"

struct marks {
	bool read; /* false: nothing below is known */

	/* Each library makes its shared memory with its endpoint, even for one rank on a node. */
	bool psm2_memory, opx_memory, psm3_memory;
	bool libpsm2, libpsm3, libopx, libfabric, libmpi, librdmacm, ucx;
	bool old_libfabric;    /* before 2.1, which brought OPX's variable */
	bool system_libfabric; /* it reads /etc/libfabric.conf */
	bool lacks_rxd;        /* its libfabric is Intel MPI's, which has no ofi_rxd */
	bool hfi1_mapped;
	/* Open MPI keeps only the transport that it chose. Intel MPI's provider counts as ofi. */
	bool psm2_component, ofi_component;

	bool opx_chosen, psm3_chosen, psm3_ruled_out, psm3_without_memory;
	enum job_policy policy;
	bool psm3_without_thread;
	int opx_limit_seconds; /* 0: not set, or not valid */
};

/* Takes in the path of one mapped file. */
void marks_add_mapping(struct marks *m, const char *path);

/* Takes in its environment, and the lines of libfabric.conf, which may be none. */
void marks_add_environment(struct marks *m, const struct environment *env,
			   const struct environment *conf);

/* For a process with an hfi1 file open: PSM2 or OPX. */
enum library marks_hfi1_library(const struct marks *m);

/* Whether that answer will stand until it opens a device again. */
bool marks_settle_hfi1(const struct marks *m);

/* For a process with a uverbs file open: whether a UD queue pair of its would be PSM3's. */
bool marks_suggest_psm3(const struct marks *m);

struct rank_traits marks_traits(const struct marks *m, enum library library);
