/* Drives the core as the signaller and the rank table do, with ops that can be interrupted. */
#include <setjmp.h>
#include <string.h>

#include "core/core.h"
#include "sim/sim.h"

#define OUTAGE_POLL_USEC (250 * USEC_PER_MSEC)

static struct core core;
static jmp_buf death;

static void maybe_crash(void)
{
	if (sim.crashing && below(1000) < sim.crashing)
		_longjmp(death, 1);
}

/* Every call of the ops takes time, in which anything can happen. */
static struct process *enter_call(unsigned slot)
{
	struct process *p = slot < SIM_SLOTS ? sim.ledger.ranks[slot].process : NULL;

	if (!p)
		broken(2, NULL, "stands for an empty slot, and was acted on");
	sim.now_usec += 2;
	maybe_crash();
	world_interleave(p);
	return p;
}

static void record(void *data, unsigned slot, const struct rank_memory *memory, bool held)
{
	struct process *p = enter_call(slot);
	struct entry *entry = &sim.ledger.ranks[slot];

	trace("  record %d: held %d, phase %d", p->pid, held, memory->cycle.phase);
	entry->memory = *memory;
	maybe_crash();
	entry->held = held;
	signals_check_ledger(p);
}

static int send_signal(void *data, unsigned slot, int signal)
{
	struct process *p = enter_call(slot);

	trace("  we send %s to %d", strsignal(signal), p->pid);
	if (!p->task.reaped && !p->task.refuses)
		signals_check_ours(p, signal);
	return kernel_signal(&p->task, signal, BY_US);
}

/* /proc is read by PID, which may be another process's by now. */
static struct process *open_proc(struct process *p, int *error)
{
	struct process *owner = sim.processes[p->pid - 1];

	*error = owner->task.reaped ? -ESRCH : owner->unreadable && !one_in(4) ? -ENOMEM : 0;
	p->look.hidden |= *error || p->task.tracer || p->task.freezer == FROZEN_V1;
	return owner;
}

static int read_status(void *data, unsigned slot, struct proc_status *out)
{
	struct process *p = enter_call(slot), *owner;
	int r;

	signals_look(p);
	owner = open_proc(p, &r);
	if (r < 0)
		return r;
	kernel_read_state(&owner->task, out);
	world_interleave(p);
	kernel_read_pending(&owner->task, out);
	p->look.pending = out->shared_pending;
	trace("  status of %d: %c, pending %#x", p->pid, out->state, (unsigned)out->shared_pending);
	return 0;
}

static int read_threads(void *data, unsigned slot)
{
	struct process *p = enter_call(slot);
	int highest = THREADS_EXITED, r;

	for (unsigned i = 0; i < KERNEL_THREADS && highest < THREADS_STOPPED; i++) {
		const struct process *owner = open_proc(p, &r);

		if (r < 0)
			return r;
		highest = MAX(highest, (int)kernel_read_thread(&owner->task, i));
		world_interleave(p);
	}
	trace("  threads of %d: %d", p->pid, highest);
	return highest;
}

static const struct rank_ops ops = { record, send_signal, read_status, read_threads, NULL };

static bool tell(void *data, const struct transition *transition)
{
	return !one_in(8);
}

static void step(void)
{
	signals_end_turn(false);
	sim.step_usec = core_step(&core, sim.now_usec);
}

static void sweep_soon(void)
{
	sim.sweep_usec = MIN(sim.sweep_usec, sim.now_usec + below(50000));
}

static void read_port(unsigned i)
{
	struct port *port = &sim.ports[i];

	if (!port->added)
		return;
	if (port->read != port->state)
		trace("  port %u reads %s", i, port_state_name(port->state));
	if (port->read == PORT_ACTIVE && port->state != PORT_ACTIVE)
		sweep_soon();
	bounds_port_read(i, port->state);
	core_port_read(&core, i, port->state, sim.now_usec);
	if (port->state == PORT_ACTIVE)
		port->maybe_active_usec = sim.now_usec + USEC_PER_SEC;
	if (core.dirty)
		step();
	sim.ledger.ports[i] = core.links[i].memory;
	if (port->state == PORT_ACTIVE)
		port->surely_active_usec = sim.ledger.ports[i].active_usec;
}

static void update_port(unsigned i)
{
	struct port *port = &sim.ports[i];

	port->added = port->exists;
	port->futile_usec = 0;
	sweep_soon();
	if (port->exists) {
		core_port_add(&core, i, &sim.ledger.ports[i], sim.now_usec);
		read_port(i);
		return;
	}
	core_port_remove(&core, i);
	port->drill_usec = 0;
	foreach_process(p)
		p->placed_ports &= ~PORTSET_OF(i);
	bounds_note_clear();
}

bool host_listens(unsigned port)
{
	foreach_process(p)
		if (p->placed && (p->placed_ports & PORTSET_OF(port)))
			return true;
	return false;
}

static void erase(struct process *p)
{
	sim.ledger.ranks[p->slot] = (struct entry){ 0 };
	p->slot = -1;
	signals_check_ledger(p);
	bounds_forget(p);
}

static void place(struct process *p)
{
	portset ports = 0;

	for (unsigned i = 0; i < SIM_PORTS; i++) {
		if (!sim.ports[i].added || !(p->ports & PORTSET_OF(i)))
			continue;
		ports |= PORTSET_OF(i);
		if (!host_listens(i))
			read_port(i);
	}
	for (int slot = 0; p->slot < 0; slot++) {
		if (sim.ledger.ranks[slot].process)
			continue;
		sim.ledger.ranks[slot].process = p;
		p->slot = slot;
	}
	trace("  place %d in slot %d, ports %#x, job %u", p->pid, p->slot, (unsigned)ports, p->job);
	p->placed = true;
	p->placed_ports = ports;
	bounds_note_clear();
	core_rank_place(&core, p->slot,
			&(struct core_place){ p->pid, p->born_usec, ports, p->job,
					      .rescue = sim.ledger.in_doubt },
			sim.now_usec);
}

static void sweep(void)
{
	unsigned first = below(sim.life_count);

	sim.sweep_usec = USEC_NEVER;
	for (unsigned n = 0; n < sim.life_count; n++) {
		struct process *p = &sim.lives[(first + n) % sim.life_count];

		signals_end_turn(false);
		if (p->is_rank && !p->task.reaped) {
			place(p);
		} else if (p->slot >= 0) {
			trace("  remove %d", p->pid);
			p->placed = false;
			if (core_rank_remove(&core, p->slot, sim.now_usec))
				erase(p);
		}
		if (one_in(2))
			step();
	}
	sim.ledger.in_doubt = false;
}

/* As a successor or, with no daemon, as psm-quiesce resume-all. */
static void take_over_ledger(bool adopt)
{
	for (unsigned slot = 0; slot < SIM_SLOTS; slot++) {
		struct entry e = sim.ledger.ranks[slot];
		struct sigstop sigstop = { e.memory, .state = SIGSTOP_STOPPED, .slot = slot };

		if (e.process && e.process->task.reaped)
			erase(e.process);
		else if (e.process && adopt)
			core_rank_adopt(&core, slot, e.process->pid, &e.memory, e.held,
					sim.now_usec);
		else if (e.held)
			sigstop_resume(&sigstop, &ops, sim.now_usec);
	}
	bounds_check_all_resumed();
}

static void start(void)
{
	memset(&core, 0, offsetof(struct core, ranks[SIM_SLOTS]));
	core_init(&core, &ops, tell, NULL);
	sim.alive = true;
	take_over_ledger(true);
	core_configure(&core, &sim.timing, sim.mode, sim.now_usec);
	for (unsigned job = 0; job < SIM_JOBS; job++)
		core_hold(&core, job, sim.ledger.holds[job]);
	for (unsigned i = 0; i < SIM_PORTS; i++)
		update_port(i);
}

static void end(void)
{
	sim.alive = false;
	sim.step_usec = sim.poll_usec = sim.sweep_usec = USEC_NEVER;
	for (unsigned i = 0; i < sim.life_count; i++)
		sim.lives[i].placed = false;
	for (struct port *port = sim.ports; port < sim.ports + SIM_PORTS; port++) {
		port->added = port->erring = port->stopped_ranks = false;
		port->queued = port->drill_usec = port->futile_usec = 0;
	}
}

void host_kill(void)
{
	trace("the daemon is killed");
	totals.crashes++;
	signals_end_turn(true);
	end();
}

void host_lose_ledger(void)
{
	memset(&sim.ledger, 0, sizeof(sim.ledger));
	sim.ledger.in_doubt = true;
	for (struct process *p = sim.lives; p < sim.lives + sim.life_count; p++) {
		p->slot = -1;
		p->resumed_usec = 0;
		bounds_forget(p);
	}
	for (unsigned i = 0; i < SIM_PORTS; i++)
		sim.ports[i].surely_active_usec = 0;
}

static void release(unsigned job)
{
	sim.ledger.holds[job] = 0;
	for (unsigned i = 0; i < SIM_PORTS; i++)
		if (job == WHOLE_NODE || sim.ports[i].drill_job == job)
			sim.ports[i].drill_usec = 0;
}

static void drill(unsigned i, uint64_t until_usec)
{
	struct port *port = &sim.ports[i];

	read_port(i);
	if (!port->added || port->state != PORT_ACTIVE || sim.now_usec < port->drill_usec)
		return;
	port->drill_usec = until_usec;
	port->drill_job = below(SIM_JOBS);
	foreach_process(p)
		if (p->ports & PORTSET_OF(i))
			p->outage_usec = 0; /* a drill has an age of its own */
	core_drill(&core, PORTSET_OF(i), port->drill_job, until_usec, sim.now_usec);
}

static void obey(enum order order, unsigned index, uint64_t usec)
{
	switch (order) {
	case ORDER_NONE:
	case ORDER_START:
		break;
	case ORDER_EXIT:
		core_shut_down(&core, sim.now_usec);
		core_tell(&core);
		bounds_check_all_resumed();
		end();
		break;
	case ORDER_CONFIGURE:
		core_configure(&core, &sim.timing, sim.mode, sim.now_usec);
		break;
	case ORDER_HOLD:
		sim.ledger.holds[index] = usec;
		core_hold(&core, index, usec);
		break;
	case ORDER_DRILL:
		drill(index, usec);
		break;
	case ORDER_RELEASE:
		release(index);
		core_hold(&core, index, 0);
		core_end_drills(&core, index);
		break;
	case ORDER_RESUME_ALL:
		for (unsigned job = 0; job < SIM_JOBS; job++)
			release(job);
		foreach_process(p)
			p->released = true;
		core_release_all(&core, sim.now_usec);
		bounds_check_all_resumed();
		break;
	case ORDER_PORT:
		update_port(index);
		break;
	case ORDER_SWEEP:
		sweep();
		break;
	}
}

static portset drain(void)
{
	portset prompted = 0;

	for (unsigned i = 0; i < SIM_PORTS; i++) {
		struct port *port = &sim.ports[i];

		for (unsigned n = 0; n < port->queued && port->added; n++) {
			trace("  port %u: %s event", i, port->queue[n] ? "error" : "Active");
			core_port_event(&core, i, port->queue[n], sim.now_usec);
			port->erring = port->queue[n];
			if (port->erring && port->read == PORT_ACTIVE)
				port->maybe_active_usec = sim.now_usec + USEC_PER_SEC;
			prompted |= PORTSET_OF(i);
		}
		port->queued = 0;
	}
	return prompted;
}

static void take_turn(enum order order, unsigned index, uint64_t usec)
{
	portset ports = drain();
	uint64_t period_usec;

	if (sim.now_usec >= sim.poll_usec) {
		ports = PORTSET_OF(SIM_PORTS) - 1;
		sim.poll_usec = USEC_NEVER;
	}
	if (core.dirty)
		step();
	portset_foreach(i, ports)
		read_port(i);
	signals_end_turn(false);
	obey(order, index, usec);
	if (!sim.alive)
		return;
	step();
	core_tell(&core);
	period_usec = core_in_outage(&core) ? OUTAGE_POLL_USEC : sim.poll_interval_usec;
	sim.poll_usec = MIN(sim.poll_usec, usec_add(sim.now_usec, period_usec));
	bounds_check_turn();
}

void host_turn(enum order order, unsigned index, uint64_t usec)
{
	totals.turns++;
	if (_setjmp(death)) {
		host_kill();
		return;
	}
	if (!sim.alive && order == ORDER_RESUME_ALL)
		take_over_ledger(false);
	if (!sim.alive && order == ORDER_START)
		start();
	if (sim.alive)
		take_turn(order, index, usec);
	signals_end_turn(false);
}
