/* What the signalling thread can be told to do. An order points to data, and never to code. */
#pragma once

#include "signaller/snapshot.h"

struct ibv_context;

struct order_settings {
	const struct timing *timing;
	enum mode mode;
	uint64_t poll_interval_usec;
};

struct order_port {
	unsigned number;
	int state_fd;   /* the caller's, to close after ORDER_REMOVE_PORT */
	int lid_fd;     /* likewise; may be -1 */
	bool may_stall; /* its driver asks firmware for the state, or takes a lock */
};

struct rank_change {
	enum {
		RANK_ADD,
		RANK_UPDATE,
		RANK_REMOVE,
		RANK_KEPT, /* in the place of RANK_REMOVE, afterwards, if it cannot be resumed */
	} kind;
	unsigned slot;
	int handle;
	uint64_t start_ticks;
	struct core_place place;
};

struct order_ranks {
	struct rank_change *changes;
	size_t count;
	struct job_ranks *jobs; /* JOBS_MAX of them, counted afresh */
};

struct order {
	enum {
		ORDER_NOTHING,
		ORDER_CONFIGURE,      /* settings */
		ORDER_ADD_PORT,       /* slot, port */
		ORDER_REMOVE_PORT,    /* slot */
		ORDER_LISTEN,         /* slot, ports, and the device for their events, or NULL */
		ORDER_TAKE_TROUBLE,   /* after TRANSITION_TROUBLE */
		ORDER_ADOPT,          /* the slot of a rank in the ledger */
		ORDER_CHANGE_RANKS,   /* ranks */
		ORDER_PROLONG_GLANCE, /* slot, pid */
		ORDER_HOLD,           /* job, until_usec */
		ORDER_DRILL,          /* job, until_usec, ports */
		ORDER_RELEASE,        /* job */
		ORDER_RESUME_ALL,
		ORDER_SNAPSHOT,  /* snapshot, zeroed but for the room that rank_end gives */
		ORDER_SHUT_DOWN, /* lets go of the ranks; after it the thread only takes orders */
	} kind;
	portset read_first;
	unsigned slot, job;
	pid_t pid;
	portset ports;
	uint64_t until_usec;
	union {
		struct order_settings settings;
		struct order_port port;
		struct ibv_context *device;
		struct order_ranks ranks;
		struct snapshot *snapshot;
	};
};

struct order_result {
	unsigned resumed;           /* by ORDER_RELEASE and ORDER_RESUME_ALL */
	portset drills_ended;       /* by ORDER_RELEASE */
	uint64_t glance_usec;       /* its end, after ORDER_PROLONG_GLANCE */
	portset used;               /* by ranks, after ORDER_CHANGE_RANKS */
	portset unreadable, failed; /* given up, with their ranks resumed: ORDER_TAKE_TROUBLE */
};
