#include "daemon/dispatch.h"

#include <systemd/sd-daemon.h>

#include "control/answers.h"
#include "daemon/condition.h"
#include "daemon/transitions.h"
#include "ports/devices.h"
#include "records/accounts.h"
#include "records/adapters.h"
#include "runtime/log.h"
#include "runtime/memlock.h"

#define START_LIMIT_USEC (2 * USEC_PER_SEC)

static void watch_port(struct daemon *d, unsigned slot)
{
	const struct port *p = &d->ports.ports[slot];
	bool from_memory = p->sysfs.driver != DRIVER_OTHER;
	struct order_port port = { p->sysfs.name.port, p->state_fd, p->lid_fd, !from_memory };

	health_watch(&d->records.health, slot, &d->ledger.file->ports[slot].memory);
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
	daemon_store_soon(d);
}

static int on_ports_listed(void *data, const struct sysfs_port *all, int count)
{
	struct daemon *d = data;

	health_follow_ports(&d->records.health);
	daemon_store_soon(d);
	return node_map_update(&d->node_map, d->reload.current, all, count);
}

static void on_counter(void *data, unsigned slot, int64_t downed, const struct sysfs_link *link)
{
	struct daemon *d = data;
	struct health *health = &d->records.health;
	enum counter_news news = COUNTER_SAME;
	bool watched, steady;

	free(transitions_catch_up(d, PORTSET_OF(slot), false));
	watched = d->ports.watched & PORTSET_OF(slot);
	steady = watched && !(d->counters.disturbed & PORTSET_OF(slot));
	if (steady && downed >= 0 && !health->ports[slot].down)
		news = health_take_counter(health, slot, downed, clock_now_usec());
	/*
	 * A port that is down gives only its GUID, and no other reading follows until it is back.
	 */
	if ((steady || (watched && health->ports[slot].down)) &&
	    adapters_take_reading(health, slot, link, clock_now_usec()))
		daemon_store_soon(d);
	if (news == COUNTER_BOUNCED)
		transitions_after_bounce(d);
	if (news != COUNTER_SAME)
		daemon_store_soon(d);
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
	daemon_store_soon(d);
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

static void on_news_to_store(void *data)
{
	daemon_store_soon(data);
}

static bool is_kept(void *data, const struct process *p)
{
	return rank_table_is_kept(&((struct daemon *)data)->ranks, p->slot);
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
	free(transitions_catch_up(d, 0, false));
	accounts_settle_inherited(&d->records.jobs, clock_now_usec());
	sockets_publish(d->sockets);
	condition_store(d);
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
		daemon_store_soon(d);
	}
	sockets_wake(d->sockets);
}

static void on_users_found(void *data)
{
	discover_review(((struct daemon *)data)->discover);
}

json_t *dispatch_request(void *data, struct session *session)
{
	struct daemon *d = data;

	session->too_early = !d->ready && session_elapsed_usec(session) < START_LIMIT_USEC;
	/* The bell may not have rung yet for what the client has already seen happen. */
	transitions_drain(d);
	return answers_run(&d->parts, session);
}

int dispatch_init(struct daemon *d, unsigned rank_limit)
{
	const struct discover_hooks hooks = {
		.rank = on_rank,
		.not_rank = on_not_rank,
		.searched = on_searched,
		.rules_done = node_map_done,
		.pin = pin,
		.pinned = on_pinned,
		.unprotected = on_news_to_store,
		.is_kept = is_kept,
		.data = d,
	};
	const struct port_hooks port_hooks = { on_port_change, on_ports_listed, d };
	struct workers *workers;
	int r;

	if ((r = workers_new(d->loop, &workers)) < 0 ||
	    (r = discover_new(d->loop, workers, &hooks, &d->discover)) < 0)
		return r;
	d->reload = (struct reload){ .workers = workers, on_reloaded, on_users_found, d };
	d->counters = (struct counters){ &d->ports, on_counter, .data = d };
	d->node_map = (struct node_map){ &d->ports, .discover = d->discover };
	d->recorder = (struct recorder){ &d->records.health, &d->ports, workers, on_news_to_store,
					 .data = d };
	d->holds = (struct holds){ d->ledger.file, d->signaller, &d->records.jobs };
	d->ranks = (struct rank_table){ d->signaller,       d->discover,      d->ledger.file,
					&d->records.jobs,   on_ranks_changed, d,
					.limit = rank_limit };
	d->glances = (struct glances){ &d->ranks, .workers = workers };
	d->parts = (struct parts){
		.ports = &d->ports,
		.counters = &d->counters,
		.discover = d->discover,
		.holds = &d->holds,
		.records = &d->records,
		.reload = &d->reload,
		.ledger = d->ledger.file,
		.catch_up = transitions_catch_up,
		.publish = publish,
		.set_mode = set_mode,
		.data = d,
	};

	if ((r = rank_table_init(&d->ranks, d->loop)) < 0 ||
	    (r = glances_init(&d->glances, d->loop)) < 0 ||
	    (r = port_table_init(&d->ports, d->loop, workers, d->ledger.file, &port_hooks)) < 0 ||
	    (r = store_init(&d->records, &d->ports)) < 0 || (r = condition_init(d)) < 0)
		return r;
	return transitions_listen(d);
}
