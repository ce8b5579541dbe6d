"""Real jobs on the real libpsm2, through short outages. tools/survival has OPX and the long ones."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hfi1.trial import Act, Fate, Job, Outage, Port, Result, Stack, Trial, run

SHORT = (Outage(0, 5),)
CONNECTING = Trial(Job(Stack.OPEN_MPI), SHORT, lag=0.5, schedule=((2, Act.CONNECT),))
# Two ranks on each adapter of one node. Those on the healthy one connect to the others.
NEIGHBOURS = Job(Stack.LIBFABRIC, (Port(0, 0), Port(0, 0), Port(0, 1), Port(0, 1)), "-a")

TRIALS = {
    "library first": Trial(Job(Stack.PSM2), SHORT, lag=-0.5),
    "daemon first": Trial(Job(Stack.OPEN_MPI), SHORT, lag=0.5),
    "connecting": CONNECTING,
    "connecting alone": replace(CONNECTING, daemon=False),
    "neighbours": Trial(NEIGHBOURS, (Outage(0, 8),), schedule=((1, Act.CONNECT),)),
}


@pytest.fixture(scope="module")
def results() -> dict[str, Result]:
    """All at once, as they mostly wait."""
    with ThreadPoolExecutor(len(TRIALS)) as pool:
        return dict(zip(TRIALS, pool.map(run, TRIALS.values())))


@pytest.mark.parametrize("name", ["library first", "daemon first"])
def test_a_job_is_stopped_and_ends_with_right_data(results: dict[str, Result], name: str) -> None:
    result = results[name]
    assert result.fate is Fate.LIVED and result.seconds_stopped > 0, result.log
    assert "device: context reset" in result.output


def test_a_first_connection_in_an_outage_lives_only_with_the_daemon(results: dict[str, Result]) -> None:
    alone, guarded = results["connecting alone"], results["connecting"]
    assert alone.fate is Fate.DIED and "Couldn't get lid&gid" in alone.output, alone.log
    assert guarded.fate is Fate.LIVED, guarded.log


def test_a_stop_is_shorter_than_libfabric_waits_for_a_connection(results: dict[str, Result]) -> None:
    result = results["neighbours"]
    assert result.fate is Fate.LIVED and result.seconds_stopped > 0, result.log
