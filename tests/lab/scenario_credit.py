"""psm-quiesce-slurm under its own unit, with cgroup v2: credit, the line, and giving up."""

import slurm
from guest import check, configure, plug_cable, pull_cable, run, say, show, start, wait, wait_ranks
from jobs import Ring

SERVICE = "psm-quiesce-slurm"

start()
slurm.start()
check(run(f"systemctl is-enabled {SERVICE}", status=None) == "disabled", "it is shipped disabled")
show(f"systemctl enable --now {SERVICE}")

say("an outage")
ring = Ring("srun --mpi=pmix -t 30 -n 2 /lab/psm3-rank")
wait_ranks(*ring.pids)
pull_cable()
wait(lambda: run("squeue -h -o %l") != "30:00", "the job's limit is raised")
plug_cable()
wait(lambda: "told_until" in run("squeue -h -O admin_comment:0"), "its owner is told")
ring.wait_progress()

say("a link that does not return")
configure("[slurm]\ngive_up_after = 10s\n")
pull_cable()
wait(lambda: "drain" in slurm.node_state(), "the node is drained")
show("sinfo -R; cat /var/lib/psm-quiesce-slurm/drained")
plug_cable()
wait(lambda: "drain" not in slurm.node_state(), "the node is undrained when the link is back")
ring.finish()
show(f"journalctl -u {SERVICE}")
check(run(f"systemctl show --value -p NRestarts {SERVICE}") == "0", "the service never failed")
