/* The thread's loop: it waits, takes a turn, and tells what came of it. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "ports/verbs.h"
#include "runtime/thread.h"
#include "signaller/internal.h"
#include "signaller/priority.h"

#define RETELL_USEC (100 * USEC_PER_MSEC)

static bool tell(void *data, const struct transition *transition)
{
	struct signaller *s = data;

	/* The bell waits, as the main thread would compete with ranks that are stopping. */
	if (s->ring_usec == USEC_NEVER)
		s->ring_usec = s->core.confirm_usec == USEC_NEVER ? 0 : s->core.confirm_usec;
	if (write(s->pipe[1], transition, sizeof(*transition)) == sizeof(*transition))
		return true;
	if (transition->kind == TRANSITION_PORT || transition->kind == TRANSITION_RANKS)
		s->lost++;
	return false;
}

/* Returns when to try again. */
static uint64_t tell_all(struct signaller *s, uint64_t now_usec)
{
	bool told = !s->configured || core_tell(&s->core);

	if (s->trouble_untold)
		s->trouble_untold = !tell(s, &(struct transition){ .kind = TRANSITION_TROUBLE });
	if (now_usec >= s->heartbeat_usec) {
		tell(s, &(struct transition){ .kind = TRANSITION_HEARTBEAT });
		s->heartbeat_usec = now_usec + s->heartbeat_period_usec;
	}
	/* After the confirmations, so that one search serves them and the outage alike. */
	if (now_usec >= s->ring_usec && !s->core.round.running) {
		eventfd_write(s->bell_fd, 1);
		s->ring_usec = USEC_NEVER;
	}
	return MIN(s->ring_usec, told && !s->trouble_untold ? USEC_NEVER : now_usec + RETELL_USEC);
}

/* Waits, and drains the devices that have events. Returns their ports. */
static portset wait_for_events(struct signaller *s, uint64_t until_usec, const struct order **order)
{
	struct timespec timeout = clock_timespec(usec_sub(until_usec, clock_now_usec()));
	struct pollfd fds[PORTS_MAX + 1] = { { .fd = s->order_fd, .events = POLLIN } };
	portset prompted = 0;
	eventfd_t orders;
	nfds_t n = 1;

	portset_foreach(device, s->listening)
		fds[n++] = (struct pollfd){ verbs_fd(s->devices[device].context), POLLIN, 0 };
	ppoll(fds, n, until_usec == USEC_NEVER ? NULL : &timeout, NULL);

	n = 1;
	portset_foreach(device, s->listening) {
		short events = fds[n++].revents;

		if (events & POLLIN)
			links_drain(s, device);
		if (events & ~POLLIN)
			links_fail_device(s, device);
		prompted |= events ? s->devices[device].ports : 0;
	}
	*order = fds[0].revents && eventfd_read(s->order_fd, &orders) == 0 ? s->order : NULL;
	return prompted;
}

/* Returns when the next turn is due. */
static uint64_t take_turn(struct signaller *s, portset prompted, const struct order *order)
{
	bool polled = clock_now_usec() >= s->poll_usec;
	portset asked = polled ? s->core.present : order ? order->read_first : 0;
	uint64_t step_usec, retell_usec;

	/* Signal first: an error stops its ranks before anything is read. */
	if (s->core.dirty)
		core_step(&s->core, clock_now_usec());
	links_read(s, prompted, prompted);
	links_read(s, links_to_poll(s) & asked & ~prompted, 0);
	if (order)
		s->result = orders_carry_out(s, order);
	if (s->shut_down) {
		core_tell(&s->core);
		return USEC_NEVER;
	}
	step_usec = core_step(&s->core, clock_now_usec());
	links_schedule_poll(s, polled);
	retell_usec = tell_all(s, clock_now_usec());
	return MIN(MIN(step_usec, s->poll_usec), MIN(retell_usec, s->heartbeat_usec));
}

/* Stacks are locked as they are touched, and this one must not fault during an outage. */
static __attribute__((noinline)) void touch_stack(void)
{
	char stack[32 * 1024];

	explicit_bzero(stack, sizeof(stack));
}

static void *run(void *data)
{
	struct signaller *s = data;
	uint64_t wake_usec = USEC_NEVER;

	pthread_setname_np(pthread_self(), "signaller");
	s->priority_error = priority_raise();
	touch_stack();
	sem_post(&s->answered);

	for (;;) {
		const struct order *order;
		portset prompted = wait_for_events(s, wake_usec, &order);

		if (!s->shut_down)
			wake_usec = take_turn(s, prompted, order);
		else if (order)
			s->result = orders_carry_out(s, order);
		if (order)
			sem_post(&s->answered);
	}
	return NULL;
}

static void await_answer(struct signaller *s)
{
	while (sem_wait(&s->answered) < 0)
		;
}

int signaller_start(struct ledger_file *ledger, unsigned status_slots, uint64_t heartbeat_usec,
		    struct signaller **out)
{
	/* So large that it is mapped afresh, and only the slots in use take memory. */
	struct signaller *s = *out = calloc(1, sizeof(*s));
	struct rank_ops ops;
	int r;

	if (!s)
		return -ENOMEM;
	ops = ranks_init(&s->ranks, ledger, status_slots);
	core_init(&s->core, &ops, tell, s);
	s->poll_interval_usec = s->poll_period_usec = s->poll_usec = s->ring_usec = USEC_NEVER;
	s->heartbeat_period_usec = heartbeat_usec;
	s->heartbeat_usec = usec_add(clock_now_usec(), heartbeat_usec);

	s->order_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	s->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (s->order_fd < 0 || s->bell_fd < 0 || pipe2(s->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return negative_errno();
	fcntl(s->pipe[1], F_SETPIPE_SZ, 1024 * 1024);
	sem_init(&s->answered, 0, 0);
	r = thread_start(run, s, THREAD_STACK_SIZE);
	if (r == 0)
		await_answer(s);
	return r;
}

int signaller_priority_error(const struct signaller *s)
{
	return s->priority_error;
}

int signaller_bell_fd(const struct signaller *s)
{
	return s->bell_fd;
}

size_t signaller_read(struct signaller *s, struct transition *transitions, size_t count)
{
	ssize_t n = read(s->pipe[0], transitions, count * sizeof(*transitions));

	return n < 0 ? 0 : n / sizeof(*transitions);
}

unsigned signaller_lost(struct signaller *s)
{
	return atomic_exchange(&s->lost, 0);
}

struct order_result signaller_order(struct signaller *s, struct order order)
{
	s->order = &order;
	eventfd_write(s->order_fd, 1);
	await_answer(s);
	s->order = NULL;
	return s->result;
}

int signaller_pin(struct signaller *s, unsigned slot)
{
	return ranks_inherit(&s->ranks, slot);
}
