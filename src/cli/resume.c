#include "cli/resume.h"

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "signaller/keeper.h"

static bool has_hold(const struct ledger_file *file)
{
	for (size_t i = 0; i < LEDGER_HOLDS; i++)
		if (file->holds[i].until_usec > clock_now_usec())
			return true;
	return false;
}

int resume_from_ledger(bool hand_over, json_t **reply)
{
	struct ledger ledger;
	int r = ledger_borrow(&ledger, LEDGER_PATH);
	bool damaged = false, hold_kept = false;
	struct toll toll = { 0 };

	if (r < 0 && r != -ENOENT)
		return r;
	if (r == 0) {
		damaged = ledger.file->in_doubt;
		hold_kept = has_hold(ledger.file);
		toll = hand_over ? keeper_hand_over(&ledger) : rescue_ranks(ledger.file, false);
		if (!hand_over)
			ledger_let_go(&ledger);
		ledger_close(&ledger);
	}
	*reply = json_pack("{s:i, s:i, s:i, s:i, s:b, s:b}", "resumed", toll.resumed,
			   "still_stopped", toll.stuck, "theirs", toll.theirs, "kept", toll.kept,
			   "damaged", damaged, "hold_kept", hold_kept);
	return 0;
}
