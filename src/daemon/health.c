#include "daemon/health.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/control.h"
#include "daemon/daemon.h"
#include "daemon/events.h"
#include "daemon/notes.h"
#include "daemon/publish.h"

struct counter_read {
	struct work work;
	struct daemon *daemon;
	unsigned slot;
	struct portname name;
	uint64_t changes;
	int64_t downed;
};

/* Outages whose times are unknown are taken to be spread evenly from from_usec to usec. */
static void count_outages(struct daemon *d, unsigned slot, uint64_t count, uint64_t from_usec,
			  uint64_t usec)
{
	const struct settings *s = daemon_settings(d);
	struct health_port *h = &d->health.ports[slot];
	size_t kept = MIN(count, ARRAY_SIZE(h->recent_usec));
	uint64_t earliest_usec;
	char window[TIMESPAN_SIZE];

	h->outages += count;
	h->outages_total[daemon_mode(d)] += count;
	memmove(h->recent_usec + kept, h->recent_usec,
		sizeof(h->recent_usec) - kept * sizeof(uint64_t));
	for (size_t i = 0; i < kept; i++)
		h->recent_usec[i] = usec - usec_sub(usec, from_usec) / count * i;

	earliest_usec = h->recent_usec[s->flap_limit - 1];
	if (h->flapping || !earliest_usec || usec_sub(usec, earliest_usec) > s->flap_window_usec)
		return;
	h->flapping = true;
	events_emit_port(
		d, EVENT_PORT_FLAPPING, usec, slot, NULL,
		"is flapping: %u outages within %s; it stays flagged until psm-quiesce clear",
		s->flap_limit, timespan_format(window, s->flap_window_usec));
}

static void count_length(struct daemon *d, uint64_t length_usec)
{
	static const uint64_t bounds[HEALTH_BUCKET_COUNT] = HEALTH_BUCKETS;
	struct health_lengths *l = &d->health.lengths[daemon_mode(d)];

	for (size_t i = 0; i < HEALTH_BUCKET_COUNT; i++)
		l->buckets[i] += length_usec <= bounds[i] * USEC_PER_SEC;
	l->count++;
	l->sum_usec += length_usec;
}

static void count_bounces(struct daemon *d, unsigned slot, uint64_t count, uint64_t from_usec,
			  uint64_t usec, const char *evidence)
{
	events_emit_port(d, EVENT_PORT_BOUNCE, usec, slot,
			 json_pack("{s:I}", "count", (json_int_t)count),
			 "bounced %" PRIu64 " time%s, too briefly to be seen down (%s)", count,
			 count == 1 ? "" : "s", evidence);
	count_outages(d, slot, count, from_usec, usec);
	/* A reset may have changed anything that we knew of the device. */
	fabric_rescan_within(d, 0);
	discover_sweep(d->discover, SWEEP_LAZY);
}

static void tell_change(struct daemon *d, unsigned slot, const struct link_news *news)
{
	const char *state = port_state_name(news->to);
	json_t *fields = json_pack("{s:s}", "state", state);

	if (news->from == PORT_UNKNOWN) {
		events_emit_port(d, EVENT_PORT_FOUND, news->usec, slot, fields,
				 "is watched, and is %s", state);
	} else if (news->from == PORT_ACTIVE) {
		events_emit_port(d, EVENT_PORT_DOWN, news->usec, slot, fields,
				 "left Active, and is %s", state);
	} else if (news->outage_length_usec) {
		double seconds = clock_seconds(news->outage_length_usec);

		json_object_set_new(fields, "seconds", json_real(seconds));
		events_emit_port(d, EVENT_PORT_ACTIVE, news->usec, slot, fields,
				 "is active again after %.1f s", seconds);
	} else {
		events_emit_port(d,
				 d->health.ports[slot].seen_active ? EVENT_PORT_STATE
								   : EVENT_PORT_FIRST_STATE,
				 news->usec, slot, fields, "is now %s", state);
	}
}

void health_watch(struct daemon *d, unsigned slot, enum port_state stored)
{
	struct health_port *h = &d->health.ports[slot];

	h->down = stored != PORT_ACTIVE;
	h->seen_active |= !h->down;
}

void health_on_news(struct daemon *d, unsigned slot, const struct link_news *news)
{
	struct health_port *h = &d->health.ports[slot];
	bool dropped = news->from == PORT_ACTIVE && news->to != PORT_ACTIVE;

	h->changes++;
	h->down = news->to != PORT_ACTIVE;
	h->seen_since += news->bounces + dropped;

	if (news->stale_error)
		events_emit_port(d, EVENT_PORT_STALE_ERROR, news->usec, slot, NULL,
				 "sent an error, but is active");
	if (news->bounces)
		count_bounces(d, slot, news->bounces, news->usec, news->usec,
			      news->new_lid ? "it has a new LID" : "paired events");
	if (news->from != news->to)
		tell_change(d, slot, news);
	h->seen_active |= !h->down;
	if (dropped)
		count_outages(d, slot, 1, news->usec, news->usec);
	if (news->outage_length_usec)
		count_length(d, news->outage_length_usec);
	if (!h->down && (news->from != news->to || news->bounces))
		health_read_counters(d, PORTSET_OF(slot));
}

static void take_counter(struct daemon *d, unsigned slot, uint64_t downed)
{
	struct health_port *h = &d->health.ports[slot];
	/* A performance manager may have cleared it, and then it says nothing. */
	uint64_t unseen = h->downed_usec ? usec_sub(downed, h->downed + h->seen_since) : 0;
	uint64_t now_usec = clock_now_usec();

	if (unseen)
		count_bounces(d, slot, unseen, h->downed_usec, now_usec, "link_downed has risen");
	if (unseen || !h->downed_usec || h->seen_since || downed != h->downed)
		publish_soon(d);
	h->downed = downed;
	h->downed_usec = now_usec;
	h->seen_since = 0;
}

static void run_read(struct work *work)
{
	struct counter_read *r = (struct counter_read *)work;

	r->downed = sysfs_link_downed(&r->name);
}

static void end_read(struct work *work)
{
	AUTO_FREE struct counter_read *r = (struct counter_read *)work;
	struct daemon *d = r->daemon;
	const struct health_port *h = &d->health.ports[r->slot];
	portset port = PORTSET_OF(r->slot);

	/*
	 * The counter and our own count can be compared only across a quiet moment of Active:
	 * either may be ahead of the other while an outage begins. Its end brings another read.
	 */
	notes_catch_up(d, port);
	if (r->downed >= 0 && !h->down && h->changes == r->changes && (d->fabric.watched & port))
		take_counter(d, r->slot, r->downed);

	d->health.reading &= ~port;
	if (d->health.read_again & port)
		health_read_counters(d, port);
	control_wake(d);
}

void health_read_counters(struct daemon *d, portset ports)
{
	ports &= d->fabric.watched;
	d->health.read_again = (d->health.read_again & ~ports) | (d->health.reading & ports);
	portset_foreach(slot, ports & ~d->health.reading) {
		struct counter_read *r = malloc(sizeof(*r));

		if (!r)
			return;
		*r = (struct counter_read){ { .run = run_read, .done = end_read },
					    d,
					    slot,
					    d->fabric.ports[slot].sysfs.name,
					    .changes = d->health.ports[slot].changes };
		d->health.reading |= PORTSET_OF(slot);
		workers_submit(d->workers, &r->work);
	}
}

portset health_missing(const struct daemon *d, portset present)
{
	portset missing = 0;

	portset_foreach(slot, ~present)
		if (d->health.ports[slot].seen_active &&
		    !settings_lists_port(&daemon_settings(d)->ignore,
					 &d->fabric.ports[slot].sysfs.name))
			missing |= PORTSET_OF(slot);
	return missing;
}

void health_clear(struct daemon *d, portset ports)
{
	portset_foreach(slot, ports) {
		struct health_port *h = &d->health.ports[slot];

		memset(h->recent_usec, 0, sizeof(h->recent_usec));
		h->outages = h->downed_usec = 0;
		h->flapping = false;
		h->seen_active = (d->fabric.watched & PORTSET_OF(slot)) && !h->down;
		events_emit_port(d, EVENT_PORT_CLEARED, 0, slot, NULL, "had its history cleared");
	}
	health_read_counters(d, ports);
}
