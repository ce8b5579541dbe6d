#include "cli/arguments.h"

#include <err.h>
#include <getopt.h>
#include <string.h>

#include "cli/outages/when.h"
#include "common/text.h"
#include "common/timespan.h"
#include "common/util.h"
#include "control/client.h"

#define POSITIONAL (ARG_PORT | ARG_PID | ARG_ID | ARG_MODE)
#define OPTION(flag) (0x40000000 | (flag))
#define SUMMARY_COLUMN 39

static const struct option options[] = {
	{ "job", required_argument, NULL, OPTION(ARG_JOB) },
	{ "for", required_argument, NULL, OPTION(ARG_FOR) },
	{ "timeout", required_argument, NULL, OPTION(ARG_TIMEOUT) },
	{ "sluid", required_argument, NULL, OPTION(ARG_SLUID) },
	{ "brief", no_argument, NULL, OPTION(ARG_BRIEF) },
	{ "unless-running", no_argument, NULL, OPTION(ARG_UNLESS_RUNNING) },
	{ "every-rank", no_argument, NULL, OPTION(ARG_EVERY_RANK) },
	{ "config", required_argument, NULL, OPTION(ARG_CONFIG) },
	{ "strict", no_argument, NULL, OPTION(ARG_STRICT) },
	{ "reason", required_argument, NULL, OPTION(ARG_REASON) },
	{ "maintenance", no_argument, NULL, OPTION(ARG_MAINTENANCE) },
	{ "if-present", no_argument, NULL, OPTION(ARG_IF_PRESENT) },
	{ "all", no_argument, NULL, OPTION(ARG_ALL) },
	{ "since", required_argument, NULL, OPTION(ARG_SINCE) },
	{ "port", required_argument, NULL, OPTION(ARG_ON_PORT) },
	{ "topology", required_argument, NULL, OPTION(ARG_TOPOLOGY) },
	{ "json", no_argument, NULL, 'j' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },
	{ 0 },
};

static void print_summary(FILE *out, const struct command *c)
{
	int used = fprintf(out, "  %s %s", c->name, c->synopsis);

	if (used >= SUMMARY_COLUMN) {
		fputc('\n', out);
		used = 0;
	}
	fprintf(out, "%*s%s\n", SUMMARY_COLUMN - used, "", c->summary);
}

static void print_help(FILE *out)
{
	fputs("Usage: psm-quiesce COMMAND [--json]\n\nInspects and controls psm-quiesced.\n\n",
	      out);
	for (const struct command *c = commands; c < commands + COMMAND_COUNT; c++)
		if (c->summary)
			print_summary(out, c);
	fputs("\nA PORT is hfi1_0:1, or hfi1_0 for all its ports. A SPAN is 30s, 1.5h or 1min30s.\n"
	      "WHEN is a SPAN before now, yesterday, or a date such as 2027-01-02.\n"
	      "Without a daemon, check and wait-active read the settings, or --config FILE.\n"
	      "Exit status: 0 success or healthy, 1 failure or unhealthy, 2 usage or unreadable "
	      "input.\n"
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

	if (flag & (ARG_PORT | ARG_ON_PORT) && portname_parse(value, &a->port, &cause) < 0)
		refuse(value, cause);
	if (flag & (ARG_JOB | ARG_ID) && !client_job_id(value, a->job, sizeof(a->job)))
		refuse(value, "a job ID has 1 to 127 bytes");
	if (flag == ARG_SLUID && value[0] && !client_job_id(value, a->sluid, sizeof(a->sluid)))
		refuse(value, "too long for a SLUID");
	if (flag == ARG_REASON && !client_text(value, a->reason, sizeof(a->reason)))
		refuse(value, "a reason has 1 to 127 bytes");
	if (flag & (ARG_FOR | ARG_TIMEOUT))
		take_span(a, flag, value);
	if (flag == ARG_SINCE && !when_parse(value, &a->since_msec))
		refuse(value, "write a span such as 30d, today, yesterday, 2027-01-02 or "
			      "\"2027-01-02 14:03\"");
	if (flag == ARG_TOPOLOGY)
		a->topology = value;
	if (flag == ARG_CONFIG) {
		a->config = value;
		if (access(value, R_OK) < 0)
			refuse(value, strerror(errno));
	}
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

/* The list of commands has room only for the main options, and this adds the others. */
static void print_synopsis(FILE *out, const struct command *c)
{
	fprintf(out, "Usage: psm-quiesce %s%s%s", c->name, c->synopsis[0] ? " " : "", c->synopsis);
	for (const struct option *o = options; o->name; o++)
		if (o->val & OPTION(0) && o->val & c->allowed && !strstr(c->synopsis, o->name))
			fprintf(out, " [--%s%s]", o->name,
				!o->has_arg           ? ""
				: o->val & ARG_CONFIG ? " FILE"
						      : " TEXT");
	fputs(" [--json]\n", out);
}

/* How the synopsis writes the first of these. */
static const char *argument_name(unsigned flags)
{
	static char name[32];
	unsigned flag = flags & -flags;

	for (const struct option *o = options; o->name; o++)
		if ((unsigned)o->val == OPTION(flag)) {
			snprintf(name, sizeof(name), "--%s", o->name);
			return name;
		}
	return flag == ARG_PORT  ? "PORT"
	       : flag == ARG_PID ? "PID"
	       : flag == ARG_ID  ? "ID"
				 : "a mode";
}

static _Noreturn void misused(const struct command *c, const char *how, const char *what)
{
	warnx("%s %s %s", c->name, how, what);
	print_synopsis(stderr, c);
	exit(EXIT_USAGE);
}

/* The command line, sorted but not yet judged. */
struct line {
	const char **words; /* the command and its operands, and then three NULLs */
	const char *values[ARG_COUNT];
	unsigned given, repeated;
	size_t word_count;
	bool help, json;
};

static void add_word(struct line *l, const char *word)
{
	if (l->word_count == 0 && strcmp(word, "help") == 0)
		l->help = true;
	else
		l->words[l->word_count++] = word;
}

static void read_line(int argc, char **argv, struct line *l)
{
	int option, at = 1;

	opterr = 0;
	/* With "-", options may follow the command even under POSIXLY_CORRECT. */
	for (; (option = getopt_long(argc, argv, "-:h", options, NULL)) != -1; at = optind) {
		if (option == '?')
			refuse(argv[at], "no such option; see psm-quiesce --help");
		if (option == ':')
			refuse(argv[at], "this option needs a value");
		if (option == 'v')
			exit(puts("psm-quiesce " PSMQ_VERSION) < 0);
		if (option == 1)
			add_word(l, optarg);
		l->help |= option == 'h';
		l->json |= option == 'j';
		if (option & OPTION(0)) {
			unsigned flag = option & ~OPTION(0);

			l->repeated |= l->given & flag;
			l->given |= flag;
			l->values[__builtin_ctz(flag)] = optarg;
		}
	}
	while (optind < argc)
		add_word(l, argv[optind++]);
}

void arguments_parse(int argc, char **argv, struct arguments *a)
{
	const struct command *c;
	static struct line l;
	enum command_id id;
	unsigned operand;

	l.words = calloc(argc + 3, sizeof(*l.words));
	if (!l.words)
		errx(EXIT_FAILURE, "out of memory");
	read_line(argc, argv, &l);
	if (!l.words[0]) {
		print_help(l.help ? stdout : stderr);
		exit(l.help ? EXIT_SUCCESS : EXIT_USAGE);
	}
	id = commands_find(l.words[0]);
	c = &commands[id];
	if (id == COMMAND_COUNT || !c->summary)
		refuse(l.words[0], "no such command; see psm-quiesce --help");
	if (l.help) {
		print_synopsis(stdout, c);
		exit(printf("\n  %s\n", c->summary) < 0);
	}

	operand = c->allowed & (POSITIONAL | ARG_FILES);
	if (operand != ARG_FILES && l.words[operand ? 2 : 1])
		misused(c, "does not expect the word", quoted(l.words[operand ? 2 : 1]));
	if (l.words[1]) {
		l.given |= operand;
		l.values[__builtin_ctz(operand)] = l.words[1];
	}
	if (l.given & ~c->allowed)
		misused(c, "does not take", argument_name(l.given & ~c->allowed));
	/* Taking the last would hold one job where two were meant. */
	if (l.repeated)
		misused(c, "takes only one", argument_name(l.repeated));
	if (l.given & ARG_ALL && l.given & ARG_JOB)
		misused(c, "takes only one of", "--job and --all");
	if (c->required & ~l.given)
		misused(c, "needs", argument_name(c->required & ~l.given));

	*a = (struct arguments){ id, c, .given = l.given, .json = l.json, .files = l.words + 1 };
	for (unsigned i = 0; i < ARG_COUNT; i++)
		if (l.values[i])
			take(a, 1U << i, l.values[i]);
}
