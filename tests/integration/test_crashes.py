"""Promise 1: however the daemon ends, and whatever became of its ledger, no rank is stranded."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from fabric import Device
from node import BIN, RUN, Node, Process, await_resume, await_stop, until
from puppet import puppet_rank

LEDGER = RUN / "ledger"
# Offsets in struct ledger_file.
FORMAT, BOOT_ID, RANK_END = 12, 16, 56


@pytest.fixture(autouse=True)
def long_stops(node: Node) -> None:
    node.configure("[ports]\npoll_interval = never", interval="1h")


def outage(node: Node, hfi: Device, count: int = 2) -> list[Process]:
    """Returns ranks that the running daemon has stopped."""
    ranks = [node.rank() for _ in range(count)]
    hfi.down()
    await_stop(*ranks)
    return ranks


def patch_ledger(offset: int, data: bytes) -> None:
    with LEDGER.open("r+b") as ledger:
        ledger.seek(offset)
        ledger.write(data)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGQUIT"])
def test_exit_resumes(node: Node, hfi: Device, name: str) -> None:
    node.start()
    ranks = outage(node, hfi)
    assert node.stop(signal.Signals[name]) == 0
    assert all(rank.free() for rank in ranks)


def test_ctrl_z_does_not_suspend_the_daemon(node: Node, hfi: Device) -> None:
    node.start(process_group=0)
    ranks = outage(node, hfi)
    for number in (signal.SIGTSTP, signal.SIGUSR1, signal.SIGPIPE):
        node.daemon.kill(number)
    hfi.up()
    await_resume(*ranks)


def test_resume_all_works_with_the_daemon_dead(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.start(under=kernel)
    ranks = outage(node, hfi)
    node.stop(signal.SIGKILL)
    assert all(rank.stopped() for rank in ranks)
    assert node.wait(node.spawn(*kernel, BIN / "psm-quiesce", "resume-all")) == 0
    assert all(rank.free() for rank in ranks)

    ranks[0].kill(signal.SIGSTOP)
    await_stop(ranks[0])
    assert node.ask("resume-all")["resumed"] == 0


def test_successor_takes_the_cycle_up_again(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.start(under=kernel)
    ranks = outage(node, hfi)
    node.stop(signal.SIGKILL)
    node.start(under=kernel)
    node.logged("an earlier daemon left them stopped")
    await_stop(*ranks)
    hfi.up()
    await_resume(*ranks)
    assert not node.events("yield")


def test_successor_resumes_what_is_no_longer_its_business(node: Node, hfi: Device) -> None:
    node.start()
    ranks = outage(node, hfi)
    node.stop(signal.SIGKILL)
    hfi.begin_removal()
    hfi.end_removal()
    node.start()
    assert all(rank.free() for rank in ranks)


def test_upgrade_that_refuses_the_settings_still_resumes(node: Node, hfi: Device) -> None:
    node.start()
    ranks = outage(node, hfi)
    node.stop(signal.SIGKILL)
    node.configure(no_such_key="1")
    assert node.wait(node.start(ready=False)) == 78
    assert all(rank.free() for rank in ranks)


def test_successor_that_cannot_start_takes_back_a_pending_stop(node: Node, hfi: Device) -> None:
    node.start()
    rank = puppet_rank(node)
    end_wait = rank.wait_uninterruptibly()
    hfi.down()
    until(lambda: rank.pending(signal.SIGSTOP))
    node.stop(signal.SIGKILL)
    node.configure(no_such_key="1")
    assert node.wait(node.start(ready=False)) == 78
    end_wait()
    await_resume(rank)


def test_upgrade_mid_outage(node: Node, hfi: Device) -> None:
    """The program is replaced under the running daemon, which is then restarted."""
    node.start()
    ranks = outage(node, hfi)
    os.rename(shutil.copy(BIN / "psm-quiesced", BIN / "new"), BIN / "psm-quiesced")
    assert node.stop() == 0
    node.start()
    await_stop(*ranks)
    hfi.up()
    await_resume(*ranks)
    assert node.ports()["hfi1_0:1"]["outages"] == 1


def test_switch_to_observe_resumes(node: Node, hfi: Device) -> None:
    node.start()
    ranks = outage(node, hfi)
    node.configure(mode="observe")
    node.ask("reload")
    assert all(rank.free() for rank in ranks)


def test_kill_9_at_every_system_call_of_a_stop_and_a_resume(node: Node, hfi: Device) -> None:
    ranks = [node.rank(known=False) for _ in range(2)]
    left_stopped = set()
    for point in itertools.count(1):
        shutil.rmtree(RUN, ignore_errors=True)
        daemon = node.start()
        until(hfi.is_open)
        killer = node.spawn(BIN / "kill-at", str(point), "-t", str(daemon.thread("signaller").pid))
        until(killer.output)
        hfi.down()
        until(lambda: killer.ended() or all(rank.stopped() for rank in ranks))
        hfi.up()
        until(lambda: killer.ended() or "Resumed" in daemon.output())
        finished = not killer.ended()
        node.stop(signal.SIGKILL)
        node.wait(killer)

        left_stopped.add(sum(not rank.free() for rank in ranks))
        node.ask("resume-all")
        assert all(rank.free() for rank in ranks), f"stranded at point {point}"
        if finished:
            break
    assert left_stopped == {0, 1, 2}


def test_kill_9_at_every_system_call_of_taking_over(node: Node) -> None:
    # PSM1 has no limit. A PSM2 rank would be kept stopped once this loop had taken 60 s.
    qib = node.fabric.add("qib0", node="/dev/ipath0", driver="ib_qib")
    node.start()
    ranks = [node.rank(qib.node) for _ in range(2)]
    qib.down()
    await_stop(*ranks)
    node.stop(signal.SIGKILL)
    inherited = LEDGER.read_bytes()
    left_stopped = set()
    for point in itertools.count(1):
        LEDGER.write_bytes(inherited)
        killer = node.start(under=[BIN / "kill-at", str(point)], ready=False)
        node.wait(killer)
        assert "killed" in killer.output()

        left_stopped.add(sum(not rank.free() for rank in ranks))
        node.ask("resume-all")
        assert all(rank.free() for rank in ranks), f"stranded at point {point}"
        if "started in mode" in killer.output():
            break
        for rank in ranks:
            rank.kill(signal.SIGSTOP)
        await_stop(*ranks)
    assert left_stopped >= {0, 2}


DAMAGE: dict[str, Callable[[], object]] = {
    "emptied": lambda: os.truncate(LEDGER, 0),
    "removed": LEDGER.unlink,
    "cut short": lambda: os.truncate(LEDGER, 4096),
    "garbage": lambda: LEDGER.write_bytes(b"\xff" * LEDGER.stat().st_size),
    "bad count": lambda: patch_ledger(RANK_END, b"\xff" * 4),
    "later format": lambda: patch_ledger(FORMAT, b"\x7f" * 4),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_in_doubt_resume(node: Node, hfi: Device, damage: str) -> None:
    node.start()
    ranks = outage(node, hfi, 3)
    bystander = node.rank("/dev/null", known=False)
    node.stop(signal.SIGKILL)
    for process in (ranks[2], bystander):
        process.kill(signal.SIGSTOP)
    DAMAGE[damage]()
    hfi.up()
    node.start()
    node.logged("The ledger is damaged")
    assert ranks[0].free() and ranks[1].free()
    await_stop(ranks[2], bystander)


BEYOND_THE_LEDGER: dict[str, Callable[[], object]] = {
    **DAMAGE,
    "zeroed": lambda: patch_ledger(4096, bytes(LEDGER.stat().st_size - 4096)),
    "another boot": lambda: patch_ledger(BOOT_ID, b"another"),
    "directory removed": lambda: shutil.rmtree(RUN),
}


@pytest.mark.parametrize("damage", BEYOND_THE_LEDGER)
def test_every_rank_needs_no_ledger(node: Node, hfi: Device, damage: str) -> None:
    node.configure("[processes]\nexempt_users = 1500", interval="1h")
    node.start()
    ranks = outage(node, hfi)
    others = [node.rank("/dev/null", known=False), node.rank(known=False, user=1500)]
    node.stop(signal.SIGKILL)
    running = node.rank(known=False)
    for process in (ranks[1], *others):
        process.kill(signal.SIGSTOP)
    await_stop(*others)
    BEYOND_THE_LEDGER[damage]()
    assert node.ask("resume-all", "--every-rank")["resumed"] == 2
    assert all(rank.free() for rank in ranks) and running.untouched()
    assert all(other.stopped() for other in others)


def test_resume_all_works_with_run_read_only(node: Node, hfi: Device) -> None:
    node.start()
    ranks = outage(node, hfi)
    node.stop(signal.SIGKILL)
    subprocess.run(["mount", "--bind", "-o", "ro", RUN, RUN], check=True)
    node.mounts.append(RUN)
    assert node.ask("resume-all")["resumed"] == 2
    assert all(rank.free() for rank in ranks)


def test_ledger_of_another_boot_names_nobody(node: Node, hfi: Device) -> None:
    node.start()
    (stranger,) = outage(node, hfi, 1)
    node.stop(signal.SIGKILL)
    patch_ledger(BOOT_ID, b"another")
    hfi.up()
    assert node.ask("resume-all")["resumed"] == 0
    node.start()
    node.logged("from another boot")
    assert stranger.stopped()


@pytest.mark.parametrize("how", ["deleted", "moved", "directory removed"])
def test_ledger_taken_from_a_running_daemon(node: Node, hfi: Device, how: str) -> None:
    """Without it a crash would strand the ranks, and a second daemon could start."""
    daemon = node.start()
    ranks = outage(node, hfi)
    if how == "deleted":
        LEDGER.unlink()
    elif how == "moved":
        LEDGER.rename(RUN / "ledger.old")
    else:
        shutil.rmtree(RUN, ignore_errors=True)
    assert node.wait(daemon) == 1
    assert "was removed" in daemon.output()
    assert all(rank.free() for rank in ranks)


def test_closed_standard_streams_do_not_become_the_ledger(node: Node, hfi: Device) -> None:
    rank = node.rank(known=False)
    hfi.down()
    daemon = node.start(under=["sh", "-c", 'exec "$0" <&- >&- 2>&-'], ready=False)
    await_stop(rank)
    assert {os.readlink(f"/proc/{daemon.pid}/fd/{fd}") for fd in range(3)} == {"/dev/null"}


def test_second_daemon_is_refused_and_harms_nothing(node: Node, hfi: Device) -> None:
    node.start()
    ranks = outage(node, hfi)
    second = node.start(ready=False)
    node.daemons.pop()
    assert node.wait(second) == 1
    assert "Another psm-quiesced is running" in second.output()
    assert all(rank["stopped"] for rank in node.ranks().values())
    assert all(rank.stopped() and "CONT" not in rank.output() for rank in ranks)
    hfi.up()
    await_resume(*ranks)


def mount_small_run(node: Node) -> None:
    RUN.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,mode=755", "small", RUN], check=True)
    node.mounts.append(RUN)


def fill_run() -> None:
    with contextlib.suppress(OSError):
        (RUN / "filler").write_bytes(bytes(4 << 20))
    assert shutil.disk_usage(RUN).free == 0


def test_run_that_fills_up_stops_nothing_working(node: Node, hfi: Device) -> None:
    mount_small_run(node)
    node.start()
    fill_run()
    ranks = outage(node, hfi, 80)  # more than a page of the ledger
    node.logged("ranks are protected all the same")
    node.stop(signal.SIGKILL)
    node.start()
    await_stop(*ranks)
    node.stop(signal.SIGKILL)
    assert node.ask("resume-all")["resumed"] == len(ranks)


def test_no_room_for_a_ledger_means_no_stops(node: Node, hfi: Device) -> None:
    mount_small_run(node)
    fill_run()
    rank = node.rank(known=False)
    hfi.down()
    assert node.wait(node.start(ready=False)) == 1
    assert "No space left" in node.daemon.output()
    assert rank.untouched()


def reuse_pid(node: Node, old: Process, path: str) -> Process:
    old.kill()
    node.wait(old)
    time.sleep(0.02)  # start times are in hundredths of a second

    def respawn() -> Process | None:
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(old.pid - 1))
        new = node.rank(path, known=False)
        return new if new.pid == old.pid else None

    new = until(respawn)
    assert new
    return new


@pytest.mark.parametrize("successor", ["daemon", "resume-all"])
def test_promise_2_recycled_pid_in_the_ledger(node: Node, hfi: Device, successor: str) -> None:
    node.start()
    old, other = outage(node, hfi)
    node.stop(signal.SIGKILL)
    stranger = reuse_pid(node, old, "/dev/null")
    stranger.kill(signal.SIGSTOP)
    await_stop(stranger)
    hfi.up()
    if successor == "daemon":
        node.start()
    else:
        node.ask("resume-all")
    assert other.free() and stranger.stopped()


def test_promise_2_pid_recycled_before_the_daemon_can_notice(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    node.start(under=kernel)
    old, other = node.rank(), node.rank()
    until(hfi.is_open)
    node.daemon.kill(signal.SIGSTOP)
    await_stop(*node.daemon.threads())
    stranger = reuse_pid(node, old, "/dev/null")
    hfi.down()
    node.daemon.kill(signal.SIGCONT)
    await_stop(other)
    node.forgets(stranger)
    assert stranger.untouched()


def test_recycled_pid_of_a_new_rank_is_protected(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    node.start(under=kernel)
    (old,) = outage(node, hfi, 1)
    node.daemon.kill(signal.SIGSTOP)
    await_stop(*node.daemon.threads())
    new = reuse_pid(node, old, hfi.node)
    node.daemon.kill(signal.SIGCONT)
    await_stop(new)
    hfi.up()
    await_resume(new)


def test_exit_before_the_first_sweep_resumes_what_was_put_off(node: Node, hfi: Device) -> None:
    """With its first thread gone, a rank does not look stopped, and is left to the sweep."""
    script = (
        "import ctypes, os, threading, time; os.open('/dev/hfi1_0', 0);"
        "threading.Thread(target=time.sleep, args=(999,)).start(); input();"
        "ctypes.CDLL(None).pthread_exit(0)"
    )
    node.start()
    rank = node.spawn(sys.executable, "-c", script, stdin=subprocess.PIPE)
    node.knows(rank)
    os.write(node.children[rank.pid].stdin.fileno(), b"\n")  # type: ignore[union-attr]
    until(lambda: rank.state() == "Z")
    hfi.down()
    until(lambda: any(thread.stopped() for thread in rank.threads()))
    node.stop(signal.SIGKILL)

    def terminate_at_once() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(os.getpid(), signal.SIGTERM)

    assert node.wait(node.start(ready=False, preexec_fn=terminate_at_once)) == 0
    assert not any(thread.stopped() for thread in rank.threads())


def test_second_daemon_failing_under_the_unit_ends_no_hold(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank()
    node.ask("hold", "--for", "1h")
    assert node.ask("resume-all", "--unless-running")["resumed"] == 0
    assert rank.stopped() and node.ask("status")["holds"]
    node.stop(signal.SIGKILL)
    assert node.ask("resume-all", "--unless-running")["resumed"] == 1
    until(rank.running)
