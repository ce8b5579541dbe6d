#include "core/library.h"

#include "common/util.h"

/* We know only to within a poll when the link dropped, and the libraries count whole seconds. */
#define MARGIN_USEC (10 * USEC_PER_SEC)
/* They look every 250 ms, at a status page that can trail sysfs. */
#define GLANCE_USEC (2 * USEC_PER_SEC)
/* Far longer than whoever prolongs a glance takes to do it again. */
#define PROLONGED_USEC (5 * USEC_PER_SEC)

static const struct nature {
	uint64_t interval_usec;
	uint64_t limit_usec; /* how long it bears a dead link */
	bool limit_is_a_default;
	bool must_see_down;
	bool bears_one_interval; /* a connection to it fails after that, even within one node */
} natures[LIBRARY_COUNT] = {
	[LIBRARY_NONE] = { 13 * USEC_PER_SEC, .limit_usec = USEC_NEVER },
	[LIBRARY_PSM1] = { 13 * USEC_PER_SEC, .limit_usec = USEC_NEVER },
	[LIBRARY_PSM2] = { 13 * USEC_PER_SEC, .limit_usec = 70 * USEC_PER_SEC },
	[LIBRARY_OPX] = { 13 * USEC_PER_SEC, .limit_usec = 70 * USEC_PER_SEC,
			  .limit_is_a_default = true, .must_see_down = true },
	[LIBRARY_PSM3] = { 8 * USEC_PER_SEC, .limit_usec = USEC_NEVER, .bears_one_interval = true },
};

/* libfabric gives a connection 5 s, and turns off the handler that makes PSM2's 70 s fatal. */
static const struct nature psm2_natures[] = {
	[PSM2_DIRECT] = { 13 * USEC_PER_SEC, .limit_usec = 70 * USEC_PER_SEC },
	[PSM2_DIRECT_OR_LIBFABRIC] = { 3 * USEC_PER_SEC, .limit_usec = 70 * USEC_PER_SEC,
				       .bears_one_interval = true },
	[PSM2_LIBFABRIC] = { 3 * USEC_PER_SEC, .limit_usec = USEC_NEVER,
			     .bears_one_interval = true },
};

static const struct nature *nature_of(const struct rank_traits *traits)
{
	return traits->psm2_route == PSM2_NO_SIGN ? &natures[traits->library]
						  : &psm2_natures[traits->psm2_route];
}

static uint64_t set_or(uint64_t span_usec, uint64_t auto_usec)
{
	return span_usec == USEC_AUTO ? auto_usec : span_usec;
}

static uint64_t safe_part(uint64_t limit_usec)
{
	if (limit_usec == USEC_NEVER)
		return USEC_NEVER;
	return MAX(usec_sub(limit_usec, MARGIN_USEC), MIN(GLANCE_USEC, limit_usec / 2));
}

/* A rank that must see the link down runs for as long as is safe, and then stays stopped. */
static void plan_one_stop(struct plan *p, const struct spans *s)
{
	uint64_t last_usec = p->safe_usec < s->release_after_usec ? p->safe_usec : USEC_NEVER;

	p->glances_first = s->stop_after_usec == USEC_AUTO;
	p->stop_after_usec = set_or(s->stop_after_usec, MIN(last_usec, p->hold_after_usec));
	p->hold_after_usec = set_or(s->hold_after_usec, p->stop_after_usec);
}

static void apply_policy(struct plan *p)
{
	switch (p->policy) {
	case POLICY_OFF:
		p->stop_after_usec = p->hold_after_usec = USEC_NEVER;
		break;
	case POLICY_CYCLE:
		p->hold_after_usec = USEC_NEVER;
		break;
	case POLICY_HOLD:
		p->hold_after_usec = 0;
		break;
	case POLICY_SITE:
	case POLICY_COUNT:
		break;
	}
}

struct plan library_plan(const struct timing *t, const struct rank_traits *traits, bool drill)
{
	const struct nature *n = nature_of(traits);
	const struct spans *s = &t->spans[traits->library];
	struct plan p = {
		.policy = t->allowed[traits->policy] ? traits->policy : POLICY_SITE,
		.stop_after_usec = set_or(s->stop_after_usec, 0),
		.release_after_usec = s->release_after_usec,
		.interval_usec = set_or(s->interval_usec, n->interval_usec),
		.limit_usec = drill ? USEC_NEVER : n->limit_usec,
		.must_see_down = n->must_see_down && !drill,
		.awaits_error =
			traits->psm2_route != PSM2_NO_SIGN && s->stop_after_usec == USEC_AUTO,
	};

	if (n->limit_is_a_default && traits->limit_usec && !drill)
		p.limit_usec = traits->limit_usec;
	p.safe_usec = safe_part(p.limit_usec);
	p.hold_after_usec = set_or(s->hold_after_usec, p.safe_usec);
	p.run_interval_usec = set_or(s->run_interval_usec, p.interval_usec);
	p.budget_usec = n->bears_one_interval && s->interval_usec == USEC_AUTO
				? p.interval_usec
				: 2 * p.interval_usec;
	if (p.must_see_down)
		plan_one_stop(&p, s);
	/* Its connections may be most of the way to their limit, so any stop could be too long. */
	if (traits->answers_late && p.policy == POLICY_SITE && s->stop_after_usec == USEC_AUTO &&
	    s->interval_usec == USEC_AUTO && s->hold_after_usec == USEC_AUTO)
		p.stop_after_usec = USEC_NEVER;
	apply_policy(&p);
	p.hold_after_usec = MAX(p.hold_after_usec, p.stop_after_usec);
	return p;
}

static void clock_goes_on(struct library_clock *k, const struct plan *p,
			  const struct clock_input *in, uint64_t now_usec)
{
	uint64_t room_usec = p->safe_usec, end_usec;

	/*
	 * If it has run at Active at all it may have seen that, and then the margin is well spent.
	 */
	if (k->up_usec && in->running_usec != USEC_NEVER)
		room_usec = MAX(room_usec, usec_sub(p->limit_usec, GLANCE_USEC));
	/* Found running when it may be past its limit, it may as well not have looked yet. */
	if (!k->start_usec && in->running_usec != USEC_NEVER &&
	    now_usec >= usec_add(in->down_usec, room_usec))
		room_usec = USEC_NEVER;
	if (!k->start_usec)
		k->start_usec = in->down_usec;
	if (k->up_usec)
		k->glance_usec = 0;
	end_usec = MIN(now_usec + GLANCE_USEC, usec_add(k->start_usec, room_usec));
	if (p->must_see_down && (!k->glance_usec || in->late_error))
		k->glance_usec = MAX(k->glance_usec, end_usec);
	k->up_usec = 0;
}

void library_clock_step(struct library_clock *k, const struct plan *p, const struct clock_input *in,
			uint64_t now_usec)
{
	uint64_t ran_usec = usec_sub(in->down_usec ?: now_usec, MAX(k->up_usec, in->running_usec));

	if (k->up_usec && ran_usec >= ACTIVE_SPELL_USEC)
		*k = (struct library_clock){ 0 };

	if (in->down_usec) {
		clock_goes_on(k, p, in, now_usec);
	} else if (k->start_usec && !k->up_usec) {
		k->up_usec = now_usec;
		/*
		 * Stopped in mid-glance now, it would leave us unsure whether it had seen Active.
		 */
		k->glance_usec = now_usec < k->glance_usec ? now_usec + ACTIVE_SPELL_USEC : 0;
	}
}

void library_clock_prolong_glance(struct library_clock *k, uint64_t now_usec)
{
	if (now_usec < k->glance_usec && !k->up_usec)
		k->glance_usec = now_usec + PROLONGED_USEC;
}

void library_clock_repair(struct library_clock *k, uint64_t now_usec)
{
	if (k->start_usec > now_usec || k->up_usec > now_usec ||
	    k->glance_usec > now_usec + PROLONGED_USEC)
		*k = (struct library_clock){ 0 };
}
