#include "control/holds.h"

#include "common/clock.h"
#include "common/text.h"

/* Where the ledger keeps the end of this job's hold, or with may_add a free place for it. */
static uint64_t *stored_hold(struct holds *h, unsigned job, bool may_add)
{
	struct ledger_file *ledger = h->ledger;
	uint64_t now_usec = clock_now_usec();
	struct ledger_hold *unused = NULL, *found = NULL;

	if (job == WHOLE_NODE)
		return &ledger->holds[LEDGER_NODE_HOLD].until_usec;
	for (struct ledger_hold *e = ledger->holds; e < ledger->holds + JOB_HOLDS_MAX; e++) {
		if (e->until_usec <= now_usec) {
			unused = unused ?: e;
		} else if (jobs_find(h->jobs, e->job) == (int)job) {
			/* It was held by its ID and by its SLUID before the two were paired. */
			if (found) {
				e->until_usec = MAX(e->until_usec, found->until_usec);
				found->until_usec = 0;
			}
			found = e;
		}
	}
	if (found)
		return &found->until_usec;
	if (!may_add || !unused)
		return NULL;
	COPY_STRING(unused->job, h->jobs->table[job]->id);
	return &unused->until_usec;
}

/* The order names the job's index, which must then not go to another job. */
static void impose(struct holds *h, struct order order)
{
	struct job *job = h->jobs->table[order.job];

	job->pinned_usec = MAX(job->pinned_usec, order.until_usec);
	signaller_order(h->signaller, order);
}

static void take_up(struct holds *h, const char *id, uint64_t until_usec)
{
	uint64_t now_usec = clock_now_usec(), left_usec = usec_sub(until_usec, now_usec);
	int job;

	/* No command could have made a longer one. */
	if (left_usec && left_usec <= HOLD_USEC_MAX && text_is_escaped(id) &&
	    (job = jobs_index(h->jobs, id, now_usec)) >= 0)
		impose(h, (struct order){ ORDER_HOLD, .job = job, .until_usec = until_usec });
}

void holds_inherit(struct holds *h)
{
	const struct ledger_file *ledger = h->ledger;

	take_up(h, "", ledger->holds[LEDGER_NODE_HOLD].until_usec);
	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		if (ledger->holds[i].job[0])
			take_up(h, ledger->holds[i].job, ledger->holds[i].until_usec);
}

static void list_hold(json_t *list, const char *job, uint64_t until_usec)
{
	uint64_t left_usec = usec_sub(until_usec, clock_now_usec());

	if (left_usec)
		json_array_append_new(list, json_pack("{s:s?, s:f}", "job", job, "seconds_left",
						      clock_seconds(left_usec)));
}

json_t *holds_list(const struct holds *h, bool privileged)
{
	const struct ledger_file *ledger = h->ledger;
	json_t *list = json_array();

	list_hold(list, NULL, ledger->holds[LEDGER_NODE_HOLD].until_usec);
	for (size_t i = 0; privileged && i < JOB_HOLDS_MAX; i++)
		list_hold(list, ledger->holds[i].job, ledger->holds[i].until_usec);
	return list;
}

static const char *scope(const char *id)
{
	return id[0] ? "job " : "the node";
}

bool holds_begin(struct holds *h, const char *id, uint64_t for_usec)
{
	uint64_t now_usec = clock_now_usec();
	int job = jobs_index(h->jobs, id, now_usec);
	uint64_t *stored = job < 0 ? NULL : stored_hold(h, job, true);
	char span[TIMESPAN_SIZE];

	if (!stored)
		return false;
	*stored = now_usec + for_usec;
	events_emit(h->jobs->events, EVENT_HOLD, now_usec,
		    json_pack("{s:s?}", "job", id[0] ? id : NULL), "Holding %s%s for %s", scope(id),
		    id, timespan_format(span, for_usec));
	impose(h, (struct order){ ORDER_HOLD, .job = job, .until_usec = *stored });
	return true;
}

bool holds_drill(struct holds *h, const char *id, portset ports, uint64_t for_usec)
{
	uint64_t now_usec = clock_now_usec();
	int job = jobs_index(h->jobs, id, now_usec);
	char names[PORT_LIST_SIZE], span[TIMESPAN_SIZE];

	if (job < 0)
		return false;
	port_table_names(h->jobs->ports, ports, names);
	events_emit(h->jobs->events, EVENT_DRILL, now_usec,
		    json_pack("{s:s?, s:s, s:b}", "job", id[0] ? id : NULL, "port", names, "drill",
			      true),
		    "Drill on %s for %s: %s%s will act as if it were down", names,
		    timespan_format(span, for_usec), scope(id), id);
	impose(h, (struct order){ ORDER_DRILL, .job = job, .ports = ports,
				  .until_usec = now_usec + for_usec });
	return true;
}

struct order_result holds_end(struct holds *h, unsigned job, bool *held)
{
	uint64_t *stored = stored_hold(h, job, false), now_usec = clock_now_usec();
	const char *id = h->jobs->table[job]->id;
	struct order_result result;

	*held = stored && *stored > now_usec;
	if (stored)
		*stored = 0;
	result = signaller_order(h->signaller, (struct order){ ORDER_RELEASE, .job = job });
	h->jobs->table[job]->pinned_usec = 0;
	if (*held || result.drills_ended)
		events_emit(h->jobs->events, EVENT_RELEASE, now_usec,
			    json_pack("{s:s?, s:b}", "job", id[0] ? id : NULL, "drill",
				      result.drills_ended != 0),
			    "Ended the %s on %s%s",
			    !*held                ? "drill"
			    : result.drills_ended ? "hold and the drill"
						  : "hold",
			    scope(id), id);
	return result;
}

struct order_result holds_resume_all(struct holds *h)
{
	h->ledger->holds[LEDGER_NODE_HOLD].until_usec = 0;
	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		h->ledger->holds[i].until_usec = 0;
	events_emit(h->jobs->events, EVENT_RELEASE, clock_now_usec(), NULL,
		    "resume-all: every hold and drill ends, and ranks are left alone until their "
		    "ports have been Active again");
	return signaller_order(h->signaller, (struct order){ .kind = ORDER_RESUME_ALL });
}
