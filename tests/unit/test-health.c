#include <string.h>

#include "records/adapters.h"
#include "unit/records-rig.h"

#define FULL "100 Gb/sec (4X EDR)"
#define HALF "50 Gb/sec (2X EDR)"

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

static void bounces_that_may_have_been_far_apart_are_no_flap(void **state)
{
	read_counter(0);
	rig_wait(26 * USEC_PER_MIN);
	outage(0, 0);
	read_counter(3);
	assert_int_equal(health->ports[0].outages, 3);
	assert_false(health->ports[0].flapping);

	/* Twelve in six windows can be two in each, but thirteen cannot. */
	rig_wait(59 * USEC_PER_MIN);
	read_counter(15);
	assert_false(health->ports[0].flapping);
	rig_wait(59 * USEC_PER_MIN);
	read_counter(28);
	assert_true(health->ports[0].flapping);
}

static void bounces_since_a_recent_reading_count_towards_a_flap(void **state)
{
	read_counter(0);
	outage(0, USEC_PER_MIN);
	read_counter(3);
	assert_true(health->ports[0].flapping);
}

static void drops_under_a_hold_are_no_flaps(void **state)
{
	read_counter(0);
	rig_review("[{\"job\": null, \"seconds_left\": 3600}]");
	for (int i = 0; i < 3; i++)
		outage(0, SEC);
	rig_review("[]");
	rig_wait(SEC);
	read_counter(9);
	outage(0, 0);
	outage(0, 0);
	assert_false(health->ports[0].flapping);
	assert_int_equal(health->ports[0].outages, 11);
	outage(0, 0);
	assert_true(health->ports[0].flapping);
}

static void the_flag_expires_a_quiet_day_after_the_last_drop(void **state)
{
	for (int i = 0; i < 3; i++)
		outage(0, 0);
	rig_wait(23 * USEC_PER_HOUR);
	outage(0, USEC_PER_DAY - 2 * SEC);
	rig_review("[]");
	assert_true(health->ports[0].flapping);
	assert_int_equal(health_next_review_usec(health), rig.now_usec + SEC);
	rig_wait(SEC);
	rig_review("[]");
	assert_false(health->ports[0].flapping);
	assert_int_equal(health_next_review_usec(health), USEC_NEVER);
}

static void with_never_the_flag_stays(void **state)
{
	rig.settings->flap_clear_after_usec = USEC_NEVER;
	for (int i = 0; i < 3; i++)
		outage(0, 0);
	rig_wait(365 * USEC_PER_DAY);
	rig_review("[]");
	assert_true(health->ports[0].flapping);
}

static bool is_degraded_at(unsigned slot, const char *guid, const char *rate)
{
	struct sysfs_link link;

	COPY_STRING(link.guid, guid);
	COPY_STRING(link.rate, rate);
	adapters_take_reading(health, slot, &link, rig.now_usec);
	return health->ports[slot].degraded;
}

static void a_link_is_degraded_while_it_is_slower_or_narrower(void **state)
{
	assert_false(is_degraded_at(0, "0xa", "56 Gb/sec (4X FDR)"));
	assert_false(is_degraded_at(0, "0xa", FULL));
	assert_true(is_degraded_at(0, "0xa", "56 Gb/sec (4X FDR)"));
	assert_true(is_degraded_at(0, "0xa", "100 Gb/sec (2X HDR)"));
	assert_true(is_degraded_at(0, "0xa", ""));
	assert_false(is_degraded_at(0, "0xa", FULL));
	assert_true(is_degraded_at(0, "0xa", HALF));
	health_clear(health, PORTSET_OF(0), rig.now_usec);
	assert_false(is_degraded_at(0, "0xa", HALF));
}

static void ethernet_and_virtual_ports_are_neither_judged_nor_remembered(void **state)
{
	AUTO_JSON json_t *remembered = NULL;

	rig.ports.ports[0].sysfs.is_ethernet = rig.ports.ports[1].sysfs.is_virtual = true;
	for (unsigned slot = 0; slot < 2; slot++)
		assert_false(is_degraded_at(slot, "", FULL) || is_degraded_at(slot, "", HALF));
	remembered = adapters_describe(health);
	assert_int_equal(json_array_size(json_object_get(remembered, "ports")), 0);
}

static void a_replaced_adapter_starts_afresh(void **state)
{
	is_degraded_at(0, "0xa", FULL);
	for (int i = 0; i < 3; i++)
		outage(0, 0);
	assert_false(is_degraded_at(0, "0xb", HALF));
	assert_false(health->ports[0].flapping);
}

/* Before the boot, one adapter of this name was Active at the full rate. */
static void recall(const char *name)
{
	AUTO_JSON json_t *remembered =
		json_pack("{s:i, s:[{s:s, s:s, s:b, s:s}]}", "format", 1, "ports", "port", name,
			  "guid", "0xa", "seen_active", true, "best_rate", FULL);

	adapters_recall(health, &rig.ports, remembered);
}

/* The disk and the adapter may answer in either order. Returns whether the port is degraded. */
static bool boot_with(const char *old_name, const char *guid, bool disk_first)
{
	rig_teardown(NULL);
	rig_setup(NULL);
	if (disk_first)
		recall(old_name);
	is_degraded_at(0, guid, HALF);
	if (!disk_first)
		recall(old_name);
	assert_int_equal(health_missing(health, rig.ports.watched), 0);
	return health->ports[0].degraded;
}

static void a_port_is_followed_across_a_boot_by_its_guid(void **state)
{
	for (int disk_first = 0; disk_first < 2; disk_first++) {
		assert_true(boot_with("hfi1_0:1", "0xa", disk_first));
		assert_true(boot_with("opap129s0:1", "0xa", disk_first));
		assert_false(boot_with("hfi1_0:1", "0xb", disk_first));
		assert_false(boot_with("opap129s0:1", "0xb", disk_first));
	}
}

static void an_adapter_that_did_not_come_back_is_missed(void **state)
{
	recall("hfi1_2:1");
	assert_int_equal(health_missing(health, rig.ports.watched), PORTSET_OF(2));
}

/*
 * Three adapters were in the node, a, b and c, and those in active had links. Two are there now.
 * The disk answers after so many readings. Returns the ports that are missed.
 */
static portset boot_renumbered(const char *active, const char *now, unsigned first_read,
			       unsigned disk_after)
{
	AUTO_JSON json_t *remembered = json_pack("{s:i, s:[]}", "format", 1, "ports");

	rig_teardown(NULL);
	rig_setup(NULL);
	for (int i = 0; i < 3; i++)
		json_array_append_new(
			json_object_get(remembered, "ports"),
			json_pack("{s:o, s:o, s:b, s:s}", "port", json_sprintf("hfi1_%d:1", i),
				  "guid", json_sprintf("0x%c", 'a' + i), "seen_active",
				  strchr(active, 'a' + i) != NULL, "best_rate", FULL));
	for (unsigned step = 0; step <= 2; step++) {
		unsigned slot = (first_read + step) % 2;

		if (step == disk_after)
			adapters_recall(health, &rig.ports, remembered);
		if (step < 2)
			is_degraded_at(slot, (char[]){ '0', 'x', now[slot], 0 }, HALF);
	}
	/* Each keeps its best rate, unless a new adapter has taken its name first. */
	assert_true(strchr(now, 'd') || (health->ports[0].degraded && health->ports[1].degraded));
	return health_missing(health, rig.ports.watched);
}

static void an_adapter_is_missed_though_the_others_have_moved_up(void **state)
{
	for (unsigned first = 0; first < 2; first++)
		for (unsigned disk = 0; disk <= 2; disk++) {
			assert_int_equal(boot_renumbered("abc", "bc", first, disk), PORTSET_OF(2));
			assert_int_equal(boot_renumbered("abc", "ac", first, disk), PORTSET_OF(2));
			assert_int_equal(boot_renumbered("abc", "ba", first, disk), PORTSET_OF(2));
			assert_int_equal(boot_renumbered("bc", "bc", first, disk), 0);
			assert_int_equal(boot_renumbered("ab", "ba", first, disk), 0);
			assert_int_equal(boot_renumbered("ab", "bd", first, disk), 0);
		}
}

static void a_clear_holds_even_if_the_disk_answers_later(void **state)
{
	health_clear(health, PORTSET_OF(0), rig.now_usec);
	is_degraded_at(0, "0xa", HALF);
	recall("hfi1_0:1");
	assert_false(health->ports[0].degraded);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RECORDS_TEST(the_third_outage_in_the_window_flags_that_port_once),
		RECORDS_TEST(outages_further_apart_are_no_flap),
		RECORDS_TEST(clear_forgets_the_flap_and_keeps_the_counter_for_the_metrics),
		RECORDS_TEST(link_downed_adds_only_the_outages_that_were_not_seen),
		RECORDS_TEST(a_port_that_was_active_is_missed_until_it_is_cleared),
		RECORDS_TEST(bounces_that_may_have_been_far_apart_are_no_flap),
		RECORDS_TEST(bounces_since_a_recent_reading_count_towards_a_flap),
		RECORDS_TEST(drops_under_a_hold_are_no_flaps),
		RECORDS_TEST(the_flag_expires_a_quiet_day_after_the_last_drop),
		RECORDS_TEST(with_never_the_flag_stays),
		RECORDS_TEST(a_link_is_degraded_while_it_is_slower_or_narrower),
		RECORDS_TEST(ethernet_and_virtual_ports_are_neither_judged_nor_remembered),
		RECORDS_TEST(a_replaced_adapter_starts_afresh),
		RECORDS_TEST(a_port_is_followed_across_a_boot_by_its_guid),
		RECORDS_TEST(an_adapter_that_did_not_come_back_is_missed),
		RECORDS_TEST(an_adapter_is_missed_though_the_others_have_moved_up),
		RECORDS_TEST(a_clear_holds_even_if_the_disk_answers_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
