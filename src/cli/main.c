/* psm-quiesce: the commands, and how each ends. */
#include <err.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/outages/commands.h"
#include "cli/readiness.h"
#include "cli/resume.h"
#include "cli/show.h"
#include "common/paths.h"
#include "common/timespan.h"
#include "common/util.h"
#include "control/client.h"
#include "records/liveness.h"

static void (*const shows[COMMAND_COUNT])(const json_t *reply) = {
	[COMMAND_STATUS] = show_status,   [COMMAND_PS] = show_processes,
	[COMMAND_JOB] = show_job,         [COMMAND_CHECK] = show_readiness,
	[COMMAND_CLEAR] = show_clear,     [COMMAND_WAIT_ACTIVE] = show_readiness,
	[COMMAND_HOLD] = show_hold,       [COMMAND_RELEASE] = show_release,
	[COMMAND_DRILL] = show_drill,     [COMMAND_MODE] = show_mode,
	[COMMAND_RELOAD] = show_reload,   [COMMAND_RESUME_ALL] = show_resume_all,
	[COMMAND_JOB_END] = show_message,
};

static int ask(const struct arguments *a, json_t **reply)
{
	json_t *request = json_pack("{s:s, s:s*, s:s*, s:s*}", "command", a->command->name, "job",
				    a->job[0] ? a->job : NULL, "sluid",
				    a->sluid[0] ? a->sluid : NULL, "mode", a->mode);
	const char *user = getenv("SUDO_USER") ?: getenv("LOGNAME") ?: "root";
	char port[PORTNAME_SIZE], who[HOLD_WHO_SIZE];

	if (a->given & ARG_PORT)
		json_object_set_new(request, "port", json_string(portname_format(port, &a->port)));
	if (a->given & ARG_PID)
		json_object_set_new(request, "pid", json_integer(a->pid));
	if (a->given & ARG_FOR)
		json_object_set_new(request, "for_usec", json_integer((json_int_t)a->span_usec));
	if (a->given & ARG_REASON)
		json_object_set_new(request, "reason", json_string(a->reason));
	/* Only root is heard, so its word is enough, and the user database may be out of reach. */
	if (a->id == COMMAND_HOLD && client_text(user, who, sizeof(who)))
		json_object_set_new(request, "who", json_string(who));
	json_object_set_new(request, "all", json_boolean(a->given & ARG_ALL));
	json_object_set_new(request, "if_present", json_boolean(a->given & ARG_IF_PRESENT));
	json_object_set_new(request, "maintenance", json_boolean(a->given & ARG_MAINTENANCE));
	json_object_set_new(request, "json", json_boolean(a->json));
	return client_call(request, a->command->limit_seconds * USEC_PER_SEC, reply);
}

/* Returns the daemon's reply, or exits with what went wrong. */
static json_t *ask_or_exit(const struct arguments *a)
{
	json_t *reply;
	int r = ask(a, &reply);

	if (r == -ENOENT)
		errx(EXIT_FAILURE,
		     "the daemon is not running on this host; on a compute node, root can start it "
		     "with \"systemctl start psm-quiesced\"");
	if (r == -ETIMEDOUT)
		errx(EXIT_FAILURE,
		     "the daemon did not answer within %u s; see \"systemctl status "
		     "psm-quiesced\". To resume its ranks without it, run \"psm-quiesce "
		     "resume-all\"",
		     a->command->limit_seconds);
	if (r < 0)
		errx(EXIT_FAILURE,
		     "cannot talk to the daemon: %s; see systemctl status psm-quiesced",
		     strerror(-r));
	if (!json_object_get(reply, "error"))
		return reply;
	warnx("%s", json_text(reply, "error"));
	json_decref(reply);
	exit(EXIT_FAILURE);
}

static void print_json(const json_t *value)
{
	json_dumpf(value, stdout, JSON_FLAGS);
	putchar('\n');
}

static int report(const struct arguments *a, json_t *reply, bool success)
{
	if (a->json)
		print_json(reply);
	else if (a->given & ARG_BRIEF)
		show_status_line(reply);
	else if (shows[a->id])
		shows[a->id](reply);
	json_decref(reply);
	return success ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_plain(const struct arguments *a)
{
	return report(a, ask_or_exit(a), true);
}

static int run_ps(const struct arguments *a)
{
	json_t *reply = ask_or_exit(a);
	bool found = !a->pid || json_array_size(json_object_get(reply, "processes"));

	if (!json_flag(reply, "swept")) {
		warnx("the search did not finish in time, so processes may be missing");
		return report(a, reply, false);
	}
	if (found || a->json)
		return report(a, reply, found);
	json_decref(reply);
	errx(EXIT_FAILURE,
	     "PID %d is not a rank: it has no RDMA device file open, or does not exist%s", a->pid,
	     geteuid() == 0 ? "" : ", or is not yours");
}

static int run_events(const struct arguments *a)
{
	AUTO_JSON json_t *reply = ask_or_exit(a);
	const char *lines = json_text(reply, "body");

	fputs(lines[0] || a->json ? lines : "No events.\n", stdout);
	return EXIT_SUCCESS;
}

static int run_readiness(const struct arguments *a)
{
	json_t *result = readiness_judge(&(struct readiness_query){
		.config = a->config,
		.port = a->given & ARG_PORT ? &a->port : NULL,
		.is_check = a->id == COMMAND_CHECK,
		.strict = a->given & ARG_STRICT,
		.wait_usec = a->span_usec,
	});

	return report(a, result, json_flag(result, "healthy"));
}

static int run_hold(const struct arguments *a)
{
	json_t *reply = ask_or_exit(a);

	return report(a, reply,
		      json_flag(reply, "swept") &&
			      !json_array_size(json_object_get(reply, "left_running")));
}

static int run_resume_all(const struct arguments *a)
{
	json_t *reply;
	int r;

	if (geteuid() != 0)
		errx(EXIT_FAILURE, "only root may use resume-all");
	if ((a->given & ARG_UNLESS_RUNNING) && (a->given & ARG_EVERY_RANK))
		errx(EXIT_USAGE, "resume-all takes --unless-running or --every-rank, but not both");
	if (a->given & ARG_UNLESS_RUNNING) {
		r = client_call(json_pack("{s:s}", "command", "mode"),
				a->command->limit_seconds * USEC_PER_SEC, &reply);
		if (r == 0) {
			warnx("a daemon is running, and its ranks are left to it");
			json_decref(reply);
			return report(a, json_pack("{s:i}", "resumed", 0), true);
		}
		liveness_mark_down();
	} else {
		r = ask(a, &reply);
	}
	if (r == -ETIMEDOUT)
		warnx("the daemon does not answer, so its ranks are resumed from the ledger; "
		      "restart it");
	if (r < 0 || json_object_get(reply, "error")) {
		json_decref(reply);
		r = resume_from_ledger(a->given & ARG_UNLESS_RUNNING, &reply);
		if (r < 0 && !(a->given & ARG_EVERY_RANK))
			errx(EXIT_FAILURE,
			     "cannot read " LEDGER_PATH
			     ": %s; resume-all --every-rank does without it",
			     strerror(-r));
	}
	if ((a->given & ARG_EVERY_RANK) && (r = resume_every_rank(reply)) < 0)
		errx(EXIT_FAILURE, "cannot search for ranks: %s", strerror(-r));
	return report(a, reply,
		      !json_count(reply, "still_stopped") && !json_flag(reply, "damaged"));
}

static int (*const runs[COMMAND_COUNT])(const struct arguments *a) = {
	[COMMAND_PS] = run_ps,
	[COMMAND_EVENTS] = run_events,
	[COMMAND_CHECK] = run_readiness,
	[COMMAND_WAIT_ACTIVE] = run_readiness,
	[COMMAND_HOLD] = run_hold,
	[COMMAND_RESUME_ALL] = run_resume_all,
	[COMMAND_OUTAGES] = outages_list,
	[COMMAND_REPORT] = outages_report,
};

int main(int argc, char **argv)
{
	struct arguments a;
	int status;

	arguments_parse(argc, argv, &a);
	status = (runs[a.id] ?: run_plain)(&a);
	if (fflush(stdout) != 0)
		err(EXIT_FAILURE, "cannot write the output");
	return status;
}
