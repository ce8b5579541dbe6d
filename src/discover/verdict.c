#include "discover/verdict.h"

#include <stddef.h>

struct meaning {
	enum {
		NO_CONCERN,
		UNPROTECTED,
		UNDECIDED
	} concern;
	const char *reason;
};

#define NOT_PSM(text) ((struct meaning){ NO_CONCERN, "not PSM: " text })
#define EXEMPT(text) ((struct meaning){ NO_CONCERN, "exempt: " text })
#define NOT_PROTECTED(text) ((struct meaning){ UNPROTECTED, "not protected: " text })
#define MAYBE_RANK(text) ((struct meaning){ UNDECIDED, "not protected: " text })

static struct meaning meaning_of(enum verdict verdict)
{
	switch (verdict) {
	case VERDICT_NO_DEVICE:
		return NOT_PSM("it has no RDMA device file open");
	case VERDICT_NO_UD_PAIR:
		return NOT_PSM("it has no UD queue pair");
	case VERDICT_NO_PSM3:
		return NOT_PSM("it uses the device through another library");
	case VERDICT_LISTED_USER:
		return EXEMPT("its user is listed in exempt_users");
	case VERDICT_LISTED_COMMAND:
		return EXEMPT("its command is listed in exempt_commands");
	case VERDICT_LISTED_CGROUP:
		return EXEMPT("its cgroup is listed in exempt_cgroups");
	case VERDICT_SERVICE:
		return EXEMPT("it is a system service");
	case VERDICT_JOB_CONTROL:
		return NOT_PROTECTED("it runs under a shell with job control, "
				     "which would take a stop for an exit");
	case VERDICT_FISH:
		return NOT_PROTECTED("it runs under fish, which would take a stop for an exit");
	case VERDICT_WRAPPER:
		return NOT_PROTECTED("it runs under su, sudo, sg or the like, "
				     "which would stop with it and never resume");
	case VERDICT_FOREGROUND:
		return NOT_PROTECTED("it runs in the foreground of a terminal, "
				     "which a stop would take from it");
	case VERDICT_TRACED:
		return NOT_PROTECTED("it is being traced by a debugger");
	case VERDICT_OVER_LIMIT:
		return NOT_PROTECTED("it is over the limit of ranks");
	case VERDICT_STUCK:
		return MAYBE_RANK("it may be a rank, but reading it in /proc hangs");
	case VERDICT_UNDECIDED:
		return MAYBE_RANK("it may be a rank, but its files or queue pairs cannot be read");
	case VERDICT_RANK:
		break;
	}
	return (struct meaning){ NO_CONCERN, NULL };
}

const char *verdict_reason(enum verdict verdict)
{
	return meaning_of(verdict).reason;
}

bool verdict_is_unprotected(enum verdict verdict)
{
	return meaning_of(verdict).concern != NO_CONCERN;
}

bool verdict_is_undecided(enum verdict verdict)
{
	return meaning_of(verdict).concern == UNDECIDED;
}

bool verdict_is_exempt(enum verdict verdict)
{
	return verdict == VERDICT_LISTED_USER || verdict == VERDICT_LISTED_COMMAND ||
	       verdict == VERDICT_LISTED_CGROUP || verdict == VERDICT_SERVICE;
}
