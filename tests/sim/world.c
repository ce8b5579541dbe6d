/*
 * The story of one seed. Each seed draws its own mix of events, so that some are calm in each way.
 */
#include <string.h>

#include "sim/sim.h"

#define EVENTS 120

static uint64_t some_usec(void)
{
	static const unsigned limits[] = { 50, 30000, 30000, 400000, 400000, 1500000, 5000000 };

	return below(limits[below(ARRAY_SIZE(limits))]);
}

static struct process *some_process(void)
{
	return sim.processes[below(SIM_PROCESSES)];
}

static void changed(void)
{
	if (sim.alive)
		sim.sweep_usec = MIN(sim.sweep_usec, sim.now_usec + some_usec() / 8);
}

static void send(struct process *p, int signal)
{
	trace("someone sends %s to %d", strsignal(signal), p->pid);
	signals_note_theirs(p, signal);
	kernel_signal(&p->task, signal, BY_THEM);
}

static void meddle(struct process *p)
{
	static const int signals[] = { SIGSTOP, SIGSTOP, SIGTSTP, SIGCONT, SIGTERM, SIGUSR1 };

	send(p, p->suspended && one_in(2) ? SIGCONT : signals[below(ARRAY_SIZE(signals))]);
}

void world_interleave(struct process *p)
{
	unsigned thread = below(2 * KERNEL_THREADS);

	if (thread < KERNEL_THREADS)
		kernel_run(&p->task, thread);
	if (sim.meddling && below(1000) < sim.meddling && !p->task.reaped)
		meddle(p);
}

static void tick(uint64_t until_usec)
{
	uint64_t span_usec = usec_sub(until_usec, sim.now_usec);

	foreach_process(p)
		if ((p->task.pending || p->task.stopped_by) && span_usec > below(2000))
			kernel_settle(&p->task);
	sim.now_usec += span_usec;
	bounds_pass_time();
}

static void queue_event(unsigned i, bool error)
{
	struct port *port = &sim.ports[i];

	if (host_listens(i) && port->queued < SIM_QUEUE)
		port->queue[port->queued++] = error;
}

static void pass_time(uint64_t span_usec)
{
	uint64_t end_usec = sim.now_usec + span_usec;

	for (unsigned turns = 0;; turns++) {
		uint64_t next_usec = MIN(sim.step_usec, MIN(sim.poll_usec, sim.sweep_usec));

		for (unsigned i = 0; i < SIM_PORTS; i++)
			next_usec = MIN(next_usec, sim.ports[i].late_error_usec);
		if (next_usec > end_usec)
			break;
		if (turns > 100 + span_usec / 1000)
			broken(4, NULL, "stands for the core, which never sleeps");
		tick(next_usec + below(100));
		for (unsigned i = 0; i < SIM_PORTS; i++) {
			if (sim.now_usec < sim.ports[i].late_error_usec)
				continue;
			sim.ports[i].late_error_usec = USEC_NEVER;
			queue_event(i, true);
		}
		host_turn(sim.now_usec >= sim.sweep_usec ? ORDER_SWEEP : ORDER_NONE, 0, 0);
	}
	tick(end_usec);
}

static void set_port(unsigned i, enum port_state state)
{
	struct port *port = &sim.ports[i];
	bool dropped = port->state == PORT_ACTIVE && state != PORT_ACTIVE;

	trace("port %u goes %s", i, port_state_name(state));
	if (dropped && one_in(4))
		port->late_error_usec = one_in(2) ? USEC_NEVER : sim.now_usec + some_usec();
	else if (dropped || (port->state != PORT_ACTIVE && state == PORT_ACTIVE && !one_in(4)))
		queue_event(i, dropped);
	if (dropped)
		port->dropped_usec = sim.now_usec;
	if (port->state != PORT_ACTIVE && state == PORT_ACTIVE)
		port->risen_usec = sim.now_usec;
	port->state = state;
	libraries_port_changed(i);
}

static void link_event(void)
{
	static const enum port_state states[] = { PORT_DOWN,  PORT_DOWN,   PORT_INIT,
						  PORT_ARMED, PORT_ACTIVE, PORT_ACTIVE };
	unsigned i = below(sim.cabled);

	do
		set_port(i, states[below(ARRAY_SIZE(states))]);
	while (one_in(4));
	host_turn(ORDER_NONE, 0, 0);
}

static void stale_event(void)
{
	do
		queue_event(below(SIM_PORTS), !one_in(4));
	while (one_in(3));
	host_turn(ORDER_NONE, 0, 0);
}

static void device_event(void)
{
	unsigned i = below(SIM_PORTS);

	sim.ports[i].exists = !sim.ports[i].exists;
	trace("port %u %s", i, sim.ports[i].exists ? "appears" : "vanishes");
	host_turn(ORDER_PORT, i, 0);
}

static struct rank_traits some_traits(void)
{
	static const enum job_policy policies[] = { POLICY_OFF, POLICY_CYCLE, POLICY_HOLD };

	if (!sim.limited || one_in(6))
		return (struct rank_traits){
			.library = LIBRARY_PSM1,
			.policy = one_in(8) ? policies[below(ARRAY_SIZE(policies))] : POLICY_SITE
		};
	return (struct rank_traits){
		.library = one_in(4) ? LIBRARY_PSM2 : LIBRARY_OPX,
		.policy = one_in(6) ? policies[below(ARRAY_SIZE(policies))] : POLICY_SITE,
		.limit_usec = (5 + below(10)) * USEC_PER_SEC,
	};
}

static void spawn(unsigned index)
{
	struct process *p = sim.processes[index] = &sim.lives[sim.life_count++];

	*p = (struct process){ .pid = (pid_t)index + 1, .born_usec = sim.now_usec, .slot = -1 };
	p->ports = one_in(2) ? sim.usual_ports : 1 + below(PORTSET_OF(SIM_PORTS) - 1);
	p->traits = some_traits();
	if (sim.limited && !one_in(4))
		p->ports = PORTSET_OF(below(sim.cabled));
	p->job = below(SIM_JOBS);
	p->is_rank = !one_in(5);
	p->released = sim.released;
	p->task.catches_tstp = one_in(2);
	for (unsigned i = 0, count = 1 + below(KERNEL_THREADS); i < count; i++)
		p->task.threads[i] = i == 0 && count > 1 && one_in(4) ? TASK_EXITED : TASK_RUNNING;
	trace("%d is born, %s: %s, policy %s, limit %.3g", p->pid,
	      p->is_rank ? "a rank" : "a bystander", library_name(p->traits.library),
	      job_policy_name(p->traits.policy), libraries_limit_usec(p) / 1e6);
}

static void process_event(void)
{
	struct process *p = some_process();

	if (p->task.reaped) {
		if (sim.life_count < SIM_LIVES)
			spawn(p->pid - 1);
	} else if (kernel_is_doomed(&p->task) || one_in(3)) {
		trace("%d is reaped", p->pid);
		p->task.reaped = true;
	} else if (one_in(3)) {
		send(p, SIGKILL);
	} else if (!sim.ledger.in_doubt) {
		/* With the ledger lost, only what is still a rank can be found again. */
		p->is_rank = !p->is_rank;
		trace("%d is now %s", p->pid, p->is_rank ? "a rank" : "a bystander");
	}
	changed();
}

static void signal_event(void)
{
	meddle(some_process());
}

static void obstacle_event(void)
{
	struct process *p = some_process();
	struct task *t = &p->task;
	unsigned thread = below(KERNEL_THREADS), kind = below(8);

	if (kind < 2)
		t->freezer = t->freezer ? THAWED : FROZEN_V1 + below(2);
	else if (kind == 2)
		t->tracer = t->tracer ? UNTRACED : TRACER_PASSES + below(2);
	else if (kind == 3)
		p->unreadable = !p->unreadable;
	else if (kind == 4 && !sim.ledger.in_doubt)
		t->refuses = !t->refuses && one_in(2);
	else if (t->threads[thread] == TASK_RUNNING)
		t->threads[thread] = TASK_BLOCKED;
	else if (t->threads[thread] == TASK_BLOCKED)
		t->threads[thread] = TASK_RUNNING;
	trace("%d: freezer %d, tracer %d, unreadable %d, refuses %d, threads %d %d %d", p->pid,
	      t->freezer, t->tracer, p->unreadable, t->refuses, t->threads[0], t->threads[1],
	      t->threads[2]);
	p->disturbed_usec = p->meddled_usec = sim.now_usec;
	bounds_pass_time();
}

static void draw_settings(void)
{
	struct spans *t = &sim.spans;

	t->interval_usec = (1 + below(30)) * 100 * USEC_PER_MSEC;
	t->run_interval_usec = one_in(2) ? t->interval_usec : (1 + below(30)) * 100 * USEC_PER_MSEC;
	t->release_after_usec = one_in(3) ? (2 + below(10)) * USEC_PER_SEC : USEC_NEVER;
	t->hold_after_usec = t->release_after_usec != USEC_NEVER && one_in(2)
				     ? below(t->release_after_usec)
				     : USEC_NEVER;
	t->stop_after_usec = one_in(8) ? below(3 * USEC_PER_SEC) : USEC_AUTO;
	if (sim.limited && t->release_after_usec != USEC_NEVER)
		t->release_after_usec *= 4;
	if (t->hold_after_usec == USEC_NEVER && !one_in(8))
		t->hold_after_usec = USEC_AUTO;
	for (size_t i = 0; i < LIBRARY_COUNT; i++)
		sim.timing.spans[i] = *t;
	for (size_t i = 0; i < POLICY_COUNT; i++)
		sim.timing.allowed[i] = !one_in(4);
	sim.timing.wake_grace_usec = below(sim.limited ? 16 : 4) * USEC_PER_SEC;
	sim.poll_interval_usec = one_in(sim.limited ? 8 : 2) ? USEC_NEVER : 250 * USEC_PER_MSEC;
	trace("interval %.1f, run %.1f, stop %.3g, hold %.3g, release %.3g, grace %.0f, poll %.3g",
	      t->interval_usec / 1e6, t->run_interval_usec / 1e6, t->stop_after_usec / 1e6,
	      t->hold_after_usec / 1e6, t->release_after_usec / 1e6,
	      sim.timing.wake_grace_usec / 1e6, sim.poll_interval_usec / 1e6);
}

static void settings_event(void)
{
	/* So that nothing is still to be done under the old settings. */
	while (sim.step_usec <= sim.now_usec + USEC_PER_MSEC)
		pass_time(USEC_PER_MSEC);
	if (one_in(2)) {
		sim.mode = sim.mode == MODE_ENFORCE && one_in(2) ? MODE_OBSERVE : MODE_ENFORCE;
		trace("mode %d", sim.mode);
	} else {
		sim.released |= sim.spans.release_after_usec != USEC_NEVER;
		draw_settings();
		foreach_process(p) {
			bounds_forget(p);
			p->released |= sim.released;
		}
	}
	host_turn(ORDER_CONFIGURE, 0, 0);
}

static void operator_event(void)
{
	static const struct {
		enum order order;
		const char *name;
	} orders[] = { { ORDER_HOLD, "hold" },       { ORDER_HOLD, "hold" },
		       { ORDER_DRILL, "drill" },     { ORDER_DRILL, "drill" },
		       { ORDER_RELEASE, "release" }, { ORDER_RESUME_ALL, "resume-all" } };
	unsigned i = below(ARRAY_SIZE(orders)), index = below(MIN(SIM_JOBS, SIM_PORTS));
	uint64_t span_usec = 2 * some_usec();

	trace("%s %u for %.6f", orders[i].name, index, span_usec / 1e6);
	sim.released |= orders[i].order == ORDER_RESUME_ALL;
	host_turn(orders[i].order, index, sim.now_usec + span_usec);
}

static void daemon_event(void)
{
	if (sim.alive && one_in(3)) {
		trace("the daemon exits");
		host_turn(ORDER_EXIT, 0, 0);
	} else if (sim.alive) {
		host_kill();
	}
	if (one_in(4)) {
		trace("resume-all");
		host_turn(ORDER_RESUME_ALL, 0, 0);
	} else if (one_in(2)) {
		trace("resume-all --unless-running");
		host_turn(ORDER_HAND_OVER, 0, 0);
	}
}

/* Long enough for a library's limit to pass, with or without a daemon. */
static void calm_event(void)
{
	if (sim.limited)
		pass_time(below(one_in(12) ? 80000 : 12000) * USEC_PER_MSEC);
	if (sim.limited && one_in(4)) {
		daemon_event();
		pass_time(below(8000) * USEC_PER_MSEC);
	}
}

static void ledger_event(void)
{
	foreach_process(p)
		if (p->task.refuses || (p->ours && !p->is_rank))
			return;
	if (sim.alive || sim.keeping)
		host_kill();
	trace("the ledger is destroyed");
	host_lose_ledger();
}

static void start(void)
{
	trace("the daemon starts");
	host_turn(ORDER_START, 0, 0);
}

/* Everyone undoes what they did, and nothing else. No process may then be stopped. */
static void finish(void)
{
	sim.meddling = sim.crashing = 0;
	foreach_process(p) {
		p->task.freezer = THAWED;
		p->task.tracer = UNTRACED;
		p->task.refuses = p->unreadable = false;
		if (p->suspended)
			send(p, SIGCONT);
	}
	if (sim.alive && !sim.ledger.in_doubt && one_in(2))
		host_turn(ORDER_EXIT, 0, 0);
	else if (!sim.alive && !sim.ledger.in_doubt && one_in(2))
		host_turn(ORDER_HAND_OVER, 0, 0);
	else if (!sim.alive)
		start();
	for (unsigned i = 0; i < SIM_PORTS; i++)
		set_port(i, PORT_ACTIVE);
	host_turn(ORDER_NONE, 0, 0);
	for (unsigned job = 0; job < SIM_JOBS; job++)
		host_turn(ORDER_RELEASE, job, 0);
	pass_time(2 * USEC_PER_SEC);
	foreach_process(p)
		if (!kernel_is_doomed(&p->task) && (p->task.stopped_by || p->task.stop_senders))
			broken(1, p, "is stranded");
}

static const struct {
	void (*happen)(void);
	unsigned weight;
} kinds[] = {
	{ link_event, 12 },  { stale_event, 4 },    { device_event, 1 },   { process_event, 6 },
	{ signal_event, 8 }, { obstacle_event, 6 }, { settings_event, 1 }, { operator_event, 3 },
	{ daemon_event, 3 }, { ledger_event, 1 },   { calm_event, 2 },
};

static void begin(void)
{
	sim.now_usec = sim.judged_usec = 100 * USEC_PER_SEC;
	sim.step_usec = sim.poll_usec = sim.sweep_usec = USEC_NEVER;
	sim.meddling = one_in(2) ? 0 : below(30);
	sim.crashing = one_in(2) ? 0 : below(10);
	sim.limited = one_in(2);
	sim.cabled = 1 + below(SIM_PORTS);
	sim.usual_ports = 1 + below(PORTSET_OF(SIM_PORTS) - 1);
	draw_settings();
	for (unsigned i = 0; i < SIM_PORTS; i++)
		sim.ports[i] = (struct port){ i < sim.cabled ? PORT_ACTIVE : PORT_DOWN, true,
					      .late_error_usec = USEC_NEVER };
	for (unsigned i = 0; i < SIM_PROCESSES; i++)
		spawn(i);
	start();
}

void world_run(void)
{
	unsigned ends[ARRAY_SIZE(kinds)], total = 0;

	for (unsigned i = 0; i < ARRAY_SIZE(kinds); i++)
		ends[i] = total += i > 0 && one_in(2) ? 0 : kinds[i].weight;
	begin();
	for (unsigned n = 0; n < EVENTS; n++) {
		unsigned draw = below(total), i = 0;

		while (draw >= ends[i])
			i++;
		kinds[i].happen();
		if (!sim.alive && !one_in(3)) {
			pass_time(some_usec());
			start();
		}
		pass_time(some_usec());
	}
	finish();
}
