"""Mid-outage the daemon is killed, frozen, stopped, and started while mounts hang; nobody is stranded."""

import ctypes
import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import witness
from guest import (UNIT, check, daemon_pid, is_stopped, keeps, plug_cable, pull_cable, run, say, show,
                   start, wait, wait_ranks, wait_successor)
from jobs import Ring

# Stops so long that only a rescue can end one.
start("[quiesce]\ninterval = 1h\n[ports]\nflap_limit = 100\n")
ring = Ring()
rank = ring.pids[0]


def begin_outage() -> int:
    wait_ranks(*ring.pids)
    pull_cable()
    wait(lambda: is_stopped(rank), "the rank stops")
    witness.begin()
    return daemon_pid()


def rescued_by_unit(since: float) -> None:
    first = next(s for s in witness.signals() if s.target == rank)
    check(first.number == signal.SIGCONT and first.sender != daemon_pid(),
          f"ExecStopPost resumed the rank first, after {first.moment - since:.1f} s")


@contextmanager
def dead_mount(path: str) -> Iterator[None]:
    """A FUSE file system whose server never answers. Not by mount(8), which would look at it."""
    with open("/dev/fuse", "r+b", buffering=0) as server:
        options = f"fd={server.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        assert ctypes.CDLL(None).mount(b"dead", path.encode(), b"fuse", 0, options.encode()) == 0
        yield
    run(f"umount -l {path}")


def end_outage() -> None:
    plug_cable()
    wait(lambda: not is_stopped(rank), "the rank runs")
    ring.wait_progress()


say("kill -9")
daemon, moment = begin_outage(), time.monotonic()
os.kill(daemon, signal.SIGKILL)
wait_successor(daemon)
rescued_by_unit(moment)
wait(lambda: is_stopped(rank), "the new daemon takes the cycle up again")
end_outage()

say("with storage behind the dead link")
run(f"""systemctl stop {UNIT}
    mkdir -p /home/user/below /opt/below /var/lib/psm-quiesce
    mount -t tmpfs below /home/user/below
    mount -t tmpfs below /opt/below""")
with ExitStack() as mounts:
    for path in "/home", "/opt", "/usr/local/share", "/var/tmp", "/var/lib":
        mounts.enter_context(dead_mount(path))
        run(f"timeout 1 ls {path}", status=124)
    show(f"systemctl start {UNIT}")
    begin_outage()
    end_outage()
    daemon = begin_outage()
    run(f"systemctl reload {UNIT}")
    os.kill(daemon, signal.SIGKILL)
    wait_successor(daemon)
    wait(lambda: is_stopped(rank), "after kill -9, a new daemon takes the cycle up again")
    run(f"systemctl stop {UNIT}")
    check(not is_stopped(rank), "stopping the unit resumes the rank")
    run(f"systemctl start {UNIT}")
    wait(lambda: is_stopped(rank), "started in mid-outage, it stops the rank")
    end_outage()

say("a frozen daemon")
daemon, moment = begin_outage(), time.monotonic()
os.kill(daemon, signal.SIGSTOP)
plug_cable()
keeps(lambda: is_stopped(rank), 3, "the rank stays stopped on an Active port")
wait_successor(daemon)
rescued_by_unit(moment)
check("Watchdog timeout" in run(f"journalctl -u {UNIT}"), "it was the watchdog that ended the daemon")
ring.wait_progress()

say("systemctl reload, restart and stop")
begin_outage()
run(f"systemctl reload {UNIT}")
keeps(lambda: is_stopped(rank), 1, "a reload leaves the rank stopped")
run(f"systemctl restart {UNIT}")
wait(lambda: is_stopped(rank), "a restart takes the cycle up again")
run(f"systemctl stop {UNIT}")
check(not is_stopped(rank), "a stop resumes the rank")
end_outage()
ring.finish()
show(f"journalctl -o cat -u {UNIT}")
