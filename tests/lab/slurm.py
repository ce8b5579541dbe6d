"""Slurm on one node, with cgroup v2 and the shipped hooks."""

from pathlib import Path

from guest import HOOKS, check, run, wait
from jobs import MPIRUN, Ring

SETTINGS = f"""ClusterName=lab
SlurmctldHost=lab
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
SelectType=select/cons_tres
MessageTimeout=60
Prolog=/etc/slurm/prolog.d/*
Epilog={HOOKS}/slurm-epilog
NodeName=lab CPUs=2
PartitionName=all Nodes=lab Default=YES State=UP
"""


def node_state() -> str:
    return run("sinfo -h -o %T", status=None)


def start(more_settings: str = "") -> None:
    """The prolog is named by a link and the epilog directly, as a site may do either."""
    Path("/etc/slurm/slurm.conf").write_text(SETTINGS + more_settings)
    Path("/etc/slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v2\n")
    Path("/tmp/batch").write_text(f'#!/bin/sh\n{MPIRUN} /lab/psm3-rank "$@" >>"$2/output" 2>&1\n')
    run(f"""mkdir /etc/slurm/prolog.d
        ln -s {HOOKS}/slurm-prolog /etc/slurm/prolog.d/50-psm-quiesce
        systemctl start munge slurmctld slurmd""")
    wait(lambda: node_state() == "idle", "Slurm's node is idle")


def submit(under_mpirun: bool = False) -> tuple[Ring, str]:
    """Returns a ring and its job ID. Unless under mpirun, its ranks are slurmstepd's children."""
    ring = Ring("sbatch --wait -n 2 -o /dev/null /tmp/batch" if under_mpirun
                else "srun --mpi=pmix -n 2 /lab/psm3-rank")
    return ring, run("squeue -h -t running -o %i")


def check_jobs_start(when: str) -> None:
    output = run("srun --immediate=120 echo started")
    wait(lambda: not run("squeue -h"))
    check(output.endswith("started") and node_state() == "idle",
          f"{when}, a job runs and the node is not drained")
