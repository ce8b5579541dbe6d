#include "records/metrics.h"

#include <inttypes.h>

#include "common/clock.h"
#include "records/accounts.h"
#include "records/liveness.h"

#define LABELS_SIZE (2 * DEVICE_NAME_SIZE + 40)

/* Drills are not counted. */
static const enum cause counted_causes[] = { CAUSE_LINK, CAUSE_HOLD };

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP psm_quiesce_%s %s\n# TYPE psm_quiesce_%s %s\n", name, help, name,
		type);
}

static void write_gauge(FILE *out, const char *name, const char *help, unsigned value)
{
	declare(out, name, "gauge", help);
	fprintf(out, "psm_quiesce_%s %u\n", name, value);
}

static char *port_labels(char out[static LABELS_SIZE], const struct health *health, unsigned slot)
{
	const struct portname *name = port_table_name(health->jobs->ports, slot);
	int n = snprintf(out, LABELS_SIZE, "device=\"");

	for (const char *c = name->device; *c; c++) {
		if (*c == '"' || *c == '\\')
			out[n++] = '\\';
		out[n++] = *c;
	}
	snprintf(out + n, LABELS_SIZE - n, "\",port=\"%u\"", name->port);
	return out;
}

static bool is_needed(const struct health *health, unsigned slot)
{
	const struct settings_ports *require = &health->settings->require;

	return require->count
		       ? settings_lists_port(require, port_table_name(health->jobs->ports, slot))
		       : health_needs_port(health, slot);
}

static void write_ports(FILE *out, const struct health *health, const struct snapshot *s)
{
	/* A port whose device has gone stays, or its alerts would end just when they matter. */
	portset ports = s->present | health_missing(health, s->present);
	char labels[LABELS_SIZE];

	declare(out, "port_state", "gauge",
		"1 for the state that the port is in; down if its device has gone.");
	portset_foreach(slot, ports)
		for (enum port_state state = PORT_DOWN; state <= PORT_ACTIVE; state++)
			fprintf(out, "psm_quiesce_port_state{%s,state=\"%s\"} %d\n",
				port_labels(labels, health, slot), port_state_name(state),
				MAX(s->ports[slot].state, PORT_DOWN) == state);

	declare(out, "port_seen_active", "gauge",
		"1 if the port has been Active since it was last cleared.");
	portset_foreach(slot, ports)
		fprintf(out, "psm_quiesce_port_seen_active{%s} %d\n",
			port_labels(labels, health, slot), health->ports[slot].seen_active);

	declare(out, "port_needed", "gauge", "1 if the node is unfit for jobs without the port.");
	portset_foreach(slot, ports)
		fprintf(out, "psm_quiesce_port_needed{%s} %d\n", port_labels(labels, health, slot),
			is_needed(health, slot));

	declare(out, "port_flapping", "gauge",
		"1 from when the port reaches flap_limit until clear or flap_clear_after.");
	portset_foreach(slot, ports)
		fprintf(out, "psm_quiesce_port_flapping{%s} %d\n",
			port_labels(labels, health, slot), health->ports[slot].flapping);

	declare(out, "port_degraded", "gauge",
		"1 if the link is slower or narrower than it has been.");
	portset_foreach(slot, ports)
		fprintf(out, "psm_quiesce_port_degraded{%s} %d\n",
			port_labels(labels, health, slot), health->ports[slot].degraded);

	declare(out, "port_down_seconds_total", "counter",
		"Time that the port has spent in outages, the present one included.");
	portset_foreach(slot, ports)
		fprintf(out, "psm_quiesce_port_down_seconds_total{%s} %.3f\n",
			port_labels(labels, health, slot),
			clock_seconds(health->outages.down_usec[slot]));

	declare(out, "port_outages_total", "counter",
		"Times the port left Active, bounces included.");
	portset_foreach(slot, ports)
		for (enum mode mode = 0; mode < MODE_COUNT; mode++)
			fprintf(out, "psm_quiesce_port_outages_total{%s,mode=\"%s\"} %" PRIu64 "\n",
				port_labels(labels, health, slot), mode_name(mode),
				health->ports[slot].outages_total[mode]);
}

static void write_lengths(FILE *out, const struct health_lengths *l, const char *mode)
{
	static const unsigned bounds[HEALTH_BUCKET_COUNT] = HEALTH_BUCKETS;
	static const char name[] = "psm_quiesce_outage_duration_seconds";

	for (size_t i = 0; i < HEALTH_BUCKET_COUNT; i++)
		fprintf(out, "%s_bucket{mode=\"%s\",le=\"%u\"} %" PRIu64 "\n", name, mode,
			bounds[i], l->buckets[i]);
	fprintf(out, "%s_bucket{mode=\"%s\",le=\"+Inf\"} %" PRIu64 "\n", name, mode, l->count);
	fprintf(out, "%s_sum{mode=\"%s\"} %.3f\n", name, mode, clock_seconds(l->sum_usec));
	fprintf(out, "%s_count{mode=\"%s\"} %" PRIu64 "\n", name, mode, l->count);
}

static void write_ranks(FILE *out, const struct health *health, const struct snapshot *s)
{
	write_gauge(out, "ranks", "Ranks known.", s->known);

	declare(out, "ranks_stopped", "gauge",
		"Ranks stopped now, or that would be in observe mode.");
	for (enum mode mode = 0; mode < MODE_COUNT; mode++)
		fprintf(out, "psm_quiesce_ranks_stopped{mode=\"%s\"} %u\n", mode_name(mode),
			mode == s->mode ? s->counted[CAUSE_LINK] + s->counted[CAUSE_HOLD] : 0);

	declare(out, "stopped_seconds_total", "counter",
		"Time for which a job had ranks stopped, or would have in observe mode, summed "
		"over jobs.");
	for (enum mode mode = 0; mode < MODE_COUNT; mode++)
		for (size_t i = 0; i < ARRAY_SIZE(counted_causes); i++)
			fprintf(out,
				"psm_quiesce_stopped_seconds_total{mode=\"%s\",cause=\"%s\"} "
				"%.3f\n",
				mode_name(mode), cause_name(counted_causes[i]),
				clock_seconds(health->jobs->stopped_usec[mode][counted_causes[i]]));
}

static void write_outcomes(FILE *out, const struct outages *outages)
{
	declare(out, "job_outcomes_total", "counter",
		"Jobs that survived an outage here, or exited while the link was down.");
	for (enum mode mode = 0; mode < MODE_COUNT; mode++)
		for (size_t outcome = 0; outcome < JOB_OUTCOME_COUNT; outcome++)
			fprintf(out,
				"psm_quiesce_job_outcomes_total{mode=\"%s\",outcome=\"%s\"} "
				"%" PRIu64 "\n",
				mode_name(mode), job_outcome_name(outcome),
				outages->outcomes[mode][outcome]);
}

void metrics_print(FILE *out, const struct health *health, const struct snapshot *s,
		   struct gauges gauges)
{
	fprintf(out, LIVENESS_HELP "\npsm_quiesce_up %d\n", gauges.up);
	declare(out, "mode", "gauge", "1 for the mode in force.");
	for (enum mode mode = 0; mode < MODE_COUNT; mode++)
		fprintf(out, "psm_quiesce_mode{mode=\"%s\"} %d\n", mode_name(mode),
			mode == s->mode);

	write_gauge(out, "holds", "Holds in force.", gauges.holds);
	write_gauge(out, "maintenance", "1 while a hold for maintenance is in force.",
		    health->jobs->maintenance);
	write_gauge(out, "ranks_unprotected", "PSM processes that the daemon cannot stop.",
		    gauges.ranks_unprotected);
	write_gauge(out, "devices_unprotected",
		    "Devices whose outages the daemon would not act on.",
		    gauges.devices_unprotected);
	write_gauge(out, "record_behind",
		    "1 while the disk refuses the record of outages or does not answer.",
		    gauges.record_behind);
	write_ports(out, health, s);
	declare(out, "outage_duration_seconds", "histogram",
		"Lengths of the outages that have ended, bounces apart.");
	for (enum mode mode = 0; mode < MODE_COUNT; mode++)
		write_lengths(out, &health->lengths[mode], mode_name(mode));
	write_ranks(out, health, s);
	write_outcomes(out, &health->outages);
}
