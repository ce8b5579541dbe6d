#include "control/holds.h"

#include "common/clock.h"
#include "common/text.h"

/* Stored in the ledger. */
#define HOLD_FOR_MAINTENANCE 1U

/* No command could have made a longer one, nor one with other text. */
static bool is_in_force(const struct ledger_hold *hold, uint64_t now_usec)
{
	return hold->until_usec > now_usec && hold->until_usec - now_usec <= HOLD_USEC_MAX &&
	       text_is_escaped(hold->job) && text_is_escaped(hold->sluid);
}

static int job_of(const struct holds *h, unsigned place)
{
	return place == LEDGER_NODE_HOLD ? WHOLE_NODE : jobs_find(h->jobs, h->ledger->holds[place].job) ?: -1;
}

/* The place of this job's hold, or with a job of -1 a free one. Returns -1 if there is none. */
static int find_place(const struct holds *h, int job, uint64_t now_usec)
{
	for (unsigned place = 0; place < LEDGER_HOLDS; place++)
		if (is_in_force(&h->ledger->holds[place], now_usec)
			    ? job >= 0 && job_of(h, place) == job
			    : job < 0 && place != LEDGER_NODE_HOLD)
			return (int)place;
	return -1;
}

/* The order names the job's index, which must then not go to another job. */
static void impose(struct holds *h, struct order order)
{
	struct job *job = h->jobs->table[order.job];

	job->pinned_usec = MAX(job->pinned_usec, order.until_usec);
	signaller_order(h->signaller, order);
}

/* The totals have the SLUID too, but cannot be written while /run is full. */
static void record_hold(struct holds *h, unsigned place, unsigned job, struct ledger_hold *hold)
{
	COPY_STRING(hold->job, h->jobs->table[job]->id);
	COPY_STRING(hold->sluid, h->jobs->table[job]->sluid);
	ledger_record_hold(h->ledger, place, hold);
	holds_review(h);
	impose(h, (struct order){ ORDER_HOLD, .job = job, .until_usec = hold->until_usec });
}

static void take_up(struct holds *h, unsigned place, uint64_t now_usec)
{
	struct ledger_hold hold = h->ledger->holds[place];
	int job = job_of(h, place), first;

	if (job < 0)
		return;
	/* A job may have been held by its ID and by its SLUID before the two were paired. */
	first = find_place(h, job, now_usec);
	hold.until_usec = MAX(hold.until_usec, h->ledger->holds[first].until_usec);
	record_hold(h, first, job, &hold);
	if ((unsigned)first != place)
		ledger_end_hold(h->ledger, place);
}

void holds_follow_jobs(struct holds *h)
{
	uint64_t now_usec = clock_now_usec();

	for (unsigned place = 0; place < LEDGER_HOLDS; place++)
		if (is_in_force(&h->ledger->holds[place], now_usec))
			take_up(h, place, now_usec);
}

/* The totals may lack the job, or have an earlier run of it. */
void holds_inherit(struct holds *h)
{
	uint64_t now_usec = clock_now_usec();

	for (const struct ledger_hold *hold = h->ledger->holds;
	     hold < h->ledger->holds + LEDGER_HOLDS; hold++)
		if (is_in_force(hold, now_usec) && hold->job[0])
			jobs_pair(h->jobs, hold->job, hold->sluid, now_usec);
	holds_follow_jobs(h);
}

unsigned holds_review(struct holds *h)
{
	uint64_t now_usec = clock_now_usec();
	unsigned count = 0;

	h->jobs->maintenance = false;
	for (const struct ledger_hold *hold = h->ledger->holds;
	     hold < h->ledger->holds + LEDGER_HOLDS; hold++) {
		if (!is_in_force(hold, now_usec))
			continue;
		count++;
		h->jobs->maintenance |= hold->flags & HOLD_FOR_MAINTENANCE;
	}
	return count;
}

static const char *or_null(const char *text)
{
	return text[0] && text_is_escaped(text) ? text : NULL;
}

static json_t *describe(const struct ledger_hold *hold)
{
	return json_pack("{s:s?, s:s?, s:s?, s:b}", "job", or_null(hold->job), "reason",
			 or_null(hold->reason), "by", or_null(hold->who), "maintenance",
			 (hold->flags & HOLD_FOR_MAINTENANCE) != 0);
}

json_t *holds_list(const struct holds *h, uid_t uid)
{
	uint64_t now_usec = clock_now_usec();
	json_t *list = json_array();

	for (unsigned place = 0; place < LEDGER_HOLDS; place++) {
		const struct ledger_hold *hold = &h->ledger->holds[place];
		bool of_node = place == LEDGER_NODE_HOLD;
		json_t *item;

		if (!is_in_force(hold, now_usec) ||
		    (!of_node && !jobs_is_visible(h->jobs, job_of(h, place), uid)))
			continue;
		item = describe(hold);
		json_object_set_new(item, "seconds_left",
				    json_real(clock_seconds(hold->until_usec - now_usec)));
		json_array_insert_new(list, of_node ? 0 : json_array_size(list), item);
	}
	return list;
}

static const char *scope(const char *id)
{
	return id[0] ? "job " : "the node";
}

bool holds_begin(struct holds *h, const struct request *r)
{
	uint64_t now_usec = clock_now_usec();
	int job = jobs_index(h->jobs, r->job, now_usec), place;
	struct ledger_hold hold = { .since_usec = now_usec };
	char span[TIMESPAN_SIZE];

	if (job < 0)
		return false;
	if ((place = find_place(h, job, now_usec)) >= 0)
		hold = h->ledger->holds[place];
	else if ((place = job == WHOLE_NODE ? LEDGER_NODE_HOLD : find_place(h, -1, now_usec)) < 0)
		return false;

	hold.until_usec = now_usec + r->for_usec;
	hold.flags |= r->maintenance ? HOLD_FOR_MAINTENANCE : 0;
	COPY_STRING(hold.who, r->who);
	if (r->reason[0])
		COPY_STRING(hold.reason, r->reason);
	record_hold(h, place, job, &hold);
	events_emit(h->jobs->events, EVENT_HOLD, now_usec, describe(&hold),
		    "Holding %s%s for %s%s%s%s%s", scope(r->job), r->job,
		    timespan_format(span, r->for_usec), r->who[0] ? ", by " : "", r->who,
		    r->reason[0] ? ": " : "", r->reason);
	return true;
}

bool holds_drill(struct holds *h, const struct request *r, portset ports)
{
	uint64_t now_usec = clock_now_usec();
	int job = jobs_index(h->jobs, r->job, now_usec);
	char names[PORT_LIST_SIZE], span[TIMESPAN_SIZE];

	if (job < 0)
		return false;
	port_table_names(h->jobs->ports, ports, names);
	events_emit(
		h->jobs->events, EVENT_DRILL, now_usec,
		json_pack("{s:s?, s:s, s:b}", "job", or_null(r->job), "port", names, "drill", true),
		"Drill on %s for %s: %s%s will act as if it were down", names,
		timespan_format(span, r->for_usec), scope(r->job), r->job);
	impose(h, (struct order){ ORDER_DRILL, .job = job, .ports = ports,
				  .until_usec = now_usec + r->for_usec });
	return true;
}

void holds_end(struct holds *h, unsigned job, struct holds_ended *ended)
{
	uint64_t now_usec = clock_now_usec();
	int place = find_place(h, (int)job, now_usec);
	const char *id = h->jobs->table[job]->id;
	struct order_result result;
	bool hold = place >= 0, drill;

	if (hold)
		ledger_end_hold(h->ledger, place);
	holds_review(h);
	result = signaller_order(h->signaller, (struct order){ ORDER_RELEASE, .job = job });
	h->jobs->table[job]->pinned_usec = 0;
	drill = result.drills_ended;
	if (hold || drill)
		events_emit(h->jobs->events, EVENT_RELEASE, now_usec,
			    json_pack("{s:s?, s:b}", "job", or_null(id), "drill", drill),
			    "Ended the %s on %s%s",
			    hold && drill ? "hold and the drill"
			    : hold        ? "hold"
					  : "drill",
			    scope(id), id);
	*ended = (struct holds_ended){ ended->hold || hold, ended->drill || drill,
				       ended->resumed + result.resumed };
}

void holds_end_all(struct holds *h, struct holds_ended *ended)
{
	for (unsigned job = 0; job < h->jobs->end; job++)
		if (job == WHOLE_NODE || h->jobs->table[job]->pinned_usec)
			holds_end(h, job, ended);
}

unsigned holds_resume_all(struct holds *h)
{
	for (unsigned place = 0; place < LEDGER_HOLDS; place++)
		ledger_end_hold(h->ledger, place);
	for (unsigned job = 0; job < h->jobs->end; job++)
		h->jobs->table[job]->pinned_usec = 0;
	holds_review(h);
	events_emit(h->jobs->events, EVENT_RELEASE, clock_now_usec(), NULL,
		    "resume-all: every hold and drill ends, and ranks are left alone until their "
		    "ports have been Active again");
	return signaller_order(h->signaller, (struct order){ .kind = ORDER_RESUME_ALL }).resumed;
}
