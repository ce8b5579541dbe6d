#include "cli/show.h"

#include <string.h>
#include <time.h>

#include "cli/phrases.h"
#include "common/portname.h"
#include "common/text.h"
#include "common/timespan.h"

#define NAMED_MAX 16

static const char *or_dash(const char *text)
{
	return text[0] ? text : "-";
}

/* "hfi1_0:1,hfi1_0:2", until the next call. */
static const char *joined_ports(const json_t *object)
{
	static char text[PORTS_MAX * PORTNAME_SIZE];
	size_t i, used = 0;
	json_t *port;

	text[0] = '\0';
	json_array_foreach(json_object_get(object, "ports"), i, port) {
		snprintf(text + used, sizeof(text) - used, "%s%s", i ? "," : "",
			 json_string_value(port) ?: "");
		used += strlen(text + used);
	}
	return text;
}

static bool is_observing(const json_t *reply)
{
	return strcmp(json_text(reply, "mode"), "observe") == 0;
}

void show_processes(const json_t *reply)
{
	const json_t *processes = json_object_get(reply, "processes");
	struct table t;
	json_t *p;
	size_t i;

	if (json_array_size(processes) == 0) {
		puts(geteuid() == 0 ? "No process has an RDMA device file open."
				    : "No process of yours has an RDMA device file open.");
		return;
	}
	table_start(&t, "PID UID NAME JOB LIBRARY POLICY PORTS VERDICT NEXT");
	json_array_foreach(processes, i, p) {
		table_add(&t, PLAIN, "%lld", json_count(p, "pid"));
		table_add(&t, PLAIN, "%lld", json_count(p, "uid"));
		table_add(&t, PLAIN, "%s", or_dash(json_text(p, "name")));
		table_add(&t, PLAIN, "%s", or_dash(json_text(p, "job")));
		table_add(&t, PLAIN, "%s", or_dash(json_text(p, "library")));
		table_add(&t, PLAIN, "%s", or_dash(json_text(p, "policy")));
		table_add(&t, PLAIN, "%s", or_dash(joined_ports(p)));
		if (json_flag(p, "rank"))
			phrases_add_state(&t, p, "rank, ");
		else
			table_add(&t, PLAIN, "%s", json_text(p, "reason"));
		phrases_add_next(&t, p);
	}
	table_finish(&t);
}

static void add_interval(struct table *t, const json_t *interval)
{
	time_t start = (time_t)json_seconds(interval, "start");
	double end = json_seconds(interval, "end");
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime(&start));
	table_add(t, PLAIN, "%s", stamp);
	table_add(t, PLAIN, "%s%s", json_text(interval, "cause"),
		  json_flag(interval, "maintenance") ? " (maintenance)" : "");
	table_add(t, PLAIN, "%s", or_dash(json_text(interval, "port")));
	if (end > 0)
		table_add(t, PLAIN, "%.1f s", end - json_seconds(interval, "start"));
	else
		table_add(t, YELLOW, "still going on");
	table_add(t, PLAIN,
		  json_flag(interval, "observed") ? "no (observe mode); would have been %.1f s"
						  : "%.1f s",
		  json_seconds(interval, "seconds_stopped"));
}

void show_job(const json_t *reply)
{
	const json_t *intervals = json_object_get(reply, "intervals");
	json_t *interval;
	struct table t;
	size_t i;

	show_message(reply);
	if (json_array_size(intervals) == 0)
		return;
	putchar('\n');
	table_start(&t, "FROM CAUSE PORT LASTED STOPPED");
	json_array_foreach(intervals, i, interval)
		add_interval(&t, interval);
	table_finish(&t);
}

void show_readiness(const json_t *reply)
{
	bool healthy = json_flag(reply, "healthy");

	print_coloured(healthy ? GREEN : RED, healthy ? "OK" : "FAIL");
	printf(": %s\n", json_text(reply, "message"));
}

void show_hold(const json_t *reply)
{
	const json_t *running = json_object_get(reply, "left_running");
	long long stopped = json_count(reply, "stopped");
	const char *job = json_text(reply, "job");
	char span[TIMESPAN_SIZE];
	json_t *p;
	size_t i;

	timespan_format(span,
			(uint64_t)(json_seconds(reply, "seconds") * 1000 + 0.5) * USEC_PER_MSEC);
	printf("%lld rank%s stopped; %s %s%s for %s", stopped, plural(stopped),
	       is_observing(reply) ? "only observing a hold on" : "holding",
	       job[0] ? "job " : "the node", job, span);
	if (job[0] && !stopped && !json_array_size(running))
		printf(", though it has no rank here now");
	if (json_array_size(running))
		printf("; %zu left running:", json_array_size(running));
	json_array_foreach(running, i, p) {
		if (i == NAMED_MAX) {
			printf(", and more, which --json names");
			break;
		}
		printf("%s %lld %s (%s)", i ? "," : "", json_count(p, "pid"), json_text(p, "name"),
		       json_text(p, "reason"));
	}
	puts(json_flag(reply, "swept") ? "" : "; the search for more did not finish in time");
}

static void print_resumed(const json_t *reply)
{
	long long resumed = json_count(reply, "resumed"),
		  stopped = json_count(reply, "still_stopped");

	printf("%lld rank%s resumed", resumed, plural(resumed));
	if (stopped)
		printf("; %lld still stopped", stopped);
}

void show_release(const json_t *reply)
{
	size_t holds = json_array_size(json_object_get(reply, "holds"));
	bool hold = json_flag(reply, "ended_hold"), drill = json_flag(reply, "ended_drill");

	printf("%s; ", hold && drill ? "Hold and drill ended"
		       : hold        ? "Hold ended"
		       : drill       ? "Drill ended"
				     : "No such hold or drill");
	print_resumed(reply);
	if (holds)
		printf("; %zu other hold%s in force, which status lists", holds,
		       plural((long long)holds));
	putchar('\n');
}

void show_resume_all(const json_t *reply)
{
	long long theirs = json_count(reply, "theirs");

	print_resumed(reply);
	if (theirs)
		printf("; %lld left to whoever else stopped them", theirs);
	if (json_count(reply, "kept"))
		printf("; %lld stay stopped until the link is back, because running now could kill "
		       "them",
		       json_count(reply, "kept"));
	if (json_flag(reply, "hold_kept"))
		printf("; a hold is on record, and a daemon that starts will take it up again");
	if (json_flag(reply, "damaged"))
		printf("; the ledger is damaged or lost, so run resume-all --every-rank, or start "
		       "the daemon");
	putchar('\n');
}

void show_drill(const json_t *reply)
{
	long long ranks = json_count(reply, "ranks");

	printf("Drill begun on %s: %lld rank%s %s; psm-quiesce release ends it early\n",
	       joined_ports(reply), ranks, plural(ranks),
	       is_observing(reply) ? "would be stopped" : "stopped");
}

void show_mode(const json_t *reply)
{
	printf("Mode %s, %s\n", json_text(reply, "mode"),
	       strcmp(json_text(reply, "mode_from"), "command") == 0
		       ? "set by command; it overrides the settings until a reboot or "
			 "\"psm-quiesce mode default\""
		       : "from the settings");
}

void show_reload(const json_t *reply)
{
	printf("Settings reloaded. ");
	show_mode(reply);
}

void show_clear(const json_t *reply)
{
	printf("Cleared the history of %s\n", joined_ports(reply));
}

void show_message(const json_t *reply)
{
	puts(json_text(reply, "message"));
}
