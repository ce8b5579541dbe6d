#include "control/commands.h"

#include <string.h>

const struct command commands[COMMAND_COUNT] = {
	[COMMAND_STATUS] = { "status", "[--brief]", "ports, jobs, what is next, the last outage",
			     ARG_BRIEF, 0, 5, .public = true, .needs_ranks = true },
	[COMMAND_PS] = { "ps", "[PID]", "who has an RDMA device open: a rank, or why not", ARG_PID,
			 0, 12, .public = true, .needs_ranks = true },
	[COMMAND_EVENTS] = { "events", "[--job ID]", "up to 1,000 recent transitions", ARG_JOB, 0,
			     5, .public = true },
	[COMMAND_JOB] = { "job", "ID", "when a job was paused here, why, and for how long", ARG_ID,
			  ARG_ID, 5, .public = true },
	[COMMAND_OUTAGES] = { "outages", "[--since WHEN] [--port PORT] [--job ID]",
			      "this node's record, which outlasts reboots",
			      .allowed = ARG_SINCE | ARG_ON_PORT | ARG_JOB },
	[COMMAND_REPORT] = { "report", "[--since WHEN] [--topology FILE] [FILE...]",
			     "the worst cables, and what enforcing saves",
			     .allowed = ARG_SINCE | ARG_TOPOLOGY | ARG_FILES },
	[COMMAND_CHECK] = { "check", "[--strict]", "fail if a required port is down or unsound",
			    ARG_STRICT | ARG_CONFIG, .public = true },
	[COMMAND_CLEAR] = { "clear", "PORT", "forget a port's history after a repair", ARG_PORT,
			    ARG_PORT, .limit_seconds = 5 },
	[COMMAND_WAIT_ACTIVE] = { "wait-active", "[PORT] --timeout SPAN",
				  "wait until the ports are Active",
				  ARG_PORT | ARG_TIMEOUT | ARG_CONFIG, .required = ARG_TIMEOUT },
	[COMMAND_HOLD] = { "hold", "--for SPAN [--job ID]", "stop ranks before planned work",
			   ARG_FOR | ARG_JOB | ARG_REASON | ARG_MAINTENANCE | ARG_IF_PRESENT,
			   ARG_FOR, 12, .needs_ranks = true },
	[COMMAND_RELEASE] = { "release", "[--job ID | --all]", "end a hold or a drill",
			      ARG_JOB | ARG_ALL, 0, 5, .needs_ranks = true },
	[COMMAND_DRILL] = { "drill", "PORT --for SPAN [--job ID]",
			    "rehearse an outage on a healthy link", ARG_PORT | ARG_FOR | ARG_JOB,
			    ARG_PORT | ARG_FOR, 5, .needs_ranks = true },
	[COMMAND_MODE] = { "mode", "[enforce|observe|default]",
			   "show or set the mode; observe signals nobody", ARG_MODE, 0, 5,
			   .public = true },
	[COMMAND_RELOAD] = { "reload", "", "read the settings again", .limit_seconds = 12 },
	/* Once the tool has given up it resumes them from the ledger, and we must not undo that. */
	[COMMAND_RESUME_ALL] = { "resume-all", "[--unless-running | --every-rank]",
				 "resume every rank, with or without the daemon",
				 ARG_UNLESS_RUNNING | ARG_EVERY_RANK, 0, 3, .needs_ranks = true,
				 .even_if_gone = true },
	[COMMAND_JOB_START] = { "job-start", "ID [--sluid SLUID]",
				"for a prolog: a job is starting", ARG_ID | ARG_SLUID, ARG_ID, 1,
				.even_if_gone = true },
	[COMMAND_JOB_END] = { "job-end", "ID [--sluid SLUID]",
			      "for an epilog: log and print the job's outages", ARG_ID | ARG_SLUID,
			      ARG_ID, 1, .even_if_gone = true },
	[COMMAND_PORTS] = { "ports", .public = true },
	[COMMAND_SUBSCRIBE] = { "subscribe", .needs_ranks = true },
};

enum command_id commands_find(const char *name)
{
	enum command_id id = 0;

	while (id < COMMAND_COUNT && strcmp(commands[id].name, name) != 0)
		id++;
	return id;
}
