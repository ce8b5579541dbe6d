#include "discover/marks.h"

#include <stdlib.h>
#include <strings.h>

#include "common/util.h"

#define LIBFABRIC_FILE "libfabric.so.1."
#define LIBFABRIC_2_1 27 /* is libfabric.so.1.27.0 */
#define OPX_LIMIT "FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC"
#define PSM2_LIMIT_SECONDS 70

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

void marks_add_mapping(struct marks *m, const char *path)
{
	const char *name = basename(path);

	m->psm2_memory |= starts_with(name, "psm2_shm.");
	m->opx_memory |= starts_with(name, "opx.shm.");
	m->psm3_memory |= starts_with(name, "psm3_shm.");
	m->hfi1_mapped |= starts_with(name, "hfi1_");
	m->libpsm2 |= starts_with(name, "libpsm2.");
	m->libpsm3 |= starts_with(name, "libpsm3");
	m->libopx |= starts_with(name, "libopx");
	m->libmpi |= starts_with(name, "libmpi");
	m->psm2_component |= starts_with(name, "mca_mtl_psm2.");
	m->ofi_component |= starts_with(name, "mca_mtl_ofi.") || starts_with(name, "libpsmx2-fi.");
	m->librdmacm |= starts_with(name, "librdmacm");
	m->lacks_rxd |= starts_with(name, "libverbs-1.");
	m->ucx |= starts_with(name, "libuct_ib.");
	if (!starts_with(name, "libfabric"))
		return;
	m->libfabric = true;
	m->system_libfabric |= starts_with(path, "/usr/lib") || starts_with(path, "/lib");
	m->old_libfabric |= starts_with(name, LIBFABRIC_FILE) &&
			    strtol(name + strlen(LIBFABRIC_FILE), NULL, 10) < LIBFABRIC_2_1;
}

static bool is_true(const char *value)
{
	return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 ||
			 strcasecmp(value, "yes") == 0 || strcasecmp(value, "on") == 0);
}

/* As fi_param_get() has it: the environment wins, unless either says that the file does. */
static const char *libfabric_get(const struct environment *env, const struct environment *conf,
				 const char *name)
{
	const char *own = environment_get(env, name), *site = environment_get(conf, name);
	const char *prefer = environment_get(env, "FI_PREFER_SYSCONFIG")
				     ?: environment_get(conf, "FI_PREFER_SYSCONFIG");

	return site && (!own || is_true(prefer)) ? site : own;
}

/* Takes in a list of the providers that may be used or, after a "^", that may not. */
static void add_providers(struct marks *m, const char *list)
{
	bool psm3;

	if (!list || !list[0])
		return;
	psm3 = strcasestr(list, "psm3");
	if (list[0] == '^') {
		m->psm3_ruled_out |= psm3;
		return;
	}
	m->psm3_ruled_out |= !psm3;
	m->psm3_chosen |= psm3 && !strcasestr(list, "rxd");
	m->opx_chosen |= strcasestr(list, "opx") != NULL;
}

static enum job_policy policy_named(const char *name)
{
	static const enum job_policy policies[] = { POLICY_OFF, POLICY_CYCLE, POLICY_HOLD };

	for (size_t i = 0; name && i < ARRAY_SIZE(policies); i++)
		if (strcmp(name, job_policy_name(policies[i])) == 0)
			return policies[i];
	return POLICY_SITE;
}

void marks_add_environment(struct marks *m, const struct environment *env,
			   const struct environment *conf)
{
	const char *limit = libfabric_get(env, conf, OPX_LIMIT);
	const char *devices = environment_get(env, "PSM3_DEVICES");
	const char *thread = environment_get(env, "PSM3_RCVTHREAD");
	/*
	 * Octal and hexadecimal count, what follows the number does not, and it is cut to an int.
	 */
	int seconds = limit ? (int)strtol(limit, NULL, 0) : 0;

	m->read = true;
	m->policy = policy_named(environment_get(env, "PSM_QUIESCE"));
	m->opx_limit_seconds = MAX(seconds, 0);
	m->psm3_without_memory = devices && devices[0] && !strcasestr(devices, "shm");
	m->psm3_without_thread = thread && thread[0] == '0' && strtoul(thread, NULL, 0) == 0;

	m->lacks_rxd |= environment_get(env, "I_MPI_ROOT") != NULL;

	/* Intel MPI puts its own variable in the place of libfabric's. */
	add_providers(m, environment_get(env, "I_MPI_OFI_PROVIDER")
				 ?: libfabric_get(env, conf, "FI_PROVIDER"));
	add_providers(m, environment_get(env, "OMPI_MCA_mtl_ofi_provider_include"));
	add_providers(m, environment_get(env, "OMPI_MCA_opal_common_ofi_provider_include"));
}

enum library marks_hfi1_library(const struct marks *m)
{
	bool may_be_opx;

	if (!m->read || m->opx_memory)
		return LIBRARY_OPX;
	if (m->psm2_memory)
		return LIBRARY_PSM2;
	/* libfabric may also be linked into an MPI library, or into the program itself. */
	may_be_opx = m->libfabric || m->libopx || m->opx_chosen || m->libmpi ||
		     (m->hfi1_mapped && !m->libpsm2);
	return may_be_opx ? LIBRARY_OPX : LIBRARY_PSM2;
}

bool marks_settle_hfi1(const struct marks *m)
{
	return m->opx_memory || m->psm2_memory;
}

bool marks_suggest_psm3(const struct marks *m)
{
	if (m->psm3_memory)
		return true;
	/* UCX makes UD pairs too. */
	if (m->ucx || m->psm3_ruled_out)
		return false;
	if (m->psm3_without_memory || m->psm3_chosen)
		return m->libpsm3 || m->libfabric;
	/*
	 * So does libfabric's verbs provider, which needs librdmacm, under ofi_rxd. Where that is
	 * impossible, PSM3's memory was turned off out of our sight, as Intel MPI does.
	 */
	return m->libpsm3 && (!m->librdmacm || m->lacks_rxd);
}

static enum psm2_route psm2_route(const struct marks *m)
{
	if (!m->libfabric || m->psm2_component)
		return PSM2_DIRECT;
	return m->ofi_component ? PSM2_LIBFABRIC : PSM2_DIRECT_OR_LIBFABRIC;
}

struct rank_traits marks_traits(const struct marks *m, enum library library)
{
	struct rank_traits traits = { .library = library, .policy = m->policy };

	if (library == LIBRARY_PSM2 && m->psm2_memory)
		traits.psm2_route = psm2_route(m);
	/* While it may yet prove to be PSM2, only a limit that is shorter than PSM2's is safe. */
	if (library == LIBRARY_OPX && !m->old_libfabric &&
	    (m->opx_memory || m->opx_chosen || !m->libpsm2 ||
	     m->opx_limit_seconds < PSM2_LIMIT_SECONDS))
		traits.limit_usec = (uint64_t)m->opx_limit_seconds * USEC_PER_SEC;
	traits.answers_late = library == LIBRARY_PSM3 && m->psm3_without_thread;
	return traits;
}
