"""The daemon as a service: settings, exit codes, scheduling, locked memory and the watchdog."""

import os
import resource
import signal
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from fabric import Device
from node import (CONFIG, DAEMON, OLD_KERNEL, PATIENCE, RUN, SCRATCH, Node, Process,
                  await_resume, await_stop, until)


def test_bad_settings_end_it_with_78_file_line_and_cause(node: Node) -> None:
    node.configure(mode="enforce", interval="13")
    assert node.wait(node.start(ready=False)) == 78
    assert f"{CONFIG}:3: " in node.daemon.output() and "unit" in node.daemon.output()


def test_named_settings_must_exist(node: Node) -> None:
    assert node.wait(node.start("--config", "/etc/absent.conf", ready=False)) == 78
    assert "/etc/absent.conf" in node.daemon.output()


def test_check_config_needs_no_root(node: Node) -> None:
    node.configure(interval="5s")
    drop_ins = Path(f"{CONFIG}.d")
    drop_ins.mkdir()
    (drop_ins / "site.conf").write_bytes(b"\xef\xbb\xbf[Quiesce]\r\n  Interval = 7 s ; ours\r\n")
    check = node.spawn(DAEMON, "--check-config", user=2000)
    assert node.wait(check) == 0
    assert "interval = 7s" in check.output() and not RUN.exists()

    (drop_ins / "typo.conf").write_text("[quiesce]\nintervall = 1s\n")
    check = node.spawn(DAEMON, "--check-config", user=2000)
    assert node.wait(check) == 78
    assert "typo.conf:2: " in check.output()


def test_other_users_are_told_that_it_needs_root(node: Node) -> None:
    assert node.wait(node.start(user=2000, ready=False)) == 1
    assert "only root can run the daemon" in node.daemon.output()


@pytest.mark.parametrize("argument, status", [("--help", 0), ("--version", 0), ("start", 2)])
def test_arguments(node: Node, argument: str, status: int) -> None:
    process = node.spawn(DAEMON, argument)
    assert node.wait(process) == status
    assert "psm-quiesced" in process.output()


def test_bad_reload_changes_nothing_and_a_good_one_applies_mid_outage(
    node: Node, hfi: Device
) -> None:
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    node.configure(mode="observe", interval="soon")
    node.daemon.kill(signal.SIGHUP)
    node.logged(f"The old settings stay: {CONFIG}:3: ")
    assert node.ask("status")["mode"] == "enforce"

    node.configure(interval="59min")
    node.ask("reload")
    node.settle()
    assert rank.stopped() and "CONT" not in rank.output()

    node.configure(interval="20ms")
    node.daemon.kill(signal.SIGHUP)
    await_resume(rank)
    await_stop(rank)


def test_promise_7_only_the_signaller_is_real_time(node: Node) -> None:
    if node.wait(node.spawn("chrt", "--fifo", "10", "true")) != 0:
        pytest.skip("this machine refuses real-time priority")
    # Where the daemon asks at all is the next test's concern.
    node.show_cpu_controller(enabled=True)
    daemon = node.start()
    fifo = [t for t in daemon.threads() if os.sched_getscheduler(t.pid) == os.SCHED_FIFO]
    assert [thread.status("Name") for thread in fifo] == ["signaller"]


@pytest.mark.parametrize("enabled", [False, True])
def test_real_time_never_blocks_the_cpu_controller(node: Node, enabled: bool) -> None:
    granted = node.wait(node.spawn("chrt", "--fifo", "10", "true")) == 0
    node.show_cpu_controller(enabled)
    thread = node.start().thread("signaller").pid
    if granted and enabled:
        assert os.sched_getscheduler(thread) == os.SCHED_FIFO
    else:
        assert os.sched_getscheduler(thread) == os.SCHED_OTHER
        assert os.getpriority(os.PRIO_PROCESS, thread) == -20
    assert node.ask("status")["warnings"] == []


def may_lock_memory() -> bool:
    """Asks the kernel and not the daemon, whose failure to lock is what the test is to catch."""
    cap_ipc_lock = 1 << 14
    return bool(int(Process(os.getpid()).status("CapEff"), 16) & cap_ipc_lock) or (
        resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    )


def test_promise_7_all_code_is_locked_in_memory(node: Node, hfi: Device) -> None:
    daemon = node.start()
    node.rank()
    until(hfi.is_open)
    smaps = Path(f"/proc/{daemon.pid}/smaps").read_text()
    if "libasan" in smaps or not may_lock_memory():
        pytest.skip("nothing is locked under ASan, or without the right to")
    assert "Cannot lock memory" not in daemon.output()
    *mappings, _ = (text.splitlines() for text in smaps.split("\nVmFlags:"))
    checked = 0
    for lines, following in zip(mappings, [*mappings[1:], _]):
        if any(" r-xp " in line and "/" in line for line in lines):
            sizes = dict(line.split()[:2] for line in lines if line.endswith("kB"))
            assert sizes["Rss:"] == sizes["Size:"] and "lo" in following[0].split(), lines
            checked += 1
    assert checked > 3


def test_memory_taken_by_a_long_answer_is_given_back(node: Node, hfi: Device) -> None:
    daemon = node.start()
    if "libasan" in Path(f"/proc/{daemon.pid}/maps").read_text():
        pytest.skip("ASan keeps what is freed")
    for _ in range(1000):
        node.tool("mode", "enforce")

    def private_kb() -> int:
        return int(daemon.status("RssAnon").split()[0])

    before = private_kb()
    assert len(node.events()) == 1000
    until(lambda: private_kb() < before + 300, "the memory to be given back")


def test_promise_7_refusals_are_warned_of_and_it_works(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    limits = ["prlimit", "--rtprio=0", "--memlock=65536"]
    daemon = node.start(under=[*limits, "setpriv", "--bounding-set=-sys_nice,-ipc_lock"])
    assert "Cannot run SCHED_FIFO" in daemon.output()
    if "libasan" not in Path(f"/proc/{daemon.pid}/maps").read_text():
        assert "Cannot lock memory" in daemon.output()
    rank = node.rank()
    hfi.down()
    await_stop(rank)


def test_promise_7_a_crash_dumps_no_core(node: Node) -> None:
    """The dump could hang on storage behind the dead link. Old systemd's watchdog sends ABRT."""
    daemon = node.start(under=["prlimit", "--core=unlimited"], cwd=SCRATCH)
    daemon.kill(signal.SIGABRT)
    ending = os.waitid(os.P_PID, daemon.pid, os.WEXITED | os.WNOWAIT)
    node.wait(daemon)
    assert ending and ending.si_code == os.CLD_KILLED


def test_capabilities_of_the_unit_are_enough(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    capabilities = "-all,+kill,+dac_read_search,+sys_ptrace,+sys_admin"
    daemon = node.start(under=["setpriv", f"--bounding-set={capabilities}"])
    rank = node.rank(user=2000)
    hfi.down()
    await_stop(rank)
    assert ("No fanotify" in daemon.output()) == OLD_KERNEL


def test_old_kernel_is_told_of_and_uses_no_pidfd(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    daemon = node.start(under=kernel)
    node.rank()
    assert ("pidfd" in daemon.files()) == (not kernel)
    assert ("No fanotify" in daemon.output()) == bool(kernel)


@pytest.fixture
def manager(node: Node) -> Iterator[socket.socket]:
    """Stands where systemd would listen."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(SCRATCH / "notify"))
        notify.settimeout(PATIENCE)
        yield notify


def hear(manager: socket.socket, message: bytes) -> None:
    until(lambda: message in manager.recv(4096), message.decode())


def test_ready_means_that_ranks_are_known(node: Node, hfi: Device, manager: socket.socket) -> None:
    rank = node.rank(known=False)
    hfi.down()
    node.start(env={"NOTIFY_SOCKET": manager.getsockname()}, ready=False)
    assert manager.recv(4096) == b"READY=1"
    assert not rank.free()
    assert node.stop() == 0
    assert manager.recv(4096) == b"STOPPING=1"


@pytest.mark.parametrize("thread", ["signaller", "psm-quiesced"])
def test_watchdog_expires_if_either_thread_is_stuck(
    node: Node, hfi: Device, manager: socket.socket, thread: str
) -> None:
    node.configure(interval="1h")
    rank = node.rank(known=False)
    hfi.down()
    environment = {"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "100000"}
    daemon = node.start(env=environment, ready=False)
    hear(manager, b"READY=1")
    for _ in range(3):
        hear(manager, b"WATCHDOG=1")
    await_stop(rank)

    delay = ("strace", "-e", "inject=all:delay_enter=1000s")
    strace = node.spawn(*delay, "-p", str(daemon.thread(thread).pid))
    manager.settimeout(0.4)
    with pytest.raises(TimeoutError):
        until(lambda: not manager.recv(4096), "the pings to end")
    until(lambda: daemon.thread(thread).state() == "t")

    # What systemd then does.
    daemon.kill()
    strace.kill()
    node.wait(daemon)
    node.ask("resume-all")
    assert rank.free()
