"""Promise 3: other people's signals win. Promise 6: a request is not a result."""

import ctypes
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from fabric import Device
from node import FREEZER, Node, Process, await_resume, await_stop, stays, until
from puppet import Puppet, puppet_rank


@pytest.fixture(autouse=True)
def daemon(node: Node, hfi: Device) -> None:
    node.configure(interval="1h", wake_grace="1h")
    node.start()


def end_outage(node: Node, hfi: Device) -> None:
    hfi.up()
    node.logged("is active again")
    node.settle()


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_suspended_before_our_stop_stays_suspended(node: Node, hfi: Device, number: int) -> None:
    # A group of its own, since an orphaned one ignores SIGTSTP.
    suspended, other = node.rank(process_group=0), node.rank()
    suspended.kill(number)
    await_stop(suspended)
    hfi.down()
    await_stop(other)
    end_outage(node, hfi)
    assert other.free() and suspended.stopped()
    node.logged("someone else stopped them too")
    assert node.stop() == 0
    assert suspended.stopped() and "CONT" not in suspended.output()


@pytest.mark.parametrize("ending", ["active", "run period", "exit", "crash"])
def test_suspended_during_our_stop_stays_suspended(node: Node, hfi: Device, ending: str) -> None:
    suspended, other = puppet_rank(node), node.rank()
    suspended.do("thread()")
    hfi.down()
    await_stop(*suspended.threads(), other)
    suspended.kill(signal.SIGSTOP)

    if ending == "active":
        end_outage(node, hfi)
    elif ending == "run period":
        node.configure(interval="20ms")
        node.ask("reload")
        until(lambda: other.output().count("CONT") >= 3)
    else:
        node.stop(signal.SIGTERM if ending == "exit" else signal.SIGKILL)
        node.tool("resume-all")
    await_resume(other)
    assert suspended.stopped() and "CONT" not in suspended.output()


def test_sigtstp_during_our_stop_is_sent_again(node: Node, hfi: Device) -> None:
    plain, handling = node.rank(process_group=0), puppet_rank(node)
    handling.do("catch(signal.SIGTSTP)")
    hfi.down()
    await_stop(plain, handling)
    plain.kill(signal.SIGTSTP)
    handling.kill(signal.SIGTSTP)
    end_outage(node, hfi)
    await_stop(plain)
    until(lambda: "TSTP" in handling.output())


def test_suspended_rank_that_is_resumed_is_stopped_in_the_next_outage(
    node: Node, hfi: Device
) -> None:
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    rank.kill(signal.SIGSTOP)
    end_outage(node, hfi)
    rank.kill(signal.SIGCONT)
    hfi.down()
    await_stop(rank)
    hfi.up()
    await_resume(rank)


def test_resumed_by_someone_else_runs_for_wake_grace(node: Node, hfi: Device) -> None:
    woken, other = node.rank(), node.rank()
    hfi.down()
    await_stop(woken, other)
    woken.kill(signal.SIGCONT)
    node.logged("someone else resumed them")
    node.configure(interval="20ms", wake_grace="1h")
    node.ask("reload")
    stays(woken.free, seconds=0.2)
    node.stop(signal.SIGKILL)
    node.start()
    assert node.processes()[woken.pid]["state"] == "grace"

    node.configure(interval="1h", run_interval="20ms", wake_grace="10ms")
    node.ask("reload")
    await_stop(woken)


def test_cancelled_ranks_get_to_write_their_checkpoints(node: Node, hfi: Device) -> None:
    names = ("TERM", "INT", "HUP", "QUIT", "USR1", "USR2")
    cancelled, other = {name: puppet_rank(node) for name in names}, puppet_rank(node)
    for name, rank in cancelled.items():
        rank.do(f"catch(signal.SIG{name})")
    other.do("catch(signal.SIGALRM)")
    hfi.down()
    await_stop(*cancelled.values(), other)

    other.kill(signal.SIGALRM)
    for name, rank in cancelled.items():
        rank.kill(signal.Signals[f"SIG{name}"])
    until(lambda: all(name in rank.output() for name, rank in cancelled.items()))
    hfi.set_state("init")
    node.settle()
    assert all(rank.free() for rank in cancelled.values())
    assert other.stopped()


def test_suspended_rank_is_not_woken_by_a_pending_term(node: Node, hfi: Device) -> None:
    rank = puppet_rank(node)
    rank.do("catch(signal.SIGTERM)")
    hfi.down()
    await_stop(rank)
    rank.kill(signal.SIGSTOP)
    rank.kill(signal.SIGTERM)
    node.logged("someone else stopped them too")
    end_outage(node, hfi)
    assert rank.stopped()


def test_rank_killed_while_stopped_is_forgotten(node: Node, hfi: Device) -> None:
    killed, other = node.rank(), node.rank()
    hfi.down()
    await_stop(killed, other)
    killed.kill()
    node.forgets(killed)
    end_outage(node, hfi)
    assert other.free()
    assert not node.events("yield", "refused", "unconfirmed")


class Freezer:
    def __init__(self, file: Path, words: tuple[str, str], shows: Path, frozen: str) -> None:
        self.file, self.words, self.shows, self.frozen = file, words, shows, frozen
        file.parent.mkdir(exist_ok=True)

    def freeze(self, process: Process) -> None:
        (self.file.parent / "cgroup.procs").write_text(str(process.pid))
        self.file.write_text(self.words[1])
        until(self.is_frozen)

    def is_frozen(self) -> bool:
        return self.frozen in self.shows.read_text()

    def thaw(self) -> None:
        self.file.write_text(self.words[0])


@pytest.fixture(params=["cgroup-v2", "cgroup-v1"])
def freezer(request: pytest.FixtureRequest, node: Node) -> Iterator[Freezer]:
    if request.param == "cgroup-v2":
        group = request.getfixturevalue("cgroups") / "frozen"
        freezer = Freezer(group / "cgroup.freeze", ("0", "1"), group / "cgroup.events", "frozen 1")
    elif FREEZER.exists():
        state = FREEZER / "frozen/freezer.state"
        freezer = Freezer(state, ("THAWED", "FROZEN"), state, "FROZEN")
    else:
        pytest.skip("this machine has no cgroup v1 freezer")
    yield freezer
    freezer.thaw()


@pytest.mark.parametrize("when", ["before", "during"])
def test_frozen_rank_stays_frozen_and_thaws_running(
    node: Node, hfi: Device, freezer: Freezer, when: str
) -> None:
    frozen, other = puppet_rank(node), node.rank()
    if when == "before":
        freezer.freeze(frozen)
    hfi.down()
    await_stop(other)
    if when == "during":
        await_stop(frozen)
        freezer.freeze(frozen)
    end_outage(node, hfi)
    until(freezer.is_frozen)
    assert "CONT" not in frozen.output()
    freezer.thaw()
    assert frozen.do("1") == 1


def test_promise_6_rank_that_does_not_stop_is_reported(
    node: Node, hfi: Device, freezer: Freezer
) -> None:
    frozen, other = node.rank(), node.rank()
    freezer.freeze(frozen)
    hfi.down()
    await_stop(other)
    # The v2 freezer lets a SIGSTOP through on some kernels.
    until(lambda: frozen.stopped() or f"(PID {frozen.pid}): frozen" in node.daemon.output())
    freezer.thaw()
    await_stop(frozen)
    hfi.up()
    await_resume(frozen, other)


def test_promise_6_rank_in_an_uninterruptible_wait_is_reported(node: Node, hfi: Device) -> None:
    rank = puppet_rank(node)
    end_wait = rank.wait_uninterruptibly()
    hfi.down()
    node.logged(f"Did not stop within a second: 1 rank (PID {rank.pid})")
    end_outage(node, hfi)
    end_wait()
    await_resume(rank)


def test_other_threads_stop_while_the_first_cannot(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    node.stop()
    node.start(under=kernel)
    rank = puppet_rank(node)
    worker = Process(rank.do("thread()"))
    end_wait = rank.wait_uninterruptibly()
    hfi.down()
    await_stop(worker)
    assert rank.state() == "D" and not rank.pending(signal.SIGSTOP)
    end_wait()
    await_stop(rank)
    hfi.up()
    await_resume(rank, worker)


def test_signal_that_a_rank_never_takes_does_not_free_it(node: Node) -> None:
    rank = puppet_rank(node)
    rank.do("len(signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM]))")
    rank.kill(signal.SIGUSR1)
    node.ask("hold", "--for", "1h")
    stays(rank.stopped, seconds=1)
    rank.kill(signal.SIGTERM)  # as if it read this one from a signalfd
    await_resume(rank)


def test_signal_that_another_thread_takes_does(node: Node, hfi: Device) -> None:
    rank = puppet_rank(node)
    rank.do("catch(signal.SIGUSR1), thread()")
    rank.do("len(signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]))")
    hfi.down()
    await_stop(*rank.threads())
    rank.kill(signal.SIGUSR1)
    await_resume(rank)


def test_term_handler_that_began_before_a_stop_is_not_frozen(node: Node, hfi: Device) -> None:
    rank = puppet_rank(node)
    # A handler in C, which lasts: pause() is safe to call from one.
    rank.do("bool(ctypes.CDLL(None).signal(signal.SIGTERM.value, ctypes.CDLL(None).pause))")
    rank.kill(signal.SIGTERM)
    until(lambda: int(rank.status("SigBlk"), 16))
    hfi.down()
    node.logged("wake_grace applies")
    stays(rank.free)


def test_promise_6_refused_signal_is_reported(node: Node, hfi: Device) -> None:
    node.stop()
    node.start(under=["setpriv", "--bounding-set=-kill"])
    foreign, own = node.rank(user=2000), node.rank()
    hfi.down()
    node.logged(f"Cannot stop 1 rank (PID {foreign.pid})")
    await_stop(own)
    assert node.processes()[foreign.pid]["state"] == "unstoppable"


def attach(node: Node, tracer: str, rank: Puppet) -> Process:
    if tracer == "strace":
        process = node.spawn("strace", "-e", "trace=none", "-p", str(rank.pid))
        until(lambda: "attached" in process.output())
    else:
        gdb = ("gdb", "-nx", "-q", "--readnever", "-iex", "set auto-solib-add off")
        process = node.spawn(*gdb, "-p", str(rank.pid), stdin=subprocess.PIPE)
        until(lambda: "(gdb)" in process.output())
    assert rank.status("TracerPid") == str(process.pid)
    return process


def detach(node: Node, tracer: Process) -> None:
    if commands := node.children[tracer.pid].stdin:
        commands.close()
    else:
        tracer.kill(signal.SIGINT)
    node.wait(tracer)


@pytest.mark.parametrize("tracer", ["strace", "gdb"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_traced_rank_is_let_go_and_taken_up_again(
    node: Node, hfi: Device, tracer: str, when: str
) -> None:
    rank = puppet_rank(node)
    if when == "during":
        hfi.down()
        await_stop(rank)
    process = attach(node, tracer, rank)
    if when == "before":
        hfi.down()
    node.forgets(rank)
    assert "traced" in node.processes()[rank.pid]["reason"]
    if tracer == "gdb":
        assert rank.state() == "t"
    else:
        assert rank.do("1") == 1
    end_outage(node, hfi)
    detach(node, process)
    assert rank.do("2") == 2

    hfi.down()
    await_stop(rank)
    hfi.up()
    await_resume(rank)


def test_every_rank_is_protected_again_after_a_brief_trace(node: Node) -> None:
    seize, detach = 0x4206, 17
    ranks = [node.rank() for _ in range(12)]
    node.ask("hold", "--for", "1h")
    libc = ctypes.CDLL(None)
    for rank in ranks:
        assert libc.ptrace(seize, rank.pid, 0, 0) == 0
    until(lambda: "a debugger is attached" in node.daemon.output())
    for rank in ranks:
        # It can be let go only from a stop, and the daemon has just ended the one it was in.
        libc.ptrace(seize + 1, rank.pid, 0, 0)
        until(lambda: not libc.ptrace(detach, rank.pid, 0, 0))
    until(lambda: node.tool("hold", "--for", "1h").returncode == 0, "all to be held")
    assert all(rank.stopped() for rank in ranks)
