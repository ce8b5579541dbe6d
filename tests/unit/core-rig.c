#include "core-rig.h"

#include <string.h>

struct rig rig;
static struct core core;

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	rig.ranks[slot].memory = *memory;
	rig.ranks[slot].held = held;
}

static int send_signal(void *data, unsigned slot, int signal)
{
	struct rig_rank *r = &rig.ranks[slot];
	int result = kernel_signal(&r->task, signal, BY_US);

	assert_true(signal != SIGSTOP || r->held);
	r->stops += signal == SIGSTOP;
	r->conts += signal == SIGCONT;
	kernel_settle(&r->task);
	return result;
}

static int read_status(void *data, unsigned slot, struct proc_status *out)
{
	const struct rig_rank *r = &rig.ranks[slot];

	kernel_read_state(&r->task, out);
	kernel_read_pending(&r->task, out);
	return r->task.reaped ? -ESRCH : r->status_error;
}

static int read_threads(void *data, unsigned slot)
{
	return rig.ranks[slot].threads_error ?: (int)kernel_read_threads(&rig.ranks[slot].task);
}

static int read_blocked(void *data, unsigned slot, uint64_t *out)
{
	*out = rig.ranks[slot].task.blocked;
	return 0;
}

static void redirect_stop(void *data, unsigned slot)
{
	kernel_redirect_stop(&rig.ranks[slot].task);
	kernel_settle(&rig.ranks[slot].task);
}

static bool tell(void *data, const struct transition *transition)
{
	if (transition->kind == TRANSITION_RANKS)
		rig.moves[transition->ranks.move] += transition->ranks.count;
	if (transition->kind == TRANSITION_PORT) {
		rig.news = transition->port;
		rig.bounces += transition->port.bounces;
		rig.stale_errors += transition->port.stale_error;
	}
	return true;
}

static void new_core(void)
{
	static const struct rank_ops ops = { record,       send_signal,   read_status, read_threads,
					     read_blocked, redirect_stop, NULL };

	memset(&core, 0, sizeof(core));
	core_init(&core, &ops, tell, NULL);
	configure(MODE_ENFORCE);
}

int rig_setup(void **state)
{
	rig = (struct rig){ &core, { .wake_grace_usec = 60 * SEC }, .now_usec = 1000 * SEC };
	for (size_t i = 0; i < LIBRARY_COUNT; i++)
		rig.timing.spans[i] = (struct spans){ USEC_AUTO, USEC_AUTO, USEC_AUTO, USEC_AUTO,
						      15 * USEC_PER_MIN };
	memset(rig.timing.allowed, true, sizeof(rig.timing.allowed));
	new_core();
	for (unsigned port = 0; port < 3; port++) {
		core_port_add(&core, port, &(struct port_memory){ 0 }, rig.now_usec);
		port_reads(port, port < 2 ? PORT_ACTIVE : PORT_DOWN);
	}
	elapse(100 * SEC);
	return 0;
}

void configure(enum mode mode)
{
	core_configure(&core, &rig.timing, mode, rig.now_usec);
	elapse(0);
}

void elapse(uint64_t span_usec)
{
	uint64_t end_usec = rig.now_usec + span_usec, wake_usec;

	while ((wake_usec = core_step(&core, rig.now_usec)) <= end_usec) {
		core_tell(&core);
		rig.now_usec = wake_usec;
	}
	core_tell(&core);
	rig.now_usec = end_usec;
}

void place(struct rig_rank *r)
{
	core_rank_place(&core, r - rig.ranks, &r->place, rig.now_usec);
	elapse(0);
}

struct rig_rank *add_rank(portset ports, unsigned job)
{
	return add_rank_with(ports, job, (struct rank_traits){ .library = LIBRARY_PSM1 });
}

struct rig_rank *add_rank_with(portset ports, unsigned job, struct rank_traits traits)
{
	struct rig_rank *r = &rig.ranks[rig.count++];

	r->task.threads[0] = r->task.threads[1] = TASK_RUNNING;
	r->place = (struct core_place){ 100 + rig.count, rig.now_usec, ports, .job = job,
					.traits = traits };
	place(r);
	return r;
}

void port_reads(unsigned port, enum port_state state)
{
	core_port_read(&core, port, state, rig.now_usec);
	elapse(0);
}

void port_event(unsigned port, bool error)
{
	core_port_event(&core, port, error, rig.now_usec);
}

void port_down(unsigned port)
{
	port_event(port, true);
	elapse(0);
	port_reads(port, PORT_DOWN);
}

void port_up(unsigned port)
{
	port_event(port, false);
	port_reads(port, PORT_ACTIVE);
}

void restart(uint64_t downtime_usec, bool ledger_lost)
{
	struct port_memory ports[3];

	for (unsigned port = 0; port < 3; port++)
		ports[port] = core.links[port].memory;
	rig.now_usec += downtime_usec;
	new_core();
	for (unsigned slot = 0; slot < rig.count; slot++) {
		struct rig_rank *r = &rig.ranks[slot];
		struct rank_memory memory = r->memory;

		r->held &= !ledger_lost;
		r->place.rescue = ledger_lost;
		if (!ledger_lost)
			core_rank_adopt(&core, slot, r->place.pid, &memory, r->held, rig.now_usec);
	}
	for (unsigned port = 0; port < 3; port++) {
		core_port_add(&core, port, ledger_lost ? &(struct port_memory){ 0 } : &ports[port],
			      rig.now_usec);
		port_reads(port, ports[port].state);
	}
	for (unsigned slot = 0; slot < rig.count; slot++)
		place(&rig.ranks[slot]);
}

void someone_sends(struct rig_rank *r, int signal)
{
	kernel_signal(&r->task, signal, BY_THEM);
	kernel_settle(&r->task);
}

bool changes_after(const struct rig_rank *r, uint64_t span_usec)
{
	unsigned signals = r->stops + r->conts;
	bool was_stopped = stopped(r);

	elapse(span_usec - MS);
	if (r->stops + r->conts != signals)
		return false;
	elapse(MS);
	return stopped(r) != was_stopped;
}
