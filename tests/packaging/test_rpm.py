"""The RPM is installed, upgraded and removed in a scratch root, with a stand-in for systemctl."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from node import BIN, CONFIG, SCRATCH, Node, Process, await_stop, until

NEW, FIRST = os.environ["PSMQ_RPM"], os.environ["PSMQ_FIRST_RPM"]
HOOKS = Path("/usr/libexec/psm-quiesce")
UNIT = "psm-quiesced.service"
UNITS = f"{UNIT} psm-quiesce-slurm.service"
KILL = f"kill --kill-who=main --signal=KILL {UNIT}"


@pytest.fixture
def node() -> Iterator[Node]:
    """The sandbox has its own /etc, /run and /var/lib. This gives it its own /usr and /var/spool."""
    node = Node()
    for name in "upper", "work":
        (SCRATCH / name).mkdir()
    layers = f"lowerdir=/usr,upperdir={SCRATCH}/upper,workdir={SCRATCH}/work"
    subprocess.run(["mount", "-t", "overlay", "-o", layers, "scratch", "/usr"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "scratch", "/var/spool"], check=True)
    node.mounts += [Path("/usr"), Path("/var/spool")]
    shutil.rmtree("/etc/slurm", ignore_errors=True)
    os.makedirs("/run/systemd/system", exist_ok=True)
    systemctl = Path("/usr/bin/systemctl")
    systemctl.write_text(f'#!/bin/sh\necho "$*" >>{SCRATCH}/systemctl\n')
    systemctl.chmod(0o755)
    yield node
    node.close()


def rpm(*arguments: str) -> list[str]:
    """Returns what its scripts asked of systemctl. The database is empty, hence --nodeps."""
    (SCRATCH / "systemctl").write_text("")
    command = ["rpm", "--dbpath", str(SCRATCH / "db"), "--nodeps", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "scriptlet" not in result.stderr, result
    return (SCRATCH / "systemctl").read_text().splitlines()


def stopped_rank(node: Node) -> Process:
    """Under the daemon that is installed, during an outage."""
    device = node.fabric.add()
    node.configure(interval="1h")
    preload = {"LD_PRELOAD": f"{BIN}/libverbs-standin.so {BIN}/librdma-netlink-standin.so"}
    daemon = node.spawn("/usr/sbin/psm-quiesced", env=preload)
    node.daemons.append(daemon)
    until(lambda: "Ready" in daemon.output())
    rank = node.rank(known=False)
    device.down()
    await_stop(rank)
    until(lambda: bool(node.ask("status")["ranks_stopped"]))
    return rank


def test_installing_starts_nothing_and_removing_leaves_nothing(node: Node) -> None:
    assert rpm("-i", NEW) == ["daemon-reload", f"try-restart {UNITS}"]
    subprocess.run(["/usr/sbin/psm-quiesced", "--check-config"], check=True)
    assert Path("/usr/share/doc/psm-quiesce/docs/operations.md").exists()
    assert Path("/usr/share/psm-quiesce/psm-quiesce.nhc").exists()
    assert f"stop {UNITS}" in rpm("-e", "psm-quiesce")
    assert not list((SCRATCH / "upper").rglob("*psm-quiesce*")) and not CONFIG.parent.exists()


def test_an_upgrade_keeps_the_first_release_from_resuming_its_ranks(node: Node) -> None:
    rpm("-i", FIRST)
    rank = stopped_rank(node)
    assert rpm("-U", NEW) == ["daemon-reload", KILL, f"try-restart {UNITS}"]
    assert rank.stopped() and "1h" in CONFIG.read_text()
    assert (HOOKS / "slurm-prolog").read_bytes().startswith(b"\x7fELF")


def test_a_later_upgrade_only_restarts(node: Node) -> None:
    rpm("-i", NEW)
    rank = stopped_rank(node)
    assert rpm("--reinstall", NEW) == ["daemon-reload", f"try-restart {UNITS}"]
    assert rank.stopped()


def test_removal_resumes_every_rank_and_leaves_slurm_its_hooks(node: Node) -> None:
    os.mkdir("/etc/slurm")
    rpm("-i", NEW)
    rank = stopped_rank(node)
    node.stop(signal.SIGKILL)
    assert f"--no-reload disable {UNITS}" in rpm("-e", "psm-quiesce")
    assert rank.free() and not Path("/usr/bin/psm-quiesce").exists()
    subprocess.run([HOOKS / "slurm-prolog"], check=True)
