"""The main job, which is asked of each way to install the product."""

import signal
import time

import witness
from guest import (check, daemon_pid, is_stopped, plug_cable, pull_cable, show, sleep_until, wait,
                   wait_ranks)
from jobs import Ring

INTERVAL = 8  # PSM3's
OUTAGE = 34
# For an emulated guest on a loaded host; tools/bench measures reaction times.
SLACK = 3


def ride_outage(ring: Ring) -> None:
    rank, daemon = ring.pids[0], daemon_pid()
    wait_ranks(*ring.pids)
    witness.begin()
    pulled = pull_cable()
    wait(lambda: is_stopped(rank), "the rank on rxe0 stops")
    show("psm-quiesce status")
    sleep_until(pulled + OUTAGE)
    plugged = plug_cable()
    wait(lambda: not is_stopped(rank), "it resumes")
    ring.wait_progress()
    time.sleep(1)

    sent = [s for s in witness.signals() if s.sender == daemon]
    for s in sent:
        print(f"{s.moment - pulled:7.3f} s: {signal.Signals(s.number).name} to PID {s.target}")
    check(len(sent) >= 4 and [(s.number, s.target) for s in sent]
          == [(signal.SIGSTOP, rank), (signal.SIGCONT, rank)] * (len(sent) // 2),
          "the kernel saw the daemon send that rank STOP and CONT in turn, and nothing else to anyone")
    due = [pulled, *(min(s.moment + INTERVAL, plugged) for s in sent)]
    check(all(abs(s.moment - moment) < SLACK for s, moment in zip(sent, due)),
          f"they came at the pull, then every {INTERVAL} s, and on Active")
    witness.check_untouched([ring.pids[1], ring.launcher.pid], "the rank on rxe1 and mpirun")
