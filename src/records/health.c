#include "records/health.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "common/clock.h"

void health_tell(const struct health *health, enum event_kind kind, uint64_t usec, unsigned slot,
		 json_t *fields, const char *format, ...)
{
	char message[EVENT_MESSAGE_SIZE], name[PORTNAME_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	portname_format(name, port_table_name(health->jobs->ports, slot));
	fields = fields ?: json_object();
	json_object_set_new(fields, "port", json_string(name));
	json_object_set_new(fields, "jobs", jobs_on_port(health->jobs, slot));
	events_emit(health->jobs->events, kind, usec, fields, "%s %s", name, message);
}

static struct outage_drop drop_of(const struct health *health, unsigned slot, uint64_t from_usec,
				  uint64_t usec)
{
	const struct health_port *h = &health->ports[slot];

	return (struct outage_drop){
		slot,    usec,    health->mode,
		h->guid, h->rate, .planned = from_usec <= health->held_until_usec
	};
}

static void remember_drop(struct health_port *h, uint64_t usec)
{
	size_t place = ARRAY_SIZE(h->recent_usec) - 1;

	if (usec < h->recent_usec[place])
		return;
	for (; place > 0 && h->recent_usec[place - 1] < usec; place--)
		h->recent_usec[place] = h->recent_usec[place - 1];
	h->recent_usec[place] = usec;
}

/* They fell at unknown times from from_usec to usec, and flag the port only if that leaves no
 * doubt. */
static void count_outages(struct health *health, unsigned slot, uint64_t count, uint64_t from_usec,
			  uint64_t usec)
{
	const struct settings *s = health->settings;
	struct health_port *h = &health->ports[slot];
	uint64_t windows = usec_sub(usec, from_usec) / s->flap_window_usec + 1, earliest_usec;
	char window[TIMESPAN_SIZE];

	h->outages += count;
	h->outages_total[health->mode] += count;
	if (from_usec <= health->held_until_usec)
		return;
	h->dropped_usec = usec;
	for (size_t i = 0; i < MIN(count, ARRAY_SIZE(h->recent_usec)); i++)
		remember_drop(h, from_usec);

	earliest_usec = h->recent_usec[s->flap_limit - 1];
	if (h->flapping || !earliest_usec ||
	    (usec_sub(usec, earliest_usec) > s->flap_window_usec &&
	     (count - 1) / windows + 1 < s->flap_limit))
		return;
	h->flapping = true;
	health_tell(health, EVENT_PORT_FLAPPING, usec, slot, NULL,
		    "is flapping: %u outages within %s; it stays flagged until psm-quiesce clear%s",
		    s->flap_limit, timespan_format(window, s->flap_window_usec),
		    s->flap_clear_after_usec == USEC_NEVER
			    ? ""
			    : ", or until it has been quiet for flap_clear_after");
}

static void count_length(struct health *health, uint64_t length_usec)
{
	static const uint64_t bounds[HEALTH_BUCKET_COUNT] = HEALTH_BUCKETS;
	struct health_lengths *l = &health->lengths[health->mode];

	for (size_t i = 0; i < HEALTH_BUCKET_COUNT; i++)
		l->buckets[i] += length_usec <= bounds[i] * USEC_PER_SEC;
	l->count++;
	l->sum_usec += length_usec;
}

static void count_bounces(struct health *health, unsigned slot, uint64_t count, uint64_t from_usec,
			  uint64_t usec, const char *evidence)
{
	struct outage_drop drop = drop_of(health, slot, from_usec, usec);

	outages_port_bounced(&health->outages, &drop, count, from_usec);
	health_tell(health, EVENT_PORT_BOUNCE, usec, slot,
		    json_pack("{s:I}", "count", (json_int_t)count),
		    "bounced %" PRIu64 " time%s, too briefly to be seen down (%s)", count,
		    count == 1 ? "" : "s", evidence);
	count_outages(health, slot, count, from_usec, usec);
}

static void tell_change(struct health *health, unsigned slot, const struct link_news *news)
{
	const char *state = port_state_name(news->to);
	json_t *fields = json_pack("{s:s}", "state", state);

	if (news->from == PORT_UNKNOWN) {
		health_tell(health, EVENT_PORT_FOUND, news->usec, slot, fields,
			    "is watched, and is %s", state);
	} else if (news->from == PORT_ACTIVE) {
		health_tell(health, EVENT_PORT_DOWN, news->usec, slot, fields,
			    "left Active, and is %s", state);
	} else if (news->outage_length_usec) {
		double seconds = clock_seconds(news->outage_length_usec);

		json_object_set_new(fields, "seconds", json_real(seconds));
		health_tell(health, EVENT_PORT_ACTIVE, news->usec, slot, fields,
			    "is active again after %.1f s", seconds);
	} else {
		health_tell(health,
			    health->ports[slot].seen_active ? EVENT_PORT_STATE
							    : EVENT_PORT_FIRST_STATE,
			    news->usec, slot, fields, "is now %s", state);
	}
}

void health_watch(struct health *health, unsigned slot, const struct port_memory *stored)
{
	struct health_port *h = &health->ports[slot];

	h->down = stored->state != PORT_ACTIVE;
	h->seen_active |= !h->down;
	h->guid_read = false;
	/* The ledger is written before the totals, so a crash can leave a drop in it alone. */
	h->missed_usec =
		h->down && stored->active_usec && !h->seen_since ? stored->changed_usec : 0;
	if (!h->missed_usec)
		return;
	h->seen_since = 1;
	count_outages(health, slot, 1, h->missed_usec, h->missed_usec);
}

void health_on_news(struct health *health, unsigned slot, const struct link_news *news)
{
	struct health_port *h = &health->ports[slot];
	bool dropped = news->from == PORT_ACTIVE && news->to != PORT_ACTIVE;
	struct outage_drop drop = drop_of(health, slot, news->usec, news->usec);

	h->down = news->to != PORT_ACTIVE;
	h->seen_since += news->bounces + dropped;

	if (news->stale_error)
		health_tell(health, EVENT_PORT_STALE_ERROR, news->usec, slot, NULL,
			    "sent an error, but is active");
	if (news->bounces)
		count_bounces(health, slot, news->bounces, news->usec, news->usec,
			      news->new_lid ? "it has a new LID" : "paired events");
	if (news->from != news->to)
		tell_change(health, slot, news);
	h->seen_active |= !h->down;
	if (dropped) {
		outages_port_down(&health->outages, &drop);
		count_outages(health, slot, 1, news->usec, news->usec);
	}
	/* While the port stays down, health_review() begins that outage with its jobs. */
	if (!h->down && h->missed_usec) {
		drop = drop_of(health, slot, h->missed_usec, h->missed_usec);
		outages_port_was_down(&health->outages, &drop);
		h->missed_usec = 0;
	}
	if (!h->down)
		outages_port_up(&health->outages, slot, news->usec);
	if (news->outage_length_usec)
		count_length(health, news->outage_length_usec);
}

void health_on_change(struct health *health, enum port_change change, unsigned slot,
		      const char *text, uint64_t now_usec)
{
	if (change == PORT_UNWATCHED || change == PORT_REPLACED || change == PORT_FORGOTTEN)
		outages_port_gone(&health->outages, slot, now_usec);
	if (change == PORT_FORGOTTEN)
		health->outages.down_usec[slot] = 0;
	if (change == PORT_RENAMED)
		outages_port_renamed(&health->outages, slot, text);

	if (change == PORT_UNWATCHED)
		health_tell(health, EVENT_PORT_GONE, now_usec, slot, NULL, "%s", text);
	else if (change == PORT_RENAMED)
		health_tell(health, EVENT_PORT_RENAMED, now_usec, slot, NULL, "is now %s", text);
	else if (change == PORT_REPLACED)
		health->ports[slot].downed_usec = 0;
	else if (change == PORT_FORGOTTEN)
		health->ports[slot] = (struct health_port){ 0 };
}

enum counter_news health_take_counter(struct health *health, unsigned slot, uint64_t downed,
				      uint64_t now_usec)
{
	struct health_port *h = &health->ports[slot];
	/* A performance manager may have cleared it, and then it says nothing. */
	uint64_t unseen = h->downed_usec ? usec_sub(downed, h->downed + h->seen_since) : 0;
	bool changed = !h->downed_usec || h->seen_since || downed != h->downed;

	if (unseen)
		count_bounces(health, slot, unseen, h->downed_usec, now_usec,
			      "link_downed has risen");
	h->downed = downed;
	h->downed_usec = now_usec;
	h->seen_since = 0;
	return unseen ? COUNTER_BOUNCED : changed ? COUNTER_CHANGED : COUNTER_SAME;
}

void health_follow_ports(struct health *health)
{
	const struct port_table *table = health->jobs->ports;

	portset_foreach(slot, table->watched) {
		health->ports[slot].used |= (table->used & PORTSET_OF(slot)) != 0;
		health->ports[slot].incidental = fabric_kind_is_incidental(
			fabric_kind_of(&table->ports[slot].sysfs), table->fabric);
	}
}

bool health_needs_port(const struct health *health, unsigned slot)
{
	const struct health_port *h = &health->ports[slot];

	return fabric_needs_port(h->seen_active, h->incidental, h->used);
}

portset health_missing(const struct health *health, portset present)
{
	portset missing = 0;

	portset_foreach(slot, ~present)
		if (health_needs_port(health, slot) &&
		    !settings_lists_port(&health->settings->ignore,
					 port_table_name(health->jobs->ports, slot)))
			missing |= PORTSET_OF(slot);
	return missing;
}

static void review_flag(struct health *health, unsigned slot, uint64_t now_usec)
{
	uint64_t quiet_usec = health->settings->flap_clear_after_usec;
	struct health_port *h = &health->ports[slot];
	char span[TIMESPAN_SIZE];

	/* The first release stored no dropped_usec. */
	h->dropped_usec = MAX(h->dropped_usec, h->recent_usec[0]);
	h->flapping_until_usec =
		h->flapping && quiet_usec != USEC_NEVER ? h->dropped_usec + quiet_usec : 0;
	if (!h->flapping_until_usec || now_usec < h->flapping_until_usec)
		return;
	h->flapping = false;
	h->flapping_until_usec = 0;
	health_tell(health, EVENT_PORT_CLEARED, now_usec, slot, NULL,
		    "is no longer flagged as flapping, after %s without an outage",
		    timespan_format(span, quiet_usec));
}

void health_review(struct health *health, const json_t *holds, const struct snapshot *s)
{
	json_t *hold;
	size_t i;

	health->held_until_usec = MIN(health->held_until_usec, s->usec);
	json_array_foreach(holds, i, hold)
		health->held_until_usec =
			MAX(health->held_until_usec, s->usec + outage_usec(hold, "seconds_left"));
	outages_follow_orders(&health->outages, holds, s);

	for (unsigned slot = 0; slot < PORTS_MAX; slot++) {
		const struct port_memory *m = &s->ports[slot];
		struct outage_drop drop = drop_of(health, slot, m->changed_usec, m->changed_usec);

		review_flag(health, slot, s->usec);
		/* A predecessor, or transitions that were lost, may have left the record behind. */
		if (!health->outages.ranks_known)
			continue;
		if (!(s->present & PORTSET_OF(slot)))
			outages_port_gone(&health->outages, slot, s->usec);
		else if (health->ports[slot].down && m->state != PORT_ACTIVE && m->active_usec)
			outages_port_down(&health->outages, &drop);
		else if (!health->ports[slot].down && m->state == PORT_ACTIVE)
			outages_port_up(&health->outages, slot, m->changed_usec);
	}
	outages_follow_ranks(&health->outages, s->usec);
}

uint64_t health_next_review_usec(const struct health *health)
{
	uint64_t next_usec = USEC_NEVER;

	for (unsigned slot = 0; slot < PORTS_MAX; slot++)
		next_usec = MIN(next_usec, health->ports[slot].flapping_until_usec ?: USEC_NEVER);
	return next_usec;
}

void health_forget_past(struct health *health, unsigned slot)
{
	struct health_port *h = &health->ports[slot];
	portset port = PORTSET_OF(slot);

	memset(h->recent_usec, 0, sizeof(h->recent_usec));
	h->outages = h->downed_usec = 0;
	h->flapping = h->degraded = h->guid_was_active = false;
	h->rate[0] = h->best_rate[0] = '\0';
	h->used = health->jobs->ports->used & port;
	h->seen_active = (health->jobs->ports->watched & port) && !h->down;
}

void health_clear(struct health *health, portset ports, uint64_t now_usec)
{
	portset_foreach(slot, ports) {
		health_forget_past(health, slot);
		health->ports[slot].cleared = true;
		health_tell(health, EVENT_PORT_CLEARED, now_usec, slot, NULL,
			    "had its history cleared");
	}
}
