#include "cli/arguments.h"

#include <err.h>
#include <getopt.h>
#include <string.h>

#include "cli/client.h"
#include "common/text.h"
#include "common/timespan.h"
#include "common/util.h"

#define POSITIONAL (ARG_PORT | ARG_PID | ARG_ID | ARG_MODE)
#define OPTION(flag) (0x10000 | (flag))

static const struct option options[] = {
	{ "job", required_argument, NULL, OPTION(ARG_JOB) },
	{ "for", required_argument, NULL, OPTION(ARG_FOR) },
	{ "timeout", required_argument, NULL, OPTION(ARG_TIMEOUT) },
	{ "sluid", required_argument, NULL, OPTION(ARG_SLUID) },
	{ "brief", no_argument, NULL, OPTION(ARG_BRIEF) },
	{ "config", required_argument, NULL, OPTION(ARG_CONFIG) },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static void print_help(FILE *out, const struct command *commands)
{
	fputs("Usage: psm-quiesce COMMAND [--json]\n\nInspects and controls psm-quiesced.\n\n",
	      out);
	for (const struct command *c = commands; c->name; c++)
		fprintf(out, "  %s %-*s %s\n", c->name, 35 - (int)strlen(c->name), c->synopsis,
			c->summary);
	fputs("\nA PORT is hfi1_0:1, or hfi1_0 for all its ports. A SPAN is like 30s or \"1min "
	      "30s\".\n"
	      "Without a daemon, check and wait-active read the settings, or --config FILE.\n"
	      "Exit status: 0 success or healthy, 1 failure or unhealthy, 2 usage.\n"
	      "Each command takes --help. --version prints the version.\n",
	      out);
}

static const char *quoted(const char *text)
{
	static char out[256];

	return text_escape(out, sizeof(out), text, strlen(text));
}

static _Noreturn void refuse(const char *value, const char *cause)
{
	errx(EXIT_USAGE, "\"%s\": %s", quoted(value), cause);
}

static void take_span(struct arguments *a, unsigned flag, const char *value)
{
	const char *cause;

	if (timespan_parse(value, &a->span_usec, &cause) < 0)
		refuse(value, cause);
	if (flag == ARG_FOR && (a->span_usec == 0 || a->span_usec > HOLD_USEC_MAX))
		refuse(value, "--for must be above 0 and at most 30d");
}

static void take(struct arguments *a, unsigned flag, const char *value)
{
	const char *cause;
	char *end;
	long pid;

	a->given |= flag;
	if (flag == ARG_PORT && portname_parse(value, &a->port, &cause) < 0)
		refuse(value, cause);
	if (flag & (ARG_JOB | ARG_ID | ARG_SLUID) &&
	    !client_job_id(value, flag == ARG_SLUID ? a->sluid : a->job))
		refuse(value, "a job ID has 1 to 127 bytes");
	if (flag & (ARG_FOR | ARG_TIMEOUT))
		take_span(a, flag, value);
	if (flag == ARG_CONFIG)
		a->config = value;
	if (flag == ARG_MODE) {
		a->mode = value;
		if (strcmp(value, "enforce") != 0 && strcmp(value, "observe") != 0 &&
		    strcmp(value, "default") != 0)
			refuse(value, "the modes are enforce, observe and default");
	}
	if (flag == ARG_PID) {
		pid = strtol(value, &end, 10);
		if (*end || pid <= 0 || pid > INT32_MAX)
			refuse(value, "not a PID");
		a->pid = (pid_t)pid;
	}
}

static void print_synopsis(FILE *out, const struct command *c)
{
	fprintf(out, "Usage: psm-quiesce %s%s%s%s [--json]\n", c->name, c->synopsis[0] ? " " : "",
		c->synopsis, c->allowed & ARG_CONFIG ? " [--config FILE]" : "");
}

void arguments_parse(int argc, char **argv, const struct command *commands, struct arguments *a)
{
	const struct command *c = commands;
	bool help = false;
	int option;

	*a = (struct arguments){ 0 };
	opterr = 0;
	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == '?' || option == ':')
			refuse(argv[optind - 1],
			       option == ':' ? "this option needs a value"
					     : "no such option; see psm-quiesce --help");
		if (option == 'v')
			exit(puts("psm-quiesce " PSMQ_VERSION) < 0);
		help |= option == 'h';
		a->json |= option == 'j';
		if (option & OPTION(0))
			take(a, option & ~OPTION(0), optarg);
	}
	if (optind == argc || strcmp(argv[optind], "help") == 0) {
		help |= optind < argc;
		print_help(help ? stdout : stderr, commands);
		exit(help ? EXIT_SUCCESS : EXIT_USAGE);
	}

	while (strcmp(c->name, argv[optind]) != 0)
		if (!(++c)->name)
			refuse(argv[optind], "no such command; see psm-quiesce --help");
	a->command = c;
	if (help) {
		print_synopsis(stdout, c);
		exit(printf("\n  %s\n", c->summary) < 0);
	}
	if (++optind < argc && (c->allowed & POSITIONAL))
		take(a, c->allowed & POSITIONAL, argv[optind++]);
	if (optind < argc || (a->given & ~c->allowed) || (c->required & ~a->given)) {
		print_synopsis(stderr, c);
		exit(EXIT_USAGE);
	}
}
