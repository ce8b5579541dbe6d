#include "daemon/glances.h"

#include "discover/watchpoints.h"
#include "runtime/log.h"
#include "runtime/timer.h"

#define ROUND_USEC (500 * USEC_PER_MSEC)

/* One rank's, from its first glance to the end of its outage. */
struct glance {
	struct work work;
	struct glances *owner;
	unsigned slot;
	pid_t pid;
	uint64_t end_usec; /* of the last glance that we know of */
	bool busy;         /* a worker has what follows */
	LIST_ENTRY(glance) link;

	enum {
		TASK_SET,
		TASK_READ,
		TASK_CLEAR,
	} task;
	unsigned max_fds;
	struct watchpoints watchpoints; /* set while it has not looked */
	int error;
};

static void run(struct work *work)
{
	struct glance *glance = (struct glance *)work;

	if (glance->task == TASK_SET)
		glance->error = watchpoints_set(&glance->watchpoints, glance->pid, glance->max_fds);
	else if (glance->task == TASK_CLEAR || !watchpoints_are_unread(&glance->watchpoints))
		watchpoints_clear(&glance->watchpoints);
}

static void done(struct work *work)
{
	struct glance *glance = (struct glance *)work;
	struct glances *g = glance->owner;
	int error = glance->error;

	glance->busy = false;
	if (glance->task == TASK_READ && glance->watchpoints.count)
		glance->end_usec =
			signaller_order(g->ranks->signaller,
					(struct order){ ORDER_PROLONG_GLANCE, .slot = glance->slot,
							.pid = glance->pid })
				.glance_usec;
	if (error < 0 && error != -ESRCH && error != -ENODATA && error != g->error)
		g->error =
			log_warning_errno(error,
					  "Cannot tell whether PID %d has seen its link down; an "
					  "OPX rank that is stopped before it has will hang",
					  glance->pid);
}

static void submit(struct glance *glance, int task)
{
	const struct rank_table *ranks = glance->owner->ranks;

	/* An equal share of half of the descriptors that are kept for ranks yet to come. */
	glance->max_fds =
		(ranks->limit - MIN(ranks->taken, ranks->limit)) / 2 / MAX(ranks->taken, 1);
	glance->task = task;
	glance->busy = true;
	workers_submit(glance->owner->workers, &glance->work);
}

static bool is_concerned(const struct snapshot *s, const struct core_rank *r)
{
	return r && r->waits_for && r->traits.library == LIBRARY_OPX && s->mode == MODE_ENFORCE;
}

/* r is NULL once the rank is no longer concerned. */
static void follow(struct glance *glance, const struct core_rank *r, uint64_t now_usec)
{
	uint64_t end_usec = r ? r->sigstop.memory.clock.glance_usec : 0;

	if (glance->busy)
		return;
	if (glance->watchpoints.count) {
		submit(glance, now_usec < end_usec ? TASK_READ : TASK_CLEAR);
	} else if (!r) {
		LIST_REMOVE(glance, link);
		free(glance);
		return;
	} else if (now_usec < end_usec && end_usec != glance->end_usec) {
		submit(glance, TASK_SET);
	}
	glance->end_usec = end_usec;
}

static void add(struct glances *g, unsigned slot, const struct core_rank *r, uint64_t now_usec)
{
	struct glance *glance = malloc(sizeof(*glance));

	if (!glance)
		return;
	*glance = (struct glance){
		.work = { .run = run, .done = done }, .owner = g, .slot = slot, .pid = r->pid
	};
	LIST_INSERT_HEAD(&g->list, glance, link);
	follow(glance, r, now_usec);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *data)
{
	struct glances *g = data;
	AUTO_FREE struct snapshot *s = rank_table_snapshot(g->ranks, 0, true);
	bool watched[RANKS_MAX] = { 0 };

	for (struct glance *glance = LIST_FIRST(&g->list), *next; s && glance; glance = next) {
		const struct core_rank *r = snapshot_rank(s, (int)glance->slot);
		bool concerned = is_concerned(s, r) && r->pid == glance->pid;

		next = LIST_NEXT(glance, link);
		if (concerned)
			watched[glance->slot] = true;
		follow(glance, concerned ? r : NULL, s->usec);
	}
	for (unsigned slot = 0; s && slot < s->rank_end; slot++)
		if (!watched[slot] && is_concerned(s, snapshot_rank(s, (int)slot)))
			add(g, slot, &s->ranks[slot], s->usec);
	if (!LIST_EMPTY(&g->list))
		timer_within(g->timer, ROUND_USEC);
	return 0;
}

void glances_begin(struct glances *g)
{
	timer_within(g->timer, 0);
}

int glances_init(struct glances *g, sd_event *loop)
{
	return timer_new(loop, &g->timer, on_timer, g);
}
