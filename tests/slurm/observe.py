"""What the tests look at, by Slurm's own commands and by /proc."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any

from cluster import Cluster, Job, as_user, poll
from hosts import SHARED, Host, run

MakeCluster = Callable[..., Cluster]


def account_in(comment: str) -> dict[str, Any]:
    """Our record in an AdminComment; empty if there is none."""
    rest = comment.partition('"psm-quiesce":')[2]
    return dict(json.JSONDecoder().raw_decode(rest)[0] if rest else {})


def account(job: Job) -> dict[str, Any]:
    return account_in(job.field("admin_comment"))


def accounted(job: Job) -> dict[str, Any]:
    """The record as the job's owner finds it in sacct."""
    line = [*as_user("alice"), "sacct", "-nXP", "-j", job.name, "-o", "AdminComment"]
    return poll(lambda: account_in(run(*line).stdout), f"job {job.name} in sacct")


def minutes(job: Job) -> int:
    *hours, minute, second = map(int, job.field("TimeLimit").split(":"))
    assert second == 0
    return 60 * sum(hours) + minute


def lines(job: Job) -> list[str]:
    """What psm-quiesce has written to the job's output."""
    return [line for line in job.output().splitlines() if "psm-quiesce" in line]


def await_settled(job: Job) -> dict[str, Any]:
    """Waits until the owner has been told and no node has more to say. Returns the record."""
    poll(lambda: "told_until" in (a := account(job)) and "nodes" not in a, "the record to settle")
    return account(job)


def stopped(host: Host, job: Job) -> list[bool]:
    """For each of the job's workers on the host, whether it is stopped."""
    cgroup = f"/job_{job.field('JobID')}/"
    table = host.run("ps", "-ww", "-C", "worker", "-o", "state=,cgroup:500=", check=False).stdout
    return [line[0] == "T" for line in table.splitlines() if cgroup in line]


def node_state(name: str) -> str:
    return run("sinfo", "-hN", "-p", "main", "-n", name, "-o", "%T %E").stdout.strip()


def reservations() -> str:
    return run("scontrol", "-o", "show", "reservation").stdout.removeprefix(
        "No reservations in the system\n"
    )


def maintenance(line: str, *more: str, **options: Any) -> subprocess.CompletedProcess[str]:
    result = run("psm-quiesce-slurm", "maintenance", *line.split(), *more, **options)
    print(f"$ psm-quiesce-slurm maintenance {line}\n{result.stdout}{result.stderr}")
    return result


def intercept(program: str, script: str) -> None:
    """Has the nodes run this bash first. It may call "real", and must if it exits by itself."""
    path = SHARED / "bin" / f".{program}"
    real = f'real() {{ /usr/bin/{program} "$@"; }}'
    path.write_text(f'#!/bin/bash\n{real}\nif [[ $HOSTNAME != head ]]; then\n{script}\nfi\nreal "$@"\n')
    path.chmod(0o755)
    path.rename(SHARED / "bin" / program)


class Timeline:
    """Waits for a second of the scenario, so that slow steps do not add up."""

    def __init__(self) -> None:
        self.start = time.monotonic()

    def at(self, second: float) -> None:
        time.sleep(max(0, self.start + second - time.monotonic()))
