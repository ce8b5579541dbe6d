"""Processes that have a device file open and are left alone, each with a reason that ps shows."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

from fabric import Device
from node import BIN, SCRATCH, Node, Process, await_resume, await_stop, until


def check_exempt(node: Node, hfi: Device, process: Process, reason: str, rank: Process) -> None:
    """The rank, which differs as little as it can, shows that an outage was acted on."""
    hfi.down()
    await_stop(rank)
    listed = node.processes()[process.pid]
    assert not listed["rank"] and reason in listed["reason"]
    assert reason in node.tool("ps", str(process.pid)).stdout
    assert process.untouched()


def rank_below(node: Node, parent: Process) -> Process:
    until(lambda: "ready" in parent.output())
    (pid,) = (p for p in node.processes() if Process(p).status("PPid") == str(parent.pid))
    return Process(pid, parent.log)


@pytest.mark.parametrize("user", ["nobody", "65534"])
def test_listed_user(node: Node, hfi: Device, user: str) -> None:
    node.configure(f"[processes]\nexempt_users = no-such-user, {user}")
    node.start()
    node.logged("no-such-user")
    process = node.rank(user=65534, known=False)
    check_exempt(node, hfi, process, "exempt_users", node.rank(user=2000))


@pytest.mark.parametrize("pattern", ["a-storage-server-with-a-long-name", "/run/test/a-*"])
def test_listed_command(node: Node, hfi: Device, pattern: str) -> None:
    node.configure(f"[processes]\nexempt_commands = {pattern}")
    node.start()
    program = shutil.copy(BIN / "rank", SCRATCH / "a-storage-server-with-a-long-name")
    process = node.spawn(program, hfi.node)
    until(lambda: "ready" in process.output())
    os.unlink(program)  # as an upgrade does
    check_exempt(node, hfi, process, "exempt_commands", node.rank())


def test_listed_cgroup(node: Node, hfi: Device, cgroups: Path) -> None:
    node.configure("[processes]\nexempt_cgroups = /storage")
    node.start()
    process = node.rank(cgroup="storage/daos", known=False)
    check_exempt(node, hfi, process, "exempt_cgroups", node.rank(cgroup="storage2"))


@pytest.mark.parametrize(
    "user, cgroup",
    [
        (1000, "system.slice/custom.service"),
        (650, "system.slice/pbs.service"),
        (512, "system.slice/slurmd.service"),
        (512, "system.slice/sshd.service"),
        (0, "system.slice/slurmstepd.scope/job_7/step_0/user/task_0"),
        (0, "user.slice/user-0.slice/session-1.scope"),
    ],
)
def test_system_service(node: Node, hfi: Device, cgroups: Path, user: int, cgroup: str) -> None:
    node.start()
    process = node.rank(user=999, cgroup="system.slice/daos.service", known=False)
    check_exempt(node, hfi, process, "system service", node.rank(user=user, cgroup=cgroup))


def test_low_uid_with_a_jobs_environment_is_no_service(
    node: Node, hfi: Device, cgroups: Path
) -> None:
    node.start()
    place: dict[str, Any] = {"user": 650, "cgroup": "system.slice/batch.service"}
    process = node.rank(known=False, env={}, **place)
    check_exempt(node, hfi, process, "system service", node.rank(env={"PBS_JOBID": "1.a"}, **place))


@pytest.mark.parametrize(
    "text", ["UID_MIN\t\t\t  500\n", "# UID_MIN 1\r\n UID_MIN 100\r\nSYS_UID_MAX 499"]
)
def test_login_defs_says_where_the_users_begin(
    node: Node, hfi: Device, cgroups: Path, text: str
) -> None:
    (SCRATCH / "login.defs").write_text(text)
    subprocess.run(["mount", "--bind", SCRATCH / "login.defs", "/etc/login.defs"], check=True)
    node.mounts.append(Path("/etc/login.defs"))
    node.start()
    service = "system.slice/batch.service"
    process = node.rank(user=499, cgroup=service, known=False)
    check_exempt(node, hfi, process, "system service", node.rank(user=500, cgroup=service))


def test_child_of_a_fish_script(node: Node, hfi: Device) -> None:
    node.start()
    script = f"{BIN}/rank {hfi.node}; echo the script went on"
    fish = node.spawn("fish", "--no-config", "-c", script, env=os.environ | {"HOME": str(SCRATCH)})
    check_exempt(node, hfi, rank_below(node, fish), "under fish", node.rank())
    assert "went on" not in fish.output()


@pytest.mark.parametrize("job", ["{}", "sleep 1000 | {}"])
def test_job_of_a_job_control_shell(node: Node, hfi: Device, job: str) -> None:
    node.start()
    script = job.format(f"{BIN}/rank {hfi.node}") + "; echo the script went on"
    shell, plain = (node.spawn("bash", "-c", f"set {flag}; {script}") for flag in ("-m", "+m"))
    check_exempt(node, hfi, rank_below(node, shell), "job control", rank_below(node, plain))
    assert "went on" not in shell.output() + plain.output()


@pytest.mark.parametrize(
    "wrapper",
    [
        "runuser -u nobody -- {}",
        "su root -s /bin/sh -c 'exec {}'",
        "sg root -c 'exec {}'",
        "nsenter -t 1 -p {}",
    ],
)
def test_child_of_a_wrapper_that_would_stop_too(node: Node, hfi: Device, wrapper: str) -> None:
    node.start()
    parent = node.spawn(*shlex.split(wrapper.format(f"{BIN}/rank {hfi.node}")))
    until(lambda: "ready" in parent.output())
    if parent.status("Name") == "rank":
        pytest.skip("this one execs its command")
    check_exempt(node, hfi, rank_below(node, parent), "would stop with it", node.rank())
    assert parent.free()


def test_leader_of_a_terminals_foreground(node: Node, hfi: Device) -> None:
    node.start()
    master, terminal = os.openpty()
    process = node.spawn("setsid", "--ctty", BIN / "rank", hfi.node, stdin=terminal)
    until(lambda: "ready" in process.output())
    check_exempt(node, hfi, process, "foreground", node.rank(start_new_session=True))
    os.close(terminal)
    os.close(master)


def test_process_started_under_strace(node: Node, hfi: Device) -> None:
    node.start()
    strace = node.spawn("strace", "-e", "trace=none", BIN / "rank", hfi.node)
    check_exempt(node, hfi, rank_below(node, strace), "traced", node.rank())
    assert "SIGSTOP" not in strace.output()


@pytest.mark.parametrize("cause", ["hold", "outage"])
def test_rank_rejoins_when_its_debugger_leaves(node: Node, hfi: Device, cause: str) -> None:
    node.configure(interval="1h", wake_grace="0")
    node.start()
    rank = node.rank()
    if cause == "hold":
        node.ask("hold", "--for", "10min")
    else:
        hfi.down()
    await_stop(rank)
    strace = node.spawn("strace", "-e", "trace=none", "-p", str(rank.pid))
    node.forgets(rank)
    node.settle()
    strace.kill(signal.SIGINT)
    node.wait(strace)
    node.knows(rank)
    await_stop(rank)


def test_exempt_by_a_reload_mid_outage_is_resumed(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    listed, other = node.rank(user=65534), node.rank()
    hfi.down()
    await_stop(listed, other)
    node.configure("[processes]\nexempt_users = nobody", interval="1h")
    node.daemon.kill(signal.SIGHUP)
    await_resume(listed)
    assert other.stopped()

    node.configure(interval="1h")
    node.daemon.kill(signal.SIGHUP)
    await_stop(listed)
