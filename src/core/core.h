/*
 * The policy. It makes no system call and allocates nothing: time is an argument, it acts through
 * struct rank_ops, and it tells through one callback.
 *
 * The caller reports what has changed, then calls core_step(), which signals, and last of all
 * core_tell(). Ports, ranks and jobs are known by slots that the caller chooses. Job 0 stands for
 * "no known job", and for the whole node in a hold or a drill.
 *
 * Each rank has a cycle of its own, since promise 4 is owed to each rank. Ranks on the same ports
 * move together because a newcomer copies the cycle of one that is already there.
 */
#pragma once

#include "core/cycle.h"
#include "core/link.h"
#include "core/sigstop.h"
#include "core/transition.h"

#define WHOLE_NODE 0

struct core_rank {
	struct sigstop sigstop;
	struct rank_traits traits; /* with the policy that was asked for */
	portset ports;
	uint64_t born_usec;
	pid_t pid; /* 0: the slot is empty */
	uint16_t job;
	bool placed;            /* false while it is known only from the ledger */
	enum job_policy policy; /* in force */

	/* At the last step. */
	portset waits_for;
	struct next next;
	bool wanted; /* stopped, by the policy */
	bool on_hold;
	bool glancing; /* on hold, but running for a moment so that it sees the link down */
	bool in_grace;
};

struct core_job {
	uint64_t hold_until_usec;
	struct job_state state, told;
};

struct core_drill {
	uint64_t from_usec, until_usec;
	unsigned job;
};

/* Returns false if there is no room for the transition. */
typedef bool core_tell_fn(void *data, const struct transition *transition);

struct core {
	struct rank_ops ops;
	core_tell_fn *tell;
	void *tell_data;
	struct timing timing;
	enum mode mode;

	portset present;
	portset up;        /* present, Active and not suspect */
	portset trained;   /* reached Init or Armed since the last step */
	portset announced; /* likewise: had the late error of an outage that the poll found */
	portset drilled;
	struct link links[PORTS_MAX];
	struct core_drill drills[PORTS_MAX];

	bool dirty;           /* the ranks need a pass */
	bool waiting;         /* some rank waits for a port */
	uint64_t pass_usec;   /* when the next pass is due in any case */
	uint64_t passed_usec; /* when the last one was */

	uint64_t confirm_usec, watch_usec; /* when the next look at some, or at all, is due */
	struct {
		bool running, all, confirmed;
		unsigned next;
	} round;

	struct {
		uint64_t usec;
		struct rank_transition ranks;
	} tallies[MOVE_COUNT];
	bool confirmed, jobs_untold;

	unsigned job_end, rank_end; /* past the last slots in use */
	struct core_job jobs[JOBS_MAX];
	struct core_rank ranks[RANKS_MAX];
};

/* c must be zeroed; its tables are touched only as far as they are used. */
void core_init(struct core *c, const struct rank_ops *ops, core_tell_fn *tell, void *tell_data);

void core_configure(struct core *c, const struct timing *timing, enum mode mode, uint64_t now_usec);

/* memory is zeroed, or what a predecessor knew. core_port_read() must follow. */
void core_port_add(struct core *c, unsigned port, const struct port_memory *memory,
		   uint64_t now_usec);
void core_port_remove(struct core *c, unsigned port);
/* An async event: an error, or else Active. core_port_read() must follow the last of a queue. */
void core_port_event(struct core *c, unsigned port, bool error, uint64_t now_usec);
void core_port_read(struct core *c, unsigned port, enum port_state state, uint64_t now_usec);
void core_port_read_lid(struct core *c, unsigned port, uint32_t lid, uint64_t now_usec);

/*
 * Takes a rank over from the ledger. If it is held it is resumed: at once, or if that could kill
 * it, when its keep ends. For all else it waits for core_rank_place().
 */
void core_rank_adopt(struct core *c, unsigned slot, pid_t pid, const struct rank_memory *memory,
		     bool held, uint64_t now_usec);

struct core_place {
	pid_t pid;
	uint64_t born_usec;
	portset ports;
	unsigned job;
	struct rank_traits traits;
	bool rescue; /* the ledger was lost, so if it is stopped that may have been our doing */
};

/* Adds a rank, or updates one. */
void core_rank_place(struct core *c, unsigned slot, const struct core_place *place,
		     uint64_t now_usec);
/* Resumes it if held. Returns false, and keeps it, if it cannot be resumed. */
bool core_rank_remove(struct core *c, unsigned slot, uint64_t now_usec);

/*
 * The rank is known not to have looked at its link yet. If it is running so that it can, it runs
 * for a few seconds more: its library's clock has not started. Returns when that glance ends.
 */
uint64_t core_rank_prolong_glance(struct core *c, unsigned slot, pid_t pid, uint64_t now_usec);

/* A time in the past ends the hold. */
void core_hold(struct core *c, unsigned job, uint64_t until_usec);
void core_drill(struct core *c, portset ports, unsigned job, uint64_t until_usec,
		uint64_t now_usec);
/* Ends the drills of one job, or with WHOLE_NODE all of them. Returns their ports. */
portset core_end_drills(struct core *c, unsigned job);
/* Ends every hold and drill, and leaves each affected rank alone until its ports are Active. */
void core_release_all(struct core *c, uint64_t now_usec);
/*
 * Resumes every rank that a SIGCONT cannot kill, and leaves the others and the cycles in the
 * ledger. core_step() must not follow.
 */
void core_shut_down(struct core *c, uint64_t now_usec);

/* Does what is due. Returns when to call again, which may be at once, or USEC_NEVER. */
uint64_t core_step(struct core *c, uint64_t now_usec);

/* Tells what has happened since the last call. Returns false if it needs calling again later. */
bool core_tell(struct core *c);

/* Whether ports must be polled whatever poll_interval says. */
bool core_in_outage(const struct core *c);

/* Why a rank that is wanted stopped is so. */
static inline enum cause core_rank_cause(const struct core_rank *r)
{
	if (r->on_hold)
		return CAUSE_HOLD;
	return r->sigstop.memory.cycle.drill ? CAUSE_DRILL : CAUSE_LINK;
}

/* Whether we hold it, and it has not been slow to stop. Only then does no thread of it run. */
static inline bool core_rank_is_stopped(const struct core_rank *r)
{
	return sigstop_is_held(&r->sigstop) && r->sigstop.state != SIGSTOP_LATE;
}

/* The same, or in observe mode whether it would be. */
static inline bool core_rank_counts_as_stopped(const struct core *c, const struct core_rank *r)
{
	return c->mode == MODE_OBSERVE ? r->wanted : core_rank_is_stopped(r);
}
