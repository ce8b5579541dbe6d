/* Judges each signal as it is sent, and the ledger as it is written. */
#include "sim/sim.h"

void signals_look(struct process *p)
{
	p->look.begun = true;
	p->look.stop_raced = false;
}

void signals_note_theirs(struct process *p, int signal)
{
	p->disturbed_usec = sim.now_usec;
	if (signal != SIGUSR1)
		p->meddled_usec = sim.now_usec;
	if (signal == SIGCONT) {
		if (p->ours && is_held(p))
			p->resumed_usec = sim.now_usec;
		p->unseen_usec = 0;
		p->look.cont_raced |= p->look.begun;
		p->ours = p->suspended = p->tstp_owed = false;
		if (p->excuse != RACE_CRASH)
			p->excuse = RACE_NONE;
	} else if (signal == SIGSTOP || signal == SIGTSTP) {
		totals.suspensions++;
		p->suspended = true;
		p->look.stop_raced |= p->look.begun;
		if (p->resumed_usec)
			p->excuse = RACE_UNSEEN;
		else if (signal == SIGSTOP && (p->task.stop_senders & BY_US) && !p->task.stopped_by)
			p->excuse = RACE_MERGED;
	}
}

/* It replaces whoever's SIGSTOP is pending, which had merged with ours or undone it. */
void signals_note_redirect(struct process *p)
{
	if (!is_held(p))
		broken(1, p, "was stopped before it was in the ledger");
	if (p->task.stop_senders & BY_THEM)
		p->excuse = p->excuse ?: RACE_MERGED;
	p->ours = true;
}

static void check_stop(struct process *p)
{
	totals.stops++;
	if (!is_held(p))
		broken(1, p, "was stopped before it was in the ledger");
	if (!p->placed)
		broken(2, p, "was stopped, and is not known to be a rank");
	if (p->ours && !is_theirs(p) && !kernel_is_doomed(&p->task))
		broken(3, p, "was sent SIGSTOP while we held it");
	/* A library's limit may cut it short, unless it was told to end. */
	if (p->grace_usec && (p->ending || libraries_limit_usec(p) == USEC_NEVER) &&
	    sim.now_usec + 1000 < p->grace_usec + sim.timing.wake_grace_usec)
		broken(3, p, "was stopped in its wake_grace");
	bounds_check_stop(p);

	if ((p->task.stop_senders & BY_THEM) && !p->task.stopped_by)
		p->excuse = RACE_MERGED;
	p->ours = true;
	p->resumed_usec = 0;
}

static enum race excuse_for_waking(const struct process *p, bool only_pending_tstp)
{
	if (!p->look.begun)
		return RACE_NONE;
	if (p->look.stop_raced || (p->look.cont_raced && p->excuse == RACE_UNSEEN))
		return RACE_CONT;
	if (p->excuse && !only_pending_tstp)
		return p->excuse;
	if (sim.ledger.in_doubt && !only_pending_tstp)
		return RACE_CRASH;
	return p->look.hidden ? RACE_HIDDEN : RACE_NONE;
}

static void check_cont(struct process *p)
{
	const struct task *t = &p->task;
	bool tstp = kernel_is_pending(t, SIGTSTP),
	     tstp_seen = p->look.pending & PROC_SIGNAL_BIT(SIGTSTP);
	bool stop = (t->stop_senders | t->stopped_by) & (tstp_seen ? BY_THEM : BY_THEM | BY_TSTP);
	bool plain = !p->look.hidden && !p->look.cont_raced && !p->look.stop_raced;

	if (!is_held(p) && !sim.ledger.in_doubt)
		broken(2, p, "was sent SIGCONT, though we did not hold it");
	if (p->woken_by_crash || p->resumed_usec || kernel_is_pending(t, SIGTERM))
		p->meddled_usec = sim.now_usec;
	p->woken_by_crash = false;
	libraries_check_cont(p);
	if (stop || (tstp && !tstp_seen)) {
		enum race race = excuse_for_waking(p, !stop);

		if (!race)
			broken(3, p, "was woken from someone else's stop");
		totals.races[race]++;
	}
	p->tstp_owed = tstp_seen && (tstp || t->stopped_by == BY_TSTP);

	p->ending = false;
	if (plain && p->resumed_usec && !p->suspended && kernel_read_threads(t) != THREADS_WAITING)
		p->grace_usec = p->resumed_usec;
	if (plain && (p->look.pending & t->pending & PROC_SIGNAL_BIT(SIGTERM))) {
		p->grace_usec = sim.now_usec;
		p->ending = true;
	}
	if (p->resumed_usec || p->look.pending & ~PROC_SIGNAL_BIT(SIGSTOP) || !plain || p->excuse)
		p->disturbed_usec = sim.now_usec;
	p->ours = false;
	p->resumed_usec = 0;
	p->excuse = RACE_NONE;
}

static void check_tstp(struct process *p)
{
	p->tstp_owed = false;
	if (!(p->look.pending & PROC_SIGNAL_BIT(SIGTSTP)))
		broken(3, p, "was sent a SIGTSTP that nobody had asked for");
	if (p->suspended)
		return;
	if (!p->look.cont_raced)
		broken(1, p, "was sent SIGTSTP after its suspension had ended");
	totals.races[RACE_RESENT]++;
	p->suspended = true; /* its owner must resume it once more */
}

void signals_check_ours(struct process *p, int signal)
{
	if (signal == SIGSTOP)
		check_stop(p);
	else if (kernel_is_doomed(&p->task))
		p->ours = false;
	else if (signal == SIGCONT)
		check_cont(p);
	else if (signal == SIGTSTP)
		check_tstp(p);
	else
		broken(2, p, "was sent a signal that we have no business sending");
}

void signals_check_ledger(struct process *p)
{
	if (is_held(p) || sim.ledger.in_doubt)
		return;
	if (p->ours && !is_theirs(p) && !kernel_is_doomed(&p->task))
		broken(1, p, "is stopped by us, and not in the ledger");
	p->resumed_usec = 0;
	if (p->excuse != RACE_MERGED)
		p->excuse = RACE_NONE;
}

void signals_end_turn(bool crashed)
{
	foreach_process(p) {
		if (p->tstp_owed && !crashed && !p->task.refuses && !kernel_is_doomed(&p->task))
			broken(3, p, "lost a pending SIGTSTP");
		totals.races[RACE_CRASH] += p->tstp_owed && crashed;
		/* The ledger claims a stop that is not there, so the next one passes for ours. */
		if (crashed && is_held(p) && (!p->ours || (is_theirs(p) && p->look.begun)))
			p->excuse = p->excuse ?: RACE_CRASH;
		/* And a rank that runs though the ledger holds it passes for woken by someone. */
		if (crashed && is_held(p) && !p->ours)
			p->woken_by_crash = true;
		/*
		 * A wake_grace is recorded just before its SIGCONT, and outlasts a crash between.
		 */
		if (crashed && (p->look.pending & PROC_SIGNAL_BIT(SIGUSR1)))
			p->meddled_usec = sim.now_usec;
		p->tstp_owed = false;
		p->look = (typeof(p->look)){ 0 };
	}
}
