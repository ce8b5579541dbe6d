/* Drives the core as the daemon and the keeper do, with ops that can be interrupted. */
#include <setjmp.h>
#include <string.h>

#include "core/core.h"
#include "sim/sim.h"

#define OUTAGE_POLL_USEC (250 * USEC_PER_MSEC)
#define KEEPER_POLL_USEC (100 * USEC_PER_MSEC)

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

static int read_blocked(void *data, unsigned slot, uint64_t *out)
{
	*out = enter_call(slot)->task.blocked;
	return 0;
}

static void redirect_stop(void *data, unsigned slot)
{
	struct process *p = enter_call(slot), before = *p;

	if (p->task.reaped || !kernel_redirect_stop(&before.task))
		return;
	trace("  we redirect the stop of %d", p->pid);
	signals_note_redirect(p);
	p->task = before.task;
}

static const struct rank_ops ops = { record,       send_signal,   read_status, read_threads,
				     read_blocked, redirect_stop, NULL };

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

static void store_port(unsigned i)
{
	struct port *port = &sim.ports[i];

	sim.ledger.ports[i] = core.links[i].memory;
	if (sim.ledger.ports[i].state != PORT_ACTIVE)
		return;
	port->surely_active_usec = sim.ledger.ports[i].active_usec;
	port->maybe_active_usec =
		MAX(port->maybe_active_usec, port->surely_active_usec + USEC_PER_SEC);
	if (sim.now_usec -
		    MAX(sim.ledger.ports[i].changed_usec, MAX(port->alarm_usec, port->risen_usec)) >
	    ACTIVE_SPELL_USEC)
		port->trouble_usec = sim.now_usec;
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
	store_port(i);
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
	foreach_process(p) {
		if (p->placed_ports & PORTSET_OF(i))
			p->placed_usec = sim.now_usec;
		p->placed_ports &= ~PORTSET_OF(i);
	}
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
	if (!p->placed || p->placed_ports != ports)
		p->placed_usec = sim.now_usec;
	p->placed = true;
	p->placed_ports = ports;
	bounds_note_clear();
	core_rank_place(&core, p->slot,
			&(struct core_place){ p->pid, p->born_usec, ports, p->job, p->traits,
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

static void take_over_ledger(bool held_only)
{
	memset(&core, 0, offsetof(struct core, ranks[SIM_SLOTS]));
	core_init(&core, &ops, tell, NULL);
	for (unsigned slot = 0; slot < SIM_SLOTS; slot++) {
		struct entry e = sim.ledger.ranks[slot];

		if (e.process && e.process->task.reaped)
			erase(e.process);
		else if (e.process && (e.held || !held_only))
			core_rank_adopt(&core, slot, e.process->pid, &e.memory, e.held,
					sim.now_usec);
	}
	bounds_check_all_resumed(true);
}

static void start(void)
{
	sim.alive = true;
	sim.keeping = false;
	take_over_ledger(false);
	core_configure(&core, &sim.timing, sim.mode, sim.now_usec);
	for (unsigned job = 0; job < SIM_JOBS; job++)
		core_hold(&core, job, sim.ledger.holds[job]);
	for (unsigned i = 0; i < SIM_PORTS; i++)
		update_port(i);
}

static void end(void)
{
	sim.alive = sim.keeping = false;
	sim.step_usec = sim.poll_usec = sim.sweep_usec = USEC_NEVER;
	for (unsigned i = 0; i < sim.life_count; i++)
		sim.lives[i].placed = false;
	for (struct port *port = sim.ports; port < sim.ports + SIM_PORTS; port++) {
		port->added = port->erring = port->stopped_ranks = false;
		port->queued = port->drill_usec = port->futile_usec = 0;
	}
}

/* As src/signaller/rescue.c. Returns whether it left any stopped. */
static bool rescue(bool but_the_kept)
{
	bool kept = false;

	end();
	for (unsigned slot = 0; slot < SIM_SLOTS; slot++) {
		struct entry e = sim.ledger.ranks[slot];
		struct sigstop sigstop = { e.memory, .state = SIGSTOP_STOPPED, .slot = slot,
					   .looked = true };

		if (!e.held)
			continue;
		e.process->library.forfeit |= !but_the_kept;
		if (e.process->task.reaped)
			erase(e.process);
		else if (but_the_kept && sigstop_is_kept(&sigstop, sim.now_usec))
			kept = true;
		else
			sigstop_resume(&sigstop, &ops, sim.now_usec);
	}
	bounds_check_all_resumed(but_the_kept);
	return kept;
}

/* This and the next are as src/signaller/keeper.c. */
static void hand_over(void)
{
	if (!rescue(true))
		return;
	trace("a keeper starts");
	totals.keepers++;
	sim.keeping = true;
	take_over_ledger(true);
	for (unsigned i = 0; i < SIM_PORTS; i++)
		core_port_add(&core, i, &sim.ledger.ports[i], sim.now_usec);
	sim.step_usec = sim.now_usec;
}

static void take_keepers_turn(void)
{
	bool holds_any = false;

	if (sim.now_usec < sim.step_usec)
		return;
	portset_foreach(i, core.present) {
		if (sim.ports[i].exists) {
			bounds_port_read(i, sim.ports[i].state);
			core_port_read(&core, i, sim.ports[i].state, sim.now_usec);
		} else {
			core_port_remove(&core, i);
		}
		if (core.dirty)
			store_port(i);
	}
	do
		step();
	while (sim.step_usec <= sim.now_usec);
	for (unsigned slot = 0; slot < SIM_SLOTS; slot++)
		holds_any |= sim.ledger.ranks[slot].held;
	sim.step_usec = sim.now_usec + KEEPER_POLL_USEC;
	if (!holds_any)
		end();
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
	case ORDER_HAND_OVER:
		break;
	case ORDER_EXIT:
		core_shut_down(&core, sim.now_usec);
		core_tell(&core);
		bounds_check_all_resumed(true);
		end();
		hand_over();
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
		bounds_check_all_resumed(false);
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
			port->alarm_usec = sim.now_usec;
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
		rescue(false);
	if (!sim.alive && order == ORDER_HAND_OVER)
		hand_over();
	if (sim.keeping && order != ORDER_START)
		take_keepers_turn();
	if (!sim.alive && order == ORDER_START)
		start();
	if (sim.alive)
		take_turn(order, index, usec);
	signals_end_turn(false);
}
