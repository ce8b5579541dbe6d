/* psm-quiesce status, as text. */
#include <string.h>

#include "cli/phrases.h"
#include "cli/readiness.h"
#include "cli/show.h"
#include "cli/table.h"
#include "common/timespan.h"
#include "ports/sysfs.h"

static void add_port(struct table *t, const json_t *port)
{
	struct portname name = { .port = (unsigned)json_count(port, "port") };
	const char *state = json_text(port, "state"), *physical;
	bool active = strcmp(state, "active") == 0, seen = json_flag(port, "seen_active");
	char span[TIMESPAN_SIZE];

	COPY_STRING(name.device, json_text(port, "device"));
	table_add(t, PLAIN, "%s:%u", name.device, name.port);
	table_add(t, active ? GREEN : seen ? RED : PLAIN, "%s", state);
	table_add(t, PLAIN, "%s", phrases_roughly(span, json_seconds(port, "seconds")));
	table_add(t, PLAIN, "%lld", json_count(port, "outages"));
	table_add(t, PLAIN, "%lld", json_count(port, "ranks"));

	if (json_flag(port, "drill")) {
		table_add(t, YELLOW, "drill, %s left",
			  phrases_roughly(span, json_seconds(port, "drill_seconds_left")));
	} else if (!active) {
		physical = sysfs_physical_state(&name);
		table_add(t, PLAIN, "%s%s: %s", json_flag(port, "flapping") ? "flapping; " : "",
			  physical,
			  seen ? readiness_likely_cause(state, physical) : "never seen active");
	} else if (json_flag(port, "degraded")) {
		table_add(t, RED, "%sruns at %s, and has run at %s",
			  json_flag(port, "flapping") ? "flapping; " : "", json_text(port, "rate"),
			  json_text(port, "best_rate"));
	} else {
		table_add(t, RED, "%s",
			  json_flag(port, "flapping") ? "flapping; clear it after repair" : "");
	}
}

static void print_ports(const json_t *reply)
{
	const json_t *ports = json_object_get(reply, "ports"),
		     *missing = json_object_get(reply, "missing");
	struct table t;
	json_t *port;
	size_t i;

	if (json_array_size(ports) + json_array_size(missing) == 0) {
		puts("No RDMA port. One that appears will be watched.");
		return;
	}
	table_start(&t, "PORT STATE FOR OUTAGES RANKS NOTE");
	json_array_foreach(ports, i, port)
		add_port(&t, port);
	json_array_foreach(missing, i, port) {
		table_add(&t, PLAIN, "%s", json_string_value(port));
		table_add(&t, RED, "missing");
		for (int column = 0; column < 3; column++)
			table_add(&t, PLAIN, "-");
		table_add(&t, PLAIN, "its device has gone");
	}
	table_finish(&t);
}

static void print_jobs(const json_t *jobs)
{
	struct table t;
	json_t *job;
	size_t i;

	table_start(&t, "JOB RANKS STOPPED LIBRARY POLICY STATE NEXT");
	json_array_foreach(jobs, i, job) {
		table_add(&t, PLAIN, "%s", json_text(job, "job")[0] ? json_text(job, "job") : "-");
		table_add(&t, PLAIN, "%lld", json_count(job, "ranks"));
		table_add(&t, PLAIN, "%lld", json_count(job, "stopped"));
		table_add(&t, PLAIN, "%s", json_text(job, "library"));
		table_add(&t, PLAIN, "%s", json_text(job, "policy"));
		phrases_add_state(&t, job, "");
		phrases_add_next(&t, job);
	}
	table_finish(&t);
}

static void print_timeline(const json_t *timeline, long long omitted)
{
	const int date = strlen("2027-01-02"), time = strlen("14:03:04.005");
	const json_t *first = json_array_get(timeline, 0);
	const char *opening = json_text(first, "event");
	/* An outage opens with its port's event. Of a hold, a user may be shown only the stop. */
	bool is_hold = strcmp(opening, "hold") == 0 || strcmp(opening, "stop") == 0;
	const char *kind = json_flag(first, "drill") ? "drill" : is_hold ? "hold" : "outage";
	json_t *event;
	size_t i;

	printf("Last %s, from %.*s UTC:\n", kind, date, json_text(first, "time"));
	json_array_foreach(timeline, i, event) {
		const char *stamp = json_text(event, "time");

		if (json_flag(event, "after_gap"))
			printf("  %-*s  %lld more; psm-quiesce events has them\n", time, "...",
			       omitted);
		printf("  %.*s  %s\n", time, stamp + MIN(strlen(stamp), (size_t)date + 1),
		       json_text(event, "message"));
	}
}

static void print_mode(const json_t *reply)
{
	bool observing = strcmp(json_text(reply, "mode"), "observe") == 0;

	print_coloured(observing ? YELLOW : PLAIN, json_text(reply, "mode"));
	if (strcmp(json_text(reply, "mode_from"), "command") == 0)
		printf(" (set by command)");
}

static void print_hold(const json_t *hold)
{
	const char *job = json_text(hold, "job"), *by = json_text(hold, "by"),
		   *reason = json_text(hold, "reason");
	char span[TIMESPAN_SIZE];

	printf("Hold:  %s%s, %s left%s%s%s%s%s\n", job[0] ? "job " : "the node", job,
	       phrases_roughly(span, json_seconds(hold, "seconds_left")),
	       json_flag(hold, "maintenance") ? ", for maintenance" : "", by[0] ? ", by " : "", by,
	       reason[0] ? ": " : "", reason);
}

static void print_sentences(const char *heading, const json_t *sentences)
{
	json_t *sentence;
	size_t i;

	json_array_foreach(sentences, i, sentence) {
		print_coloured(RED, heading);
		puts(json_string_value(sentence) ?: "");
	}
}

void show_status(const json_t *reply)
{
	const json_t *jobs = json_object_get(reply, "jobs"),
		     *timeline = json_object_get(reply, "timeline");
	long long unprotected = json_count(reply, "ranks_unprotected");
	json_t *item;
	size_t i;

	printf("Mode:  ");
	print_mode(reply);
	printf("\nRanks: %lld known, %lld stopped\n", json_count(reply, "ranks_known"),
	       json_count(reply, "ranks_stopped"));
	json_array_foreach(json_object_get(reply, "holds"), i, item)
		print_hold(item);
	if (unprotected) {
		print_coloured(RED, "Unprotected: ");
		printf("%lld PSM process%s; psm-quiesce ps says why\n", unprotected,
		       unprotected == 1 ? "" : "es");
	}
	print_sentences("Unprotected: ", json_object_get(reply, "unprotected"));
	print_sentences("Warning: ", json_object_get(reply, "warnings"));

	putchar('\n');
	print_ports(reply);
	if (json_array_size(jobs)) {
		putchar('\n');
		print_jobs(jobs);
	}
	if (json_array_size(timeline)) {
		putchar('\n');
		print_timeline(timeline, json_count(reply, "timeline_omitted"));
	}
}

void show_status_line(const json_t *reply)
{
	json_t *item;
	size_t i;

	print_mode(reply);
	json_array_foreach(json_object_get(reply, "ports"), i, item)
		printf("; %s:%lld %s%s%s%s", json_text(item, "device"), json_count(item, "port"),
		       json_text(item, "state"), json_flag(item, "flapping") ? ", flapping" : "",
		       json_flag(item, "degraded") ? ", degraded" : "",
		       json_flag(item, "drill") ? ", drill" : "");
	json_array_foreach(json_object_get(reply, "missing"), i, item)
		printf("; %s missing", json_string_value(item));
	printf("; %lld of %lld ranks stopped%s%s%s\n", json_count(reply, "ranks_stopped"),
	       json_count(reply, "ranks_known"),
	       json_array_size(json_object_get(reply, "holds")) ? "; on hold" : "",
	       json_count(reply, "ranks_unprotected") ||
			       json_array_size(json_object_get(reply, "unprotected"))
		       ? "; not all is protected"
		       : "",
	       json_array_size(json_object_get(reply, "warnings")) ? "; has warnings" : "");
}
