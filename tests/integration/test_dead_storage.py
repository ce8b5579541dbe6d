"""Promise 7: it works during the outage, when files, /proc and the log may all block."""

import contextlib
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from fabric import Device, make_node
from node import BIN, CONFIG, OLD_KERNEL, SCRATCH, Node, Process, await_resume, await_stop, until
from puppet import Puppet, puppet_rank

MOUNT = SCRATCH / "home"


@pytest.fixture(autouse=True)
def long_stops(node: Node) -> None:
    node.configure(interval="1h")


@pytest.fixture
def server(node: Node) -> Process:
    """Serves MOUNT, with nothing cached. Stopping it hangs the mount."""
    (SCRATCH / "disk").mkdir()
    (SCRATCH / "disk/data").write_text("")
    MOUNT.mkdir()
    options = "attr_timeout=0,entry_timeout=0"
    process = node.spawn("bindfs", "-f", "-o", options, SCRATCH / "disk", MOUNT)
    until(lambda: MOUNT.is_mount() or process.ended())
    if process.ended() and "fuse" not in Path("/proc/filesystems").read_text():
        pytest.skip("this machine's kernel has no FUSE")
    assert not process.ended(), process.output()
    node.mounts.append(MOUNT)
    return process


def hang(server: Process) -> None:
    server.kill(signal.SIGSTOP)
    await_stop(*server.threads())


class Blocked:
    """A process whose /proc/PID/stat blocks, as it does on many kernels while an exec waits for
    storage, or whose maps do, as while it waits for a page. A FIFO is mounted over the file."""

    def __init__(self, process: Process, name: str = "stat") -> None:
        self.file, self.fifo = Path(f"/proc/{process.pid}/{name}"), SCRATCH / f"fifo-{process.pid}"
        self.text = self.file.read_bytes()
        os.mkfifo(self.fifo)
        subprocess.run(["mount", "--bind", self.fifo, self.file], check=True)

    def release(self) -> None:
        """Answers the read that is waiting, and lets later ones through."""
        with self.fifo.open("wb") as fifo:
            subprocess.run(["umount", "--lazy", self.file], check=True)
            fifo.write(self.text)


@pytest.mark.parametrize("name", ["hfi1_0", "not-named-like-a-node"])
def test_job_files_on_a_hung_mount(node: Node, hfi: Device, server: Process, name: str) -> None:
    rank = Puppet(node)
    rank.do(f"os.chdir('{MOUNT}'), open_node('data'), open_node('.')")
    rank.open(make_node(f"{SCRATCH}/{name}", os.stat(hfi.node).st_rdev))
    hang(server)
    node.start()
    node.knows(rank)
    child = rank.fork()
    hfi.down()
    await_stop(rank, child)
    hfi.up()
    await_resume(rank, child)


def test_files_of_a_rank_are_not_even_looked_at(node: Node, hfi: Device) -> None:
    """Some cluster file systems ask their server whatever flags statx() is given."""
    rank = Puppet(node)
    rank.do("open_node('/etc/passwd')")
    fd = rank.open()
    daemon = node.start()
    trace = ("strace", "-f", "-y", "-e", "trace=statx", "-p", str(daemon.pid))
    strace = node.spawn(*trace)
    until(lambda: "attached" in strace.output())
    node.settle()
    strace.kill(signal.SIGINT)
    node.wait(strace)
    looked_at = re.findall(rf'/proc/{rank.pid}(?:/fd>, "|>, "fd/)(\d+)"', strace.output())
    assert set(looked_at) == {str(fd)}


def test_ranks_whose_proc_blocks_delay_none(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.start(under=kernel)
    stuck = [node.rank() for _ in range(6)]
    parent = puppet_rank(node)
    child = parent.fork()
    for rank in stuck:
        Blocked(rank)

    hfi.down()
    await_stop(*stuck, parent, child)
    newcomer = node.spawn(BIN / "rank", hfi.node)
    await_stop(newcomer)
    assert len(node.processes()) == 9
    hfi.up()
    await_resume(*stuck, parent, child, newcomer)


@pytest.mark.parametrize("file", ["maps", "environ"])
def test_rank_whose_memory_blocks_is_protected_as_opx(node: Node, hfi: Device, file: str) -> None:
    rank = node.rank(known=False)
    blocked = Blocked(rank, file)
    node.start()
    assert node.processes()[rank.pid]["library"] == "OPX"
    node.ask("hold", "--for", "1min")
    assert rank.stopped()
    blocked.release()
    until(lambda: bool(node.processes()[rank.pid]["library"] == "PSM2"))
    assert rank.stopped()


def test_one_users_blocked_memory_ties_up_few_threads(node: Node, hfi: Device) -> None:
    stuck = [node.rank(known=False, user=2001) for _ in range(80)]
    for rank in stuck:
        Blocked(rank, "environ")
    other = node.rank(known=False, user=2000)
    daemon = node.start()
    listed = node.processes()
    assert all(listed[rank.pid]["rank"] for rank in stuck)
    assert listed[other.pid]["library"] == "PSM2"
    assert len(daemon.threads()) < 64


def test_search_names_the_process_that_it_gave_up_on(node: Node, hfi: Device) -> None:
    stuck, other = node.rank(known=False, user=2000), node.rank(known=False)
    blocked = Blocked(stuck)
    node.start()
    listed = node.processes()[stuck.pid]
    assert (listed["rank"], listed["uid"], listed["name"]) == (False, 2000, "rank")
    assert "hangs" in listed["reason"]
    hold = node.tool("hold", "--for", "1min")
    assert hold.returncode == 1 and str(stuck.pid) in hold.stdout + hold.stderr
    assert other.stopped()
    blocked.release()
    await_stop(stuck)


@pytest.mark.parametrize("successor", ["daemon", "resume-all"])
def test_rank_whose_proc_blocks_delays_no_other_after_a_crash(
    node: Node, hfi: Device, successor: str
) -> None:
    node.start()
    stuck, other = puppet_rank(node), node.rank()
    end_wait = stuck.wait_uninterruptibly()
    hfi.down()
    await_stop(other)
    node.stop(signal.SIGKILL)
    blocked = Blocked(stuck)
    hfi.up()

    if successor == "daemon":
        node.start()
        await_resume(other)
        hfi.down()
        await_stop(other)
    else:
        node.spawn(BIN / "psm-quiesce", "resume-all")
        await_resume(other)
    end_wait()
    await_stop(stuck)
    blocked.release()
    if successor == "daemon":
        node.knows(stuck)
        hfi.up()
    await_resume(stuck, other)


def test_settings_on_a_hung_mount(node: Node, hfi: Device, server: Process) -> None:
    (MOUNT / "conf").write_text(CONFIG.read_text())
    node.start("--config", str(MOUNT / "conf"))
    rank = node.rank()
    hang(server)
    node.daemon.kill(signal.SIGHUP)
    hfi.down()
    await_stop(rank, node.spawn(BIN / "rank", hfi.node))
    node.daemon.kill(signal.SIGTERM)
    await_resume(rank)
    server.kill(signal.SIGCONT)  # for LeakSanitizer, which waits for every thread
    assert node.wait(node.daemon) == 0


def full_pipe() -> tuple[int, int]:
    read, write = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(write, b"\n" * 4096)
    os.set_blocking(write, True)
    return read, write


@pytest.mark.parametrize("log", ["stderr", "journal"])
def test_log_that_does_not_drain(node: Node, hfi: Device, log: str) -> None:
    read, write = full_pipe()
    env = {}
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        if log == "journal":
            path = Path("/run/systemd/journal/socket")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            journal.bind(str(path))
            env["JOURNAL_STREAM"] = f"{os.fstat(write).st_dev}:{os.fstat(write).st_ino}"
        rank = node.rank(known=False)
        # With locked memory refused, there is something to say before anything else is done.
        limited = ["prlimit", "--memlock=0", "setpriv", "--bounding-set=-ipc_lock"]
        node.start(under=limited, env=env, stderr=write, ready=False)
        until(hfi.is_open)
        for _ in range(20):
            hfi.down()
            await_stop(rank)
            hfi.up()
            await_resume(rank)
        hfi.down()
        await_stop(rank)
        assert len(node.events("stop")) == 21
        assert node.stop() == 0
        assert rank.free()
        if log == "journal":
            assert b"PRIORITY=" in journal.recv(4096)
    os.close(read)
    os.close(write)


def test_bad_settings_and_a_stuck_log_still_resume(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    node.stop(signal.SIGKILL)
    node.configure(interval="13")
    read, write = full_pipe()
    assert node.wait(node.start(stderr=write, ready=False)) == 78
    assert rank.free()
    os.close(read)
    os.close(write)


def test_signaller_touches_no_file_but_proc_status(node: Node, hfi: Device) -> None:
    node.configure(interval="50ms")
    node.start()
    rank = puppet_rank(node)
    rank.do("thread()")
    signaller = str(node.daemon.thread("signaller").pid)
    strace = node.spawn("strace", "-e", "trace=%file,%memory,%network,%process", "-p", signaller)
    until(lambda: "attached" in strace.output())
    hfi.down()
    until(lambda: rank.output().count("CONT") >= 2)
    strace.kill(signal.SIGINT)
    node.wait(strace)
    calls = [line for line in strace.output().splitlines() if "(" in line]
    # Without a pidfd, a look at the process's directory comes before each kill().
    sending = ['"stat"', "kill("] if OLD_KERNEL else ["pidfd_send_signal("]
    allowed = (*sending, '/status"', '/task"')
    assert calls and all(any(text in call for text in allowed) for call in calls)


def test_adapter_that_no_rank_uses_is_not_polled_mid_outage(node: Node, hfi: Device) -> None:
    """Its firmware may take a minute to answer, while ranks wait for their SIGCONT."""
    node.configure("[ports]\npoll_interval = 10ms", interval="1h")
    node.fabric.add("mlx5_0", node="", driver="mlx5_core")
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    node.settle()
    strace = node.spawn("strace", "-y", "-p", str(node.daemon.thread("signaller").pid))
    until(lambda: strace.output().count("hfi1_0/ports/1/state") > 3)
    assert "mlx5_0" not in strace.output()
    # Nor can any user make it ask. The reads that follow show that strace has caught up.
    node.ask("status", user=1000)
    reads = strace.output().count("hfi1_0/ports/1/state")
    until(lambda: strace.output().count("hfi1_0/ports/1/state") > reads + 3)
    assert "mlx5_0" not in strace.output()
    hfi.up()
    until(lambda: "mlx5_0" in strace.output())
    strace.kill(signal.SIGINT)
    node.wait(strace)
