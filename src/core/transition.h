/* What the core tells. Transitions hold no pointers, so they cross to another thread by value. */
#pragma once

#include <sys/types.h>

#include "common/policy.h"
#include "core/link.h"

#define TRANSITION_PIDS 8

enum cause {
	CAUSE_LINK,
	CAUSE_DRILL,
	CAUSE_HOLD,
	CAUSE_COUNT,
};

/* What happened to some ranks. Those of one step are told in this order. */
enum move {
	MOVE_RECOVERED, /* resumed from a predecessor's ledger */
	MOVE_STOP_LINK,
	MOVE_STOP_DRILL,
	MOVE_STOP_HOLD,
	MOVE_RUN_PERIOD,
	MOVE_GLANCE, /* under a hold, so that it sees the link down */
	MOVE_ACTIVE,
	MOVE_DRILL_OVER,
	MOVE_HOLD_OVER,
	MOVE_RELEASED, /* by release_after */
	MOVE_LET_GO,   /* by resume-all, observe mode or our exit */
	MOVE_DROPPED,  /* no longer a rank, or its device is gone */
	MOVE_THEIRS,
	MOVE_WOKEN,
	MOVE_SIGNALLED,
	MOVE_TRACED,
	MOVE_NOT_STOPPED,
	MOVE_NOT_RUNNING,
	MOVE_STOP_REFUSED,
	MOVE_RESUME_REFUSED,
	MOVE_COUNT,
};

struct rank_transition {
	enum move move;
	bool observed; /* only what would have been done */
	bool drill;
	unsigned count;
	pid_t pids[TRANSITION_PIDS]; /* the first few */
	portset ports;
	uint64_t jobs[JOBS_MAX / 64];
};

/* How one job stands. It is told whenever this changes. */
struct job_state {
	uint8_t causes;  /* bits by enum cause: why some rank of it is affected */
	uint8_t stopped; /* the same: why some rank of it is stopped, or in observe mode would be */
	uint8_t observed;
	uint8_t libraries;        /* bits by enum library: those of its affected ranks */
	uint8_t port[CAUSE_HOLD]; /* for link and drill: one of the ports that it waits for */
};

struct transition {
	enum {
		TRANSITION_PORT,
		TRANSITION_RANKS,
		TRANSITION_JOB,
		TRANSITION_CONFIRMED, /* stops are confirmed, so no fork is in flight */
		TRANSITION_TROUBLE,   /* this and the next are from the thread around the core */
		TRANSITION_HEARTBEAT,
	} kind;
	unsigned index; /* of the port or job */
	uint64_t usec;
	union {
		struct link_news port;
		struct rank_transition ranks;
		struct job_state job;
	};
};
