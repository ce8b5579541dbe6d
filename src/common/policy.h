/* The terms of the policy, which the settings and discovery supply and the core applies. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/timespan.h"

/* In a span: take the value from the core's table. */
#define USEC_AUTO (USEC_NEVER - 1)

/* Each rank has several of these, in a table that counts as locked memory whether used or not. */
#define BYTE_SIZED __attribute__((packed))

enum mode {
	MODE_ENFORCE,
	MODE_OBSERVE,
	MODE_COUNT,
};

enum BYTE_SIZED library {
	LIBRARY_NONE = 0,
	LIBRARY_PSM1 = 1,
	LIBRARY_PSM2 = 2,
	LIBRARY_OPX = 3,
	LIBRARY_PSM3 = 4,
	LIBRARY_COUNT,
};

/* What a job asks for with PSM_QUIESCE. */
enum BYTE_SIZED job_policy {
	POLICY_SITE = 0,
	POLICY_OFF = 1,
	POLICY_CYCLE = 2,
	POLICY_HOLD = 3,
	POLICY_COUNT,
};

/* How a PSM2 rank comes to call the library. libfabric's psm2 provider changes both its limits. */
enum BYTE_SIZED psm2_route {
	PSM2_NO_SIGN, /* another library, or an hfi1 rank that is only taken for PSM2 */
	PSM2_DIRECT,
	PSM2_DIRECT_OR_LIBFABRIC,
	PSM2_LIBFABRIC,
};

/* What discovery learns of a rank that bears on its cycle. */
struct rank_traits {
	enum library library;
	enum job_policy policy; /* as asked for, whether or not the site allows it */
	enum psm2_route psm2_route;
	bool answers_late;   /* to a connection: it has no receive thread, and may be computing */
	uint64_t limit_usec; /* how long it bears a dead link, by its environment; 0: not said */
};

/* The site's spans for one library. All but release_after may be USEC_AUTO. */
struct spans {
	uint64_t stop_after_usec;
	uint64_t interval_usec;
	uint64_t run_interval_usec;  /* USEC_AUTO: as long as the interval in force */
	uint64_t hold_after_usec;    /* or USEC_NEVER */
	uint64_t release_after_usec; /* or USEC_NEVER */
};

/* All that the policy needs. It has no pointers, so threads pass it by value. */
struct timing {
	uint64_t wake_grace_usec;
	struct spans spans[LIBRARY_COUNT];
	bool allowed[POLICY_COUNT]; /* what a job may ask for */
};

const char *mode_name(enum mode mode);

/* "PSM2" and so on; NULL for LIBRARY_NONE. */
const char *library_name(enum library library);

/* "site", "off", "cycle" or "hold". */
const char *job_policy_name(enum job_policy policy);
