#include "cli/outages/commands.h"

#include <err.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/outages/cabling.h"
#include "cli/outages/gather.h"
#include "cli/outages/local.h"
#include "cli/outages/summary.h"
#include "cli/outages/words.h"
#include "discover/job.h"
#include "routes/formats/alloc.h"

struct listing {
	const struct arguments *arguments;
	struct line_reader reader;
	struct table table;
	size_t count;
};

static void keep_only_job(json_t *outage, const char *id)
{
	json_t *jobs = json_object_get(outage, "jobs");

	for (size_t i = json_array_size(jobs); i-- > 0;)
		if (!job_id_matches(id, json_text(json_array_get(jobs, i), "job")))
			json_array_remove(jobs, i);
}

static char *terminated(char text[static LINE_NAME_SIZE], struct piece piece)
{
	snprintf(text, LINE_NAME_SIZE, "%.*s", (int)piece.length, piece.at);
	return text;
}

static bool is_asked_for(const struct line *line, const struct arguments *a)
{
	bool has_job = !(a->given & ARG_JOB);
	char text[LINE_NAME_SIZE];
	struct portname port;
	const char *cause;

	if ((double)line->start_msec + line->seconds * 1000 < (double)a->since_msec)
		return false;
	if (a->given & ARG_ON_PORT &&
	    (portname_parse(terminated(text, line->port), &port, &cause) < 0 ||
	     !portname_matches(&a->port, &port)))
		return false;
	for (size_t i = 0; i < line->job_count && !has_job; i++)
		has_job = job_id_matches(a->job, terminated(text, line->jobs[i].id));
	return has_job;
}

static void list_outage(char *text, void *data)
{
	struct listing *l = data;
	const struct arguments *a = l->arguments;
	AUTO_JSON json_t *outage = NULL;

	/* One that the report would refuse is listed all the same. */
	line_read(&l->reader, text, strlen(text));
	if (!is_asked_for(&l->reader.line, a))
		return;
	if (!a->json || a->given & ARG_JOB)
		outage = must(json_loads(text, 0, NULL));
	if (a->given & ARG_JOB)
		keep_only_job(outage, a->job);

	if (!a->json) {
		if (l->count == 0)
			words_start_outages(&l->table);
		words_add_outage(&l->table, outage);
	} else if (outage) {
		json_dumpf(outage, stdout, JSON_FLAGS);
		putchar('\n');
	} else {
		puts(text);
	}
	l->count++;
}

int outages_list(const struct arguments *a)
{
	struct listing l = { .arguments = a };
	bool whole = local_read(list_outage, &l);

	line_reader_free(&l.reader);
	if (!l.count && whole && a->json)
		warnx(GATHER_NONE_ON_RECORD);
	else if (!l.count && whole)
		puts(a->since_msec || a->given & (ARG_ON_PORT | ARG_JOB)
			     ? "No outage on record matches."
			     : "No outages on record.");
	else if (l.count && !a->json)
		table_finish(&l.table);
	return whole ? EXIT_SUCCESS : EXIT_USAGE;
}

static void gather_outage(char *text, void *data)
{
	gather_line(data, text, strlen(text));
}

static bool gather_named(struct gather *g, const char *path)
{
	bool is_input = strcmp(path, "-") == 0;
	char *name = fleet_printable((struct piece){ path, strlen(path) });
	AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	int r = fd < 0 ? negative_errno() : 0;

	gather_begin(g, is_input ? "standard input" : name);
	r = r ?: gather_file(g, fd);
	if (r == -EFBIG)
		warnx("%s:%zu: the line is longer than 1 MiB, so this is no record of outages",
		      g->file, g->number + 1);
	else if (r < 0)
		warnx("%s: %s", g->file, strerror(-r));
	free(name);
	return r == 0;
}

static bool gather_all(struct gather *g, const struct arguments *a)
{
	struct stat input;

	for (size_t i = 0; a->files[i]; i++)
		if (!gather_named(g, a->files[i]))
			return false;
	if (a->files[0])
		return true;
	/* Under ssh, standard input is a pipe that never ends, so it cannot be read unasked. */
	if (fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode)))
		warnx("this is the report of this node alone; to read standard input, give - as "
		      "the file");
	gather_begin(g, "this node's record");
	return local_read(gather_outage, g);
}

static json_t *read_cabling(const char *path)
{
	char *name = fleet_printable((struct piece){ path, strlen(path) });
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	json_t *cabling = file ? cabling_read(file, name) : NULL;

	if (!file)
		warn("%s", name);
	free(name);
	return cabling;
}

static int print_report(const struct arguments *a, struct gather *g, const json_t *cabling)
{
	AUTO_JSON json_t *summary = summary_make(g, cabling);
	const json_t *input = json_object_get(summary, "input");

	if (a->json) {
		json_dumpf(summary, stdout, JSON_FLAGS);
		putchar('\n');
	} else {
		words_print_report(summary);
	}
	/* "No outages" must not pass for good news if nothing could be read. */
	if (a->files[0] && !g->record_count && !g->bad_count && !json_object_size(g->sources))
		warnx("the input is empty; gather with 2>&1 to tell quiet nodes from missing ones");
	if (g->record_count ||
	    (!g->bad_count && (json_count(input, "nodes_answered") ||
			       !json_array_size(json_object_get(input, "gave_nothing")))))
		return EXIT_SUCCESS;
	warnx("no record could be read from the input%s%s", g->bad_count ? ": " : "",
	      json_text(json_array_get(g->bad_lines, 0), "problem"));
	return EXIT_USAGE;
}

int outages_report(const struct arguments *a)
{
	AUTO_JSON json_t *cabling = a->topology ? read_cabling(a->topology) : NULL;
	int status = EXIT_USAGE;
	struct gather gather;
	struct fleet fleet;

	if (a->topology && !cabling)
		return EXIT_USAGE;
	fleet_init(&fleet, a->since_msec);
	gather_init(&gather, &fleet);
	if (gather_all(&gather, a))
		status = print_report(a, &gather, cabling);
	gather_free(&gather);
	fleet_free(&fleet);
	return status;
}
