/* Ranks that bear PSM2's marks: from what each has mapped to how it is stopped. */
#include "core-rig.h"
#include "discover/marks.h"

#define PSM2 "/dev/shm/psm2_shm.1", "/usr/lib64/libpsm2.so.2.2"
#define LIBFABRIC "/usr/lib64/libfabric.so.1.20.0"
#define rank_mapping(...) add_mapping((const char *[]){ __VA_ARGS__, NULL })

static struct rig_rank *add_mapping(const char *const *paths)
{
	struct marks marks = { .read = true };

	while (*paths)
		marks_add_mapping(&marks, *paths++);
	return add_rank_with(A, 0, marks_traits(&marks, marks_hfi1_library(&marks)));
}

static void poll_finds_a_drop(void)
{
	port_reads(0, PORT_ACTIVE);
	port_reads(0, PORT_DOWN);
}

static void assert_alternates(const struct rig_rank *r, uint64_t interval_usec, unsigned times)
{
	while (times--) {
		assert_stopped_for(r, interval_usec);
		assert_runs_for(r, interval_usec);
	}
}

static void open_mpi_on_libfabric_has_short_stops_and_no_hold(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2, LIBFABRIC, "/opt/ompi/mca_mtl_ofi.so");

	port_down(0);
	assert_alternates(r, 3 * SEC, 20);
}

static void intel_mpi_has_the_same(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2, LIBFABRIC, "/opt/intel/prov/libpsmx2-fi.so");

	port_down(0);
	assert_alternates(r, 3 * SEC, 20);
}

static void a_rank_in_doubt_has_short_stops_and_is_held(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2, LIBFABRIC);

	port_down(0);
	assert_alternates(r, 3 * SEC, 10);
	assert_stopped_for(r, 840 * SEC);
}

static void open_mpi_on_psm2_is_held_whatever_else_it_has_loaded(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2, LIBFABRIC, "/opt/ompi/mca_mtl_ofi.so",
					  "/opt/ompi/mca_mtl_psm2.so");

	port_down(0);
	assert_alternates(r, 13 * SEC, 2);
	assert_stopped_for(r, 848 * SEC);
}

static void opx_under_the_same_component_stays_opx(void **state)
{
	struct rig_rank *r =
		rank_mapping("/dev/shm/opx.shm.1", LIBFABRIC, "/opt/ompi/mca_mtl_ofi.so");

	port_down(0);
	assert_runs_for(r, 60 * SEC);
}

static void a_drop_that_the_poll_finds_stops_it_at_the_error(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2), *unmarked = rank_mapping("/usr/lib64/libc.so.6");

	poll_finds_a_drop();
	elapse(2 * SEC);
	assert_true(stopped(unmarked) && !stopped(r));
	port_event(0, true);
	elapse(0);
	assert_stopped_for(r, 13 * SEC);
}

static void or_after_5_s_with_no_error(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2);

	poll_finds_a_drop();
	assert_runs_for(r, 5 * SEC);
}

static void or_at_once_if_no_run_period_is_to_come(void **state)
{
	struct rig_rank *r = rank_mapping(PSM2);

	rig.timing.spans[LIBRARY_PSM2].hold_after_usec = 0;
	configure(MODE_ENFORCE);
	poll_finds_a_drop();
	elapse(0);
	assert_true(stopped(r));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		STORY(open_mpi_on_libfabric_has_short_stops_and_no_hold),
		STORY(intel_mpi_has_the_same),
		STORY(a_rank_in_doubt_has_short_stops_and_is_held),
		STORY(open_mpi_on_psm2_is_held_whatever_else_it_has_loaded),
		STORY(opx_under_the_same_component_stays_opx),
		STORY(a_drop_that_the_poll_finds_stops_it_at_the_error),
		STORY(or_after_5_s_with_no_error),
		STORY(or_at_once_if_no_run_period_is_to_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
