#include "cli/outages/line.h"

#include <stdarg.h>
#include <string.h>

#include "cli/outages/scan.h"
#include "cli/outages/when.h"
#include "common/outage.h"
#include "common/text.h"
#include "common/util.h"
#include "routes/formats/alloc.h"

#define SECONDS_MAX 1e9
#define COUNT_MAX 1e6

/* In the order in which the daemon writes them. */
enum {
	FORMAT,
	NODE,
	PORT,
	GUID,
	START,
	SECONDS,
	CAUSE,
	MODE,
	END,
	PLANNED,
	RATE_BEFORE,
	RATE_AFTER,
	JOBS,
	COUNT,
	UNCERTAIN,
	OUTAGE_MEMBERS
};

static const struct piece outage_names[OUTAGE_MEMBERS] = {
	[FORMAT] = MEMBER_NAME("format"),
	[NODE] = MEMBER_NAME("node"),
	[PORT] = MEMBER_NAME("port"),
	[GUID] = MEMBER_NAME("guid"),
	[START] = MEMBER_NAME("start"),
	[SECONDS] = MEMBER_NAME("seconds"),
	[CAUSE] = MEMBER_NAME("cause"),
	[MODE] = MEMBER_NAME("mode"),
	[END] = MEMBER_NAME("end"),
	[PLANNED] = MEMBER_NAME("planned"),
	[COUNT] = MEMBER_NAME("count"),
	[UNCERTAIN] = MEMBER_NAME("seconds_uncertain"),
	[RATE_BEFORE] = MEMBER_NAME("rate_before"),
	[RATE_AFTER] = MEMBER_NAME("rate_after"),
	[JOBS] = MEMBER_NAME("jobs"),
};

enum {
	JOB,
	UID,
	LIBRARY,
	RANKS,
	NODES,
	BEFORE,
	AFFECTED,
	STOPPED,
	OBSERVED,
	OUTCOME,
	JOB_MEMBERS
};

static const struct piece job_names[JOB_MEMBERS] = {
	[JOB] = MEMBER_NAME("job"),
	[UID] = MEMBER_NAME("uid"),
	[RANKS] = MEMBER_NAME("ranks"),
	[LIBRARY] = MEMBER_NAME("library"),
	[NODES] = MEMBER_NAME("nodes"),
	[BEFORE] = MEMBER_NAME("seconds_before"),
	[AFFECTED] = MEMBER_NAME("seconds_affected"),
	[STOPPED] = MEMBER_NAME("seconds_stopped"),
	[OBSERVED] = MEMBER_NAME("seconds_observed"),
	[OUTCOME] = MEMBER_NAME("outcome"),
};

static const struct shape job_shape = { job_names, .count = JOB_MEMBERS };
static const struct shape outage_shape = { outage_names, OUTAGE_MEMBERS, JOBS, &job_shape };

/* The members of one object, and where a fault in them goes. */
struct object {
	struct line_reader *reader;
	const struct piece *names;
	const struct member *members;
};

/* The first fault is the one that is told. */
static PRINTF_LIKE(2, 3) void fault(struct line_reader *r, const char *format, ...)
{
	va_list args;

	if (r->faulty)
		return;
	r->faulty = true;
	va_start(args, format);
	vsnprintf(r->fault, sizeof(r->fault), format, args);
	va_end(args);
}

static void must_be(const struct object *o, size_t index, const char *what)
{
	fault(o->reader, "\"%s\" must be %s", o->names[index].at, what);
}

static bool is_given(const struct object *o, size_t index)
{
	return o->members[index].type != MEMBER_ABSENT && o->members[index].type != MEMBER_NULL;
}

static struct piece text_of(const struct object *o, size_t index)
{
	const struct member *m = &o->members[index];

	if (m->type == MEMBER_TEXT && m->text.length < LINE_NAME_SIZE)
		return m->text;
	if (is_given(o, index))
		must_be(o, index, "a string of under 256 bytes");
	return (struct piece){ "", 0 };
}

static double number_of(const struct object *o, size_t index, double max, double otherwise)
{
	const struct member *m = &o->members[index];

	if (m->type == MEMBER_NUMBER && m->number >= 0 && m->number <= max)
		return m->number;
	if (is_given(o, index))
		must_be(o, index, max == SECONDS_MAX ? "a number of seconds" : "a count");
	return otherwise;
}

static inline bool is(struct piece text, const char *word)
{
	return text.length == strlen(word) && (memcmp(text.at, word, strlen(word)) == 0 ||
					       strncasecmp(text.at, word, text.length) == 0);
}

static void take_job(const struct member *members, void *data)
{
	struct line_reader *r = data;
	const struct object o = { r, job_names, members };
	struct piece library = text_of(&o, LIBRARY), outcome = text_of(&o, OUTCOME);
	struct line_job *job;

	if (r->line.job_count == r->job_room) {
		r->job_room = 2 * r->job_room + 1;
		r->line.jobs = must(reallocarray(r->line.jobs, r->job_room, sizeof(*job)));
	}
	job = &r->line.jobs[r->line.job_count++];
	job->id = text_of(&o, JOB);
	job->nodes = (unsigned)number_of(&o, NODES, COUNT_MAX, 1);
	job->seconds_before = number_of(&o, BEFORE, SECONDS_MAX, 0);
	job->seconds_affected = number_of(&o, AFFECTED, SECONDS_MAX, -1);
	job->seconds_stopped = number_of(&o, STOPPED, SECONDS_MAX, 0);
	job->seconds_observed = number_of(&o, OBSERVED, SECONDS_MAX, 0);
	job->has_limit = is(library, "PSM2") || is(library, "OPX");
	job->exited = is(outcome, "exited");
	job->survived = is(outcome, "survived");
	if (is_given(&o, OUTCOME) && !job->exited && !job->survived)
		must_be(&o, OUTCOME, "survived, exited or null");
}

static uint64_t guid_of(const struct object *o)
{
	struct piece text = text_of(o, GUID);
	char *end;
	/* A quote or a terminator follows the text. */
	uint64_t guid = strtoull(text.at, &end, 16);

	return end == text.at + text.length ? guid : 0;
}

static bool came_back_slower(const struct object *o)
{
	struct piece before = text_of(o, RATE_BEFORE), after = text_of(o, RATE_AFTER);

	return after.length &&
	       (before.length != after.length || memcmp(before.at, after.at, after.length) != 0) &&
	       strtod(after.at, NULL) < strtod(before.at, NULL);
}

static void take_kind(const struct object *o, struct line *l)
{
	struct piece cause = text_of(o, CAUSE), mode = text_of(o, MODE), end = text_of(o, END);
	const struct member *planned = &o->members[PLANNED];
	bool by_order = is(cause, "hold") || is(cause, "drill");

	if (!by_order && !is(cause, "link") && !is(cause, "bounce"))
		must_be(o, CAUSE, "link, bounce, hold or drill");
	if (!by_order && !l->port.length)
		must_be(o, PORT, "given");
	if (is_given(o, PLANNED) && planned->type != MEMBER_FLAG)
		must_be(o, PLANNED, "true or false");
	if (by_order || (planned->type == MEMBER_FLAG && planned->number != 0))
		l->kind = OUTAGE_PLANNED;
	else
		l->kind = is(cause, "link") ? OUTAGE_LINK : OUTAGE_BOUNCE;

	l->observed = is(mode, "observe");
	if (!l->observed && !is(mode, "enforce"))
		must_be(o, MODE, "enforce or observe");
	l->ending = is(end, "ongoing")               ? ENDING_ONGOING
		    : !end.length || is(end, "over") ? ENDING_SEEN
						     : ENDING_UNSEEN;
}

static void take_outage(struct line_reader *r, const struct member *members)
{
	const struct object o = { r, outage_names, members };
	double format = number_of(&o, FORMAT, COUNT_MAX, OUTAGE_FORMAT);
	struct piece start = text_of(&o, START);
	struct line *l = &r->line;

	if (format != OUTAGE_FORMAT) {
		r->faulty = false;
		fault(r, "format %g is not known to this release, which reads format %d", format,
		      OUTAGE_FORMAT);
	}
	l->node = text_of(&o, NODE);
	l->port = text_of(&o, PORT);
	l->guid = guid_of(&o);
	if (!when_read(start.at, start.length, &l->start_msec))
		must_be(&o, START, "a time with its zone, like 2027-01-02T14:03:04Z");
	l->seconds = number_of(&o, SECONDS, SECONDS_MAX, -1);
	if (l->seconds < 0)
		must_be(&o, SECONDS, "given");
	l->seconds_uncertain = number_of(&o, UNCERTAIN, SECONDS_MAX, 0);
	l->count = (unsigned)number_of(&o, COUNT, COUNT_MAX, 1);
	l->came_back_slower = came_back_slower(&o);
	take_kind(&o, l);

	if (is_given(&o, JOBS) && members[JOBS].type != MEMBER_LIST)
		must_be(&o, JOBS, "a list of objects");
	for (size_t i = 0; i < l->job_count; i++)
		if (l->jobs[i].seconds_affected < 0)
			l->jobs[i].seconds_affected = l->seconds;
}

static void restart(struct line_reader *r)
{
	json_decref(r->tree);
	r->tree = NULL;
	r->line = (struct line){ .port.at = "", .jobs = r->line.jobs };
	r->faulty = false;
}

bool line_read(struct line_reader *r, const char *text, size_t length)
{
	struct member members[OUTAGE_MEMBERS];
	char why[LINE_FAULT_SIZE];
	json_error_t error;

	restart(r);
	if (r->never_scan || !scan_plain(text, length, &outage_shape, members, take_job, r)) {
		restart(r);
		r->tree = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
		if (!r->tree) {
			fault(r, "not one whole JSON object on a line (%s)",
			      text_escape(why, sizeof(why), error.text, strlen(error.text)));
			return false;
		}
		scan_tree(r->tree, &outage_shape, members, take_job, r);
	}
	take_outage(r, members);
	return !r->faulty;
}

void line_reader_free(struct line_reader *r)
{
	restart(r);
	free(r->line.jobs);
}
