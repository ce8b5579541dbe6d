#include "signaller/rescue.h"

#include <err.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "core/sigstop.h"
#include "ranks/proc.h"
#include "ranks/ranks.h"

static enum sigstop_outcome rescue_slot(struct ranks *ranks, const struct rank_ops *ops,
					unsigned slot)
{
	const struct ledger_rank *entry = &ranks->ledger->ranks[slot];
	struct sigstop sigstop = { entry->memory, .state = SIGSTOP_STOPPED, .slot = slot };
	AUTO_CLOSE int handle = entry->held ? ranks_inherit(ranks, slot) : -ESRCH;
	enum sigstop_outcome outcome = OUTCOME_RESUME_REFUSED;

	if (handle == -ESRCH)
		return OUTCOME_NONE;
	if (handle >= 0)
		outcome = sigstop_resume(&sigstop, ops, clock_now_usec());
	if (outcome == OUTCOME_RESUME_REFUSED)
		warnx("cannot resume PID %d: %s", entry->pid,
		      strerror(handle < 0 ? -handle : EPERM));
	return outcome;
}

static bool has_hold(const struct ledger_file *file)
{
	uint64_t until_usec = file->node_hold_until_usec;

	for (size_t i = 0; i < JOB_HOLDS_MAX; i++)
		until_usec = MAX(until_usec, file->holds[i].until_usec);
	return until_usec > clock_now_usec();
}

struct toll {
	int resumed, theirs, stuck;
};

static void count(struct toll *t, enum sigstop_outcome outcome)
{
	if (outcome == OUTCOME_THEIRS)
		t->theirs++;
	else if (outcome == OUTCOME_RESUME_REFUSED)
		t->stuck++;
	else
		t->resumed += outcome != OUTCOME_NONE;
}

/* A rank in an exec from dead storage can keep us waiting, so any that might be goes last. */
static struct toll rescue_slots(struct ledger_file *file)
{
	static unsigned later[RANKS_MAX];
	static struct ranks ranks;
	struct rank_ops ops = ranks_init(&ranks, file, 0);
	struct toll toll = { 0 };
	unsigned later_count = 0;

	for (unsigned slot = 0; slot < file->rank_end; slot++) {
		if (file->ranks[slot].held && proc_stat_may_block(file->ranks[slot].pid))
			later[later_count++] = slot;
		else
			count(&toll, rescue_slot(&ranks, &ops, slot));
	}
	for (unsigned i = 0; i < later_count; i++)
		count(&toll, rescue_slot(&ranks, &ops, later[i]));
	return toll;
}

int rescue_ranks(json_t **reply)
{
	struct ledger ledger;
	int r = ledger_borrow(&ledger, LEDGER_PATH);
	bool damaged = false, hold_kept = false;
	struct toll toll = { 0 };

	if (r < 0 && r != -ENOENT)
		return r;
	if (r == 0) {
		toll = rescue_slots(ledger.file);
		damaged = ledger.file->in_doubt;
		hold_kept = has_hold(ledger.file);
		ledger_close(&ledger);
	}
	*reply = json_pack("{s:i, s:i, s:i, s:b, s:b}", "resumed", toll.resumed, "still_stopped",
			   toll.stuck, "theirs", toll.theirs, "damaged", damaged, "hold_kept",
			   hold_kept);
	return 0;
}
