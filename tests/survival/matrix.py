"""The rows of tools/survival: each a job, what happens to it, and how it should end."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from hfi1.trial import Act, Fate, Job, Outage, Port, Stack, Trial

# Who sees the loss first; see Trial.lag.
DAEMON_FIRST, LIBRARY_FIRST, RACE = 0.5, -0.5, 0.0
BOTH_ORDERS = (DAEMON_FIRST, LIBRARY_FIRST)
TWENTY = (*BOTH_ORDERS, RACE, RACE) * 5

LIVES, DIES, HANGS = Fate.LIVED, Fate.DIED, Fate.HUNG
LIMIT = 70  # seconds for which PSM2 and OPX put up with a dead link

ONE_NODE = (Port(0), Port(0))
TWO_ADAPTERS = (Port(0, 0), Port(0, 1))

PSM2, OPEN_MPI = Job(Stack.PSM2), Job(Stack.OPEN_MPI)
LIBFABRIC, OPX = Job(Stack.LIBFABRIC), Job(Stack.OPX)
PREFIXES = {Stack.PSM2: "psm2", Stack.OPEN_MPI: "mpi", Stack.LIBFABRIC: "ofi", Stack.OPX: "opx"}

Event = tuple[float, Act | str]
LATE_START: Event = (30, Act.START_DAEMON)
JOB_ACTS = (Act.START_JOB, Act.CONNECT, Act.COMPUTE, Act.COMMUNICATE, Act.FINISH)


@dataclass(frozen=True)
class Row:
    name: str
    story: str
    trial: Trial
    alone: Fate
    guarded: Fate
    lags: tuple[float, ...]

    def trials(self) -> list[Trial]:
        return [replace(self.trial, lag=lag) for lag in self.lags]

    def is_known_harm(self) -> bool:
        """docs/promises.md must list each such row."""
        return self.alone is LIVES and self.guarded is not LIVES

    def controls(self) -> list[Trial]:
        """The same with no daemon, and so with no operator; one for each lag."""
        schedule = tuple(event for event in self.trial.schedule if event[1] in JOB_ACTS)
        alone = replace(self.trial, daemon=False, settings="", schedule=schedule)
        return [replace(alone, lag=lag) for lag in sorted(set(self.lags))]


def row(
    job: Job,
    name: str,
    story: str,
    outages: float | list[Outage],
    *schedule: Event,
    alone: Fate,
    guarded: Fate = LIVES,
    age: float = 2,
    settings: str = "",
    lags: tuple[float, ...] = BOTH_ORDERS,
) -> Row:
    """A number stands for one outage of that length, on the first rank's adapter."""
    if not isinstance(outages, list):
        story = "; ".join(filter(None, [f"down for {outages} s", story]))
        outages = [Outage(0, outages)]
    trial = Trial(job, tuple(outages), schedule=schedule, age=age, settings=settings)
    return Row(f"{PREFIXES[job.stack]}/{name}", story, trial, alone, guarded, lags)


def unaided(seconds: float) -> Fate:
    return LIVES if seconds < LIMIT else DIES


def computing(until: float, since: float = -1) -> list[Event]:
    return [(since, Act.COMPUTE), (until, Act.COMMUNICATE)]


def held(last_active: float) -> list[Event]:
    return [(-3, "hold --for 1h"), (last_active + 2, "release")]


def restart(second: float) -> list[Event]:
    return [(second, Act.STOP_DAEMON), (second + 0.1, Act.START_DAEMON)]


def one_outage() -> Iterator[Row]:
    for seconds in (5, 30, 100, 840):
        name, alone = f"{seconds}s", unaided(seconds)
        yield row(PSM2, name, "", seconds, alone=alone)
        yield row(OPEN_MPI, name, "", seconds, alone=alone)
        job = replace(PSM2, ranks=ONE_NODE)
        yield row(job, f"one-node-{name}", "both ranks on that node", seconds, alone=alone)
        schedule = computing(seconds + 1)
        yield row(PSM2, f"computing-{name}", "no call throughout", seconds, *schedule, alone=alone)
        yield row(OPX, name, "", seconds, alone=alone, lags=TWENTY if seconds == 5 else BOTH_ORDERS)
    yield row(OPX, "8s", "", 8, alone=LIVES, lags=TWENTY)


def several_outages(job: Job) -> Iterator[Row]:
    outages = [Outage(0, 100, port) for port in job.ranks]
    yield row(job, "switch", "both nodes down for 100 s", outages, alone=DIES)
    for first, gap, second in ((80, 5, 30), (80, 3, 80), (50, 3, 50), (65, 0.5, 4)):
        story = f"down for {first} s, Active for {gap} s, down for {second} s"
        outages = [Outage(0, first), Outage(first + gap, first + gap + second)]
        yield row(job, f"twice-{first}s-{second}s", story, outages, alone=unaided(first))


def operations(job: Job) -> Iterator[Row]:
    for seconds in (11, 100):
        story = "under an operator's hold"
        yield row(job, f"held-{seconds}s", story, seconds, *held(seconds), alone=unaided(seconds))
    outages = [Outage(0, 10), Outage(75, 85)]
    story = "down twice for 10 s, 65 s apart, under one hold"
    yield row(job, "held-twice", story, outages, *held(85), alone=LIVES)
    # Such a daemon goes by the job's age, as it cannot know the outage's.
    for name, age in (("young", 2), ("old", LIMIT)):
        story = f"daemon first started at 30 s; the job had run for {age} s"
        yield row(job, f"late-start-{name}", story, 100, LATE_START, alone=DIES, age=age)
    stories: dict[str, tuple[str, list[Event]]] = {
        "restart": ("restarted at 90 s", restart(90)),
        "kill": ("gets `kill -9` at 90 s", [(90, Act.KILL_DAEMON), (91, Act.START_DAEMON)]),
        "stopped": ("stopped for good at 90 s", [(90, Act.STOP_DAEMON)]),
    }
    for name, (story, schedule) in stories.items():
        yield row(job, name, f"daemon {story}", 100, *schedule, alone=DIES)


def two_adapters() -> Iterator[Row]:
    for job in (PSM2, OPX):
        job = replace(job, ranks=TWO_ADAPTERS)
        yield row(job, "two-adapters", "one node, a rank on each adapter", 100, alone=DIES)
    rails = replace(PSM2, two_rails=True)
    first, second = Port(0, 0), Port(0, 1)
    # Only the endpoint of the first rail has the fatal error handler.
    for name, port, alone in (("first", first, DIES), ("second", second, LIVES)):
        story = f"two rails, the {name} down for 100 s"
        yield row(rails, f"{name}-rail", story, [Outage(0, 100, port)], alone=alone)
    outages = [Outage(0, 50, second), Outage(40, 100, first)]
    story = "two rails, one down until 50 s and the other from 40 to 100 s"
    yield row(rails, "rails-in-turn", story, outages, alone=LIVES)


def connections() -> Iterator[Row]:
    yield row(LIBFABRIC, "100s", "", 100, alone=LIVES)
    two_on_each = (Port(0, 0), Port(0, 0), Port(0, 1), Port(0, 1))
    for job, second, seconds in ((LIBFABRIC, 2, 30), (LIBFABRIC, 80, 100), (OPX, 62, 68)):
        job = replace(job, ranks=two_on_each, arguments="-a")
        story = f"at {second} s, ranks on the node's other adapter connect to these"
        yield row(job, f"connect-at-{second}s", story, seconds, (second, Act.CONNECT), alone=LIVES)
    story = "the first connection is made at 2 s"
    yield row(OPEN_MPI, "connect", story, 8, (2, Act.CONNECT), alone=DIES)
    yield row(OPX, "connect", story, 8, (2, Act.CONNECT), alone=LIVES)


def heavy_traffic() -> Iterator[Row]:
    """A send that finds no credits and the link down is fatal to PSM2."""
    for job in (OPEN_MPI, OPX):
        job = replace(job, arguments="-m 16 -p 0 4096")
        # If the status page changes with the cut, it is luck whether a send is just beginning.
        story = "16 x 4 kB at a time, with no pause"
        yield row(job, "heavy", story, 100, alone=DIES, lags=(DAEMON_FIRST, 2))
    job = replace(OPEN_MPI, arguments="-m 16 4096")
    story, burst = "sends 16 x 4 kB at 5 s", computing(5)
    yield row(job, "burst-10s", story, 10, *burst, alone=DIES)
    yield row(job, "burst-30s", story, 30, *burst, alone=DIES, guarded=DIES)
    story += "; `hold_after = 0s`"
    yield row(job, "burst-held", story, 100, *burst, alone=DIES, settings="hold_after = 0s")
    # Alone, this burst is queued while PSM2 still takes the link for Active.
    story, burst = "sends 16 x 4 kB at 1 s; the status page trails by 2 s", computing(1)
    yield row(job, "burst-early", story, 30, *burst, alone=LIVES, lags=(2,))


def hasty_opx() -> Iterator[Row]:
    """OPX's limit can be set, so a long outage fits into a few seconds. .ci/run has these."""
    job = replace(OPX, environment=("FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC=14",))
    story = "OPX's own limit lowered to 14 s"
    yield row(job, "hasty", story, 20, alone=DIES)
    yield row(job, "hasty-restart", f"{story}; daemon restarted at 17 s", 20, *restart(17), alone=DIES)
    yield row(job, "hasty-computing", f"{story}; no call until 10 s", 20, *computing(10), alone=LIVES)


def near_the_end() -> Iterator[Row]:
    last_round: Event = (-2, Act.FINISH)
    for job in (PSM2, OPEN_MPI, LIBFABRIC, OPX):
        job = replace(job, arguments="-w 8")
        yield row(job, "closing", "8 s of work left", 100, last_round, alone=LIVES)
    job = replace(OPEN_MPI, arguments="-w 40")
    yield row(job, "ending", "40 s of work left", 100, last_round, alone=LIVES)
    story, settings = "40 s of work left; `release_after = 90s`", "release_after = 90s"
    yield row(job, "released", story, 130, last_round, alone=LIVES, guarded=DIES, settings=settings)


def quiet_opx() -> Iterator[Row]:
    """OPX looks at the link only when it is called."""
    story, schedule = "no call until 65 s", computing(65)
    yield row(OPX, "computing", story, 100, *schedule, alone=LIVES)
    yield row(OPX, "computing-180s", story, 180, *schedule, alone=DIES)
    restarted = f"{story}; daemon restarted at 30 s"
    yield row(OPX, "computing-restart", restarted, 100, *schedule, *restart(30), alone=LIVES)
    late = f"{story}; daemon first started at 30 s"
    yield row(OPX, "computing-late-start", late, 100, *schedule, LATE_START, alone=LIVES, age=LIMIT)
    story, events = "no call until 10 s, under an operator's hold", [*computing(10, -5), *held(30)]
    yield row(OPX, "computing-held", story, 30, *events, alone=LIVES)
    story, events = "no call throughout", computing(11)
    yield row(OPX, "computing-10s", story, 10, *events, alone=HANGS, guarded=HANGS)
    patient = replace(OPX, environment=("FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC=1200",))
    story = "no call until 65 s; OPX's own limit raised"
    yield row(patient, "patient", story, 180, *schedule, alone=LIVES)


ROWS = [
    *one_outage(),
    *(each for job in (PSM2, OPX) for each in (*several_outages(job), *operations(job))),
    *two_adapters(),
    *connections(),
    *heavy_traffic(),
    *near_the_end(),
    *quiet_opx(),
    *hasty_opx(),
]
