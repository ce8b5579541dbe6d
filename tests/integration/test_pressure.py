"""Descriptors that run out, and ordinary users who give the daemon too much to do."""

import contextlib
import os
import resource
import signal
import statistics
import time
from pathlib import Path

import pytest

from fabric import Device
from node import BIN, RUN, Node, Process, await_resume, await_stop, until
from puppet import Puppet, puppet_rank

OPEN_CLOSE = "os.close(open_node('/dev/hfi1_0'))"


@pytest.fixture(autouse=True)
def long_stops(node: Node) -> None:
    node.configure(interval="1h")


def test_descriptors_run_out(node: Node, hfi: Device, kernel: list[Path]) -> None:
    daemon = node.start(under=kernel)
    known, suspended = node.rank(), node.rank()
    until(hfi.is_open)
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (16, limits[1]))
    late = node.rank(known=False)
    node.logged("Too many open files")

    hfi.down()
    await_stop(known, suspended)
    suspended.kill(signal.SIGSTOP)
    hfi.up()
    await_resume(known)
    node.logged("someone else stopped them too")
    assert suspended.stopped()

    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
    until(lambda: node.tool("status").returncode == 0)
    node.knows(late)


def test_successor_with_too_few_descriptors_resumes_all(node: Node, hfi: Device) -> None:
    ranks = [node.spawn(BIN / "rank", hfi.node) for _ in range(100)]
    node.start()
    hfi.down()
    await_stop(*ranks)
    node.stop(signal.SIGKILL)
    hfi.up()
    # The leak checker needs descriptors of its own, and hangs at exit if there are none.
    os.environ["ASAN_OPTIONS"] += ":detect_leaks=0"
    node.start(under=["prlimit", "--nofile=80"])
    await_resume(*ranks)


def test_forking_past_the_rank_limit(node: Node, hfi: Device) -> None:
    """The limit is lower with few descriptors, which spares the test 16,384 processes."""
    node.start(under=["prlimit", "--nofile=1024"])
    node.logged("room for 512 ranks")
    victim = node.rank(user=2000)
    forker = puppet_rank(node, user=2001)
    children = [Process(pid) for pid in forker.do("[fork() for _ in range(1100)]")]

    hfi.down()
    await_stop(victim)
    node.logged("The limit of 512 ranks is reached")
    listed = node.processes()
    refused = [p for p in listed.values() if "over the limit" in (p["reason"] or "")]
    assert len(refused) == len(children) + 2 - 512
    hfi.up()
    latecomer = node.rank(user=2002)
    hfi.down()
    await_stop(victim, latecomer)
    assert "Too many open files" not in node.daemon.output()
    assert node.daemon.output().count("The limit of") == 1
    hfi.up()
    await_resume(victim, latecomer, *children)

    for child in children:
        child.kill()
    node.rank(user=2000)


@pytest.mark.parametrize("loop", ["one process", "new processes"])
def test_open_and_close_in_a_tight_loop(
    node: Node, hfi: Device, kernel: list[Path], loop: str
) -> None:
    daemon = node.start(under=kernel)
    node.settle()
    descriptors = daemon.descriptors()
    turn = OPEN_CLOSE
    if loop == "new processes":
        turn = f"os.wait() if os.fork() else ({OPEN_CLOSE}, os._exit(0))"
    looper = Puppet(node, user=2001, process_group=0)
    looper.tell(f"any(({turn}) == 'never' for _ in iter(int, 1))")

    parent = puppet_rank(node, user=2000)
    for _ in range(3):
        child = parent.fork()
        hfi.down()
        await_stop(parent, child)
        hfi.up()
        await_resume(parent, child)
        child.kill()
    await_resume(looper)

    os.killpg(looper.pid, signal.SIGKILL)
    parent.kill()
    until(lambda: not node.processes())
    until(lambda: daemon.descriptors() <= descriptors)
    assert len(daemon.output().splitlines()) < 200


def test_process_that_is_costly_to_inspect_is_still_followed(node: Node, hfi: Device) -> None:
    node.start()
    rank = Puppet(node)
    rank.do(f"len([os.dup(1) for _ in range(900)]), any({OPEN_CLOSE} for _ in range(5000))")
    for _ in range(3):
        fd = rank.open()
        node.knows(rank)
        rank.do(f"os.close({fd})")
        node.forgets(rank)


def with_many_files(node: Node, path: str) -> list[Process]:
    """So many, and with path so deep among them, that a search of them is slow."""
    parent = Puppet(node, "prlimit", "--nofile=20000", "setpriv", "--reuid=2001")
    parent.do("len([os.dup(1) for _ in range(10000)])")
    parent.open(path)
    parent.do("len([os.dup(1) for _ in range(100)])")
    return [parent, *(Process(pid) for pid in parent.do("[fork() for _ in range(23)]"))]


def test_slow_search_after_a_damaged_ledger_strands_nobody(node: Node, hfi: Device) -> None:
    ranks = with_many_files(node, hfi.node)
    node.start()
    hfi.down()
    await_stop(*ranks)
    node.stop(signal.SIGKILL)
    (RUN / "ledger").write_bytes(b"")
    hfi.up()
    node.start(under=["taskset", "-c", str(min(os.sched_getaffinity(0)))])
    await_resume(*ranks)
    node.knows(*ranks)


def test_slow_search_uses_two_threads_and_has_no_priority(node: Node, hfi: Device) -> None:
    """A worker that waits for a lock is replaced until it wakes, so one count can be higher."""
    daemon = node.start()
    at_rest = statistics.median(len(daemon.threads()) for _ in range(100))
    with_many_files(node, "/dev/null")

    def share_at_high_priority() -> float:
        urgent = 0
        for thread in daemon.threads():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if os.getpriority(os.PRIO_PROCESS, thread.pid) < 0:
                    path = Path(f"/proc/{daemon.pid}/task/{thread.pid}/schedstat")
                    urgent += int(path.read_text().split()[0])
        return urgent / time.clock_gettime_ns(~daemon.pid << 3 | 2)  # its CPU-time clock

    ps = node.spawn(BIN / "psm-quiesce", "ps", user=2001)
    counts = [len(daemon.threads())]
    while not ps.ended():
        counts.append(len(daemon.threads()))
        time.sleep(0.01)
    assert statistics.median(counts) <= at_rest and max(counts) <= at_rest + 4, counts
    assert share_at_high_priority() < 0.25
