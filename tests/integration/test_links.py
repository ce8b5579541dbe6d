"""Promise 5: events prompt and the state decides, on links as they really behave."""

import signal

import pytest

from fabric import LID_CHANGE, PORT_ACTIVE, PORT_ERR, Device
from node import Node, Process, await_resume, await_stop, stays, until


def watch(node: Node, hfi: Device, poll: str = "never") -> Process:
    """Starts the daemon and a rank, and waits until events are being taken."""
    node.configure(f"[ports]\npoll_interval = {poll}", interval="1h")
    node.start()
    rank = node.rank()
    until(hfi.is_open)
    node.settle()
    return rank


def outages(node: Node) -> int:
    return int(node.ports()["hfi1_0:1"]["outages"])


def test_lesson_leftover_error_starts_no_loop_on_a_good_link(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    hfi.send(PORT_ERR)
    node.logged("sent an error, but is active")
    for _ in range(20):
        hfi.send(PORT_ERR)
        node.ask("status")
    assert rank.free() and outages(node) == 0
    assert len(node.events("stop")) <= 1

    hfi.down()
    await_stop(rank)


def test_lesson_requested_change_is_confirmed_not_assumed(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    hfi.down()
    await_stop(rank)
    hfi.set_state("armed")
    hfi.send(PORT_ACTIVE)
    node.logged("is now armed")
    stays(rank.stopped, seconds=0.3)
    assert "CONT" not in rank.output()

    hfi.set_state("active")  # and no event for it
    await_resume(rank)


def test_lesson_fast_reset_is_noticed_by_its_events(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    hfi.write("lid", "0x77")
    hfi.send(PORT_ERR, PORT_ACTIVE)
    node.logged("bounced 1 time")
    assert rank.untouched()
    assert outages(node) == 1  # the new LID was read as part of this bounce

    hfi.write("lid", "0x78")
    hfi.send(LID_CHANGE)
    until(lambda: outages(node) == 2)


def test_lesson_fast_reset_is_noticed_by_a_new_lid(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi, poll="20ms")
    hfi.write("lid", "0x77")
    node.logged("bounced 1 time")
    assert outages(node) == 1 and rank.untouched()


def test_lesson_fast_reset_is_noticed_across_a_restart(node: Node, hfi: Device) -> None:
    watch(node, hfi)
    node.tool("check")
    node.stop()
    hfi.count_down(times=2)
    node.start()
    node.logged("bounced 2 times")
    assert outages(node) == 2


def test_link_downed_is_never_read_on_a_timer(node: Node, hfi: Device) -> None:
    watch(node, hfi, poll="10ms")
    node.tool("check")
    hfi.count_down()
    stays(lambda: "bounced" not in node.daemon.output(), seconds=0.3)
    node.tool("check")
    node.logged("bounced 1 time")


def test_error_that_never_comes(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi, poll="20ms")
    hfi.set_state("down")
    await_stop(rank)
    hfi.set_state("active")
    await_resume(rank)


def test_error_that_comes_after_the_link_is_back(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi, poll="20ms")
    hfi.set_state("down")
    await_stop(rank)
    hfi.set_state("active")
    await_resume(rank)
    hfi.send(PORT_ERR, PORT_ACTIVE)
    assert outages(node) == 1
    assert len(node.events("stop")) == 1


def test_duplicate_events_make_one_outage(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    hfi.down()
    await_stop(rank)
    for _ in range(3):
        hfi.send(PORT_ERR)
        node.ask("status")
    hfi.up()
    hfi.send(PORT_ACTIVE)
    await_resume(rank)
    assert outages(node) == 1
    assert [event["event"] for event in node.events("stop", "resume")] == ["stop", "resume"]


def test_reordered_events_leave_nobody_stopped(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    hfi.send(PORT_ACTIVE, PORT_ERR)
    node.logged("sent an error, but is active")
    await_resume(rank)


@pytest.mark.parametrize("ends", ["active", "down"])
def test_queue_of_thousands_is_judged_by_where_it_ends(node: Node, hfi: Device, ends: str) -> None:
    rank = watch(node, hfi)
    node.daemon.kill(signal.SIGSTOP)
    await_stop(*node.daemon.threads())
    hfi.send(*[PORT_ERR, PORT_ACTIVE] * 3000)
    if ends == "down":
        hfi.down()
    node.daemon.kill(signal.SIGCONT)
    node.logged("bounced 3000 times")
    if ends == "down":
        await_stop(rank)
    else:
        assert rank.untouched()
    assert outages(node) == 3000 + (ends == "down")


def test_events_of_other_ports_and_kinds_stop_nobody(node: Node, hfi: Device) -> None:
    rank = watch(node, hfi)
    for port in (0, 2, 0x7FFFFFFF):
        hfi.send(PORT_ERR, port=port)
    hfi.send(LID_CHANGE, 999)
    node.settle()
    assert rank.untouched() and hfi.is_open()


@pytest.mark.parametrize("text", ["5: ACTIVE_DEFER", "-1: UNKNOWN", "0: NOP", ""])
def test_odd_state_is_no_outage(node: Node, hfi: Device, text: str) -> None:
    rank = watch(node, hfi)
    hfi.write("state", text)
    node.settle()
    assert rank.untouched() and outages(node) == 0
