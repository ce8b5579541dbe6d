#include "signaller/rescue.h"

#include <err.h>
#include <string.h>

#include "common/clock.h"
#include "common/paths.h"
#include "common/util.h"
#include "ranks/proc.h"
#include "ranks/ranks.h"

struct rescue {
	struct ranks ranks;
	struct rank_ops ops;
	bool but_the_kept;
	struct toll toll;
};

void toll_count(struct toll *toll, enum sigstop_outcome outcome)
{
	if (outcome == OUTCOME_THEIRS)
		toll->theirs++;
	else if (outcome == OUTCOME_RESUME_REFUSED)
		toll->stuck++;
	else
		toll->resumed += outcome != OUTCOME_NONE;
}

static void rescue_slot(struct rescue *r, unsigned slot)
{
	const struct ledger_rank *entry = &r->ranks.ledger->ranks[slot];
	struct sigstop sigstop = { entry->memory, .state = SIGSTOP_STOPPED, .slot = slot,
				   .looked = true };
	AUTO_CLOSE int handle = ranks_inherit(&r->ranks, slot);
	enum sigstop_outcome outcome = OUTCOME_RESUME_REFUSED;

	if (handle == -ESRCH)
		return;
	if (r->but_the_kept && sigstop_is_kept(&sigstop, clock_now_usec())) {
		r->toll.kept++;
		return;
	}
	if (handle >= 0)
		outcome = sigstop_resume(&sigstop, &r->ops, clock_now_usec());
	if (outcome == OUTCOME_RESUME_REFUSED)
		warnx("cannot resume PID %d: %s", entry->pid,
		      strerror(handle < 0 ? -handle : EPERM));
	toll_count(&r->toll, outcome);
}

/* A rank in an exec from dead storage can keep us waiting, so any that might be goes last. */
struct toll rescue_ranks(struct ledger_file *file, bool but_the_kept)
{
	struct rescue r = { .but_the_kept = but_the_kept };
	bool later[RANKS_MAX] = { 0 };

	r.ops = ranks_init(&r.ranks, file, 0);
	for (unsigned slot = 0; slot < file->rank_end; slot++) {
		if (!file->ranks[slot].held)
			continue;
		later[slot] = proc_stat_may_block(file->ranks[slot].pid);
		if (!later[slot])
			rescue_slot(&r, slot);
	}
	for (unsigned slot = 0; slot < file->rank_end; slot++)
		if (later[slot])
			rescue_slot(&r, slot);
	return r.toll;
}

bool rescue_follows_a_crash(void)
{
	return access(CONTROL_SOCKET_PATH, F_OK) == 0;
}
