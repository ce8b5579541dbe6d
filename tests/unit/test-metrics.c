#include <string.h>

#include "records/metrics.h"
#include "unit/records-rig.h"

static struct snapshot snapshot = { .present = 1, .ports[0].state = PORT_ACTIVE };

/* sample is a whole line, less the prefix. */
static void assert_sample(const char *sample)
{
	AUTO_FREE char *text = NULL;
	char line[256];
	size_t size;
	FILE *out = open_memstream(&text, &size);

	metrics_print(out, &rig.records.health, &snapshot, (struct gauges){ .up = true });
	fclose(out);
	snprintf(line, sizeof(line), "\npsm_quiesce_%s\n", sample);
	if (!strstr(text, line))
		fail_msg("no \"%s\" in:\n%s", sample, text);
}

static void an_outage_of_70_s_is_the_last_in_that_bucket(void **state)
{
	rig_port_down(0);
	rig_port_up(0, 70 * SEC);
	rig_port_down(0);
	rig_port_up(0, 71 * SEC);
	assert_sample("outage_duration_seconds_bucket{mode=\"enforce\",le=\"30\"} 0");
	assert_sample("outage_duration_seconds_bucket{mode=\"enforce\",le=\"70\"} 1");
	assert_sample("outage_duration_seconds_bucket{mode=\"enforce\",le=\"120\"} 2");
	assert_sample("outage_duration_seconds_sum{mode=\"enforce\"} 141.000");
	assert_sample("port_outages_total{device=\"hfi1_0\",port=\"1\",mode=\"enforce\"} 2");
}

static void seconds_stopped_rise_between_transitions_and_by_mode(void **state)
{
	rig_job(0, CAUSE_LINK, true);
	rig_wait(5 * SEC);
	rig.records.health.mode = MODE_OBSERVE;
	rig_job(0, CAUSE_LINK, true);
	accounts_count_up(&rig.records.jobs, rig.now_usec + 2 * SEC);
	assert_sample("stopped_seconds_total{mode=\"enforce\",cause=\"link\"} 5.000");
	assert_sample("stopped_seconds_total{mode=\"observe\",cause=\"link\"} 2.000");
}

static void a_port_whose_device_has_gone_is_down(void **state)
{
	assert_sample("port_state{device=\"hfi1_0\",port=\"1\",state=\"active\"} 1");
	assert_sample("port_state{device=\"hfi1_1\",port=\"1\",state=\"down\"} 1");
}

static void a_quote_in_a_name_stays_inside_its_label(void **state)
{
	COPY_STRING(rig.ports.ports[0].sysfs.name.device, "a\"b\\");
	assert_sample("port_flapping{device=\"a\\\"b\\\\\",port=\"1\"} 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(an_outage_of_70_s_is_the_last_in_that_bucket),
		RECORDS_TEST(seconds_stopped_rise_between_transitions_and_by_mode),
		RECORDS_TEST(a_port_whose_device_has_gone_is_down),
		RECORDS_TEST(a_quote_in_a_name_stays_inside_its_label),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
