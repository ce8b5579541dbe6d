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
static uint64_t allowance(const struct cycle *c, const struct plan *p)
{
	return usec_sub(p->budget_usec, c->spent_usec);
}

static uint64_t stop_end(const struct cycle *c, const struct plan *p)
{
	return MIN(c->renewed_usec + p->interval_usec, c->since_usec + allowance(c, p));
}

static uint64_t run_end(const struct cycle *c, const struct plan *p)
{
	return c->since_usec + p->run_interval_usec;
}

static bool outage_is_over(const struct cycle *c, uint64_t now_usec)
{
	return c->phase == PHASE_CLEAR &&
	       (!c->outage_usec || now_usec - c->clear_usec >= ACTIVE_SPELL_USEC);
}

static void date_outage(struct cycle *c, const struct cycle_input *in, uint64_t now_usec)
{
	if (c->outage_usec && !outage_is_over(c, now_usec) && c->drill == in->drill)
		return;
	/* A real outage inherits neither a drill's age nor its release. */
	if (c->phase == PHASE_RELEASED)
		enter(c, PHASE_CLEAR, now_usec);
	c->outage_usec = in->outage_usec;
	c->drill = in->drill;
}

static void alternate(struct cycle *c, const struct plan *p, bool trained, uint64_t now_usec)
{
	bool fresh = trained && !c->fresh_used;

	if (c->phase == PHASE_STOP) {
		if (fresh) {
			c->fresh_used = true;
			c->renewed_usec = now_usec;
		}
		if (now_usec >= stop_end(c, p))
			enter(c, PHASE_RUN, now_usec);
	} else if (c->phase != PHASE_RUN || now_usec >= run_end(c, p)) {
		enter(c, allowance(c, p) ? PHASE_STOP : PHASE_RUN, now_usec);
	} else if (fresh && allowance(c, p)) {
		c->fresh_used = true;
		enter(c, PHASE_STOP, now_usec);
	}
}

uint64_t cycle_release_usec(const struct cycle *c, const struct plan *p)
{
	return c->phase == PHASE_RELEASED ? 0 : usec_add(c->outage_usec, p->release_after_usec);
}

static void step_affected(struct cycle *c, const struct plan *p, const struct cycle_input *in,
			  uint64_t now_usec)
{
	date_outage(c, in, now_usec);
	if (now_usec >= cycle_release_usec(c, p))
		enter(c, PHASE_RELEASED, now_usec);
	else if (now_usec < in->stop_usec)
		enter(c, PHASE_WAIT, now_usec);
	else if (now_usec >= in->hold_usec)
		enter(c, PHASE_STOP, now_usec);
	else
		alternate(c, p, in->trained, now_usec);
}

struct next cycle_next(const struct cycle *c, const struct plan *p, const struct cycle_input *in,
		       uint64_t now_usec)
{
	uint64_t release_usec = cycle_release_usec(c, p);
	struct next next = { ACTION_NONE, USEC_NEVER };

	if (c->phase == PHASE_WAIT && in->stop_usec < release_usec)
		return (struct next){ ACTION_STOP, in->stop_usec };
	if (c->phase != PHASE_RUN && c->phase != PHASE_STOP)
		return next;

	if (c->phase == PHASE_RUN)
		next = (struct next){ ACTION_STOP,
				      MIN((c->since_usec ?: now_usec) + p->run_interval_usec,
					  in->hold_usec) };
	else if (MAX(stop_end(c, p), now_usec) < in->hold_usec)
		next = (struct next){ ACTION_RESUME, stop_end(c, p) };
	if (release_usec <= next.usec && release_usec != USEC_NEVER)
		return (struct next){ ACTION_RELEASE, release_usec };
	return next;
}

uint64_t cycle_step(struct cycle *c, const struct plan *p, const struct cycle_input *in,
		    uint64_t now_usec)
{
	if (!c->since_usec)
		c->since_usec = now_usec;
	if (c->phase != PHASE_STOP && now_usec >= run_end(c, p)) {
		c->spent_usec = 0;
		c->fresh_used = false;
	}

	if (in->affected)
		step_affected(c, p, in, now_usec);
	else
		enter(c, PHASE_CLEAR, now_usec);

	if (!c->since_usec)
		return now_usec;
	if (c->phase == PHASE_WAIT)
		return MIN(in->stop_usec, cycle_release_usec(c, p));
	return cycle_next(c, p, in, now_usec).usec;
}

bool cycle_is_at_rest(const struct cycle *c, uint64_t now_usec)
{
	return c->spent_usec == 0 && outage_is_over(c, now_usec);
}

void cycle_release(struct cycle *c, uint64_t now_usec)
{
	if (c->phase != PHASE_CLEAR)
		enter(c, PHASE_RELEASED, now_usec);
}

void cycle_repair(struct cycle *c, uint64_t now_usec)
{
	if (c->phase > PHASE_WAIT || c->outage_usec > now_usec || c->clear_usec > now_usec ||
	    c->since_usec > now_usec || c->renewed_usec > now_usec)
		*c = (struct cycle){ 0 };
}
