"""The job of a rank that has no cgroup of its own. tests/unit/test-job.c has the layouts."""

import shutil

import pytest

from node import BIN, SCRATCH, Node, Process, until

SLURMD = "system.slice/slurmd.service"

pytestmark = pytest.mark.usefixtures("hfi", "cgroups")


def claimant(node: Node, user: int, cgroup: str = SLURMD) -> Process:
    return node.rank(user=user, cgroup=cgroup, env={"SLURM_JOB_ID": "6230"})


def step(node: Node, job: int, user: int, as_root: bool = True) -> Process:
    """A rank that claims job 6230, below a shell that plays the slurmstepd of another or that."""
    stepd = SCRATCH / "slurmstepd"
    if not stepd.exists():
        shutil.copy("/bin/sh", stepd)
    become = f"setpriv --reuid={user}" if as_root else ""
    script = f"SLURM_JOB_ID=6230 {become} {BIN}/rank /dev/hfi1_0; exit"
    before = set(node.ranks())
    title = f"slurmstepd: [{job}.0]"
    node.spawn(title, "-c", script, executable=stepd, cgroup=SLURMD, user=0 if as_root else user)
    return Process(until(lambda: set(node.ranks()) - before).pop())


def jobs(node: Node, *ranks: Process) -> list[str | None]:
    listed = node.processes()
    assert all(listed[rank.pid]["rank"] for rank in ranks)
    return [listed[rank.pid]["job"] or None for rank in ranks]


@pytest.mark.parametrize(
    "service, variable, job",
    [
        ("slurmd", "SLURM_JOB_ID", "6230"),
        ("pbs", "PBS_JOBID", "4182.headnode"),
        ("lsfd", "LSB_JOBID", "77"),
    ],
)
def test_job_in_the_schedulers_own_service(node: Node, service: str, variable: str, job: str) -> None:
    node.start()
    rank = node.rank(user=2000, cgroup=f"system.slice/{service}.service", env={variable: job})
    assert jobs(node, rank) == [job]


def test_environment_counts_nowhere_else(node: Node) -> None:
    node.start()
    in_job = claimant(node, 2000, "system.slice/slurmstepd.scope/job_7/step_0/user/task_0")
    logged_in = claimant(node, 2000, "user.slice/user-2000.slice/session-1.scope")
    assert jobs(node, in_job, logged_in) == ["7", None]


def test_another_user_cannot_join_a_job(node: Node) -> None:
    node.start()
    ranks = [claimant(node, user) for user in (2000, 2001, 2000)]
    assert jobs(node, *ranks) == ["6230", None, "6230"]


def test_slurmstepd_outranks_the_environment(node: Node) -> None:
    node.start()
    squatter, liar = claimant(node, 2001), step(node, 99, 2002)
    assert jobs(node, squatter, liar) == ["6230", "99"]
    owner = step(node, 6230, 2000)
    impostor = step(node, 6230, 2003, as_root=False)
    assert jobs(node, owner, squatter, impostor) == ["6230", None, None]
