#include "records/events.h"

#include <ctype.h>
#include <stdarg.h>

#include "common/clock.h"
#include "runtime/log.h"

/* How an event stands to the timeline of the last outage, which status shows. */
enum timeline {
	TIMELINE_UNKEPT, /* not even in the history */
	TIMELINE_NONE,
	TIMELINE_BEGINS, /* a new one, unless some job is affected already */
	TIMELINE_JOINS,
	TIMELINE_DURING, /* joins if some job is affected */
};

/* Sites filter on the names and IDs, so they never change. */
static const struct kind {
	const char *name;
	int priority;
	enum timeline timeline;
	const char *message_id;
} kinds[] = {
	[EVENT_PORT_FOUND] = { "port-found", LOG_INFO, TIMELINE_NONE,
			       "27067bde25b8462d89f4af4f611419bf" },
	[EVENT_PORT_DOWN] = { "port-down", LOG_WARNING, TIMELINE_BEGINS,
			      "a84ec10dae00441988ad4a6f6c1653a8" },
	[EVENT_PORT_STATE] = { "port-state", LOG_INFO, TIMELINE_JOINS,
			       "52699f6599c944c384ad4d9febdd5f79" },
	[EVENT_PORT_FIRST_STATE] = { "port-state", LOG_INFO, TIMELINE_DURING,
				     "52699f6599c944c384ad4d9febdd5f79" },
	[EVENT_PORT_ACTIVE] = { "port-active", LOG_NOTICE, TIMELINE_JOINS,
				"0622a17f74fc4871a5da1574fd1fe66a" },
	[EVENT_PORT_BOUNCE] = { "port-bounce", LOG_WARNING, TIMELINE_BEGINS,
				"91aa0240b7074666971d5cc84bf63089" },
	[EVENT_PORT_STALE_ERROR] = { "port-stale-error", LOG_INFO, TIMELINE_BEGINS,
				     "293d8d1e375242d2b04e71c9721c3602" },
	[EVENT_PORT_FLAPPING] = { "port-flapping", LOG_WARNING, TIMELINE_JOINS,
				  "67af9ded2dc54a4f85b6e9a2be678c1b" },
	[EVENT_PORT_DEGRADED] = { "port-degraded", LOG_WARNING, TIMELINE_DURING,
				  "7dff1ec7393e41dfa72700dc48d1f2a2" },
	[EVENT_PORT_CLEARED] = { "port-cleared", LOG_NOTICE, TIMELINE_NONE,
				 "dd4cebf278f74496be73b99b37aaad89" },
	[EVENT_PORT_RENAMED] = { "port-renamed", LOG_INFO, TIMELINE_NONE,
				 "8a74d22c7c174c50be4f53b0b1d6c5fb" },
	[EVENT_PORT_GONE] = { "port-gone", LOG_WARNING, TIMELINE_BEGINS,
			      "18fc6b50b86d4ebcbdb0780ae3de6e05" },
	[EVENT_STOP] = { "stop", LOG_NOTICE, TIMELINE_JOINS, "e7b1d6d4a36b41d0a3f25855fb6d88c3" },
	[EVENT_RESUME] = { "resume", LOG_NOTICE, TIMELINE_JOINS,
			   "a5fd6cff8da74bdfbf8ce994b7e052af" },
	[EVENT_RELEASED] = { "released", LOG_WARNING, TIMELINE_JOINS,
			     "e03847afa45c44a2867775b6df8ff324" },
	[EVENT_YIELD] = { "yield", LOG_NOTICE, TIMELINE_JOINS, "213d25f2d4df49588da13a5f69dae18a" },
	[EVENT_UNCONFIRMED] = { "unconfirmed", LOG_WARNING, TIMELINE_JOINS,
				"cdb00bf851dc43738d62013e9803af45" },
	[EVENT_REFUSED] = { "refused", LOG_ERR, TIMELINE_JOINS,
			    "492fbe39a672498d8a43778eb8720125" },
	[EVENT_HOLD] = { "hold", LOG_NOTICE, TIMELINE_BEGINS, "c1a3ad9fd49f4d3aaf11485167fb472d" },
	[EVENT_DRILL] = { "drill", LOG_NOTICE, TIMELINE_BEGINS,
			  "cccd1a6870ea4a1da86b9c015d9c850e" },
	[EVENT_RELEASE] = { "release", LOG_NOTICE, TIMELINE_DURING,
			    "d59a17a84ce444418411a9fc4ae69b9f" },
	[EVENT_MODE] = { "mode", LOG_NOTICE, TIMELINE_DURING, "a4ca23d6b4ed4db7b940e735e98accd6" },
	[EVENT_RELOAD] = { "reload", LOG_INFO, TIMELINE_NONE, "ab2adf31442849eba8dc690d7155bb65" },
	[EVENT_RELOAD_FAILED] = { "reload-failed", LOG_ERR, TIMELINE_NONE,
				  "70ca8d6bf1ed433c9d3f28c193abb8b7" },
	[EVENT_JOB_OUTAGE] = { "job-outage", LOG_NOTICE, TIMELINE_NONE,
			       "0b0b448d57d242f78740495d255bebd2" },
	[EVENT_JOB_END] = { "job-end", LOG_INFO, TIMELINE_NONE,
			    "2284c6cad0434c68a6dbf125b0e288d2" },
	[EVENT_JOB_END_QUIET] = { "job-end", LOG_INFO, TIMELINE_UNKEPT,
				  "2284c6cad0434c68a6dbf125b0e288d2" },
	[EVENT_START] = { "start", LOG_INFO, TIMELINE_DURING, "eece9f9f4cf0439885e5898ccd0311c1" },
	[EVENT_EXIT] = { "exit", LOG_INFO, TIMELINE_DURING, "54b3331defc044f0a9badfd665121187" },
};

char *events_format_time(char out[static EVENT_TIME_SIZE], uint64_t usec)
{
	uint64_t real_usec = clock_real_usec(usec);
	time_t seconds = (time_t)(real_usec / USEC_PER_SEC);
	struct tm tm;
	size_t n = strftime(out, EVENT_TIME_SIZE, "%FT%T", gmtime_r(&seconds, &tm));

	snprintf(out + n, EVENT_TIME_SIZE - n, ".%03uZ",
		 (unsigned)(real_usec / USEC_PER_MSEC % 1000));
	return out;
}

static void print_field(FILE *out, const char *key, const json_t *value)
{
	if (json_is_null(value) || json_is_false(value) || !value)
		return;
	fputs("PSMQ_", out);
	for (; *key; key++)
		fputc(toupper((unsigned char)*key), out);
	if (json_is_string(value))
		fprintf(out, "=%s\n", json_string_value(value));
	else
		fprintf(out, "=%.15g\n", json_is_true(value) ? 1 : json_number_value(value));
}

static void log_event(const struct kind *kind, const char *message, json_t *fields)
{
	AUTO_FREE char *text = NULL;
	size_t size, i;
	FILE *out = open_memstream(&text, &size);
	const char *key;
	json_t *value;

	if (out) {
		fprintf(out, "MESSAGE_ID=%s\nPSMQ_EVENT=%s\n", kind->message_id, kind->name);
		json_object_foreach(fields, key, value)
			if (!json_is_array(value))
				print_field(out, key, value);
		/* Repeated, so that journalctl PSMQ_JOB=ID finds all that touched a job. */
		json_array_foreach(json_object_get(fields, "jobs"), i, value)
			print_field(out, "job", value);
		fclose(out);
	}
	log_record(kind->priority, message, text);
}

static void emit(struct events *e, const struct kind *kind, uint64_t usec, json_t *fields,
		 const char *message)
{
	char time[EVENT_TIME_SIZE];
	json_t *event = json_pack("{s:s, s:s, s:s}", "time", events_format_time(time, usec),
				  "event", kind->name, "message", message);

	log_event(kind, message, fields);
	if (kind->timeline == TIMELINE_BEGINS && !e->jobs_affected)
		e->history.outage++;
	if (kind->timeline != TIMELINE_NONE &&
	    (kind->timeline != TIMELINE_DURING || e->jobs_affected))
		json_object_set_new(event, "outage", json_integer(e->history.outage));
	json_object_update(event, fields);
	if (event && kind->timeline != TIMELINE_UNKEPT)
		history_add(&e->history, event);
	json_decref(event);
	json_decref(fields);
}

void events_emit(struct events *e, enum event_kind kind, uint64_t usec, json_t *fields,
		 const char *format, ...)
{
	char message[EVENT_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	emit(e, &kinds[kind], usec, fields, message);
}
