#include "core/cycle.h"

#include "common/timespan.h"
#include "common/util.h"

static void enter(struct cycle *c, enum phase phase, uint64_t now_usec)
{
	if (phase == c->phase)
		return;
	if (c->phase == PHASE_STOP) {
		c->spent_usec = usec_add(c->spent_usec, now_usec - c->since_usec);
		c->since_usec = 0;
	}
	if (phase == PHASE_STOP)
		c->since_usec = c->renewed_usec = now_usec;
	if (phase == PHASE_CLEAR)
		c->clear_usec = now_usec;
	c->phase = phase;
}

/* How much longer it may be stopped before it has a full run period: promise 4. */
static uint64_t allowance(const struct cycle *c, const struct timing *t)
{
	return usec_sub(2 * t->interval_usec, c->spent_usec);
}

static uint64_t stop_end(const struct cycle *c, const struct timing *t)
{
	return MIN(c->renewed_usec + t->interval_usec, c->since_usec + allowance(c, t));
}

static uint64_t run_end(const struct cycle *c, const struct timing *t)
{
	return c->since_usec + t->run_interval_usec;
}

static bool outage_is_over(const struct cycle *c, const struct timing *t, uint64_t now_usec)
{
	return c->phase == PHASE_CLEAR &&
	       (!c->outage_usec || now_usec - c->clear_usec >= t->run_interval_usec);
}

static void date_outage(struct cycle *c, const struct timing *t, const struct cycle_input *in,
			uint64_t now_usec)
{
	if (c->outage_usec && !outage_is_over(c, t, now_usec) && c->drill == in->drill)
		return;
	/* A real outage inherits neither a drill's age nor its release. */
	if (c->phase == PHASE_RELEASED)
		enter(c, PHASE_CLEAR, now_usec);
	c->outage_usec = in->outage_usec;
	c->drill = in->drill;
}

static void alternate(struct cycle *c, const struct timing *t, bool trained, uint64_t now_usec)
{
	bool fresh = trained && !c->fresh_used;

	if (c->phase == PHASE_STOP) {
		if (fresh) {
			c->fresh_used = true;
			c->renewed_usec = now_usec;
		}
		if (now_usec >= stop_end(c, t))
			enter(c, PHASE_RUN, now_usec);
	} else if (c->phase == PHASE_CLEAR || now_usec >= run_end(c, t)) {
		enter(c, allowance(c, t) ? PHASE_STOP : PHASE_RUN, now_usec);
	} else if (fresh && allowance(c, t)) {
		c->fresh_used = true;
		enter(c, PHASE_STOP, now_usec);
	}
}

static uint64_t step_affected(struct cycle *c, const struct timing *t, const struct cycle_input *in,
			      uint64_t now_usec)
{
	uint64_t hold_usec, release_usec;

	date_outage(c, t, in, now_usec);
	hold_usec = usec_add(c->outage_usec, t->hold_after_usec);
	release_usec = usec_add(c->outage_usec, t->release_after_usec);

	if (c->phase == PHASE_RELEASED || now_usec >= release_usec) {
		enter(c, PHASE_RELEASED, now_usec);
		return USEC_NEVER;
	}
	if (now_usec >= hold_usec) {
		enter(c, PHASE_STOP, now_usec);
		return release_usec;
	}
	alternate(c, t, in->trained, now_usec);
	if (c->phase == PHASE_RUN)
		return MIN(run_end(c, t), MIN(hold_usec, release_usec));
	return stop_end(c, t) >= hold_usec ? release_usec : MIN(stop_end(c, t), release_usec);
}

uint64_t cycle_step(struct cycle *c, const struct timing *t, const struct cycle_input *in,
		    uint64_t now_usec)
{
	uint64_t wake_usec = USEC_NEVER;

	if (!c->since_usec)
		c->since_usec = now_usec;
	if (c->phase != PHASE_STOP && now_usec >= run_end(c, t)) {
		c->spent_usec = 0;
		c->fresh_used = false;
	}

	if (in->affected)
		wake_usec = step_affected(c, t, in, now_usec);
	else
		enter(c, PHASE_CLEAR, now_usec);
	return c->since_usec ? wake_usec : now_usec;
}

bool cycle_is_at_rest(const struct cycle *c, const struct timing *t, uint64_t now_usec)
{
	return c->spent_usec == 0 && outage_is_over(c, t, now_usec);
}

void cycle_release(struct cycle *c, uint64_t now_usec)
{
	if (c->phase != PHASE_CLEAR)
		enter(c, PHASE_RELEASED, now_usec);
}

void cycle_repair(struct cycle *c, uint64_t now_usec)
{
	if (c->phase > PHASE_RELEASED || c->outage_usec > now_usec || c->clear_usec > now_usec ||
	    c->since_usec > now_usec || c->renewed_usec > now_usec)
		*c = (struct cycle){ 0 };
}
