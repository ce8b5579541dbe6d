"""The operator's recipes that need systemd or Slurm: observe, journalctl, clush, health, a new driver."""

import slurm
import witness
from guest import (UNIT, check, configure, daemon_pid, driver_up, is_stopped, keeps, plug_cable, pull_cable,
                   run, say, show, start, wait, wait_ports, wait_ranks)

METRICS = "/run/psm-quiesce/metrics.prom"

start("[quiesce]\nmode = observe\n")
slurm.start("HealthCheckProgram=/usr/share/psm-quiesce/health-check\nHealthCheckInterval=10\n"
            "HealthCheckNodeState=IDLE\n")
ring, job = slurm.submit()
rank, daemon = ring.pids[0], daemon_pid()
wait_ranks(*ring.pids)

say("observe, then enforce")
witness.begin()
pull_cable()
wait(lambda: "would-stop" in run("psm-quiesce status"), "status says what would be done")
keeps(lambda: not is_stopped(rank), 3, "the rank runs")
plug_cable()
ring.wait_progress()
check(not [s for s in witness.signals() if s.sender == daemon], "observe signalled nobody")
wait(lambda: 'rxe0",port="1",mode="observe"} 1' in run(f"cat {METRICS}"), "the metrics count the outage")
show(f"grep 'mode=\"observe\"' {METRICS} | grep -v _bucket")
check("would have been stopped" in show("journalctl -o cat PSMQ_EVENT=job-outage PSMQ_MODE=observe"),
      "the journal has what it would have cost")
configure("[quiesce]\nmode = enforce\n")
check("enforce" in show("psm-quiesce mode"), "a reload switches to enforce")
pull_cable()
wait(lambda: is_stopped(rank), "the rank stops")
plug_cable()
ring.wait_progress()

say("holding a job across its nodes")
# The exec worker stands in for ssh: it runs the command here, once for each node.
clush = f'clush -R exec -bS -w "$(squeue -h -j {job} -o %N)"'
check("2 ranks stopped" in show(f"{clush} psm-quiesce hold --job {job} --for 10min")
      and all(map(is_stopped, ring.pids)), "clush holds the job")
pull_cable()
show(f"{clush} psm-quiesce status --brief")
plug_cable()
show(f"{clush} psm-quiesce wait-active --timeout 5min")
check("2 ranks resumed" in show(f"{clush} psm-quiesce release --job {job}"), "clush releases it")
ring.wait_progress()
ring.finish()

say("why did the job pause?")
wait(lambda: f"Job {job} ended" in run(f"journalctl -o cat PSMQ_JOB={job}"))
story = show(f"journalctl -o short-iso --utc PSMQ_JOB={job}")
check(all(part in story for part in ("left Active", "link outage on rxe0:1", "hold from")),
      "the journal tells the job's story")

say("a flapping node is drained, and returns after repair")
check("flap" not in show("psm-quiesce check"), "the drop during the hold did not count")
pull_cable()
wait(lambda: "down" in run("psm-quiesce status --brief"))
plug_cable()
wait(lambda: slurm.node_state() == "drained", "after three outages the health check drains the node")
check("flap" in show("sinfo -R -h -o '%N %E'"), "the reason names the flapping port")
show("psm-quiesce check", status=1)
show("psm-quiesce clear rxe0:1")
wait(lambda: slurm.node_state() == "idle", "the health check returns the node")

say("a driver upgrade")
show("scontrol update NodeName=lab State=DRAIN Reason='driver upgrade'")
show("psm-quiesce ps")
show("rdma link del rxe0; rdma link del rxe1; modprobe -r rdma_rxe")
wait_ports()
show("psm-quiesce check", status=1)
driver_up()
show("psm-quiesce wait-active --timeout 2min; psm-quiesce check")
show("scontrol update NodeName=lab State=RESUME")
ring, job = slurm.submit()
wait_ranks(*ring.pids)
pull_cable()
wait(lambda: is_stopped(ring.pids[0]), "a new job is protected")
plug_cable()
ring.finish()
check(daemon_pid() == daemon, f"{UNIT} ran throughout")
