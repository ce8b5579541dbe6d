"""A held job rides through a pulled cable, and finishes with right answers."""

import signal

import witness
from guest import (check, daemon_pid, is_stopped, keeps, plug_cable, pull_cable, show, start,
                   wait_ranks, wait_record)
from jobs import Ring

start()
ring = Ring()
wait_ranks(*ring.pids)
witness.begin()


def all_stopped() -> bool:
    return all(map(is_stopped, ring.pids))


check("2 ranks stopped" in show("psm-quiesce hold --for 10min") and all_stopped(),
      "hold returns with both ranks stopped")
pull_cable()
keeps(all_stopped, 30, "the hold outranks the cycle")
show("psm-quiesce status")
plug_cable()
show("psm-quiesce wait-active --timeout 2min")
keeps(all_stopped, 3, "the hold outlasts Active")
check("2 ranks resumed" in show("psm-quiesce release"), "release resumes both")
ring.wait_progress()

daemon = daemon_pid()
check(sorted((s.target, s.number) for s in witness.signals() if s.sender == daemon)
      == sorted((pid, number) for pid in ring.pids for number in (signal.SIGSTOP, signal.SIGCONT)),
      "each rank got one STOP and one CONT")
ring.finish()
check(float(wait_record("PSMQ_CAUSE=hold")["PSMQ_SECONDS_STOPPED"]) >= 33, "the hold is on record")
