#include "core/link.h"

#include "common/timespan.h"

/* hfi1 sends its error after waits that add up to 48 s at most. */
#define LATE_ERROR_USEC (60 * USEC_PER_SEC)
/* It may also never come, so nothing waits for it for longer than this. */
#define AWAITED_ERROR_USEC (5 * USEC_PER_SEC)
/* How long after the state was read the second event of a bounce may still arrive. */
#define PAIR_USEC (2 * USEC_PER_SEC)
/*
 * A port that was read this recently is taken to have stayed Active until it was found not to be.
 */
#define RECENT_USEC USEC_PER_SEC

bool link_error(struct link *l, uint64_t now_usec)
{
	bool owed = now_usec < l->owed_usec;

	l->owed_usec = 0;
	l->error_unread = true;
	if (owed || l->memory.state != PORT_ACTIVE)
		return owed && l->memory.state != PORT_ACTIVE;
	l->error_usec = now_usec;
	l->suspect = now_usec >= l->doubt_usec;
	l->memory.active_usec = now_usec;
	return false;
}

void link_active(struct link *l, uint64_t now_usec)
{
	if (l->error_usec && now_usec - l->error_usec < PAIR_USEC)
		l->pairs++;
	l->error_usec = 0;
	l->suspect = false;
}

uint64_t link_outage_usec(const struct link *l, uint64_t now_usec)
{
	const struct port_memory *m = &l->memory;
	bool over = m->state == PORT_ACTIVE && now_usec - m->changed_usec >= ACTIVE_SPELL_USEC;

	return m->outage_usec && !over ? m->outage_usec : now_usec;
}

uint64_t link_error_due_usec(const struct link *l)
{
	return l->owed_usec ? l->memory.changed_usec + AWAITED_ERROR_USEC : 0;
}

static void leave_active(struct link *l, uint64_t usec)
{
	l->memory.outage_usec = link_outage_usec(l, usec);
	l->memory.changed_usec = usec;
	/* Unwatched, it may have dropped long ago, before the birth of a rank that is here now. */
	if (l->error_unread || usec - l->memory.active_usec < RECENT_USEC)
		l->memory.active_usec = usec;
	l->owed_usec = l->error_unread ? 0 : usec + LATE_ERROR_USEC;
	l->error_usec = 0;
}

struct link_news link_read(struct link *l, enum port_state state, uint64_t now_usec)
{
	struct port_memory *m = &l->memory;
	struct link_news news = {
		.from = m->state,
		.to = state == PORT_UNKNOWN ? m->state : state,
		.usec = l->suspect ? l->error_usec : now_usec,
		.bounces = l->pairs,
	};

	if (news.from == PORT_ACTIVE && news.to != PORT_ACTIVE) {
		leave_active(l, news.usec);
	} else if (news.from != PORT_ACTIVE && news.to == PORT_ACTIVE) {
		if (m->active_usec)
			news.outage_length_usec = usec_sub(now_usec, m->changed_usec) ?: 1;
		m->changed_usec = now_usec;
	} else if (state == PORT_ACTIVE && l->error_unread && l->error_usec) {
		/* One stale error costs one brief stop. Its repeats must not make a loop. */
		news.stale_error = now_usec >= l->doubt_usec;
		l->doubt_usec = now_usec + LATE_ERROR_USEC;
	}

	if (news.from == PORT_UNKNOWN)
		m->changed_usec = now_usec;
	if (news.to == PORT_ACTIVE)
		m->active_usec = now_usec;
	if (news.from != news.to || news.bounces)
		m->lid = 0;
	m->state = news.to;
	l->suspect = l->error_unread = false;
	l->pairs = 0;
	return news;
}

bool link_read_lid(struct link *l, uint32_t lid)
{
	uint32_t before = l->memory.lid;

	if (l->memory.state != PORT_ACTIVE || lid == 0)
		return false;
	l->memory.lid = lid;
	if (before == 0 || before == lid)
		return false;
	l->error_usec = 0; /* an Active event still to come is of this same bounce */
	return true;
}
