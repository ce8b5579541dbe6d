"""PSM3 jobs that connect during an outage, or run under fish, fare no worse than with no daemon."""

import re
import signal
import time
from pathlib import Path

import witness
from guest import (UNIT, ask, check, configure, daemon_pid, plug_cable, pull_cable, run, say, sleep_until,
                   start, wait, wait_ports)
from jobs import Job, provider

FLAPS = "[ports]\nflap_limit = 100\n"
FISH = "env LD_LIBRARY_PATH=/lab/fish /lab/fish/fish --no-config /tmp/job.fish"


class FirstMessage(Job):
    """first-message.c over PSM3 with its default devices. Rank N uses the Nth digit's rxe."""

    def __init__(self, nics: str, work: str = "", wrapper: str = "", **env: str):
        super().__init__(f"mpirun --oversubscribe --bind-to none -n {len(nics)} /lab/psm3-rank {wrapper} "
                         f"/lab/first-message DIR {work}", provider("psm3") | {"NICS": nics} | env)
        wait(lambda: self.check_running() and self.output().count("is ready") == len(nics))
        self.pids = [int(pid) for pid in re.findall(r"as PID (\d+)", self.output())]

    def go(self) -> None:
        (self.dir / "go").touch()

    def lived(self) -> bool:
        self.wait_end()
        say(f"the job ended with {self.launcher.returncode}: {self.output().strip()[:400]!r}")
        return self.launcher.returncode == 0 and self.output().count("is done") == len(self.pids)


def outage(job: FirstMessage, seconds: float, lead: float = 0) -> bool:
    """The job goes on lead seconds before the cable is pulled, or else just after. Did it live?"""
    if daemon_pid():
        wait(lambda: set(job.pids) <= {p["pid"] for p in ask("ps")["processes"]})
    witness.begin()
    if lead:
        job.go()
        time.sleep(lead)
    pulled = pull_cable()
    time.sleep(1)
    job.go()
    wait(lambda: job.launcher.poll() is not None or time.monotonic() > pulled + seconds)
    sleep_until(pulled + 2)
    plug_cable()
    return job.lived()


def was_stopped(job: FirstMessage) -> bool:
    return any(s.number == signal.SIGSTOP and s.target in job.pids for s in witness.signals())


def pending_connection(**env: str) -> FirstMessage:
    """With lead=2, rank 0 begins to connect before the pull, while rank 1 has 3 s of work left."""
    return FirstMessage("000", "0 5 0", "", **env)


start(FLAPS)
Path("/tmp/job.fish").write_text("$argv\n")

say("PSM3 gives a connection 10 s")
job = pending_connection()
check(outage(job, 30, lead=2) and was_stopped(job), "ranks that are stopped as they connect live")
job = pending_connection(PSM3_RCVTHREAD="0")
check(outage(job, 30, lead=2) and not was_stopped(job), "with no receive thread they are left running, and live")

say("fish takes a stop for an exit")
job = FirstMessage("000", "5 5 5", wrapper=FISH)
check(outage(job, 30) and not was_stopped(job), "ranks under fish are left running, and live")

say("a rank whose first connection falls while its only port is down aborts, unless it is stopped")
check(outage(FirstMessage("01"), 6), "with the daemon, a job connects after an outage of 6 s")
job = FirstMessage("00", "16 16")
check(outage(job, 30), "with the daemon, a job that first works for 16 s connects after one of 30 s")

say("the same jobs without what saves them")
configure(f"{FLAPS}[quiesce]\ninterval = 13s\n")
wait_ports("rxe0", "rxe1")
check(not outage(pending_connection(PSM3_RCVTHREAD="0"), 30, lead=2), "a stop kills the job with no receive thread")
run(f"systemctl stop {UNIT}")
check(not outage(FirstMessage("01"), 6), "with no daemon, the outage of 6 s kills its job")
check(not outage(FirstMessage("00", "16 16"), 30), "and so does that of 30 s")
