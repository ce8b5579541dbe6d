#include "daemon/dispatch.h"

#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>

#include "common/paths.h"
#include "control/answers.h"
#include "daemon/coverage.h"
#include "ports/devices.h"
#include "records/accounts.h"
#include "records/adapters.h"
#include "records/moves.h"
#include "runtime/log.h"
#include "runtime/memlock.h"
#include "runtime/timer.h"

#define STORE_DELAY_USEC (50 * USEC_PER_MSEC)
#define STORE_REFRESH_USEC USEC_PER_SEC
#define START_LIMIT_USEC (2 * USEC_PER_SEC)

static void store_soon(struct daemon *d)
{
	timer_within(d->store_timer, STORE_DELAY_USEC);
}

/* A reset may have changed anything that we knew of the device. */
static void after_bounce(struct daemon *d)
{
	port_table_rescan_soon(&d->ports);
	discover_search(d->discover, SEARCH_LAZY);
}

static void on_port(struct daemon *d, unsigned slot, const struct link_news *news)
{
	d->counters.disturbed |= PORTSET_OF(slot);
	health_on_news(&d->records.health, slot, news);
	if (news->bounces)
		after_bounce(d);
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
	store_soon(d);
}

/* Not to be called from anything that handles a transition. */
static void drain(struct daemon *d)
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
	drain(data);
	return 0;
}

static struct snapshot *catch_up(void *data, portset read_first, bool with_ranks)
{
	struct daemon *d = data;
	struct snapshot *s = rank_table_snapshot(&d->ranks, read_first, with_ranks);
	AUTO_JSON json_t *holds = NULL;

	drain(d);
	holds = holds_list(&d->holds, 0);
	if (s)
		health_review(&d->records.health, holds, s);
	return s;
}

static json_t *unprotected_devices(void *data)
{
	return coverage_devices(&((struct daemon *)data)->node_map);
}

static unsigned unprotected_ranks(void *data, const struct snapshot *s)
{
	return coverage_ranks(&((struct daemon *)data)->node_map, s);
}

/* Whether a port has dropped so lately that a rank which turned up on it would be stopped. */
static bool has_outage(const struct daemon *d, const struct snapshot *s)
{
	const struct timing *timing = &d->reload.current->settings->timing;
	const struct health_port *health = d->records.health.ports;
	bool cut_off = true;

	portset_foreach(slot, s->present)
		cut_off &= s->ports[slot].state != PORT_ACTIVE || health[slot].incidental;
	portset_foreach(slot, s->present) {
		const struct port_memory *port = &s->ports[slot];

		/* One that was never seen Active may have no cable, or have dropped before we
		 * began. */
		if (port->state == PORT_ACTIVE ||
		    !(port->active_usec || health[slot].used || cut_off))
			continue;
		for (enum library library = 0; library < LIBRARY_COUNT; library++)
			if (s->usec - port->changed_usec <
			    timing->spans[library].release_after_usec)
				return true;
	}
	return false;
}

void dispatch_store(struct daemon *d)
{
	AUTO_FREE struct snapshot *s = catch_up(d, 0, false);
	uint64_t record_usec = recorder_update(&d->recorder, clock_now_usec());
	AUTO_JSON json_t *devices = unprotected_devices(d);
	struct gauges gauges = { !d->exiting, holds_review(&d->holds),
				 s ? unprotected_ranks(d, s) : 0, json_array_size(devices),
				 recorder_is_behind(&d->recorder, clock_now_usec()) };
	int r = s ? store_save(&d->records, s, gauges) : -ENOMEM;
	bool vigilant = gauges.holds || (s && (s->drilled || has_outage(d, s)));

	if (r < 0 && !d->store_failing)
		log_warning_errno(r, "Cannot write the metrics and totals in " RUN_DIR
				     "; ranks are protected all the same");
	d->store_failing = r < 0;
	discover_set_vigilant(d->discover, vigilant);
	/* Between transitions holds expire and seconds stopped rise, and a crash loses what is
	 * unsaved. */
	if (r < 0 || vigilant || d->records.events.jobs_affected)
		timer_within(d->store_timer, STORE_REFRESH_USEC);
	timer_by(d->store_timer, MIN(record_usec, health_next_review_usec(&d->records.health)));
}

static int on_store_timer(sd_event_source *source, uint64_t usec, void *data)
{
	dispatch_store(data);
	return 0;
}

static void store(void *data, bool at_once)
{
	(at_once ? dispatch_store : store_soon)(data);
}

static void watch_port(struct daemon *d, unsigned slot)
{
	const struct port *p = &d->ports.ports[slot];
	bool from_memory = p->sysfs.driver != DRIVER_OTHER;
	struct order_port port = { p->sysfs.name.port, p->state_fd, p->lid_fd, !from_memory };

	health_watch(&d->records.health, slot, d->ledger.file->ports[slot].memory.state);
	signaller_order(d->signaller, (struct order){ ORDER_ADD_PORT, .slot = slot, .port = port });
	counters_read(&d->counters, PORTSET_OF(slot));
}

static void on_port_change(void *data, enum port_change change, unsigned slot, const char *text)
{
	struct daemon *d = data;
	const struct port_device *device = &d->ports.devices[slot];

	if (change == PORT_LISTENING) {
		signaller_order(d->signaller,
				(struct order){ ORDER_LISTEN, .slot = slot, .ports = device->ports,
						.device = device->ports ? device->context : NULL });
		return;
	}
	if (change == PORT_UNWATCHED)
		rank_table_flush(&d->ranks); /* what is queued may name the slot */
	health_on_change(&d->records.health, change, slot, text, clock_now_usec());
	if (change == PORT_WATCHED)
		watch_port(d, slot);
	if (change == PORT_UNWATCHED) {
		signaller_order(d->signaller, (struct order){ ORDER_REMOVE_PORT, .slot = slot });
		d->node_map.outdated = true;
	}
	store_soon(d);
}

static int on_ports_listed(void *data, const struct sysfs_port *all, int count)
{
	struct daemon *d = data;

	health_follow_ports(&d->records.health);
	store_soon(d);
	return node_map_update(&d->node_map, d->reload.current, all, count);
}

static void on_counter(void *data, unsigned slot, int64_t downed, const struct sysfs_link *link)
{
	struct daemon *d = data;
	struct health *health = &d->records.health;
	enum counter_news news = COUNTER_SAME;
	bool steady;

	free(catch_up(d, PORTSET_OF(slot), false));
	steady = d->ports.watched & ~d->counters.disturbed & PORTSET_OF(slot);
	if (steady && downed >= 0 && !health->ports[slot].down)
		news = health_take_counter(health, slot, downed, clock_now_usec());
	if (steady && adapters_take_reading(health, slot, link, clock_now_usec()))
		store_soon(d);
	if (news == COUNTER_BOUNCED)
		after_bounce(d);
	if (news != COUNTER_SAME)
		store_soon(d);
	sockets_wake(d->sockets);
}

static void on_ranks_changed(void *data, portset used)
{
	struct daemon *d = data;

	/* A forked child may have outlived the last rank that we knew of. */
	if (d->ports.used & ~used)
		discover_search(d->discover, SEARCH_LAZY);
	if (d->ports.used != used)
		devices_update(&d->ports, used);
	health_follow_ports(&d->records.health);
	outages_follow_ranks(&d->records.health.outages, clock_now_usec());
	store_soon(d);
}

static bool on_rank(void *data, struct process *p)
{
	struct daemon *d = data;

	/* Its port may be a virtual function that was idle when the slots were given out. */
	if (!p->findings.ports && d->ports.crowded)
		port_table_rescan_soon(&d->ports);
	return rank_table_add(&d->ranks, p);
}

static void on_not_rank(void *data, struct process *p)
{
	rank_table_remove(&((struct daemon *)data)->ranks, p);
}

static void on_unprotected(void *data)
{
	store_soon(data);
}

static bool is_kept(void *data, const struct process *p)
{
	const struct ledger_rank *entry = &((struct daemon *)data)->ledger.file->ranks[p->slot];

	return entry->held && keep_applies(&entry->memory.keep, clock_now_usec());
}

static int pin(void *data, unsigned slot)
{
	return signaller_pin(((struct daemon *)data)->signaller, slot);
}

static void on_pinned(void *data, unsigned slot, int handle)
{
	rank_table_adopt(&((struct daemon *)data)->ranks, slot, handle);
}

static void on_searched(void *data)
{
	struct daemon *d = data;

	memlock_trim();
	sockets_wake(d->sockets);
	/* A process that could not be decided may be a rank that the lost ledger held. */
	if (d->ledger.file->in_doubt && discover_last_search(d->discover).undecided == 0) {
		rank_table_flush(&d->ranks);
		ledger_set_doubt(d->ledger.file, false);
	}
	if (d->ready)
		return;
	d->ready = d->records.health.outages.ranks_known = true;
	free(catch_up(d, 0, false));
	accounts_settle_inherited(&d->records.jobs, clock_now_usec());
	sockets_publish(d->sockets);
	dispatch_store(d);
	log_info("Ready: %d ports watched, %u ranks known", __builtin_popcountll(d->ports.watched),
		 d->ranks.taken);
	sd_notify(0, "READY=1");
}

void dispatch_configure(struct daemon *d)
{
	const struct settings *s = d->reload.current->settings;
	struct order_settings settings = { &s->timing, s->mode, s->poll_interval_usec };

	/* A mode set by command outranks the settings. */
	if (d->ledger.file->mode != LEDGER_MODE_DEFAULT)
		settings.mode =
			d->ledger.file->mode == LEDGER_MODE_OBSERVE ? MODE_OBSERVE : MODE_ENFORCE;
	d->ports.ignore = &s->ignore;
	d->records.health.settings = s;
	d->records.health.mode = settings.mode;
	signaller_order(d->signaller, (struct order){ ORDER_CONFIGURE, .settings = settings });
	sockets_publish(d->sockets);
}

static void publish(void *data)
{
	sockets_publish(((struct daemon *)data)->sockets);
}

static void set_mode(void *data, enum ledger_mode mode)
{
	struct daemon *d = data;

	ledger_set_mode(d->ledger.file, mode);
	dispatch_configure(d);
}

static void on_reloaded(void *data)
{
	struct daemon *d = data;
	uint64_t now_usec = clock_now_usec();

	if (d->reload.error[0]) {
		events_emit(&d->records.events, EVENT_RELOAD_FAILED, now_usec, NULL,
			    "The old settings stay: %s", d->reload.error);
	} else {
		dispatch_configure(d);
		events_emit(&d->records.events, EVENT_RELOAD, now_usec, NULL,
			    "Settings reloaded; mode %s", mode_name(d->records.health.mode));
		port_table_rescan(&d->ports);
		store_soon(d);
	}
	sockets_wake(d->sockets);
}

static void on_recorded(void *data)
{
	store_soon(data);
}

static void on_users_found(void *data)
{
	discover_review(((struct daemon *)data)->discover);
}

static json_t *list_warnings(void *data, bool privileged)
{
	const struct daemon *d = data;
	json_t *list = json_array();

	if (d->ranks.full)
		json_array_append_new(
			list,
			json_sprintf("the limit of %u ranks was reached; ps lists those refused",
				     d->ranks.limit));
	json_array_append_new(list, recorder_warning(&d->recorder, clock_now_usec()));
	if (d->store_failing)
		json_array_append_new(list,
				      json_string("metrics cannot be written; is /run full?"));
	if (d->reload.error[0] && privileged)
		json_array_append_new(list,
				      json_sprintf("the last reload failed: %s", d->reload.error));
	return list;
}

json_t *dispatch_request(void *data, struct session *session)
{
	struct daemon *d = data;

	session->too_early = !d->ready && session_elapsed_usec(session) < START_LIMIT_USEC;
	/* The bell may not have rung yet for what the client has already seen happen. */
	drain(d);
	return answers_run(&d->parts, session);
}

int dispatch_init(struct daemon *d, unsigned rank_limit)
{
	const struct discover_hooks hooks = { on_rank, on_not_rank, on_searched, node_map_done,
					      pin,     on_pinned,   d,           on_unprotected,
					      is_kept };
	const struct port_hooks port_hooks = { on_port_change, on_ports_listed, d };
	struct workers *workers;
	int r;

	if ((r = workers_new(d->loop, &workers)) < 0 ||
	    (r = discover_new(d->loop, workers, &hooks, &d->discover)) < 0)
		return r;
	d->reload = (struct reload){ .workers = workers, on_reloaded, on_users_found, d };
	d->counters = (struct counters){ &d->ports, on_counter, .data = d };
	d->node_map = (struct node_map){ &d->ports, .discover = d->discover };
	d->recorder =
		(struct recorder){ &d->records.health, &d->ports, workers, on_recorded, .data = d };
	d->holds = (struct holds){ d->ledger.file, d->signaller, &d->records.jobs };
	d->ranks = (struct rank_table){ d->signaller,       d->discover,      d->ledger.file,
					&d->records.jobs,   on_ranks_changed, d,
					.limit = rank_limit };
	d->glances = (struct glances){ &d->ranks, .workers = workers };
	d->parts = (struct parts){ &d->ports,
				   &d->counters,
				   d->discover,
				   &d->holds,
				   &d->records,
				   &d->reload,
				   d->ledger.file,
				   catch_up,
				   store,
				   publish,
				   set_mode,
				   list_warnings,
				   unprotected_devices,
				   unprotected_ranks,
				   d };

	if ((r = rank_table_init(&d->ranks, d->loop)) < 0 ||
	    (r = glances_init(&d->glances, d->loop)) < 0 ||
	    (r = port_table_init(&d->ports, d->loop, workers, d->ledger.file, &port_hooks)) < 0 ||
	    (r = store_init(&d->records, &d->ports)) < 0 ||
	    (r = timer_new(d->loop, &d->store_timer, on_store_timer, d)) < 0)
		return r;
	return sd_event_add_io(d->loop, NULL, signaller_bell_fd(d->signaller), EPOLLIN, on_bell, d);
}
