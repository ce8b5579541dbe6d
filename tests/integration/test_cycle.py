"""The main job: ranks stop when the link drops, alternate, and resume when it is back."""

import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from fabric import Device
from node import BIN, Node, await_resume, await_stop, stays, until


def stop_lengths(node: Node) -> list[float]:
    """In seconds, by the daemon's own record."""
    events = node.events("stop", "resume")
    times = [datetime.fromisoformat(event["time"][:-1]).timestamp() for event in events]
    return [end - start for start, end in zip(times[::2], times[1::2])]


def test_ranks_stop_alternate_and_resume(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.configure("[ports]\npoll_interval = never", interval="200ms")
    node.start(under=kernel)
    ranks = [node.rank() for _ in range(3)]
    bystander = node.rank("/dev/null", known=False)
    until(hfi.is_open)

    hfi.down()
    for _ in range(2):
        await_stop(*ranks)
        await_resume(*ranks)
    hfi.up()

    node.logged("is active again")
    await_resume(*ranks)
    assert bystander.untouched()
    assert node.ports()["hfi1_0:1"]["outages"] == 1
    assert stop_lengths(node)[0] > 0.19
    assert {event["count"] for event in node.events("stop", "resume")} == {3}


def test_active_resumes_without_waiting_for_the_interval(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    stays(rank.stopped)
    hfi.up()
    await_resume(rank)


@pytest.mark.parametrize("state", ["init", "armed"])
def test_training_begins_a_fresh_stop(node: Node, hfi: Device, state: str) -> None:
    node.configure("[ports]\npoll_interval = never", interval="100ms", run_interval="1h")
    node.start()
    rank = node.rank()
    until(hfi.is_open)
    hfi.down()
    node.logged("a run period")
    node.configure("[ports]\npoll_interval = never", interval="1h")
    node.ask("reload")
    assert rank.free()

    hfi.set_state(state)  # no event: only the poll of an outage can see it
    await_stop(rank)


def test_link_that_trains_in_circles_cannot_starve_a_job(node: Node, hfi: Device) -> None:
    node.configure(interval="150ms", run_interval="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    node.logged("a run period")

    def train() -> None:
        for state in ("init", "armed", "down"):
            hfi.set_state(state)
            node.ask("status")

    def ran_again() -> bool:
        train()
        return len(node.events("resume")) > 1

    until(ran_again, "the fresh stop to end")
    for _ in range(5):
        train()
    assert rank.free()
    assert len(node.events("stop")) == 2


def test_hold_after_ends_the_run_periods(node: Node, hfi: Device) -> None:
    node.configure(interval="50ms", run_interval="1h", hold_after="500ms", release_after="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    node.logged("left Active")
    time.sleep(0.5)
    await_stop(rank)
    stays(rank.stopped, seconds=0.3)
    hfi.up()
    await_resume(rank)


def test_release_after_leaves_ranks_alone_until_active(node: Node, hfi: Device) -> None:
    node.configure(interval="1h", release_after="400ms")
    node.start()
    rank = node.rank()
    hfi.down()
    node.logged("Released")
    hfi.set_state("init")
    node.settle()
    stays(rank.free, seconds=0.3)

    hfi.up()
    node.logged("is active again")
    node.configure(interval="1h", run_interval="50ms")
    node.ask("reload")
    time.sleep(0.05)
    hfi.down()
    await_stop(rank)


def test_rank_that_appears_mid_outage_joins_in(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.configure("[ports]\npoll_interval = never", interval="1h")
    node.start(under=kernel)
    hfi.down()
    rank = node.spawn(BIN / "rank", hfi.node)
    await_stop(rank)
    hfi.up()
    await_resume(rank)


def test_observe_says_what_it_would_do_and_signals_nobody(node: Node, hfi: Device) -> None:
    node.configure(mode="observe", interval="50ms")
    node.start()
    rank = node.rank()
    hfi.down()
    node.logged("Would stop 1 rank")
    node.logged("Would resume 1 rank")
    hfi.up()
    node.logged("is active again")
    assert node.stop() == 0
    assert rank.untouched()


def test_promise_4_moments_of_active_do_not_reset_the_count(node: Node, hfi: Device) -> None:
    node.configure(interval="200ms", run_interval="1h")
    node.start()
    rank = node.rank()

    def runs_on_a_dead_link() -> bool:
        hfi.up()
        node.ask("status")
        hfi.down()
        return not node.ranks()[rank.pid]["stopped"]

    until(runs_on_a_dead_link)
    assert node.events("stop")
    assert all(runs_on_a_dead_link() for _ in range(3))


def test_promise_4_restarts_do_not_reset_the_count(node: Node, hfi: Device) -> None:
    node.configure(interval="700ms", run_interval="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)

    def runs_after_a_restart() -> bool:
        node.stop(signal.SIGKILL)
        node.start()
        return not node.ranks()[rank.pid]["stopped"]

    until(runs_after_a_restart)
    assert runs_after_a_restart()
    assert rank.free()


def test_promise_4_a_restart_does_not_reset_the_outages_age(node: Node, hfi: Device) -> None:
    node.configure(interval="1h", release_after="500ms")
    node.start()
    rank = node.rank()
    hfi.down()
    node.logged("left Active")
    node.stop()
    time.sleep(0.5)
    node.start()
    assert node.processes()[rank.pid]["state"] == "released"
    assert "Stopped" not in node.daemon.output()


def test_promise_4_ports_failing_in_turn_do_not_prolong_a_stop(node: Node) -> None:
    node.configure(interval="200ms", run_interval="1h")
    qib = node.fabric.add("qib0", ("active", "active"), "/dev/ipath0", "ib_qib")
    node.start()
    rank = node.rank(qib.node)

    def runs_after_a_turn() -> bool:
        for failing, mended in ((1, 2), (2, 1)):
            qib.down(failing)
            node.ask("status")
            qib.up(mended)
        return not node.ranks()[rank.pid]["stopped"]

    until(runs_after_a_turn)
    assert node.events("stop")
    assert all(runs_after_a_turn() for _ in range(3))
