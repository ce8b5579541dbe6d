#include "cli/rescue.h"

#include <err.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "core/grip.h"
#include "ranks/ranks.h"

static enum grip_outcome rescue_slot(struct ranks *ranks, const struct hands *hands, unsigned slot)
{
	const struct ledger_rank *entry = &ranks->ledger->ranks[slot];
	struct grip grip = { entry->memory, .state = GRIP_STOPPED, .slot = slot };
	AUTO_CLOSE int handle = entry->held ? ranks_inherit(ranks, slot) : -ESRCH;
	enum grip_outcome outcome = OUTCOME_RESUME_REFUSED;

	if (handle == -ESRCH)
		return OUTCOME_NONE;
	if (handle >= 0)
		outcome = grip_resume(&grip, hands, clock_now_usec());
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

int rescue_ranks(json_t **reply)
{
	static struct ranks ranks;
	int resumed = 0, theirs = 0, stuck = 0;
	struct ledger ledger;
	int r = ledger_borrow(&ledger, LEDGER_PATH);
	bool damaged = false, hold_kept = false;

	if (r < 0 && r != -ENOENT)
		return r;
	if (r == 0) {
		struct hands hands = ranks_init(&ranks, ledger.file);

		for (unsigned slot = 0; slot < ledger.file->rank_end; slot++) {
			enum grip_outcome outcome = rescue_slot(&ranks, &hands, slot);

			if (outcome == OUTCOME_THEIRS)
				theirs++;
			else if (outcome == OUTCOME_RESUME_REFUSED)
				stuck++;
			else
				resumed += outcome != OUTCOME_NONE;
		}
		damaged = ledger.file->in_doubt;
		hold_kept = has_hold(ledger.file);
		ledger_close(&ledger);
	}
	*reply = json_pack("{s:i, s:i, s:i, s:b, s:b}", "resumed", resumed, "still_stopped", stuck,
			   "theirs", theirs, "damaged", damaged, "hold_kept", hold_kept);
	return 0;
}
