/* psm-quiesce-routes: says whether a fabric's routes hold a credit loop or fail to arrive. */
#include <getopt.h>

#include "common/timespan.h"
#include "routes/dumps.h"
#include "routes/formats/alloc.h"
#include "routes/formats/progress.h"
#include "routes/report/report.h"

static const char usage[] =
	"usage: psm-quiesce-routes [DIR] [OPTION...]\n"
	"Checks an InfiniBand fabric's routes for credit loops and for routes that do not arrive.\n"
	"\n"
	"  DIR                 find the files here by their usual names\n"
	"                      (default: $OSM_TMP_DIR, or /var/log)\n"
	"  -s, --subnet FILE   topology: a .lst file, or ibnetdiscover's output\n"
	"  -f, --fdb FILE      unicast tables: .fdbs, .far, opensm-lfts.dump, dump_fts or ibroute\n"
	"      --adaptive FILE port groups of adaptive routing: ibdiagnet2's .far\n"
	"  -m, --mcfdb FILE    multicast tables: .mcfdbs, or dump_fts -M\n"
	"  -c, --psl FILE      path SLs: .psl, or path records\n"
	"  -d, --slvl FILE     SL2VL tables: opensm-sl2vl.dump, or .slvl\n"
	"  -l, --lmc N         the LMC (default: recovered from the input)\n"
	"  -a, --all           add routes from and to switches and aggregation nodes\n"
	"  -M, --MFT           add multicast\n"
	"      --against FILE  name the switches whose unicast tables differ in FILE\n"
	"      --max-age SPAN  refuse files older than this, such as 5min\n"
	"      --json          print the report as JSON\n"
	"      --dot FILE      draw the loop for Graphviz\n"
	"  -h, --help\n"
	"      --version\n"
	"\n"
	"Exit status: 0 clean; 1 loop, broken-routes or differs; 2 no verdict.\n";

enum {
	OPT_AGAINST = 256,
	OPT_ADAPTIVE,
	OPT_MAX_AGE,
	OPT_JSON,
	OPT_DOT,
	OPT_VERSION
};

static const struct option long_options[] = {
	{ "subnet", required_argument, NULL, 's' },
	{ "fdb", required_argument, NULL, 'f' },
	{ "mcfdb", required_argument, NULL, 'm' },
	{ "psl", required_argument, NULL, 'c' },
	{ "slvl", required_argument, NULL, 'd' },
	{ "lmc", required_argument, NULL, 'l' },
	{ "all", no_argument, NULL, 'a' },
	{ "MFT", no_argument, NULL, 'M' },
	{ "roots", required_argument, NULL, 'r' },
	{ "updn", no_argument, NULL, 'u' },
	{ "verbose", no_argument, NULL, 'v' },
	{ "topo", required_argument, NULL, 't' },
	{ "against", required_argument, NULL, OPT_AGAINST },
	{ "adaptive", required_argument, NULL, OPT_ADAPTIVE },
	{ "max-age", required_argument, NULL, OPT_MAX_AGE },
	{ "json", no_argument, NULL, OPT_JSON },
	{ "dot", required_argument, NULL, OPT_DOT },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, OPT_VERSION },
	{ 0 },
};

struct options {
	struct dump_request request;
	const char *dot;
	bool json;
	const char *answer; /* to print instead of checking */
};

static int set_path(struct check *c, struct options *o, enum role role)
{
	if (o->request.paths[role])
		return remarks_error(&c->remarks, NULL,
				     "two %s files are named; join them into one",
				     check_roles[role].label);
	o->request.paths[role] = optarg;
	return 0;
}

static void say_out_of_memory(void)
{
	report_json_out_of_memory(stdout);
}

static int take_option(struct check *c, struct options *o, int option)
{
	const char *cause;

	for (size_t role = 0; role < ROLE_COUNT; role++)
		if (option == check_roles[role].flag)
			return set_path(c, o, role);
	switch (option) {
	case OPT_AGAINST:
		return set_path(c, o, ROLE_AGAINST);
	case OPT_ADAPTIVE:
		return set_path(c, o, ROLE_ADAPTIVE);
	case 'l':
		if (optarg[0] < '0' || optarg[0] > '0' + LMC_MAX || optarg[1])
			return remarks_error(&c->remarks, NULL, "-l takes an LMC from 0 to %d",
					     LMC_MAX);
		c->lmc = optarg[0] - '0';
		return 0;
	case 'a':
		c->routing.all_paths = true;
		return 0;
	case 'M':
		c->with_multicast = true;
		return 0;
	case 'r':
	case 'u':
		remarks_note(&c->remarks, "ibdmchk's -r and -u change nothing here: the whole "
					  "dependency graph is always searched");
		return 0;
	case 'v':
		return 0;
	case 't':
		return remarks_error(
			&c->remarks, NULL,
			"-t is ibdmchk's design mode; this program checks only routes that exist");
	case OPT_MAX_AGE:
		if (timespan_parse(optarg, &o->request.max_age_usec, &cause) < 0)
			return remarks_error(&c->remarks, NULL, "--max-age: %s", cause);
		return 0;
	case OPT_JSON:
		o->json = true;
		alloc_last_words = say_out_of_memory;
		return 0;
	case OPT_DOT:
		o->dot = optarg;
		return 0;
	case 'h':
		o->answer = usage;
		return 0;
	case OPT_VERSION:
		o->answer = "psm-quiesce-routes " PSMQ_VERSION "\n";
		return 0;
	default:
		return remarks_error(&c->remarks, NULL, "see --help for the options");
	}
}

static int parse_arguments(struct check *c, struct options *o, int argc, char **argv)
{
	int option, r = 0;

	/* Goes on after an error, since a later --json says how to report it. */
	while ((option = getopt_long(argc, argv, "s:f:m:c:d:l:aMr:uvt:h", long_options, NULL)) >= 0)
		if (take_option(c, o, option) < 0)
			r = -EINVAL;
	if (argc - optind > 1 || (argv[optind] && !*argv[optind]))
		return remarks_error(&c->remarks, NULL,
				     "give one directory, or name the files with -s and -f");
	o->request.directory = argv[optind];
	return r;
}

static int draw(struct check *c, const struct options *o)
{
	AUTO_FREE char *name = dumps_escape(o->dot);
	FILE *out;

	if (dumps_include(c, &o->request, o->dot))
		return remarks_error(&c->remarks, NULL, "--dot would overwrite the dump %s", name);
	out = fopen(o->dot, "we");
	if (out) {
		bool failed;

		report_dot(out, c);
		failed = ferror(out);
		if (fclose(out) == 0 && !failed)
			return 0;
	}
	return remarks_error(&c->remarks, NULL, "cannot write %s: %s", name, strerror(errno));
}

static int run(struct check *c, struct options *o)
{
	int r = dumps_open(c, &o->request);

	if (r < 0)
		return r;
	progress_start();
	r = check_run(c);
	progress_clear();
	if (r == 0)
		r = dumps_verify_unchanged(c, &o->request);
	if (r == 0 && o->dot)
		r = draw(c, o);
	if (r == 0)
		(o->json ? report_json : report_text)(stdout, c);
	return r;
}

int main(int argc, char **argv)
{
	struct options o = { .request.max_age_usec = USEC_NEVER };
	struct check c = { .lmc = -1 };
	int r = parse_arguments(&c, &o, argc, argv), status;

	if (r == 0 && o.answer)
		fputs(o.answer, stdout);
	else if (r == 0)
		r = run(&c, &o);

	status = c.verdict == VERDICT_CLEAN ? EXIT_SUCCESS : EXIT_FAILURE;
	if (r < 0) {
		const struct remark *error = remarks_find(&c.remarks, REMARK_ERROR);

		fputs("psm-quiesce-routes: ", stderr);
		remark_print(stderr, error);
		if (o.json)
			report_json_error(stdout, error);
		status = EXIT_NO_RESULT;
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		perror("psm-quiesce-routes: cannot write the report");
		status = EXIT_NO_RESULT;
	}
	check_free(&c);
	return status;
}
