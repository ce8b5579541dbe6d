#include "daemon/roster.h"

#include "daemon/daemon.h"
#include "daemon/devices.h"
#include "daemon/publish.h"
#include "ranks/proc.h"

#define BATCH_MAX 256

struct change {
	enum {
		CHANGE_ADD,
		CHANGE_UPDATE,
		CHANGE_REMOVE,
		CHANGE_REFUSED
	} kind;
	unsigned slot;
	int handle;
	uint64_t start_ticks;
	struct core_place place;
};

static void apply_changes(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct roster *r = data;

	for (struct change *c = r->changes; c < r->changes + r->change_count; c++) {
		if (c->kind == CHANGE_ADD)
			ranks_enter(ranks, c->slot, c->place.pid, c->start_ticks, c->handle);
		if (c->kind != CHANGE_REMOVE)
			core_rank_place(core, c->slot, &c->place, now_usec);
		else if (core_rank_remove(core, c->slot, now_usec))
			ranks_erase(ranks, c->slot);
		else
			c->kind = CHANGE_REFUSED;
	}
}

static void free_slot(struct roster *r, unsigned slot)
{
	r->slots[slot].taken = false;
	r->first_free = MIN(r->first_free, slot);
	r->taken--;
	r->full &= r->taken > r->limit - r->limit / 8;
	while (r->end > 0 && !r->slots[r->end - 1].taken)
		r->end--;
}

void roster_flush(struct daemon *d)
{
	struct roster *r = &d->roster;
	portset before = r->ports;

	if (r->change_count == 0)
		return;
	r->ports = 0;
	for (unsigned port = 0; port < PORTS_MAX; port++)
		r->ports |= r->on_port[port] ? PORTSET_OF(port) : 0;
	if (r->ports != before)
		guard_use_ports(d->guard, r->ports);
	/* Nothing has been listening to a port that no rank used, so its state may be old. */
	guard_call(d->guard, r->ports & ~before, apply_changes, r);

	/* One that cannot be resumed keeps its slot and handle, and the guard goes on trying. */
	for (struct change *c = r->changes; c < r->changes + r->change_count; c++) {
		if (c->kind != CHANGE_REMOVE)
			continue;
		close(c->handle);
		free_slot(r, c->slot);
	}
	r->change_count = 0;

	if (r->ports != before)
		devices_update(d);
	/* A forked child may have outlived the last rank that we knew of. */
	if (before & ~r->ports)
		discover_sweep(d->discover, SWEEP_LAZY);
	publish_soon(d);
}

static int on_flush_timer(sd_event_source *source, uint64_t usec, void *data)
{
	roster_flush(data);
	return 0;
}

static void queue(struct daemon *d, const struct change *change)
{
	struct roster *r = &d->roster;

	r->changes[r->change_count++] = *change;
	if (r->change_count == BATCH_MAX)
		roster_flush(d);
	else if (r->change_count == 1)
		timer_within(r->flush_timer, 0);
}

static void count(struct daemon *d, struct roster_slot *s, bool in)
{
	int by = in - s->counted;

	s->counted = in;
	d->roster.ranks += by;
	d->jobs.table[s->job]->ranks += by;
	d->jobs.table[s->job]->used_usec = clock_now_usec();
	portset_foreach(port, s->ports)
		d->roster.on_port[port] += by;
}

static void take_slot(struct roster *r, unsigned slot)
{
	r->slots[slot] = (struct roster_slot){ .taken = true };
	r->end = MAX(r->end, slot + 1);
	r->taken++;
}

static int find_slot(struct daemon *d, const struct process *p)
{
	struct roster *r = &d->roster;

	if (r->taken >= r->limit)
		roster_flush(d);
	if (r->taken >= r->limit) {
		if (!r->full)
			log_error("The limit of %u ranks is reached, so PID %d (UID %u) and any "
				  "after it "
				  "will not be stopped; psm-quiesce ps lists them",
				  r->limit, p->pid, p->findings.uid);
		r->full = true;
		return -1;
	}
	while (r->slots[r->first_free].taken)
		r->first_free++;
	take_slot(r, r->first_free);
	return (int)r->first_free;
}

bool roster_on_rank(void *data, struct process *p)
{
	const struct findings *f = &p->findings;
	struct daemon *d = data;
	struct roster_slot *s;
	bool new = p->slot < 0;

	if (new && (p->slot = find_slot(d, p)) < 0)
		return false;
	s = &d->roster.slots[p->slot];
	count(d, s, false);
	s->job = MAX(jobs_index(d, f->job), 0);
	s->ports = f->ports;
	count(d, s, true);

	queue(d, &(struct change){ new ? CHANGE_ADD : CHANGE_UPDATE,
				   p->slot,
				   p->handle,
				   f->start_ticks,
				   { p->pid, proc_start_usec(f->start_ticks), s->ports, s->job,
				     f->traits, .rescue = d->ledger.file->in_doubt } });
	return true;
}

void roster_on_not_rank(void *data, struct process *p)
{
	struct daemon *d = data;

	count(d, &d->roster.slots[p->slot], false);
	queue(d, &(struct change){ CHANGE_REMOVE, p->slot, .handle = p->handle });
}

int roster_pin(void *data, unsigned slot)
{
	return guard_pin(((struct daemon *)data)->guard, slot);
}

void roster_on_pinned(void *data, unsigned slot, int handle)
{
	struct daemon *d = data;
	struct ledger_rank entry = d->ledger.file->ranks[slot];

	d->roster.slots[slot].put_off = false;
	if (handle == -ESRCH) {
		free_slot(&d->roster, slot);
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
	guard_adopt(d->guard, slot);
	/* Out of descriptors, the ranks that are still stopped come before remembering. */
	if (d->roster.taken > d->roster.limit ||
	    discover_adopt(d->discover, entry.pid, entry.start_ticks, handle, (int)slot) < 0) {
		queue(d, &(struct change){ CHANGE_REMOVE, slot, .handle = handle });
		roster_flush(d);
	}
}

unsigned roster_inherit(struct daemon *d)
{
	unsigned held = 0;

	for (unsigned slot = 0; slot < d->ledger.file->rank_end; slot++) {
		struct ledger_rank entry = d->ledger.file->ranks[slot];
		int handle;

		if (entry.pid <= 0)
			continue;
		take_slot(&d->roster, slot);
		if (proc_stat_may_block(entry.pid) &&
		    discover_adopt_later(d->discover, entry.pid, (int)slot)) {
			d->roster.slots[slot].put_off = true;
			held += entry.held != 0;
			continue;
		}
		handle = roster_pin(d, slot);
		held += handle >= 0 && entry.held;
		roster_on_pinned(d, slot, handle);
	}
	return held;
}

void roster_abandon(struct daemon *d)
{
	for (unsigned slot = 0; slot < d->roster.end; slot++)
		if (d->roster.slots[slot].put_off && d->ledger.file->ranks[slot].held)
			roster_on_pinned(d, slot, roster_pin(d, slot));
}

void roster_jobs_on(const struct daemon *d, unsigned port, uint64_t jobs[static JOBS_MAX / 64])
{
	for (const struct roster_slot *s = d->roster.slots; s < d->roster.slots + d->roster.end;
	     s++)
		if (s->counted && (s->ports & PORTSET_OF(port)))
			jobs[s->job / 64] |= UINT64_C(1) << s->job % 64;
}

int roster_init(struct daemon *d, unsigned limit)
{
	struct roster *r = &d->roster;

	r->limit = limit;
	r->slots = calloc(RANKS_MAX, sizeof(*r->slots));
	r->changes = calloc(BATCH_MAX, sizeof(*r->changes));
	if (!r->slots || !r->changes)
		return -ENOMEM;
	return timer_new(d->loop, &r->flush_timer, on_flush_timer, d);
}
