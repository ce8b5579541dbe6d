#include "daemon/snapshot.h"

#include <string.h>

#include "daemon/daemon.h"
#include "daemon/notes.h"

static void copy(struct core *core, struct ranks *ranks, void *data, uint64_t now_usec)
{
	struct snapshot *s = data;

	s->usec = now_usec;
	s->present = core->present;
	s->drilled = core->drilled;
	memcpy(s->drills, core->drills, sizeof(s->drills));
	portset_foreach(slot, core->present)
		s->ports[slot] = core->links[slot].memory;

	for (const struct core_rank *r = core->ranks; r < core->ranks + core->rank_end; r++) {
		s->stopped += sigstop_is_held(&r->sigstop);
		s->counted[core_rank_cause(r)] += r->wanted && core_rank_counts_as_stopped(core, r);
	}
	s->rank_end = MIN(s->rank_end, core->rank_end);
	memcpy(s->ranks, core->ranks, s->rank_end * sizeof(*s->ranks));
}

struct snapshot *snapshot_take(struct daemon *d, portset read_first, bool with_ranks)
{
	unsigned rank_end = with_ranks ? d->roster.end : 0;
	struct snapshot *s = calloc(1, sizeof(*s) + rank_end * sizeof(*s->ranks));

	if (!s)
		return NULL;
	s->rank_end = rank_end;
	roster_flush(d);
	guard_call(d->guard, read_first, copy, s);
	notes_drain(d);
	return s;
}
