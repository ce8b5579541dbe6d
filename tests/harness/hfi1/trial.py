"""A trial takes a real job through link outages, and says what became of it. It needs root.

    result = run(Trial(Job(Stack.OPEN_MPI), outages=(Outage(0, 5),), afterwards=("events",)))
    assert result.fate is Fate.LIVED, result.log

Each trial has a sandbox and hosts of its own, so many can run at once. Times are in seconds, and
the job is already running before the earliest of them.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from node import TOP

ATTEMPTS = 3


class Stack(Enum):
    PSM2 = "PSM2"  # called directly
    OPEN_MPI = "Open MPI on PSM2"
    LIBFABRIC = "Open MPI on libfabric's psm2"
    OPX = "Open MPI on OPX"  # $PSMQ_OPX is the directory that build-opx made


@dataclass(frozen=True)
class Port:
    host: int = 0
    unit: int = 0


@dataclass(frozen=True)
class Job:
    stack: Stack
    ranks: tuple[Port, ...] = (Port(0), Port(1))  # the adapter of each
    arguments: str = ""  # see job.c
    environment: tuple[str, ...] = ()  # each NAME=VALUE
    two_rails: bool = False  # each PSM2 rank uses both adapters of its host


@dataclass(frozen=True)
class Outage:
    start: float
    end: float  # when the port is Active again
    port: Port = Port()


class Act(Enum):
    START_JOB = auto()  # with this in a schedule, the job does not start before
    CONNECT = auto()  # with this, the ranks open the library beforehand, and wait
    COMPUTE = auto()  # rank 0 makes no library call from now on
    COMMUNICATE = auto()  # it does again
    FINISH = auto()  # the job's last round; otherwise, that comes after the last outage
    START_DAEMON = auto()  # if this is the first of these three, no daemon runs before
    STOP_DAEMON = auto()
    KILL_DAEMON = auto()


@dataclass(frozen=True)
class Trial:
    job: Job
    outages: tuple[Outage, ...]
    # The status page shows a loss this long after sysfs does. With 0.5 the daemon sees it first,
    # with -0.5 the library, and with 0 they race.
    lag: float = 0
    # A string is the arguments of a psm-quiesce command.
    schedule: tuple[tuple[float, Act | str], ...] = ()
    age: float = 2  # how long the job has run by the first step
    daemon: bool = True  # one on each host that loses a link
    settings: str = ""  # lines of psm-quiesce.conf, from within [quiesce]
    afterwards: tuple[str, ...] = ()  # commands for host 0, once the job is over and links are up


class Fate(Enum):
    LIVED = "lived"  # every rank finished, with right data
    DIED = "died"
    HUNG = "hung"
    WRONG_DATA = "wrong data"


@dataclass(frozen=True)
class Progress:
    second: float
    link_down: bool
    stopped: bool  # some rank is, by /proc and not by the daemon's word
    rounds: int


@dataclass(frozen=True)
class Result:
    fate: Fate
    second: float  # when the job ended, or was given up
    seconds_stopped: float
    answers: dict[str, str]  # what each psm-quiesce command printed
    output: str = field(repr=False)  # the job's own
    log: str = field(repr=False)  # everything, with times


class NotCarriedOut(Exception):
    """The trial could not be set up, or could not keep to its schedule. This says nothing of the job."""


def attempt(trial: Trial, watch: Callable[[Progress], None]) -> Result:
    harness = TOP / "tests/harness"
    with subprocess.Popen(
        [harness / "sandbox", sys.executable, "-B", "-c", "from hfi1.stage import main; main()"],
        env=os.environ | {"PYTHONPATH": str(harness)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as stage:
        assert stage.stdin and stage.stdout
        pickle.dump(trial, stage.stdin)
        stage.stdin.close()
        try:
            while isinstance(report := pickle.load(stage.stdout), Progress):
                watch(report)
        except EOFError:
            raise NotCarriedOut("the trial's sandbox ended early") from None
    if isinstance(report, Exception):
        raise report
    assert isinstance(report, Result)
    return report


def run(trial: Trial, watch: Callable[[Progress], None] = lambda _: None) -> Result:
    """Calls watch twice a second. Tries again what was not carried out, but a job's fate stands."""
    for _ in range(ATTEMPTS - 1):
        try:
            return attempt(trial, watch)
        except NotCarriedOut as error:
            print(f"Starting a trial again: {str(error).splitlines()[0]}", file=sys.stderr)
    return attempt(trial, watch)
