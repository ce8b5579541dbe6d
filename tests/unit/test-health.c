#include "unit/records-rig.h"

static struct health *const health = &rig.records.health;

static void outage(unsigned slot, uint64_t then_usec)
{
	rig_port_down(slot);
	rig_port_up(slot, SEC);
	rig_wait(then_usec);
}

static enum counter_news read_counter(uint64_t downed)
{
	return health_take_counter(health, 0, downed, rig.now_usec);
}

static void the_third_outage_in_the_window_flags_that_port_once(void **state)
{
	outage(0, 4 * USEC_PER_MIN);
	outage(1, 0);
	outage(0, 4 * USEC_PER_MIN);
	assert_false(health->ports[0].flapping);
	outage(0, 0);
	outage(0, 0);
	assert_true(health->ports[0].flapping);
	assert_false(health->ports[1].flapping);
	assert_int_equal(rig_count_events("port-flapping"), 1);
}

static void outages_further_apart_are_no_flap(void **state)
{
	for (int i = 0; i < 10; i++)
		outage(0, 5 * USEC_PER_MIN);
	assert_int_equal(health->ports[0].outages, 10);
	assert_false(health->ports[0].flapping);
}

static void clear_forgets_the_flap_and_keeps_the_counter_for_the_metrics(void **state)
{
	for (int i = 0; i < 3; i++)
		outage(0, 0);
	health_clear(health, PORTSET_OF(0), rig.now_usec);
	outage(0, 0);
	assert_false(health->ports[0].flapping);
	assert_int_equal(health->ports[0].outages, 1);
	assert_int_equal(health->ports[0].outages_total[MODE_ENFORCE], 4);
}

static void link_downed_adds_only_the_outages_that_were_not_seen(void **state)
{
	assert_int_equal(read_counter(40), COUNTER_CHANGED);
	assert_int_equal(read_counter(40), COUNTER_SAME);
	outage(0, USEC_PER_HOUR);
	assert_int_equal(read_counter(41), COUNTER_CHANGED);
	outage(0, USEC_PER_HOUR);
	assert_int_equal(read_counter(44), COUNTER_BOUNCED);
	assert_int_equal(health->ports[0].outages, 4);
	/* A performance manager has cleared it. */
	assert_int_equal(read_counter(0), COUNTER_CHANGED);
	assert_int_equal(health->ports[0].outages, 4);
}

static void a_port_that_was_active_is_missed_until_it_is_cleared(void **state)
{
	rig.ports.watched = PORTSET_OF(0);
	assert_int_equal(health_missing(health, rig.ports.watched), PORTSET_OF(1));
	health_clear(health, PORTSET_OF(1), rig.now_usec);
	assert_int_equal(health_missing(health, rig.ports.watched), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(the_third_outage_in_the_window_flags_that_port_once),
		RECORDS_TEST(outages_further_apart_are_no_flap),
		RECORDS_TEST(clear_forgets_the_flap_and_keeps_the_counter_for_the_metrics),
		RECORDS_TEST(link_downed_adds_only_the_outages_that_were_not_seen),
		RECORDS_TEST(a_port_that_was_active_is_missed_until_it_is_cleared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
