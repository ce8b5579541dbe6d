/* The guard's loop: events, polls, timers and notes. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/util.h"
#include "daemon/guard-internal.h"
#include "ports/sysfs.h"
#include "ports/verbs.h"
#include "runtime/thread.h"

#define OUTAGE_POLL_USEC (250 * USEC_PER_MSEC)
#define RETELL_USEC (100 * USEC_PER_MSEC)
#define DRAIN_MAX 100000 /* a device that never stops talking must not hold up the timers */

static bool tell(void *data, const struct transition *note)
{
	struct guard *g = data;

	/* Signal first, tell afterwards: the main thread would compete with ranks that are
	 * stopping. */
	if (g->ring_usec == USEC_NEVER)
		g->ring_usec = g->core.confirm_usec == USEC_NEVER ? 0 : g->core.confirm_usec;
	if (write(g->notes[1], note, sizeof(*note)) == sizeof(*note))
		return true;
	if (note->kind == TRANSITION_PORT || note->kind == TRANSITION_RANKS)
		g->lost_notes++;
	return false;
}

static void step(struct guard *g)
{
	g->step_usec = core_step(&g->core, clock_now_usec());
}

static void give_up(struct guard *g, portset ports, portset *because)
{
	portset_foreach(slot, ports & g->core.present)
		core_port_remove(&g->core, slot);
	*because |= ports;
	g->trouble_untold = true;
}

static void fail_device(struct guard *g, unsigned device)
{
	g->listening &= ~PORTSET_OF(device);
	give_up(g, g->devices[device].ports, &g->failed);
}

void guard_drain(struct guard *g, unsigned device)
{
	portset ports = g->devices[device].ports & g->core.present;
	uint64_t now_usec = clock_now_usec();
	struct verbs_event event;

	for (int n = 0; n < DRAIN_MAX && verbs_next_event(g->devices[device].context, &event);
	     n++) {
		if (event.kind == VERBS_FATAL) {
			fail_device(g, device);
			return;
		}
		portset_foreach(slot, event.kind == VERBS_OTHER ? 0 : ports)
			if (g->ports[slot].number == event.port)
				core_port_event(&g->core, slot, event.kind == VERBS_PORT_ERROR,
						now_usec);
	}
}

/* Acts on each port before it reads the next, since some drivers ask their firmware. */
void guard_read_ports(struct guard *g, portset ports, portset prompted)
{
	portset_foreach(slot, ports & g->core.present) {
		struct port_memory *memory = &g->core.links[slot].memory;
		int state = sysfs_read_state(g->ports[slot].state_fd);
		bool news = (uint32_t)state != memory->state || (prompted & PORTSET_OF(slot));
		int64_t lid;

		if (state < 0) {
			give_up(g, PORTSET_OF(slot), &g->unreadable);
			continue;
		}
		core_port_read(&g->core, slot, state, clock_now_usec());
		if (g->core.dirty)
			step(g);
		/* A RoCE port has no LID, and is not asked for it at every poll. */
		if (state == PORT_ACTIVE && (news || memory->lid) &&
		    (lid = sysfs_read_lid(g->ports[slot].lid_fd)) > 0)
			core_port_read_lid(&g->core, slot, (uint32_t)lid, clock_now_usec());
		g->ranks.ledger->ports[slot].memory = *memory;
	}
}

/* Whether ranks use a port whose events we do not get. */
static bool is_deaf(const struct guard *g)
{
	portset unheard = g->used & g->core.present;

	portset_foreach(device, g->listening)
		unheard &= ~g->devices[device].ports;
	return unheard != 0;
}

/* A sick adapter that no rank uses must not come between stopped ranks and their SIGCONT. */
static portset ports_to_poll(const struct guard *g)
{
	portset ports = g->core.present;

	portset_foreach(slot, g->core.waiting ? ports & ~g->used : 0)
		if (g->ports[slot].may_stall)
			ports &= ~PORTSET_OF(slot);
	return ports;
}

/* At the same wall-clock instants on every node, so that a job's ranks lose the same moments. */
static void schedule_poll(struct guard *g, bool polled)
{
	uint64_t period_usec = g->core.present ? g->poll_interval_usec : USEC_NEVER, wait_usec;

	if (core_in_outage(&g->core) || is_deaf(g))
		period_usec = MIN(period_usec, OUTAGE_POLL_USEC);
	if (!polled && period_usec == g->poll_period_usec)
		return;
	g->poll_period_usec = g->poll_usec = period_usec;
	if (period_usec == USEC_NEVER)
		return;

	wait_usec = period_usec - clock_read_usec(CLOCK_REALTIME) % period_usec;
	if (polled && wait_usec < period_usec / 100) /* woken a hair early for this same instant */
		wait_usec += period_usec;
	g->poll_usec = clock_now_usec() + wait_usec;
}

/* Returns when to try again. */
static uint64_t tell_all(struct guard *g, uint64_t now_usec)
{
	bool told = !g->configured || core_tell(&g->core);

	if (g->trouble_untold)
		g->trouble_untold = !tell(g, &(struct transition){ .kind = TRANSITION_TROUBLE });
	if (now_usec >= g->heartbeat_usec) {
		tell(g, &(struct transition){ .kind = TRANSITION_HEARTBEAT });
		g->heartbeat_usec = now_usec + g->heartbeat_period_usec;
	}
	/* After the confirmations, so that one sweep serves them and the outage alike. */
	if (now_usec >= g->ring_usec && !g->core.round.running) {
		eventfd_write(g->bell_fd, 1);
		g->ring_usec = USEC_NEVER;
	}
	return MIN(g->ring_usec, told && !g->trouble_untold ? USEC_NEVER : now_usec + RETELL_USEC);
}

/* Waits, and drains the devices that have events. Returns their ports. */
static portset wait_for_events(struct guard *g, uint64_t until_usec, struct call **call)
{
	struct timespec timeout = clock_timespec(usec_sub(until_usec, clock_now_usec()));
	struct pollfd fds[PORTS_MAX + 1] = { { .fd = g->call_fd, .events = POLLIN } };
	portset prompted = 0;
	eventfd_t calls;
	nfds_t n = 1;

	portset_foreach(device, g->listening)
		fds[n++] = (struct pollfd){ verbs_fd(g->devices[device].context), POLLIN, 0 };
	ppoll(fds, n, until_usec == USEC_NEVER ? NULL : &timeout, NULL);

	n = 1;
	portset_foreach(device, g->listening) {
		short events = fds[n++].revents;

		if (events & POLLIN)
			guard_drain(g, device);
		if (events & ~POLLIN)
			fail_device(g, device);
		prompted |= events ? g->devices[device].ports : 0;
	}
	*call = fds[0].revents && eventfd_read(g->call_fd, &calls) == 0 ? g->call : NULL;
	return prompted;
}

/* Returns when the next turn is due. */
static uint64_t take_turn(struct guard *g, portset prompted, const struct call *call)
{
	bool polled = clock_now_usec() >= g->poll_usec;
	portset asked = polled ? g->core.present : call ? call->read_first : 0;
	uint64_t retell_usec;

	/* Signal first: an error stops its ranks before anything is read. */
	if (g->core.dirty)
		step(g);
	guard_read_ports(g, prompted, prompted);
	guard_read_ports(g, ports_to_poll(g) & asked & ~prompted, 0);
	if (call)
		call->fn(&g->core, &g->ranks, call->data, clock_now_usec());
	if (g->shut_down) {
		core_tell(&g->core);
		return USEC_NEVER;
	}
	step(g);
	schedule_poll(g, polled);
	retell_usec = tell_all(g, clock_now_usec());
	return MIN(MIN(g->step_usec, g->poll_usec), MIN(retell_usec, g->heartbeat_usec));
}

/* Stacks are locked as they are touched, and this one must not fault during an outage. */
static __attribute__((noinline)) void touch_stack(void)
{
	char stack[32 * 1024];

	explicit_bzero(stack, sizeof(stack));
}

static void *run(void *data)
{
	struct sched_param priority = { .sched_priority = GUARD_PRIORITY };
	struct guard *g = data;
	uint64_t wake_usec = USEC_NEVER;

	pthread_setname_np(pthread_self(), "guard");
	g->priority_error = -pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority);
	touch_stack();
	sem_post(&g->answered);

	for (;;) {
		struct call *call;
		portset prompted = wait_for_events(g, wake_usec, &call);

		if (!g->shut_down)
			wake_usec = take_turn(g, prompted, call);
		else if (call)
			call->fn(&g->core, &g->ranks, call->data, clock_now_usec());
		if (call)
			sem_post(&g->answered);
	}
	return NULL;
}

static void await_answer(struct guard *g)
{
	while (sem_wait(&g->answered) < 0)
		;
}

int guard_start(struct ledger_file *ledger, unsigned status_slots, uint64_t heartbeat_usec,
		struct guard **out)
{
	/* So large that it is mapped afresh, and only the slots in use take memory. */
	struct guard *g = *out = calloc(1, sizeof(*g));
	struct rank_ops ops;
	int r;

	if (!g)
		return -ENOMEM;
	ops = ranks_init(&g->ranks, ledger, status_slots);
	core_init(&g->core, &ops, tell, g);
	g->poll_interval_usec = g->poll_period_usec = g->poll_usec = g->ring_usec = USEC_NEVER;
	g->heartbeat_period_usec = heartbeat_usec;
	g->heartbeat_usec = usec_add(clock_now_usec(), heartbeat_usec);

	g->call_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	g->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (g->call_fd < 0 || g->bell_fd < 0 || pipe2(g->notes, O_CLOEXEC | O_NONBLOCK) < 0)
		return negative_errno();
	fcntl(g->notes[1], F_SETPIPE_SZ, 1024 * 1024);
	sem_init(&g->answered, 0, 0);
	r = thread_start(run, g);
	if (r == 0)
		await_answer(g);
	return r;
}

int guard_priority_error(const struct guard *g)
{
	return g->priority_error;
}

int guard_bell_fd(const struct guard *g)
{
	return g->bell_fd;
}

size_t guard_read_notes(struct guard *g, struct transition *notes, size_t count)
{
	ssize_t n = read(g->notes[0], notes, count * sizeof(*notes));

	return n < 0 ? 0 : n / sizeof(*notes);
}

unsigned guard_lost_notes(struct guard *g)
{
	return atomic_exchange(&g->lost_notes, 0);
}

void guard_call(struct guard *g, portset read_first, guard_fn *fn, void *data)
{
	struct call call = { read_first, fn, data };

	g->call = &call;
	eventfd_write(g->call_fd, 1);
	await_answer(g);
	g->call = NULL;
}
