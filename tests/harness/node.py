"""A compute node for one test: the shipped binaries, real processes and a simulated fabric."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from fabric import Fabric

T = TypeVar("T")

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PSMQ_BUILD", TOP / "build/release"))
RUN = Path("/run/psm-quiesce")
STATE = Path("/var/lib/psm-quiesce")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
CONFIG = Path("/etc/psm-quiesce/psm-quiesce.conf")
SCRATCH = Path("/run/test")
CGROUPS = Path("/sys/fs/cgroup")
# Hierarchies of cgroup v1, where the machine has them.
FREEZER, UNITS = Path("/run/freezer"), Path("/run/units")

# Copies, which other users can run wherever the source tree is.
BIN = Path("/run/bin")
PROGRAM_DIRECTORIES = "src/daemon src/cli src/slurm tests/harness/standin tests/harness/hfi1".split()
DAEMON, TOOL = BIN / "psm-quiesced", BIN / "psm-quiesce"

# tools/rhel8 runs the tests themselves, and so all that they start, under standin/old-kernel.c.
OLD_KERNEL = "PSMQ_OLD_KERNEL" in os.environ

# How long anything that must happen may take on a loaded machine. Speed is tools/bench's concern.
PATIENCE = float(os.environ.get("PSMQ_PATIENCE", "30"))


def until(condition: Callable[[], T], what: str = "", seconds: float = PATIENCE) -> T:
    """Waits for the condition to be true, and returns its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(0.003)
    return value


def stays(condition: Callable[[], object], what: str = "", seconds: float = 0.6) -> None:
    """Checks that the condition holds throughout; by default, for two polls of the ports."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what or condition}"
        time.sleep(0.003)


class Process:
    def __init__(self, pid: int, log: Path | None = None) -> None:
        self.pid = pid
        self.log = log

    def status(self, key: str) -> str:
        """A line of /proc/PID/status, which unlike stat never blocks; "" once it is gone."""
        try:
            text = Path(f"/proc/{self.pid}/status").read_text(errors="replace")
        except (FileNotFoundError, ProcessLookupError):
            return ""
        return f"\n{text}".partition(f"\n{key}:")[2].partition("\n")[0].strip()

    def state(self) -> str:
        """As in ps, or "" once it is gone."""
        return self.status("State")[:1]

    def pending(self, number: int) -> bool:
        return bool(int(self.status("ShdPnd") or "0", 16) >> (number - 1) & 1)

    def threads(self) -> list["Process"]:
        return [Process(int(thread)) for thread in os.listdir(f"/proc/{self.pid}/task")]

    def thread(self, name: str) -> "Process":
        return next(thread for thread in self.threads() if thread.status("Name") == name)

    def files(self) -> str:
        """The targets of its descriptors, one a line."""
        command = ["find", f"/proc/{self.pid}/fd", "-type", "l", "-printf", "%l\\n"]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def stopped(self) -> bool:
        return self.state() == "T"

    def running(self) -> bool:
        return self.state() in ("R", "S")

    def free(self) -> bool:
        """It is not stopped, and no stop is on its way."""
        return not self.pending(signal.SIGSTOP) and self.state() in ("R", "S", "D")

    def ended(self) -> bool:
        return self.state() in ("", "Z", "X")

    def kill(self, number: int = signal.SIGKILL) -> None:
        os.kill(self.pid, number)

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log else ""

    def untouched(self) -> bool:
        """For a rank: it is not stopped, and has never been resumed."""
        return self.free() and not self.pending(signal.SIGCONT) and "CONT" not in self.output()


def await_stop(*processes: Process) -> None:
    """Waits until all are stopped."""
    until(lambda: all(process.stopped() for process in processes), "a stop")


def await_resume(*processes: Process) -> None:
    """Waits until all are running."""
    until(lambda: all(process.free() for process in processes), "a resume")


def install() -> None:
    if BIN.exists():
        return
    BIN.mkdir()
    for directory in PROGRAM_DIRECTORIES:
        for file in (BUILD / directory).iterdir():
            if file.is_file() and os.access(file, os.X_OK):
                shutil.copy(file, BIN)


class Node:
    def __init__(self) -> None:
        self.fabric = Fabric()
        self.children: dict[int, subprocess.Popen[bytes]] = {}
        self.daemons: list[Process] = []
        self.mounts: list[Path] = []  # for close() to undo
        install()
        SCRATCH.mkdir()
        SCRATCH.chmod(0o1777)
        # Sanitizers report here, for close() to find, whichever program it is.
        os.environ["ASAN_OPTIONS"] = f"log_path={SCRATCH}/report:verify_asan_link_order=0"
        os.environ["UBSAN_OPTIONS"] = f"log_path={SCRATCH}/report:halt_on_error=1"

    @property
    def daemon(self) -> Process:
        return self.daemons[-1]

    def spawn(self, *command: str | Path, cgroup: str = "", user: int = 0, **more: Any) -> Process:
        """Starts a process with its output in a file, optionally in a cgroup made for it."""

        groups = [root / cgroup for root in (CGROUPS, UNITS) if cgroup and root.exists()]

        def enter() -> None:
            for group in groups:
                (group / "cgroup.procs").write_text("0")
            if user:
                os.setgid(user)
                os.setuid(user)

        for group in groups:
            group.mkdir(parents=True, exist_ok=True)
        log = SCRATCH / f"output-{len(list(SCRATCH.iterdir()))}-{time.monotonic_ns()}"
        with log.open("ab") as out:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            setup = {"cwd": "/", "preexec_fn": enter if cgroup or user else None}
            options: dict[str, Any] = {**streams, **setup, **more}
            child = subprocess.Popen(command, **options)
        self.children[child.pid] = child
        return Process(child.pid, log)

    def wait(self, process: Process) -> int:
        """Reaps a process that was spawned, and returns its exit status."""
        return self.children.pop(process.pid).wait(PATIENCE)

    def rank(self, *nodes: str, known: bool = True, **more: Any) -> Process:
        """Starts tests/harness/standin/rank.c; with known, waits until the daemon lists it."""
        rank = self.spawn(BIN / "rank", *(nodes or ["/dev/hfi1_0"]), **more)
        until(lambda: "ready" in rank.output(), "the rank to start")
        if known:
            self.knows(rank)
        return rank

    def knows(self, *ranks: Process) -> None:
        """Waits until the daemon lists them. Asking prompts no search."""
        until(lambda: {rank.pid for rank in ranks} <= set(self.ranks()), "the rank to be known")

    def forgets(self, rank: Process) -> None:
        until(lambda: rank.pid not in self.ranks(), "the rank to be forgotten")

    def processes(self) -> dict[int, Any]:
        """What ps lists, after a search."""
        return {process["pid"]: process for process in self.ask("ps")["processes"]}

    def ports(self) -> dict[str, Any]:
        return {f"{port['device']}:{port['port']}": port for port in self.ask("status")["ports"]}

    def settle(self) -> None:
        """Has the daemon read the ports, search, and act on what it finds."""
        self.ask("status")
        self.ask("ps")

    def configure(self, text: str = "", **keys: str) -> None:
        """Writes the settings. Keywords are keys of [quiesce]."""
        CONFIG.parent.mkdir(exist_ok=True)
        lines = "".join(f"{key} = {value}\n" for key, value in keys.items())
        CONFIG.write_text(f"[quiesce]\n{lines}{text}\n")

    def start(
        self,
        *arguments: str,
        under: Sequence[str | Path] = (),
        env: dict[str, str] | None = None,
        ready: bool = True,
        **more: Any,
    ) -> Process:
        """Starts the daemon. under is a command that execs it, such as BIN / "old-kernel"."""
        preload = {"LD_PRELOAD": f"{BIN}/libverbs-standin.so {BIN}/librdma-netlink-standin.so"}
        env = os.environ | preload | (env or {})
        daemon = self.spawn(*under, DAEMON, *arguments, env=env, **more)
        self.daemons.append(daemon)
        if ready:
            until(lambda: "Ready" in daemon.output() or daemon.ended(), "the daemon to start")
            assert not daemon.ended(), daemon.output()
        return daemon

    def stop(self, number: int = signal.SIGTERM) -> int:
        self.daemon.kill(number)
        return self.wait(self.daemon)

    def reboot(self) -> None:
        """A power cut, as far as a sandbox can have one: the disk stays, and nothing else does."""
        if self.daemon.pid in self.children:
            self.stop(signal.SIGKILL)
        shutil.rmtree(RUN)
        (SCRATCH / "boot_id").write_text(f"{time.monotonic_ns():032x}\n")
        if BOOT_ID not in self.mounts:
            subprocess.run(["mount", "--bind", SCRATCH / "boot_id", BOOT_ID], check=True)
            self.mounts.append(BOOT_ID)

    def show_cpu_controller(self, enabled: bool) -> None:
        """Covers the cgroups with a stand-in, by which the daemon decides on real-time priority."""
        subprocess.run(["mount", "-t", "tmpfs", "stand-in", CGROUPS], check=True)
        self.mounts.append(CGROUPS)
        (CGROUPS / "cgroup.controllers").write_text("cpuset cpu io memory\n")
        (CGROUPS / "cgroup.subtree_control").write_text(f"cpuset{' cpu' * enabled} memory\n")

    def logged(self, text: str) -> None:
        """Waits for the daemon to log this."""
        until(lambda: text in self.daemon.output(), f"'{text}' in the log")

    def tool(self, *arguments: str | bytes, **more: Any) -> subprocess.CompletedProcess[str]:
        options: dict[str, Any] = {"capture_output": True, "text": True, "timeout": PATIENCE}
        return subprocess.run([str(TOOL), *arguments], cwd="/", **(options | more))

    def ask(self, *arguments: str | bytes, **more: Any) -> Any:
        """Runs a command that must succeed, and returns its JSON."""
        result = self.tool(*arguments, "--json", **more)
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    def ranks(self) -> dict[int, Any]:
        return {rank["pid"]: rank for rank in self.ask("status")["ranks"]}

    def events(self, *kinds: str) -> list[Any]:
        events = map(json.loads, self.tool("events", "--json").stdout.splitlines())
        return [event for event in events if not kinds or event["event"] in kinds]

    def close(self) -> None:
        """Ends all that the test started. Fails if the daemon crashed or a sanitizer spoke."""
        status = 0
        if self.daemons and self.daemon.pid in self.children:
            if not self.daemon.ended():
                self.daemon.kill(signal.SIGCONT)
                self.daemon.kill(signal.SIGTERM)
            status = self.wait(self.daemon)
        for daemon in self.daemons[-3:]:
            print(f"--- daemon {daemon.pid}\n{daemon.output()[-8000:]}")
        try:
            self.end_processes()
            reports = [report.read_text() for report in SCRATCH.glob("report.*")]
        finally:
            for mount in reversed(self.mounts):
                subprocess.run(["umount", "--lazy", "--no-canonicalize", mount], check=True)
            self.fabric.clear()
            for directory in (RUN, STATE, CONFIG.parent, SCRATCH):
                shutil.rmtree(directory, ignore_errors=True)
        assert not reports, reports[0]
        assert status == 0, f"the daemon ended with status {status}"

    def end_processes(self) -> None:
        """The sandbox holds only its init, this program and what the test started."""

        def end_remaining() -> bool:
            pids = {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1, os.getpid()}
            for pid in pids:
                try:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, os.WNOHANG)
                except (ProcessLookupError, ChildProcessError):
                    pass
            return not pids

        until(end_remaining, "the test's processes to end")
        for child in self.children.values():
            child.returncode = -signal.SIGKILL
