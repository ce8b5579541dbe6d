"""Carries out one trial, as the head of its own hosts. See trial.py, which starts this."""

import os
import pickle
import select
import signal
import subprocess
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hfi1 import launch
from hfi1.adapter import Adapter, add_adapter, drive, hurry, start_wire
from hfi1.trial import Act, Fate, NotCarriedOut, Outage, Port, Progress, Result, Trial
from hosts import SHARED, Host, make_head
from node import PATIENCE, TOOL, Node, Process, until

SAMPLE_SECONDS = 0.5
LATEST_STEP = 0.2  # any later, and the order in which a loss is seen would be in doubt
HUNG_AFTER = 35  # seconds with links up and no round done

DAEMON_ACTS = (Act.START_DAEMON, Act.STOP_DAEMON, Act.KILL_DAEMON)
PID_FILE = Path("/run/daemon.pid")
# What the systemd unit does around the daemon.
SERVICE = f"""
"$@" & echo $! >{PID_FILE}
wait $!
echo "The daemon ended with status $?"
exec {TOOL} resume-all --unless-running
"""

Step = tuple[float, Callable[[], object]]


def start_daemon(node: Node, log: Path) -> None:
    """Does not wait. The lock puts a start after the end of the daemon before."""
    with log.open("wb") as out:
        service = ["flock", "--close", "/run/service", "sh", "-c", SERVICE, "-"]
        node.start(under=service, ready=False, stdout=out, stderr=out)
    node.daemons.clear()  # the trial judges how it ends


def signal_daemon(_: Node, number: int) -> None:
    os.kill(int(PID_FILE.read_text()), number)


class Log:
    """What the job and the daemons print, each line with its time in the trial."""

    def __init__(self) -> None:
        self.zero: float | None = None
        self.lines: list[str] = []
        self.sources: dict[int, str] = {}
        self.output: dict[str, str] = defaultdict(str)  # by source

    def now(self) -> float:
        assert self.zero is not None
        return time.monotonic() - self.zero

    def note(self, source: str, text: str) -> None:
        self.output[source] += text
        when = "" if self.zero is None else f"{self.now():.1f}"
        self.lines += [f"{when:>6} {source}: {line}" for line in text.splitlines() if line]

    def count(self, text: str) -> int:
        return sum(text in line for line in self.lines)

    def fifo(self, source: str) -> Path:
        path = SHARED / "log" / source
        if not path.exists():
            os.mkfifo(path)
            self.sources[os.open(path, os.O_RDWR)] = source
        return path

    def start(self, source: str, command: list[str]) -> subprocess.Popen[bytes]:
        with self.fifo(source).open("wb") as out:
            # In a session of its own, or the end of our caller's shell would send ranks SIGHUP.
            return subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
            )

    def read(self, seconds: float) -> None:
        for fd in select.select(list(self.sources), [], [], max(seconds, 0))[0]:
            self.note(self.sources[fd], os.read(fd, 1 << 16).decode(errors="replace"))

    def text(self) -> str:
        return "\n".join(self.lines)


class Stage:
    def __init__(self, trial: Trial, log: Log, report: Callable[[Progress], None]) -> None:
        self.trial, self.log, self.report = trial, log, report
        self.acts = [act for _, act in sorted(trial.schedule, key=lambda step: step[0])]
        self.launchers: list[subprocess.Popen[bytes]] = []
        self.commands: list[subprocess.Popen[bytes]] = []
        self.ranks: list[Process] = []
        self.down: set[Port] = set()
        self.seconds_stopped = self.sampled = 0.0

        ports = [*trial.job.ranks, *(outage.port for outage in trial.outages)]
        names = [f"node{n}" for n in range(1 + max(port.host for port in ports))]
        units = 2 if trial.job.two_rails else 1 + max(port.unit for port in ports)
        make_head(names)
        self.wire = start_wire()
        self.hosts = [Host(name) for name in names]
        for n, host in enumerate(self.hosts):
            hurry(host.pid)
            host.call(Node.configure, trial.settings)
            for unit in range(units):
                host.call(add_adapter, 1 + n * units + unit)
        losers = sorted({outage.port.host for outage in trial.outages})
        self.guarded = [self.hosts[n] for n in losers if trial.daemon]
        launch.prepare(self.hosts)
        hurry(0)

    def act(self, act: Act | str) -> None:
        self.log.note("trial", act if isinstance(act, str) else act.name)
        if isinstance(act, str):
            for host in self.guarded:
                command = [*host.entry(), str(TOOL), *act.split()]
                self.commands.append(self.log.start(act, command))
        elif act is Act.START_JOB:
            commands = launch.commands(self.trial.job, self.hosts)
            self.launchers = [self.log.start("job", command) for command in commands]
        elif act is Act.START_DAEMON:
            for host in self.guarded:
                host.call(start_daemon, self.log.fifo(host.name))
        elif act in (Act.STOP_DAEMON, Act.KILL_DAEMON):
            number = signal.SIGTERM if act is Act.STOP_DAEMON else signal.SIGKILL
            for host in self.guarded:
                host.call(signal_daemon, number)
        elif act in (Act.COMPUTE, Act.FINISH):
            (launch.DIRECTORY / ("computing" if act is Act.COMPUTE else "finish")).touch()
        else:
            (launch.DIRECTORY / ("unconnected" if act is Act.CONNECT else "computing")).unlink()

    def drive(self, port: Port, step: Callable[[Adapter], None]) -> None:
        self.hosts[port.host].call(drive, step, port.unit)
        if step in (Adapter.cut, Adapter.up):
            (self.down.add if step is Adapter.cut else self.down.remove)(port)
            state = "down" if port in self.down else "Active"
            self.log.note("trial", f"hfi1_{port.unit} of node{port.host} is {state}")

    def steps_of(self, outage: Outage) -> list[Step]:
        """In the driver's order. The delays are assumed."""
        lag = self.trial.lag
        assert outage.end - outage.start >= abs(lag) + 2.5, f"{outage} is too short"
        steps = [
            (outage.start, Adapter.cut),
            (outage.start + max(-lag, 0), Adapter.show_down),
            (outage.start + max(lag, 0), Adapter.tell_libraries),
            (outage.start + abs(lag) + 0.5, Adapter.freeze),
            (outage.end - 2, Adapter.train),
            (outage.end - 0.5, Adapter.arm),
            (outage.end, Adapter.up),
        ]
        return [(second, partial(self.drive, outage.port, step)) for second, step in steps]

    def expect(self, text: str, count: int) -> None:
        deadline = time.monotonic() + 4 * PATIENCE
        while self.log.count(text) < count:
            if self.over() or time.monotonic() > deadline:
                raise NotCarriedOut(f'never saw "{text}" before the outage')
            self.log.read(SAMPLE_SECONDS)

    def set_up(self) -> None:
        if next((act for act in self.acts if act in DAEMON_ACTS), None) is not Act.START_DAEMON:
            self.act(Act.START_DAEMON)
            self.expect("Ready", len(self.guarded))
        if Act.CONNECT in self.acts:
            (launch.DIRECTORY / "unconnected").touch()
        if Act.START_JOB not in self.acts:
            self.act(Act.START_JOB)
            ready = ": open" if Act.CONNECT in self.acts else ": running"
            self.expect(ready, len(self.trial.job.ranks))

    def over(self) -> bool:
        statuses = [launcher.poll() for launcher in self.launchers]
        return bool(statuses) and (any(statuses) or None not in statuses)

    def rounds(self) -> int:
        path = launch.DIRECTORY / "rounds"
        return int(path.read_text() or 0) if path.exists() else 0

    def sample(self) -> None:
        if self.launchers and len(self.ranks) < len(self.trial.job.ranks):
            processes = [Process(int(pid)) for pid in os.listdir("/proc") if pid.isdigit()]
            self.ranks = [p for p in processes if p.status("Name").startswith("job-")]
        now, stopped = self.log.now(), any(rank.stopped() for rank in self.ranks)
        self.seconds_stopped += (now - self.sampled) * stopped
        self.sampled = now
        self.report(Progress(now, bool(self.down), stopped, self.rounds()))

    def wait_until(self, second: float) -> bool:
        """Returns whether the job is still there."""
        while not self.over() and (now := self.log.now()) < second:
            if now >= self.sampled + SAMPLE_SECONDS:
                self.sample()
            self.log.read(min(second, self.sampled + SAMPLE_SECONDS) - self.log.now())
        return not self.over()

    def follow_schedule(self) -> None:
        steps = [step for outage in self.trial.outages for step in self.steps_of(outage)]
        steps += [(second, partial(self.act, act)) for second, act in self.trial.schedule]
        steps.sort(key=lambda step: step[0])
        steps.append((steps[-1][0] + 2, partial(self.act, Act.FINISH)))
        self.sampled = steps[0][0] - self.trial.age
        self.log.zero = time.monotonic() - self.sampled
        for second, step in steps:
            if not self.wait_until(second):
                return
            if (late := self.log.now() - second) > LATEST_STEP:
                raise NotCarriedOut(f"the step at {second} s came {late:.1f} s late")
            step()

    def await_end(self) -> Fate:
        rounds = -1
        while not self.over() and rounds != self.rounds():
            rounds = self.rounds()
            self.wait_until(self.log.now() + HUNG_AFTER)
        self.log.read(0.1)
        if self.log.count("WRONG DATA"):
            return Fate.WRONG_DATA
        if not self.over():
            return Fate.HUNG
        right = self.log.count("right data") == len(self.trial.job.ranks)
        return Fate.LIVED if right and not any(p.poll() for p in self.launchers) else Fate.DIED

    def run(self) -> Result:
        self.set_up()
        self.follow_schedule()
        fate, second = self.await_end(), self.log.now()
        if self.wire.poll() is not None:
            raise NotCarriedOut("the wire ended")
        ends = self.log.count("The daemon ended")
        asked = self.acts.count(Act.STOP_DAEMON) + self.acts.count(Act.KILL_DAEMON)
        assert ends <= asked * len(self.guarded), "the daemon ended by itself"
        assert not any(command.poll() for command in self.commands), "a command failed"

        for port in list(self.down):
            self.drive(port, Adapter.up)
        ask = partial(self.hosts[0].run, TOOL, check=False)
        if self.trial.afterwards:
            self.hosts[0].call(Node.settle)
            until(lambda: '"ongoing"' not in ask("outages", "--json").stdout, "the record")
        answers = {line: self.log.output[line] for line in self.acts if isinstance(line, str)}
        answers |= {line: ask(*line.split()).stdout for line in self.trial.afterwards}
        for host in self.hosts:
            host.call(Node.close)  # fails if a sanitizer spoke
        return Result(
            fate, second, self.seconds_stopped, answers, self.log.output["job"], self.log.text()
        )


def main() -> None:
    """Reads a Trial, and writes each Progress and then a Result or an exception."""
    out = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    log = Log()

    def report(value: object) -> None:
        out.write(pickle.dumps(value))

    try:
        report(Stage(pickle.load(sys.stdin.buffer), log, report).run())
    except Exception as error:
        log.read(0)
        excused = log.zero is None or isinstance(error, NotCarriedOut)
        kind = NotCarriedOut if excused else AssertionError
        report(kind(f"{error}\n{log.text()}\n{traceback.format_exc()}"))
