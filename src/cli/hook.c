/*
 * The scheduler hooks, built once for each with HOOK_IS_PBS and HOOK_IS_PROLOG. A hook that fails
 * drains the node, so they succeed, silently and soon, unless the site has asked otherwise.
 */
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "cli/readiness.h"
#include "common/timespan.h"
#include "common/util.h"
#include "control/client.h"
#include "settings/settings.h"

#ifndef HOOK_IS_PBS
#define HOOK_IS_PBS 0
#endif
#ifndef HOOK_IS_PROLOG
#define HOOK_IS_PROLOG 0
#endif

#define CALL_LIMIT_USEC (750 * USEC_PER_MSEC)
#define HOOK_LIMIT_USEC (1500 * USEC_PER_MSEC)
#define CHECK_LIMIT_USEC (4 * USEC_PER_SEC)
/* PBS aborts the job on 1, and requeues it on any other failure. */
#define EXIT_UNFIT (HOOK_IS_PBS ? 2 : 1)

static void give_up(int signal)
{
	_exit(EXIT_SUCCESS);
}

/* Even reading the settings can hang, on a root file system behind the dead link. */
static void give_up_after(uint64_t usec)
{
	struct itimerval timer = { .it_value = { (time_t)(usec / USEC_PER_SEC),
						 (long)(usec % USEC_PER_SEC) } };
	sigset_t alarm;

	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	signal(SIGALRM, give_up);
	sigprocmask(SIG_UNBLOCK, &alarm, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
}

static void tell_daemon(const char *job, const char *sluid)
{
	AUTO_JSON json_t *reply = NULL;
	char id[JOB_ID_SIZE], alias[SLUID_SIZE];

	if (!job || !client_job_id(job, id, sizeof(id)))
		return;
	client_call(json_pack("{s:s, s:s, s:s*}", "command",
			      HOOK_IS_PROLOG ? "job-start" : "job-end", "job", id, "sluid",
			      sluid && client_job_id(sluid, alias, sizeof(alias)) ? alias : NULL),
		    CALL_LIMIT_USEC, &reply);
}

static int await_ports(void)
{
	char error[SETTINGS_MESSAGE_SIZE];
	AUTO_JSON json_t *result = NULL;
	struct settings *s;
	uint64_t wait_usec;
	bool may_fail;

	if (settings_load(NULL, &s, error) < 0)
		return EXIT_SUCCESS;
	wait_usec = s->prolog_wait_usec;
	may_fail = s->prolog_fail;
	settings_free(s);

	give_up_after(wait_usec + CHECK_LIMIT_USEC);
	if (wait_usec)
		json_decref(readiness_judge(&(struct readiness_query){ .wait_usec = wait_usec }));
	if (!may_fail)
		return EXIT_SUCCESS;
	result = readiness_judge(&(struct readiness_query){ .is_check = true });
	if (!result || json_flag(result, "healthy"))
		return EXIT_SUCCESS;
	fprintf(stderr, "psm-quiesce: %s\n", json_text(result, "message"));
	return EXIT_UNFIT;
}

int main(int argc, char **argv)
{
	const char *first = argc > 1 ? argv[1] : NULL;

	if (first && strcmp(first, "--version") == 0)
		return printf("%s " PSMQ_VERSION "\n", program_invocation_short_name) < 0;
	if (first && strcmp(first, "--help") == 0)
		return printf("Usage: %s%s\n\nTells psm-quiesced that a job is %s. See "
			      "psm-quiesce(8).\n",
			      program_invocation_short_name, HOOK_IS_PBS ? " JOB-ID ..." : "",
			      HOOK_IS_PROLOG ? "starting" : "over") < 0;

	give_up_after(HOOK_LIMIT_USEC);
	if (HOOK_IS_PBS)
		tell_daemon(first, NULL);
	else
		tell_daemon(getenv("SLURM_JOB_ID") ?: getenv("SLURM_JOBID"),
			    getenv("SLURM_JOB_SLUID"));
	return HOOK_IS_PROLOG ? await_ports() : EXIT_SUCCESS;
}
