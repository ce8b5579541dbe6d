#include "daemon/rank-table.h"

#include "ranks/proc.h"
#include "runtime/log.h"
#include "runtime/timer.h"

#define BATCH_MAX 256

/* The user's entry, which is made if need be. */
static struct user_places *places_of(struct rank_table *t, uid_t uid)
{
	struct user_places *unused = NULL;

	for (struct user_places *u = t->users; u < t->users + t->user_count; u++) {
		if (u->uid == uid)
			return u;
		if (u->count == 0)
			unused = u;
	}
	unused = unused ?: &t->users[t->user_count++];
	unused->uid = uid;
	return unused;
}

/* Counts the slot toward this process's user, or with NULL toward nobody. */
static void count_place(struct rank_table *t, struct rank_slot *slot, const struct process *p)
{
	if (slot->pid)
		places_of(t, slot->uid)->count--;
	slot->pid = p ? p->pid : 0;
	if (p)
		places_of(t, slot->uid = p->findings.uid)->count++;
}

bool rank_table_is_kept(const struct rank_table *t, unsigned slot)
{
	const struct ledger_rank *entry = &t->ledger->ranks[slot];

	return entry->held && keep_applies(&entry->memory.keep, clock_now_usec());
}

/* In a full table, whoever has the most places gives the last to a user who has fewer. */
static void take_from_greediest(struct rank_table *t, uid_t uid)
{
	const struct user_places *own = places_of(t, uid), *most = own;

	for (const struct user_places *u = t->users; u < t->users + t->user_count; u++)
		if (u->count > most->count)
			most = u;
	for (unsigned slot = t->end; most->count > own->count + 1 && slot-- > 0;)
		if (t->slots[slot].pid && t->slots[slot].uid == most->uid &&
		    !rank_table_is_kept(t, slot)) {
			discover_refuse(t->discover, t->slots[slot].pid);
			return;
		}
}

static void free_slot(struct rank_table *t, unsigned slot)
{
	t->slots[slot].taken = false;
	t->first_free = MIN(t->first_free, slot);
	t->taken--;
	t->full &= t->taken > t->limit - t->limit / 8;
	while (t->end > 0 && !t->slots[t->end - 1].taken)
		t->end--;
}

void rank_table_flush(struct rank_table *t)
{
	struct order order = { ORDER_CHANGE_RANKS,
			       .ranks = { t->changes, t->change_count, t->jobs->ranks } };
	portset used;

	if (t->change_count == 0)
		return;
	used = signaller_order(t->signaller, order).used;
	/* One that cannot be resumed keeps its slot and handle, as the signaller keeps trying. */
	for (struct rank_change *c = t->changes; c < t->changes + t->change_count; c++) {
		if (c->kind != RANK_REMOVE)
			continue;
		close(c->handle);
		free_slot(t, c->slot);
	}
	t->change_count = 0;
	t->changed(t->data, used);
}

struct snapshot *rank_table_snapshot(struct rank_table *t, portset read_first, bool with_ranks)
{
	unsigned rank_end = with_ranks ? t->end : 0;
	struct snapshot *s = calloc(1, sizeof(*s) + rank_end * sizeof(*s->ranks));

	if (!s)
		return NULL;
	s->rank_end = rank_end;
	rank_table_flush(t);
	signaller_order(t->signaller, (struct order){ ORDER_SNAPSHOT, read_first, .snapshot = s });
	return s;
}

static int on_flush_timer(sd_event_source *source, uint64_t usec, void *data)
{
	rank_table_flush(data);
	return 0;
}

static void queue(struct rank_table *t, const struct rank_change *change)
{
	t->changes[t->change_count++] = *change;
	if (t->change_count == BATCH_MAX)
		rank_table_flush(t);
	else if (t->change_count == 1)
		timer_within(t->flush_timer, 0);
}

static void take_slot(struct rank_table *t, unsigned slot)
{
	t->slots[slot].taken = true;
	t->end = MAX(t->end, slot + 1);
	t->taken++;
}

static int find_slot(struct rank_table *t, const struct process *p)
{
	if (t->taken >= t->limit)
		rank_table_flush(t);
	if (t->taken >= t->limit) {
		if (!t->full)
			log_error(
				"The limit of %u ranks is reached, so some ranks of the users who "
				"have the most will not be stopped; psm-quiesce ps lists them",
				t->limit);
		t->full = true;
		take_from_greediest(t, p->findings.uid);
		rank_table_flush(t);
	}
	if (t->taken >= t->limit)
		return -1;
	while (t->slots[t->first_free].taken)
		t->first_free++;
	take_slot(t, t->first_free);
	return (int)t->first_free;
}

bool rank_table_add(struct rank_table *t, struct process *p)
{
	const struct findings *f = &p->findings;
	const struct job_facts facts = { f->uid, f->traits.library, f->job_nodes,
					 .start_usec = proc_start_usec(f->start_ticks) };
	struct rank_change change = {
		.kind = p->slot < 0 ? RANK_ADD : RANK_UPDATE,
		.handle = p->handle,
		.start_ticks = f->start_ticks,
		.place = { p->pid, facts.start_usec, f->ports, .traits = f->traits,
			   .rescue = t->ledger->in_doubt },
	};

	if (p->slot < 0 && (p->slot = find_slot(t, p)) < 0)
		return false;
	change.slot = p->slot;
	count_place(t, &t->slots[p->slot], p);
	change.place.job =
		jobs_take_rank(t->jobs, f->job, &facts, change.kind == RANK_ADD, clock_now_usec());
	queue(t, &change);
	return true;
}

void rank_table_remove(struct rank_table *t, const struct process *p)
{
	/* A job counts as in use for a while yet, as transitions of its last rank may follow. */
	int job = jobs_index(t->jobs, p->findings.job, clock_now_usec());

	t->jobs->table[MAX(job, 0)]->facts.left_alive = verdict_is_exempt(p->findings.verdict) ||
							verdict_is_unprotected(p->findings.verdict);
	count_place(t, &t->slots[p->slot], NULL);
	queue(t, &(struct rank_change){ RANK_REMOVE, p->slot, .handle = p->handle });
}

void rank_table_adopt(struct rank_table *t, unsigned slot, int handle)
{
	struct ledger_rank entry = t->ledger->ranks[slot];

	if (handle == -ESRCH) {
		free_slot(t, slot);
		return;
	}
	/* Its entry must not be overwritten, so it keeps its slot. */
	if (handle < 0) {
		if (entry.held)
			log_errno(handle,
				  "Cannot take PID %d from the ledger, and it may still be stopped",
				  entry.pid);
		return;
	}
	signaller_order(t->signaller, (struct order){ ORDER_ADOPT, .slot = slot });
	/* Out of descriptors, the ranks that are still stopped come before remembering. */
	if (t->taken > t->limit ||
	    discover_adopt(t->discover, entry.pid, entry.start_ticks, handle, (int)slot) < 0) {
		queue(t, &(struct rank_change){ RANK_REMOVE, slot, .handle = handle });
		rank_table_flush(t);
	}
}

unsigned rank_table_inherit(struct rank_table *t)
{
	unsigned held = 0;

	for (unsigned slot = 0; slot < t->ledger->rank_end; slot++) {
		struct ledger_rank entry = t->ledger->ranks[slot];
		int handle;

		if (entry.pid <= 0)
			continue;
		take_slot(t, slot);
		if (proc_stat_may_block(entry.pid) &&
		    discover_adopt_later(t->discover, entry.pid, (int)slot)) {
			held += entry.held != 0;
			continue;
		}
		handle = signaller_pin(t->signaller, slot);
		held += handle >= 0 && entry.held;
		rank_table_adopt(t, slot, handle);
	}
	return held;
}

int rank_table_init(struct rank_table *t, sd_event *loop)
{
	t->slots = calloc(RANKS_MAX, sizeof(*t->slots));
	t->changes = calloc(BATCH_MAX, sizeof(*t->changes));
	t->users = calloc(RANKS_MAX + 1, sizeof(*t->users));
	if (!t->slots || !t->users || !t->changes)
		return -ENOMEM;
	return timer_new(loop, &t->flush_timer, on_flush_timer, t);
}
