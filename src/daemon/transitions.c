#include "daemon/transitions.h"

#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "records/accounts.h"
#include "records/moves.h"
#include "runtime/log.h"

void transitions_after_bounce(struct daemon *d)
{
	port_table_rescan_soon(&d->ports);
	discover_search(d->discover, SEARCH_LAZY);
}

static void on_port(struct daemon *d, unsigned slot, const struct link_news *news)
{
	d->counters.disturbed |= PORTSET_OF(slot);
	health_on_news(&d->records.health, slot, news);
	if (news->bounces)
		transitions_after_bounce(d);
	if (news->to == PORT_ACTIVE && (news->from != PORT_ACTIVE || news->bounces))
		counters_read(&d->counters, PORTSET_OF(slot));
	if (news->from == PORT_ACTIVE && news->to != PORT_ACTIVE)
		discover_search(d->discover, SEARCH_PROMPT);
}

static void on_ranks(struct daemon *d, const struct rank_transition *n, uint64_t usec)
{
	moves_tell(&d->records.jobs, n, usec);
	/* The core leaves these alone until it hears of them again, as exempt or as ranks. */
	if (n->move == MOVE_TRACED)
		discover_review(d->discover);
	/* No confirmation will come to prompt the search that finds forked children. */
	if (n->observed &&
	    (n->move == MOVE_STOP_LINK || n->move == MOVE_STOP_DRILL || n->move == MOVE_STOP_HOLD))
		discover_search(d->discover, SEARCH_LAZY);
}

static void on_transition(struct daemon *d, const struct transition *t)
{
	struct order_result trouble;

	switch (t->kind) {
	case TRANSITION_PORT:
		on_port(d, t->index, &t->port);
		break;
	case TRANSITION_RANKS:
		on_ranks(d, &t->ranks, t->usec);
		break;
	case TRANSITION_JOB:
		accounts_set_state(&d->records.jobs, t->index, &t->job, t->usec);
		if (t->job.libraries & 1 << LIBRARY_OPX)
			glances_begin(&d->glances);
		sockets_publish(d->sockets);
		break;
	case TRANSITION_TROUBLE:
		trouble =
			signaller_order(d->signaller, (struct order){ .kind = ORDER_TAKE_TROUBLE });
		port_table_give_up(&d->ports, trouble.unreadable, trouble.failed);
		break;
	case TRANSITION_CONFIRMED:
		discover_search(d->discover, SEARCH_PROMPT);
		return;
	case TRANSITION_HEARTBEAT:
		/* From here and nowhere else, so that it vouches for both threads. */
		sd_notify(0, "WATCHDOG=1");
		return;
	}
	daemon_store_soon(d);
}

void transitions_drain(struct daemon *d)
{
	struct transition transitions[16];
	unsigned lost;
	size_t n;

	while ((n = signaller_read(d->signaller, transitions, ARRAY_SIZE(transitions))) > 0)
		for (size_t i = 0; i < n; i++)
			on_transition(d, &transitions[i]);
	lost = signaller_lost(d->signaller);
	if (lost)
		log_warning("%u transitions came too fast to be logged or counted", lost);
}

static int on_bell(sd_event_source *source, int fd, uint32_t events, void *data)
{
	eventfd_t rings;

	eventfd_read(fd, &rings);
	transitions_drain(data);
	return 0;
}

struct snapshot *transitions_catch_up(void *data, portset read_first, bool with_ranks)
{
	struct daemon *d = data;
	struct snapshot *s = rank_table_snapshot(&d->ranks, read_first, with_ranks);
	AUTO_JSON json_t *holds = NULL;

	transitions_drain(d);
	holds = holds_list(&d->holds, 0);
	if (s)
		health_review(&d->records.health, holds, s);
	return s;
}

int transitions_listen(struct daemon *d)
{
	return sd_event_add_io(d->loop, NULL, signaller_bell_fd(d->signaller), EPOLLIN, on_bell, d);
}
