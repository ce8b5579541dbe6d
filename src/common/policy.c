#include "common/policy.h"

const char *mode_name(enum mode mode)
{
	return mode == MODE_OBSERVE ? "observe" : "enforce";
}

const char *library_name(enum library library)
{
	static const char *const names[LIBRARY_COUNT] = {
		[LIBRARY_PSM1] = "PSM1",
		[LIBRARY_PSM2] = "PSM2",
		[LIBRARY_OPX] = "OPX",
		[LIBRARY_PSM3] = "PSM3",
	};

	return names[library];
}

const char *job_policy_name(enum job_policy policy)
{
	static const char *const names[POLICY_COUNT] = {
		[POLICY_SITE] = "site",
		[POLICY_OFF] = "off",
		[POLICY_CYCLE] = "cycle",
		[POLICY_HOLD] = "hold",
	};

	return names[policy];
}
