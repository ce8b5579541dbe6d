#include "ranks/format-1.h"

#include <string.h>

#include "common/clock.h"
#include "common/util.h"

/*
 * It knew no libraries, so its stopped ranks are taken for PSM2's until they have been looked at.
 */
#define SAFE_USEC (60 * USEC_PER_SEC)
#define KEEP_USEC (15 * USEC_PER_MIN)

struct format_1 {
	char header[offsetof(struct ledger_file, claims)];
	uint64_t node_hold_until_usec;
	struct ledger_port ports[64];
	struct {
		uint64_t until_usec;
		char job[128];
	} holds[256];
	struct rank_1 {
		int32_t pid;
		uint32_t held;
		uint64_t start_ticks;
		struct cycle cycle;
		uint64_t woken_usec;
	} ranks[16384];
};

_Static_assert(sizeof(struct format_1) == FORMAT_1_SIZE, "a structure that it shares has changed");

static struct ledger_rank convert_rank(const struct rank_1 *old, portset down)
{
	struct ledger_rank rank = { old->pid,
				    old->held,
				    old->start_ticks,
				    { .cycle = old->cycle, .woken_usec = old->woken_usec } };

	if (old->held && old->cycle.phase != PHASE_CLEAR && !old->cycle.drill && down)
		rank.memory.keep = (struct keep){ usec_add(old->cycle.outage_usec, SAFE_USEC),
						  clock_now_usec() + KEEP_USEC, down };
	return rank;
}

int format_1_read(int fd, struct ledger_file *out)
{
	AUTO_FREE struct format_1 *old = calloc(1, sizeof(*old));
	portset down = 0;

	if (!old || pread(fd, old, sizeof(*old), 0) < 0)
		return negative_errno();
	memcpy(out, old->header, sizeof(old->header));
	out->format = LEDGER_FORMAT;

	for (size_t i = 0; i < ARRAY_SIZE(old->ports); i++) {
		const struct port_memory *memory = &old->ports[i].memory;

		out->ports[i] = old->ports[i];
		if (memory->active_usec && memory->state != PORT_ACTIVE)
			down |= PORTSET_OF(i);
	}
	out->holds[LEDGER_NODE_HOLD].until_usec = old->node_hold_until_usec;
	for (size_t i = 0; i < ARRAY_SIZE(old->holds); i++) {
		out->holds[i].until_usec = old->holds[i].until_usec;
		memcpy(out->holds[i].job, old->holds[i].job, sizeof(old->holds[i].job));
	}
	for (size_t i = 0; i < MIN(out->rank_end, ARRAY_SIZE(old->ranks)); i++)
		out->ranks[i] = convert_rank(&old->ranks[i], down);
	return 0;
}
