#include "cli/outages/words.h"

#include <stdarg.h>
#include <time.h>

#include "cli/outages/analysis.h"
#include "cli/outages/when.h"
#include "cli/show.h"
#include "common/text.h"
#include "routes/formats/alloc.h"

#define ROWS_SHOWN 15
#define NAMES_SHOWN 3
#define BAR_COLUMNS 40
#define PAGE_COLUMNS 80
#define WORD_SIZE 40

/* In the reader's own time zone, as the scheduler's times are. */
static const char *local_time(char out[static WORD_SIZE], const char *text, const char *format)
{
	int64_t msec;
	time_t seconds;
	struct tm tm;

	if (!when_read(text, strlen(text), &msec))
		return "-";
	seconds = msec / 1000;
	strftime(out, WORD_SIZE, format, localtime_r(&seconds, &tm));
	return out;
}

static const char *length(char out[static WORD_SIZE], double seconds)
{
	if (seconds < 600)
		snprintf(out, WORD_SIZE, "%.1f s", seconds);
	else
		snprintf(out, WORD_SIZE, seconds < 7200 ? "%.0f min" : "%.1f h",
			 seconds / (seconds < 7200 ? 60 : 3600));
	return out;
}

static void add_text(struct table *t, const json_t *object, const char *key)
{
	const char *text = json_text(object, key);
	char *shown = fleet_printable((struct piece){ text, strlen(text) });

	table_add(t, PLAIN, "%s", shown[0] ? shown : "-");
	free(shown);
}

void words_start_outages(struct table *t)
{
	table_start(t, "START PORT CAUSE LENGTH JOB LIBRARY STOPPED OUTCOME NOTES");
}

static void add_notes(struct table *t, const json_t *outage)
{
	const char *end = json_text(outage, "end"), *reason = json_text(outage, "reason");
	const char *before = json_text(outage, "rate_before"),
		   *after = json_text(outage, "rate_after");
	const char *cause = json_text(outage, "cause");
	char *notes = NULL, *shown;
	size_t size;
	FILE *out = must(open_memstream(&notes, &size));

	if (strcmp(end, "ongoing") == 0)
		fputs("; not over yet", out);
	else if (strcmp(end, "reboot") == 0)
		fputs("; cut short by a reboot", out);
	else if (strcmp(end, "gone") == 0)
		fputs("; the device went away", out);
	else if (strcmp(end, "unknown") == 0)
		fputs("; no daemon saw its end", out);
	if (json_count(outage, "count") > 1)
		fprintf(out, "; %lld times", json_count(outage, "count"));
	if (json_seconds(outage, "seconds_uncertain") >= 1)
		fputs("; found afterwards by the port's counter", out);
	if (json_flag(outage, "planned") && strcmp(cause, "hold") != 0 &&
	    strcmp(cause, "drill") != 0)
		fputs("; during a hold", out);
	if (before[0] && after[0] && strcmp(before, after) != 0)
		fprintf(out, "; came back at %s", after);
	if (reason[0])
		fprintf(out, "; %s", reason);
	fclose(out);
	shown = fleet_printable((struct piece){ notes, size });
	table_add(t, PLAIN, "%s", shown + (size ? 2 : 0));
	free(shown);
	free(notes);
}

void words_add_outage(struct table *t, const json_t *outage)
{
	const json_t *jobs = json_object_get(outage, "jobs");
	char word[WORD_SIZE];

	for (size_t i = 0; i < MAX(json_array_size(jobs), 1); i++) {
		const json_t *job = json_array_get(jobs, i);

		table_add(t, PLAIN, "%s", local_time(word, json_text(outage, "start"), "%a %F %T"));
		add_text(t, outage, "port");
		add_text(t, outage, "cause");
		table_add(t, PLAIN, "%s", length(word, json_seconds(outage, "seconds")));
		add_text(t, job, "job");
		add_text(t, job, "library");
		if (job && json_seconds(job, "seconds_stopped") == 0 &&
		    strcmp(json_text(outage, "mode"), "observe") == 0)
			table_add(t, PLAIN, "no (observe mode)");
		else
			table_add(t, PLAIN, "%s",
				  job ? length(word, json_seconds(job, "seconds_stopped")) : "-");
		add_text(t, job, "outcome");
		add_notes(t, outage);
	}
}

/* A paragraph, folded to the page. */
static PRINTF_LIKE(1, 2) void say(const char *format, ...)
{
	va_list args;
	int column = 0;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		out_of_memory();
	va_end(args);
	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		bool fits = column + 1 + (int)strlen(word) <= PAGE_COLUMNS;

		printf("%s%s", !column ? "" : fits ? " " : "\n", word);
		column = (column && fits ? column + 1 : 0) + (int)strlen(word);
	}
	putchar('\n');
	free(text);
}

static void heading(const char *text)
{
	putchar('\n');
	print_coloured(BOLD, text);
	putchar('\n');
}

static void say_rest(size_t count)
{
	if (count > ROWS_SHOWN)
		printf("... and %zu more, which --json lists\n", count - ROWS_SHOWN);
}

static void add_cost(struct table *t, const json_t *cost)
{
	table_add(t, PLAIN, "%.1f", json_seconds(cost, "node_hours"));
	table_add(t, PLAIN, "%lld", json_count(cost, "jobs"));
	table_add(t, json_count(cost, "jobs_exited") ? RED : PLAIN, "%lld",
		  json_count(cost, "jobs_exited"));
}

static void print_cables(const json_t *ports)
{
	char word[WORD_SIZE];
	struct table t;

	heading("Cables, the most costly first");
	table_start(&t, "NODE PORT NODE-HOURS JOBS EXITED OUTAGES DOWN LAST SWITCH");
	for (size_t i = 0; i < MIN(json_array_size(ports), ROWS_SHOWN); i++) {
		const json_t *port = json_array_get(ports, i);

		add_text(&t, port, "node");
		add_text(&t, port, "port");
		add_cost(&t, port);
		table_add(&t, PLAIN, "%lld", json_count(port, "outages"));
		table_add(&t, PLAIN, "%s", length(word, json_seconds(port, "seconds_down")));
		table_add(&t, PLAIN, "%s", local_time(word, json_text(port, "last"), "%F"));
		if (json_text(port, "switch")[0])
			table_add(&t, PLAIN, "%s, port %lld", json_text(port, "switch"),
				  json_count(port, "switch_port"));
		else
			table_add(&t, PLAIN, "-");
	}
	table_finish(&t);
	say_rest(json_array_size(ports));
	say("NODE-HOURS is the time that each job waited, multiplied by its number of nodes. "
	    "For a job that exited, it includes the time that the job had run.");
}

/* The switches of an event, or failing that its nodes. */
static void add_where(struct table *t, const json_t *event)
{
	const json_t *switches = json_object_get(event, "switches");
	size_t size, count = json_array_size(switches) ?: (size_t)json_count(event, "nodes");
	char *text = NULL;
	FILE *out = must(open_memstream(&text, &size));

	for (size_t i = 0; i < MIN(count, NAMES_SHOWN); i++) {
		const json_t *item = json_array_get(switches, i);

		fputs(i ? ", " : "", out);
		if (item)
			fprintf(out, "%s (%lld port%s)", json_text(item, "switch"),
				json_count(item, "ports"), plural(json_count(item, "ports")));
		else
			fputs(json_string_value(
				      json_array_get(json_object_get(event, "node_names"), i)),
			      out);
	}
	if (count > NAMES_SHOWN)
		fprintf(out, " and %zu more", count - NAMES_SHOWN);
	fclose(out);
	table_add(t, PLAIN, "%s", text);
	free(text);
}

static void print_shared(const json_t *summary)
{
	const json_t *events = json_object_get(summary, "shared");
	char word[WORD_SIZE];
	struct table t;

	heading("Outages that hit many nodes at once, and so were no cable's fault, latest first");
	table_start(&t, "START NODES LONGEST NODE-HOURS JOBS EXITED WHERE");
	for (size_t i = 0; i < MIN(json_array_size(events), ROWS_SHOWN); i++) {
		const json_t *event = json_array_get(events, json_array_size(events) - 1 - i);

		table_add(&t, PLAIN, "%s", local_time(word, json_text(event, "start"), "%F %T"));
		table_add(&t, PLAIN, "%lld", json_count(event, "nodes"));
		table_add(&t, PLAIN, "%s", length(word, json_seconds(event, "seconds_longest")));
		add_cost(&t, event);
		add_where(&t, event);
	}
	table_finish(&t);
	say_rest(json_array_size(events));
}

static void print_lengths(const json_t *summary)
{
	const json_t *rows = json_object_get(summary, "lengths");
	long long most = 1, last_end = 0;
	json_t *row;
	size_t i;

	heading("Lengths of the outages");
	json_array_foreach(rows, i, row)
		most = MAX(most, json_count(row, "outages"));
	json_array_foreach(rows, i, row) {
		long long end = json_count(row, "seconds_up_to"),
			  count = json_count(row, "outages");
		long long shown = end ?: last_end;
		int bar = (int)((count * BAR_COLUMNS + most - 1) / most);

		printf("%-5s %2lld %-3s %9lld%s", end ? "up to" : "over",
		       shown < 120 ? shown : shown / 60, shown < 120 ? "s" : "min", count,
		       bar ? " " : "");
		while (bar--)
			putchar('#');
		putchar('\n');
		if (end == LIBRARY_LIMIT_SECONDS)
			printf("------ PSM2 and OPX give up at %d s, unless they are stopped "
			       "------\n",
			       LIBRARY_LIMIT_SECONDS);
		last_end = end;
	}
	if (json_count(summary, "end_unseen"))
		say("For %lld of them the record has no end, so the length is the time until the "
		    "link was last seen down.",
		    json_count(summary, "end_unseen"));
}

/* The arguments for "%lld job%s". */
#define COUNTED(object, key) json_count(object, key), plural(json_count(object, key))

static void print_observed(const json_t *jobs)
{
	if (json_count(jobs, "coverable"))
		say("In observe mode, %lld PSM2 or OPX job%s exited in outages of %d s to %d min, "
		    "which enforcing would have covered. "
		    "That lost up to %.1f node-hours of work, which is a reason to set mode = "
		    "enforce.",
		    COUNTED(jobs, "coverable"), LIBRARY_LIMIT_SECONDS, RELEASE_SECONDS / 60,
		    json_seconds(jobs, "node_hours_coverable"));
	else
		say("In observe mode, no PSM2 or OPX job exited in an outage that enforcing would "
		    "have covered. So far the record gives no reason to set mode = enforce.");
	if (json_count(jobs, "exited_observed"))
		say("%lld other job%s exited that enforcing may not have saved: the exit came "
		    "before the library would give up, the library was not PSM2 or OPX, or the "
		    "outage may have been too long.",
		    COUNTED(jobs, "exited_observed"));
	say("Enforcing would have stopped jobs for %.1f node-hours, all while they had a link "
	    "down.",
	    json_seconds(jobs, "node_hours_observed"));
}

static void print_jobs(const json_t *jobs)
{
	heading("Jobs");
	say("%lld job%s had a link go down, and %lld exited while it was down.",
	    COUNTED(jobs, "affected"), json_count(jobs, "exited"));
	if (json_count(jobs, "enforced"))
		say("In enforce mode, %lld PSM2 or OPX job%s outlived an outage of over %d s, at "
		    "which the library gives up, and %lld job%s exited. "
		    "Jobs were stopped for %.1f node-hours, all while they had a link down.",
		    COUNTED(jobs, "saved"), LIBRARY_LIMIT_SECONDS, COUNTED(jobs, "exited_enforced"),
		    json_seconds(jobs, "node_hours_stopped"));
	if (json_count(jobs, "observed"))
		print_observed(jobs);
	if (json_count(jobs, "exited"))
		say("An exit during an outage is evidence, not proof: the job may have finished or "
		    "been cancelled.");
}

static void print_nodes(const json_t *nodes, const char *what)
{
	size_t count = json_array_size(nodes);

	if (count)
		printf("%zu node%s %s:\n", count, plural((long long)count), what);
	for (size_t i = 0; i < MIN(count, ROWS_SHOWN); i++)
		printf("  %s: %s\n", json_text(json_array_get(nodes, i), "node"),
		       json_text(json_array_get(nodes, i), "problem"));
	say_rest(count);
}

static void print_input(const json_t *input)
{
	const json_t *bad = json_object_get(input, "bad_lines");
	long long bad_count = json_count(input, "bad_line_count");

	if (!bad_count && !json_count(input, "repeated") &&
	    !json_array_size(json_object_get(input, "gave_nothing")) &&
	    !json_array_size(json_object_get(input, "incomplete")))
		return;
	heading("The input");
	print_nodes(json_object_get(input, "gave_nothing"), "gave nothing");
	print_nodes(json_object_get(input, "incomplete"), "may not have given everything");
	if (json_count(input, "repeated"))
		printf("%lld record%s came more than once, and counted once.\n",
		       COUNTED(input, "repeated"));
	if (bad_count)
		printf("%lld bad line%s had to be left out%s:\n", bad_count, plural(bad_count),
		       bad_count > ROWS_SHOWN ? ", of which these are the first" : "");
	for (size_t i = 0; i < MIN(json_array_size(bad), ROWS_SHOWN); i++) {
		const json_t *line = json_array_get(bad, i);
		const char *node = json_text(line, "node");

		printf("  %s:%lld: %s%s%s\n", json_text(line, "file"), json_count(line, "line"),
		       node, node[0] ? ": " : "", json_text(line, "problem"));
	}
}

void words_print_report(const json_t *summary)
{
	char first[WORD_SIZE], last[WORD_SIZE];

	if (json_count(summary, "outages"))
		say("%lld outage%s in the records of %lld node%s, from %s to %s.",
		    COUNTED(summary, "outages"), COUNTED(summary, "nodes"),
		    local_time(first, json_text(summary, "first"), "%F"),
		    local_time(last, json_text(summary, "last"), "%F"));
	else
		say("No outages.");
	if (json_count(summary, "planned"))
		say("This leaves out %lld record%s of planned work: holds, drills, and outages "
		    "that began during a hold.",
		    COUNTED(summary, "planned"));
	if (json_array_size(json_object_get(summary, "ports")))
		print_cables(json_object_get(summary, "ports"));
	if (json_array_size(json_object_get(summary, "shared")))
		print_shared(summary);
	if (json_count(summary, "outages")) {
		print_lengths(summary);
		print_jobs(json_object_get(summary, "jobs"));
	}
	print_input(json_object_get(summary, "input"));
}
