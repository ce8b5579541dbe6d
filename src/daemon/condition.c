#include "daemon/condition.h"

#include "common/paths.h"
#include "daemon/coverage.h"
#include "daemon/transitions.h"
#include "runtime/log.h"

#define STORE_REFRESH_USEC USEC_PER_SEC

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

		/* One never seen Active may have no cable, or have dropped before we began. */
		if (port->state == PORT_ACTIVE ||
		    !(port->active_usec || health[slot].used || cut_off))
			continue;
		for (int library = 0; library < LIBRARY_COUNT; library++)
			if (s->usec - port->changed_usec <
			    timing->spans[library].release_after_usec)
				return true;
	}
	return false;
}

void condition_store(struct daemon *d)
{
	AUTO_FREE struct snapshot *s = transitions_catch_up(d, 0, false);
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
	/* Holds expire and seconds stopped rise between transitions, too. */
	if (r < 0 || vigilant || d->records.events.jobs_affected)
		timer_within(d->store_timer, STORE_REFRESH_USEC);
	timer_by(d->store_timer, MIN(record_usec, health_next_review_usec(&d->records.health)));
}

static int on_store_timer(sd_event_source *source, uint64_t usec, void *data)
{
	condition_store(data);
	return 0;
}

static void store(void *data, bool at_once)
{
	(at_once ? condition_store : daemon_store_soon)(data);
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

int condition_init(struct daemon *d)
{
	d->parts.store = store;
	d->parts.warnings = list_warnings;
	d->parts.unprotected_devices = unprotected_devices;
	d->parts.unprotected_ranks = unprotected_ranks;
	return timer_new(d->loop, &d->store_timer, on_store_timer, d);
}
