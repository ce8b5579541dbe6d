/* psm-quiesce-slurm: the command line. */
#include <err.h>
#include <getopt.h>
#include <string.h>

#include "common/limits.h"
#include "common/text.h"
#include "control/client.h"
#include "slurm/command.h"
#include "slurm/maintenance.h"
#include "slurm/watch.h"

static const char help[] =
	"Usage: psm-quiesce-slurm watch\n"
	"       psm-quiesce-slurm maintenance NODES --for SPAN [--reason TEXT] [--dry-run]\n"
	"       psm-quiesce-slurm maintenance NODES --end [--no-wait]\n"
	"\n"
	"watch gives Slurm's jobs back the time that they lose on this node, and tells their "
	"owners.\n"
	"maintenance holds the jobs on some nodes while their switch or cables are worked on.\n"
	"\n"
	"NODES is one of:\n"
	"  --nodes LIST    such as n[1-3],n7\n"
	"  --switch NAME   the nodes below this switch in Slurm's topology\n"
	"\n"
	"  --for SPAN      reserve the nodes, then credit and hold their jobs; repeat to extend\n"
	"  --reason TEXT   what psm-quiesce status shows on the nodes\n"
	"  --dry-run       list the nodes and jobs, and change nothing\n"
	"  --end           wait for the links, release the jobs and end the reservation\n"
	"  --no-wait       with --end, do not wait for the links\n"
	"  --config FILE   read these settings, not " PSMQ_CONFIG_FILE "\n"
	"  --help, --version\n"
	"\n"
	"Exit status: 0 success, 1 failure, 2 usage or unreadable settings.\n";

enum {
	NODES,
	SWITCH,
	FOR,
	REASON,
	DRY_RUN,
	END,
	NO_WAIT,
	CONFIG,
	HELP,
	VERSION,
	OPTION_COUNT
};

static const struct option options[OPTION_COUNT + 1] = {
	[NODES] = { .name = "nodes", .has_arg = required_argument },
	[SWITCH] = { .name = "switch", .has_arg = required_argument },
	[FOR] = { .name = "for", .has_arg = required_argument },
	[REASON] = { .name = "reason", .has_arg = required_argument },
	[DRY_RUN] = { .name = "dry-run", .has_arg = no_argument },
	[END] = { .name = "end", .has_arg = no_argument },
	[NO_WAIT] = { .name = "no-wait", .has_arg = no_argument },
	[CONFIG] = { .name = "config", .has_arg = required_argument },
	[HELP] = { .name = "help", .has_arg = no_argument },
	[VERSION] = { .name = "version", .has_arg = no_argument },
};

static _Noreturn void refuse(const char *word, const char *cause)
{
	char escaped[256];

	errx(EXIT_USAGE, "\"%s\": %s; see psm-quiesce-slurm --help",
	     text_escape(escaped, sizeof(escaped), word, strlen(word)), cause);
}

/* Fills in the value of each option that is given, and returns the command. */
static const char *read_line(int argc, char **argv, const char *values[static OPTION_COUNT])
{
	const char *command = NULL;
	int option, index = 0, at = 1;

	opterr = 0;
	for (; (option = getopt_long(argc, argv, "-:h", options, &index)) != -1; at = optind) {
		if (option == '?')
			refuse(argv[at], "no such option");
		if (option == ':')
			refuse(argv[at], "this option needs a value");
		if (option == 1 && command)
			refuse(optarg, "this word is not expected");
		if (option == 1) {
			command = optarg;
			continue;
		}
		index = option == 'h' ? HELP : index;
		/* Taking the last would hold one switch's jobs where two were meant. */
		if (values[index])
			refuse(argv[at], "this option is given twice");
		values[index] = optarg ?: "";
	}
	if (optind < argc)
		refuse(argv[optind], "this word is not expected");
	return command;
}

static void read_maintenance(const char *const *values, struct maintenance_options *o)
{
	char reason[HOLD_REASON_SIZE];
	const char *cause;

	*o = (struct maintenance_options){ .nodes = values[NODES],
					   .switch_name = values[SWITCH],
					   .reason = values[REASON],
					   .dry_run = values[DRY_RUN],
					   .no_wait = values[NO_WAIT] };
	if (!values[NODES] == !values[SWITCH])
		refuse("maintenance", "give either --nodes or --switch");
	if (o->dry_run && !values[FOR] && !values[END])
		refuse("--dry-run", "this needs --for, from which the credit is worked out");
	if (!values[FOR] == !values[END])
		refuse("maintenance", "give either --for or --end");
	if (values[END] && (o->reason || o->dry_run))
		refuse("--end", "this takes neither --reason nor --dry-run");
	if (!values[END] && o->no_wait)
		refuse("--no-wait", "this goes with --end");
	if (o->reason && !client_text(o->reason, reason, sizeof(reason)))
		refuse(o->reason, "a reason has 1 to 127 bytes");
	if (values[FOR] && timespan_parse(values[FOR], &o->for_usec, &cause) < 0)
		refuse(values[FOR], cause);
	if (values[FOR] && (o->for_usec == 0 || o->for_usec > HOLD_USEC_MAX))
		refuse(values[FOR], "--for must be above 0 and at most 30d");
}

int main(int argc, char **argv)
{
	const char *values[OPTION_COUNT] = { 0 };
	const char *command = read_line(argc, argv, values);
	char error[SETTINGS_MESSAGE_SIZE];
	struct maintenance_options maintenance;
	struct settings_slurm slurm;
	struct settings *settings;
	bool is_watch;

	if (values[VERSION])
		return puts("psm-quiesce-slurm " PSMQ_VERSION) < 0;
	if (values[HELP] || !command) {
		fputs(help, values[HELP] ? stdout : stderr);
		return values[HELP] ? EXIT_SUCCESS : EXIT_USAGE;
	}
	is_watch = strcmp(command, "watch") == 0;
	if (!is_watch && strcmp(command, "maintenance") != 0)
		refuse(command, "no such command");
	for (size_t i = 0; is_watch && i < ARRAY_SIZE(values); i++)
		if (values[i] && i != CONFIG)
			refuse(options[i].name, "watch does not take this option");
	if (!is_watch)
		read_maintenance(values, &maintenance);
	if (geteuid() != 0)
		errx(EXIT_FAILURE, "only root may change jobs and hold nodes");

	if (settings_load(values[CONFIG], &settings, error) < 0)
		errx(EXIT_USAGE, "%s", error);
	slurm = settings->slurm;
	settings_free(settings);
	command_prepare();
	return is_watch ? watch_run(values[CONFIG], &slurm) : maintenance_run(&maintenance, &slurm);
}
