"""Under Slurm with the shipped hooks: an outage, suspend, scancel, and a dead or frozen daemon."""

import os
import signal
import time
from pathlib import Path

import slurm
from cycle import INTERVAL
from guest import (UNIT, ask, check, check_priority, configure, daemon_pid, is_stopped, keeps, plug_cable,
                   proc_stat, pull_cable, run, say, show, start, wait, wait_ranks, wait_record)
from jobs import Ring

FLAPS = "[ports]\nflap_limit = 100\n"


def begin_outage(ring: Ring) -> None:
    wait_ranks(*ring.pids)
    pull_cable()
    wait(lambda: is_stopped(ring.pids[0]), "the rank on rxe0 stops")


def suspend_in_outage(ring: Ring, job: str, parent: str) -> None:
    rank = ring.pids[0]
    check(Path(f"/proc/{proc_stat(rank)[1]}/comm").read_text().strip() in parent.split(" or "),
          f"the rank's parent is {parent}")
    begin_outage(ring)
    show(f"scontrol suspend {job}")
    cgroup = Path(f"/proc/{rank}/cgroup").read_text().strip().removeprefix("0::")
    wait(lambda: "frozen 1" in Path(f"/sys/fs/cgroup{cgroup}/cgroup.events").read_text(),
         "Slurm has frozen the job")
    plug_cable()
    run("psm-quiesce wait-active --timeout 2min")
    time.sleep(1)
    laps, cpu = ring.laps(), proc_stat(rank)[11:13]
    keeps(lambda: (ring.laps(), proc_stat(rank)[11:13]) == (laps, cpu), 5,
          "on Active the job stays suspended")
    show("psm-quiesce status")
    show(f"scontrol resume {job}")
    ring.wait_progress()


def cancel(ring: Ring, job: str) -> None:
    show(f"scancel {job}")
    wait(lambda: not Path(f"/proc/{ring.pids[0]}").exists(), "the rank ends, with the link still down")
    seconds = ring.number("checkpoint.0")
    check(seconds >= 5, f"its 5 s SIGTERM handler finished, in {seconds} s")
    ring.wait_end()
    show(f"psm-quiesce events --job {job}")
    plug_cable()
    wait(lambda: slurm.node_state() == "idle")


start(FLAPS)
slurm.start()
run(f"systemctl restart {UNIT}")
check_priority()

say("an outage")
ring, job = slurm.submit()
begin_outage(ring)
wait(lambda: not is_stopped(ring.pids[0]), "it gets a run period")
wait(lambda: is_stopped(ring.pids[0]), "it stops again")
time.sleep(2)
show("psm-quiesce status")
show("psm-quiesce ps")
check([r["job"] for r in ask("status")["ranks"]] == [job, job], f"status names job {job}")
plug_cable()
ring.wait_progress()
ring.finish()
record = wait_record(f"PSMQ_JOB={job} PSMQ_EVENT=job-end")
check(record["PSMQ_OUTAGES"] == "1"
      and INTERVAL < float(record["PSMQ_SECONDS_STOPPED"]) < float(record["PSMQ_SECONDS_AFFECTED"]) - INTERVAL + 1,
      "the epilog logged the outage and the time stopped")

for under_mpirun, parent in (False, "slurmstepd"), (True, "mpirun or orterun"):
    say(f"scontrol suspend, for a child of {parent}")
    ring, job = slurm.submit(under_mpirun)
    suspend_in_outage(ring, job, parent)
    ring.finish()

say("scancel near the end of a run period, which the daemon cannot see")
ring, job = slurm.submit()
begin_outage(ring)
wait(lambda: not is_stopped(ring.pids[0]), "it gets a run period")
time.sleep(INTERVAL - 4)
cancel(ring, job)

say("scancel during a stop")
# Without wake_grace, the handler could not run for 5 s on end.
configure(f"{FLAPS}[quiesce]\ninterval = 1h\nrun_interval = 1s\n")
ring, job = slurm.submit()
begin_outage(ring)
cancel(ring, job)

say("the hooks fail open")
daemon = daemon_pid()
os.kill(daemon, signal.SIGSTOP)
slurm.check_jobs_start("with the daemon frozen")
run(f"systemctl kill -s KILL {UNIT}; systemctl stop {UNIT}")
slurm.check_jobs_start("with the daemon dead")
