/* The file names are those that the real libraries map. */
#include "cmocka-all.h"
#include "common/util.h"
#include "discover/marks.h"

#define LIBPSM2 "/usr/lib64/libpsm2.so.2.2 "
#define LIBFABRIC "/opt/ofi/lib/libfabric.so.1.27.0 "
#define OPEN_MPI "/usr/lib64/libmpi.so.40.30.4 " LIBPSM2 LIBFABRIC
#define PSM2_MEMORY "/dev/shm/psm2_shm.10000000000000020b020 "
#define OPX_MEMORY "/dev/shm/opx.shm.00ff-00.0.11 "
#define PROVIDERS LIBFABRIC "/opt/ofi/lib/libpsm3-fi.so /usr/lib64/librdmacm.so.1.3 "
#define LIMIT "FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC="

static struct environment split(char *buffer, size_t size, const char *words)
{
	struct environment list = { buffer, snprintf(buffer, size, "%s", words) };

	for (size_t i = 0; i < list.length; i++)
		if (buffer[i] == ' ')
			buffer[i] = '\0';
	return list;
}

/* Each argument is a list of words. */
static struct marks marks_of(const char *mappings, const char *variables, const char *conf_lines)
{
	char text[3][512];
	struct environment paths = split(text[0], sizeof(text[0]), mappings);
	struct environment env = split(text[1], sizeof(text[1]), variables);
	struct environment conf = split(text[2], sizeof(text[2]), conf_lines);
	struct marks marks = { 0 };

	for (size_t at = 0; at < paths.length; at += strlen(paths.text + at) + 1)
		marks_add_mapping(&marks, paths.text + at);
	marks_add_environment(&marks, &env, &conf);
	return marks;
}

static void assert_hfi1(const char *mappings, const char *variables, enum library library,
			bool settled)
{
	struct marks marks = marks_of(mappings, variables, "");

	assert_int_equal(marks_hfi1_library(&marks), library);
	assert_int_equal(marks_settle_hfi1(&marks), settled);
}

static uint64_t limit_of(const char *mappings, const char *variables, const char *conf)
{
	struct marks marks = marks_of(mappings, variables, conf);

	return marks_traits(&marks, marks_hfi1_library(&marks)).limit_usec / USEC_PER_SEC;
}

static enum job_policy policy_of(const char *variables)
{
	struct marks marks = marks_of("", variables, "");

	return marks_traits(&marks, LIBRARY_PSM2).policy;
}

static bool is_psm3(const char *mappings, const char *variables)
{
	struct marks marks = marks_of(mappings, variables, "");

	return marks_suggest_psm3(&marks);
}

static void shared_memory_decides_between_psm2_and_opx(void **state)
{
	assert_hfi1(OPEN_MPI PSM2_MEMORY, "", LIBRARY_PSM2, true);
	assert_hfi1(OPEN_MPI PSM2_MEMORY, "FI_PROVIDER=opx", LIBRARY_PSM2, true);
	assert_hfi1(OPEN_MPI OPX_MEMORY, "", LIBRARY_OPX, true);
	assert_hfi1(OPEN_MPI PSM2_MEMORY OPX_MEMORY, "", LIBRARY_OPX, true);
}

static void a_rank_that_may_be_opx_is_opx_meanwhile(void **state)
{
	assert_hfi1(OPEN_MPI, "", LIBRARY_OPX, false);
	assert_hfi1(LIBFABRIC, "", LIBRARY_OPX, false);
	assert_hfi1("/opt/mpich/lib/libmpi.so.12", "", LIBRARY_OPX, false);
	assert_hfi1("/home/u/static /dev/hfi1_0", "", LIBRARY_OPX, false);
	assert_hfi1("/home/u/static", "FI_PROVIDER=opx", LIBRARY_OPX, false);
	assert_int_equal(marks_hfi1_library(&(struct marks){ 0 }), LIBRARY_OPX);
}

static void a_rank_with_no_sign_of_opx_is_psm2(void **state)
{
	assert_hfi1("/usr/bin/sleep", "", LIBRARY_PSM2, false);
	assert_hfi1(LIBPSM2 "/dev/hfi1_0", "FI_PROVIDER=^opx", LIBRARY_PSM2, false);
	assert_hfi1("/home/opx.shm.d/libfabric/a.out", "", LIBRARY_PSM2, false);
}

static void the_limit_is_read_as_libfabric_reads_it(void **state)
{
	static const struct {
		const char *variables;
		uint64_t seconds;
	} rows[] = {
		{ LIMIT "900", 900 },      { LIMIT "30", 30 },
		{ LIMIT "0x100", 256 },    { LIMIT "0100", 64 },
		{ LIMIT "15min", 15 },     { LIMIT "1e3", 1 },
		{ LIMIT "\t+90", 90 },     { LIMIT "4294967326", 30 },
		{ LIMIT "0", 0 },          { LIMIT "-5", 0 },
		{ LIMIT "never", 0 },      { LIMIT, 0 },
		{ "X" LIMIT "900", 0 },    { LIMIT "80 " LIMIT "900", 80 },
		{ LIMIT "2147483648", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_int_equal(limit_of(LIBFABRIC OPX_MEMORY, rows[i].variables, ""),
				 rows[i].seconds);
}

static void libfabric_conf_gives_way_unless_it_is_preferred(void **state)
{
	const char *opx = LIBFABRIC OPX_MEMORY;

	assert_int_equal(limit_of(opx, "", LIMIT "40"), 40);
	assert_int_equal(limit_of(opx, LIMIT "900", LIMIT "40"), 900);
	assert_int_equal(limit_of(opx, LIMIT "900", LIMIT "40 FI_PREFER_SYSCONFIG=Yes"), 40);
	assert_int_equal(limit_of(opx, LIMIT "900 FI_PREFER_SYSCONFIG=1", LIMIT "40"), 40);
	assert_int_equal(limit_of(opx, LIMIT "900 FI_PREFER_SYSCONFIG=1", ""), 900);
	assert_int_equal(limit_of(opx, "", "#" LIMIT "40"), 0);
}

static void a_library_that_ignores_the_limit_is_not_given_it(void **state)
{
	assert_int_equal(limit_of("/lib/libfabric.so.1.26.0 " OPX_MEMORY, LIMIT "900", ""), 0);
	assert_int_equal(limit_of("/lib/libfabric.so.1.9.1 " OPX_MEMORY, LIMIT "900", ""), 0);
	assert_int_equal(limit_of("/lib/libfabric.so.1 " OPX_MEMORY, LIMIT "900", ""), 900);
	assert_int_equal(limit_of(OPEN_MPI PSM2_MEMORY, LIMIT "900", ""), 0);
	/* These may yet be PSM2. */
	assert_int_equal(limit_of(OPEN_MPI, LIMIT "900", ""), 0);
	assert_int_equal(limit_of(OPEN_MPI, LIMIT "30", ""), 30);
}

static void only_the_exact_words_ask_for_a_policy(void **state)
{
	assert_int_equal(policy_of("A=1 PSM_QUIESCE=off"), POLICY_OFF);
	assert_int_equal(policy_of("PSM_QUIESCE=cycle"), POLICY_CYCLE);
	assert_int_equal(policy_of("PSM_QUIESCE=hold PSM_QUIESCE=off"), POLICY_HOLD);
	assert_int_equal(policy_of("PSM_QUIESCE=OFF"), POLICY_SITE);
	assert_int_equal(policy_of("PSM_QUIESCE=off\n"), POLICY_SITE);
	assert_int_equal(policy_of("PSM_QUIESCE= PSM_QUIESCE"), POLICY_SITE);
	assert_int_equal(policy_of("PSM_QUIESCE_X=off A=PSM_QUIESCE=off"), POLICY_SITE);
}

static void psm3_is_known_with_and_without_its_memory(void **state)
{
	assert_true(is_psm3(LIBFABRIC "/dev/shm/psm3_shm.1000.0xa0.0", ""));
	assert_true(is_psm3(PROVIDERS, "PSM3_DEVICES=self,nic"));
	assert_true(is_psm3(PROVIDERS, "FI_PROVIDER=psm3"));
	assert_true(is_psm3(PROVIDERS, "OMPI_MCA_mtl_ofi_provider_include=psm3"));
	assert_true(is_psm3(LIBFABRIC, "FI_PROVIDER=psm3 PSM3_DEVICES=self,nic"));
	/* Intel MPI sets PSM3_DEVICES itself, where /proc does not show it. */
	assert_true(is_psm3(PROVIDERS, "I_MPI_ROOT=/opt/intel"));
	assert_true(is_psm3(PROVIDERS "/opt/intel/lib/libverbs-1.12-fi.so", ""));
	assert_true(is_psm3(PROVIDERS, "I_MPI_OFI_PROVIDER=psm3 FI_PROVIDER=verbs"));
}

static void other_users_of_ud_pairs_are_not_psm3(void **state)
{
	assert_false(is_psm3(PROVIDERS, ""));
	assert_false(is_psm3(PROVIDERS, "FI_PROVIDER=verbs,ofi_rxd PSM3_DEVICES=self,nic"));
	assert_false(is_psm3(PROVIDERS, "FI_PROVIDER=verbs,ofi_rxd,psm3"));
	assert_false(is_psm3(PROVIDERS, "FI_PROVIDER=^psm3 PSM3_DEVICES=self,nic"));
	assert_false(is_psm3(PROVIDERS, "OMPI_MCA_mtl_ofi_provider_include=verbs;ofi_rxd "
					"I_MPI_ROOT=/opt/intel"));
	assert_false(is_psm3(PROVIDERS "/usr/lib64/ucx/libuct_ib.so.0", "FI_PROVIDER=psm3"));
	assert_false(is_psm3("/usr/bin/ibv_ud_pingpong", "FI_PROVIDER=psm3"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shared_memory_decides_between_psm2_and_opx),
		cmocka_unit_test(a_rank_that_may_be_opx_is_opx_meanwhile),
		cmocka_unit_test(a_rank_with_no_sign_of_opx_is_psm2),
		cmocka_unit_test(the_limit_is_read_as_libfabric_reads_it),
		cmocka_unit_test(libfabric_conf_gives_way_unless_it_is_preferred),
		cmocka_unit_test(a_library_that_ignores_the_limit_is_not_given_it),
		cmocka_unit_test(only_the_exact_words_ask_for_a_policy),
		cmocka_unit_test(psm3_is_known_with_and_without_its_memory),
		cmocka_unit_test(other_users_of_ud_pairs_are_not_psm3),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
