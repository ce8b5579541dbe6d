"""Promise 9: hooks fail open, unless the site has asked otherwise."""

import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from console import USER, freeze, hook, in_cgroup, outage
from fabric import Device
from node import BIN, CONFIG, RUN, Node, stays, until

HOOKS = ["slurm-prolog", "slurm-epilog", "pbs-prologue", "pbs-epilogue"]


def seconds_to_pass(name: str) -> float:
    began = time.monotonic()
    assert hook(name) == (0, "")
    return time.monotonic() - began


def assert_all_fail_open() -> None:
    """A busy machine may delay one try, but a hook that is too patient fails them all."""
    with ThreadPoolExecutor(len(HOOKS)) as pool:
        assert any(max(pool.map(seconds_to_pass, HOOKS)) < 2 for _ in range(5))


@pytest.mark.parametrize("daemon", ["running", "absent", "crashed", "frozen"])
def test_whatever_the_daemon_does(node: Node, hfi: Device, daemon: str) -> None:
    hfi.down()
    if daemon != "absent":
        node.start()
    if daemon == "crashed":
        node.stop(signal.SIGKILL)
    if daemon == "frozen":
        freeze(node)
    assert_all_fail_open()


def test_when_a_frozen_daemons_queue_is_full(node: Node) -> None:
    RUN.mkdir()
    with ExitStack() as stack:
        server, client = (stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(2))
        server.bind(str(RUN / "control.sock"))
        server.listen(0)
        client.connect(str(RUN / "control.sock"))
        assert_all_fail_open()


@pytest.mark.parametrize("damage", ["slip", "binary", "directory", "fifo"])
def test_with_broken_settings(node: Node, hfi: Device, damage: str) -> None:
    hfi.down()
    node.configure("[scheduler]\nprolog_fail = yes\nprolog_wait = 1h\nnonsense")
    if damage == "binary":
        CONFIG.write_bytes(bytes(range(256)))
    elif damage != "slip":
        CONFIG.unlink()
        (os.mkdir if damage == "directory" else os.mkfifo)(CONFIG)
    assert_all_fail_open()


@pytest.mark.parametrize("name", HOOKS)
def test_with_odd_input_or_no_privilege(node: Node, name: str) -> None:
    node.start()
    assert subprocess.run(["env", "-i", str(BIN / name)]).returncode == 0
    assert subprocess.run(["sh", "-c", f"exec {BIN / name} 7 <&- >&- 2>&-"]).returncode == 0
    for job in ("", "9" * 5000):
        assert hook(name, job) == (0, "")
    assert hook(name, "8", user=USER) == (0, "")
    assert "Job 8" not in node.daemon.output()


@pytest.mark.parametrize(
    ("name", "cgroup", "job"),
    [
        ("slurm-epilog", "slurm/uid_0/job_7/step_0", "7"),
        ("pbs-epilogue", "pbs_jobs.service/jobid/7.head", "7.head"),
    ],
)
def test_an_epilog_accounts(node: Node, hfi: Device, name: str, cgroup: str, job: str) -> None:
    node.start()
    in_cgroup(node, cgroup)
    outage(node, hfi)
    assert hook(name, job, sluid="longer than any SLUID") == (0, "")
    node.logged(f"Job {job} ended: 1 outage lasting")


def test_the_epilog_counts_bounces_during_the_job(node: Node, hfi: Device) -> None:
    node.start()
    node.tool("check")
    hfi.count_down()
    hook("slurm-epilog")
    node.logged("bounced 1 time")


@pytest.mark.parametrize("daemon", [True, False])
def test_prolog_wait_returns_when_the_port_is_active(node: Node, hfi: Device, daemon: bool) -> None:
    hfi.set_state("init")
    node.configure("[scheduler]\nprolog_wait = 1h\nprolog_fail = yes")
    if daemon:
        node.start()
    prolog = node.spawn(BIN / "pbs-prologue", "7")
    assert hook("slurm-epilog") == hook("pbs-epilogue") == (0, "")
    # Once, for longer than a hook lasts by default.
    stays(lambda: not prolog.ended(), seconds=2 if daemon else 0.2)
    hfi.up()
    assert (node.wait(prolog), prolog.output()) == (0, "")


def test_prolog_wait_alone_fails_nothing(node: Node, hfi: Device) -> None:
    hfi.down()
    node.configure("[scheduler]\nprolog_wait = 300ms")
    assert seconds_to_pass("slurm-prolog") >= 0.3


def test_prolog_fail_follows_check(node: Node, hfi: Device) -> None:
    node.configure("[scheduler]\nprolog_fail = yes\n[ports]\nflap_limit = 1")
    node.start()
    assert hook("slurm-prolog") == (0, "")
    hfi.down()
    cause = "psm-quiesce: hfi1_0:1 is down (Polling): check the cable and the switch port\n"
    assert hook("slurm-prolog") == (1, cause)
    assert hook("pbs-prologue") == (2, cause), "PBS would abort the job on 1"
    hfi.up()
    until(lambda: "flapping" in hook("slurm-prolog")[1])
    node.ask("clear", "hfi1_0")
    assert hook("slurm-prolog") == (0, "")
    freeze(node)
    assert hook("slurm-prolog") == (0, ""), "a frozen daemon is no fault of the port's"
