"""What an operator or a scheduler does at a node, and what they read afterwards."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from fabric import Device
from node import BIN, PATIENCE, RUN, TOOL, Node, Process, until

USER, OTHER_USER = 1000, 1001
SLUID = "s5K1KKYAYG5D00"


def in_cgroup(node: Node, cgroup: str, **more: Any) -> Process:
    if not os.environ.get("SANDBOX_CGROUP"):
        pytest.skip("this machine has no cgroup2 hierarchy that can be written")
    return node.rank(cgroup=cgroup, **more)


def job_rank(node: Node, job: str, **more: Any) -> Process:
    """A rank of a Slurm job, by its ID or its SLUID."""
    name = f"job_{job}" if job.isdigit() else job
    return in_cgroup(node, f"system.slice/slurmstepd.scope/{name}/step_0/user/task_0", **more)


def says(node: Node, *arguments: str | bytes, status: int = 0, **more: Any) -> str:
    """Runs a command that must end with this status and no complaint, and returns its text."""
    result = node.tool(*arguments, **more)
    assert (result.returncode, result.stderr) == (status, ""), result
    return result.stdout


def complains(node: Node, *arguments: str | bytes, status: int = 1, **more: Any) -> str:
    result = node.tool(*arguments, **more)
    assert (result.returncode, result.stdout) == (status, ""), result
    return result.stderr


def on_terminal(*arguments: str, **environment: str) -> str:
    master, slave = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    output = b""
    with subprocess.Popen([TOOL, *arguments], stdout=slave, env=env), open(master, "rb", 0) as f:
        os.close(slave)
        try:
            while chunk := f.read(4096):
                output += chunk
        except OSError:  # how a terminal says that the other side has closed
            pass
    return output.decode().replace("\r\n", "\n")


def hook(name: str, job: str = "7", sluid: str = "", **more: Any) -> tuple[int, str]:
    """Runs a hook as its scheduler does, with no PATH. Returns its status and all it printed."""
    env = {key: value for key, value in os.environ.items() if key.endswith("SAN_OPTIONS")}
    command: list[str | Path] = [BIN / name]
    if name.startswith("pbs"):
        command += [job, "user", "group"]
    else:
        env |= {"SLURM_JOB_ID": job} | ({"SLURM_JOB_SLUID": sluid} if sluid else {})
    result = subprocess.run(command, env=env, capture_output=True, timeout=PATIENCE, **more)
    return result.returncode, (result.stdout + result.stderr).decode()


def account(node: Node, job: str | bytes) -> Any:
    """job-end, which may be repeated, and gives a daemon on a busy machine only a second."""
    return json.loads(until(lambda: node.tool("job-end", job, "--json").stdout))


def port(node: Node, index: int = 0) -> Any:
    return node.ask("status")["ports"][index]


def await_state(node: Node, state: str, number: int = 1) -> None:
    until(lambda: bool(port(node, number - 1)["state"] == state), f"the port to be {state}")


def outage(node: Node, device: Device, number: int = 1) -> None:
    """One that the daemon sees begin and end."""
    device.down(number)
    await_state(node, "down", number)
    device.up(number)
    await_state(node, "active", number)


def restart(node: Node, number: int = signal.SIGTERM) -> None:
    node.stop(number)
    node.start()


def freeze(node: Node) -> None:
    node.daemon.kill(signal.SIGSTOP)
    until(node.daemon.stopped)


def metrics() -> dict[str, float]:
    """By name and labels, less the prefix."""
    lines = (RUN / "metrics.prom").read_text().splitlines()
    samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
    return {name.removeprefix("psm_quiesce_"): float(value) for name, _, value in samples}


def promtool(*arguments: str | Path, **more: Any) -> None:
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **more)
    assert result.returncode == 0, result.stdout + result.stderr


def check_metrics() -> None:
    promtool("check", "metrics", input=(RUN / "metrics.prom").read_text())
