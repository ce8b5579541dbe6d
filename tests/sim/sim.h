/*
 * A seeded simulation of one node around the real core.
 *
 *   kernel.c   the signal rules
 *   world.c    links, processes, other people and the operator, at random
 *   host.c     what the daemon does around the core, and the ops
 *   signals.c  the oracle for each signal: promises 1 to 3
 *   bounds.c   the oracle for who is stopped and for how long: promises 1 and 3 to 5
 *   libraries.c  the libraries' clocks, and the oracle for what they need
 *
 * The oracles never look into the core. They judge by the model and by what the core was told.
 */
#pragma once

#include "common/timespan.h"
#include "common/util.h"
#include "core/transition.h"
#include "sim/kernel.h"

#define SIM_PORTS 3
#define SIM_JOBS 3
#define SIM_PROCESSES 5 /* alive at once; each has its own PID, which its successor reuses */
#define SIM_LIVES 24
#define SIM_SLOTS SIM_LIVES
#define SIM_QUEUE 8

/* Why a signal of someone else's could be undone. */
enum race {
	RACE_NONE,
	/* Promise 3 names these three. */
	RACE_MERGED,
	RACE_CONT,
	RACE_CRASH,
	/* /proc offers no way to tell these either. */
	RACE_UNSEEN, /* resumed and stopped again between two looks */
	RACE_HIDDEN, /* state T was hidden by a tracer or the v1 freezer, or /proc was unreadable */
	RACE_RESENT, /* their SIGCONT came just before we sent their SIGTSTP again */
	RACE_COUNT,
};

/* libraries.c */
struct library_model {
	uint64_t start_usec;  /* when it first saw the link down; 0: its clock is not running */
	uint64_t active_usec; /* how long it has run at Active since */
	uint64_t spell_usec;  /* the same without a break, and known to the daemon */
	uint64_t looked_usec; /* how long it has run with the link down */
	uint64_t fresh_usec;  /* when the next was last known to be so */
	bool fresh;           /* the daemon can have no doubt that its clock was cleared */
	bool forfeit;         /* since then, something has happened that we cannot answer for */
	bool witnessed;       /* a daemon that knew the rank has read its port down */
	bool saved;
};

struct process {
	struct task task;
	pid_t pid;
	uint64_t born_usec;
	portset ports;
	unsigned job;
	struct rank_traits traits;
	struct library_model library;
	uint64_t meddled_usec; /* when someone else last signalled or obstructed it */
	bool is_rank, unreadable;
	bool suspended; /* someone else has sent a stop, and will send SIGCONT */
	int slot;       /* or -1 */

	/* What the running daemon has been told. */
	bool placed;
	portset placed_ports;
	uint64_t placed_usec;

	/* signals.c */
	bool ours; /* our SIGSTOP has had no SIGCONT since */
	enum race excuse;
	uint64_t resumed_usec; /* when someone else undid our stop, until we notice */
	uint64_t grace_usec;   /* when its wake_grace began, at the earliest */
	bool ending;           /* that grace is for a SIGTERM */
	bool tstp_owed, woken_by_crash;
	struct {
		bool begun, hidden, stop_raced, cont_raced;
		uint64_t pending;
	} look;

	/* bounds.c */
	uint64_t stopped_usec, slack_usec; /* since its last full run period */
	uint64_t running_usec;             /* since its last stop */
	uint64_t ignored_usec;             /* stopped with a waking signal pending */
	uint64_t unseen_usec;              /* since resumed_usec, with the daemon able to look */
	uint64_t healthy_usec;             /* stopped on ports that are in truth Active */
	uint64_t spared_usec;              /* running though affected */
	uint64_t owed_usec;                /* stopped, with the keeper bound to resume it */
	uint64_t outage_usec, clear_usec;
	uint64_t disturbed_usec, refused_usec;
	bool released, was_traced;
};

struct port {
	enum port_state state;
	bool exists;
	bool queue[SIM_QUEUE]; /* true: an error */
	unsigned queued;
	uint64_t late_error_usec;
	uint64_t dropped_usec, risen_usec;
	uint64_t trouble_usec; /* the earliest that the daemon may date its outage */

	/* What the daemon has been told. */
	bool added, erring;
	enum port_state read;
	uint64_t surely_active_usec, maybe_active_usec;
	uint64_t alarm_usec;  /* when it last read down anew, or had an error */
	uint64_t futile_usec; /* when an error last stopped ranks for nothing */
	bool stopped_ranks;
	uint64_t drill_usec;
	unsigned drill_job;
};

struct entry {
	struct process *process; /* stands for the PID and the start time */
	struct rank_memory memory;
	bool held;
};

struct sim {
	uint64_t seed, random, now_usec, judged_usec;
	unsigned meddling, crashing; /* chances in 1,000, between two calls of the ops */

	struct process lives[SIM_LIVES];
	unsigned life_count;
	struct process *processes[SIM_PROCESSES];
	struct port ports[SIM_PORTS];
	portset usual_ports;
	unsigned cabled; /* the other ports never come up */
	bool tracing;
	bool alive;    /* the daemon */
	bool keeping;  /* the keeper */
	bool limited;  /* some ranks use libraries that have a limit */
	bool released; /* at some time, by the operator or by earlier settings */

	struct timing timing;
	struct spans spans; /* of every library */
	enum mode mode;
	uint64_t poll_interval_usec;

	struct {
		struct entry ranks[SIM_SLOTS];
		struct port_memory ports[SIM_PORTS];
		uint64_t holds[SIM_JOBS];
		bool in_doubt;
	} ledger;

	uint64_t step_usec, poll_usec, sweep_usec;
};

struct totals {
	uint64_t turns, stops, crashes, suspensions, keepers, saved, glances, races[RACE_COUNT];
};

extern struct sim sim;
extern struct totals totals;

#define foreach_process(p)                               \
	for (struct process **at_ = sim.processes, *(p); \
	     at_ < sim.processes + SIM_PROCESSES && ((p) = *at_); at_++)

/* main.c */
unsigned below(unsigned limit);
void print_trace(const char *format, ...) PRINTF_LIKE(1, 2);
#define trace(...) (sim.tracing ? print_trace(__VA_ARGS__) : (void)0)
_Noreturn void broken(int promise, const struct process *p, const char *what);

static inline bool one_in(unsigned n)
{
	return below(n) == 0;
}

static inline bool is_held(const struct process *p)
{
	return p->slot >= 0 && sim.ledger.ranks[p->slot].held;
}

/* Whether someone else's stop has taken effect, or will. */
static inline bool is_theirs(const struct process *p)
{
	return (p->task.stop_senders | p->task.stopped_by) & ~BY_US;
}

/* world.c */
void world_run(void);
/* What may happen to a process between two of our system calls. */
void world_interleave(struct process *p);

/* host.c. Any of these may end in a crash. */
enum order {
	ORDER_NONE,
	ORDER_START,
	ORDER_EXIT,
	ORDER_CONFIGURE,
	ORDER_HOLD,  /* of job index, until usec */
	ORDER_DRILL, /* of port index, until usec */
	ORDER_RELEASE,
	ORDER_RESUME_ALL, /* works with the daemon dead */
	ORDER_HAND_OVER,  /* resume-all --unless-running */
	ORDER_PORT,       /* port index has come or gone */
	ORDER_SWEEP,
};
void host_turn(enum order order, unsigned index, uint64_t usec);
void host_kill(void);
void host_lose_ledger(void);
bool host_listens(unsigned port);

/* signals.c */
void signals_look(struct process *p);
void signals_check_ours(struct process *p, int signal);
void signals_note_redirect(struct process *p);
void signals_note_theirs(struct process *p, int signal);
void signals_check_ledger(struct process *p);
void signals_end_turn(bool crashed);

/* bounds.c */
void bounds_check_stop(struct process *p);
void bounds_port_read(unsigned port, enum port_state state);
void bounds_note_clear(void);
void bounds_forget(struct process *p);
void bounds_pass_time(void);
void bounds_check_turn(void);
void bounds_check_all_resumed(bool but_the_kept);

/* libraries.c */
uint64_t libraries_limit_usec(const struct process *p);
enum job_policy libraries_policy(const struct process *p);
void libraries_check_cont(struct process *p);
void libraries_pass_time(struct process *p, uint64_t span_usec);
void libraries_port_changed(unsigned port);
