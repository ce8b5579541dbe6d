"""check, clear and wait-active."""

import json
import signal
import time
from collections.abc import Callable

import pytest

from console import complains, freeze, metrics, outage, port, restart, says
from fabric import Device
from node import SCRATCH, TOOL, Node, stays, until


@pytest.mark.parametrize("daemon", [True, False])
def test_check_names_the_likely_cause_in_one_line(node: Node, hfi: Device, daemon: bool) -> None:
    remark = "" if daemon else " (no daemon)"
    if daemon:
        node.start()
    assert says(node, "check") == f"OK: hfi1_0:1 active{remark}\n"
    for state, cause in ("down", "(Polling): check the cable"), ("init", "subnet manager"):
        hfi.set_state(state)
        text = says(node, "check", status=1)
        assert text.startswith(f"FAIL: hfi1_0:1 is {state}") and cause in text
        assert text.endswith(f"{remark}\n") and text.count("\n") == 1
    reply = json.loads(says(node, "check", "--json", status=1))
    assert (reply["healthy"], reply["daemon"]) == (False, daemon)
    assert reply["ports"][0]["state"] == "init"


@pytest.mark.parametrize("physical", ["5: LinkUp", "3: Disabled", "1: Sleep", "7: Phy Test"])
def test_the_cable_is_not_blamed_where_it_is_not_the_cause(
    node: Node, hfi: Device, physical: str
) -> None:
    node.start()
    hfi.write("phys_state", physical)
    hfi.write("state", "1: DOWN")
    for text in says(node, "check", status=1), says(node, "status"):
        assert "down" in text and "cable" not in text


def other(node: Node, name: str, kind: str, state: str = "active") -> Device:
    device = node.fabric.add(name, (state,), node="", driver="mlx5_core")
    if "ethernet" in kind:
        device.make_ethernet()
    return device.make_virtual() if "virtual" in kind else device


@pytest.mark.parametrize("daemon", [True, False])
@pytest.mark.parametrize(
    ("fabric", "beside"),
    [("hfi1", "ethernet"), ("hfi1", "infiniband"), ("hfi1", "virtual"), ("infiniband", "ethernet"),
     ("infiniband", "virtual"), ("ethernet", "virtual ethernet")],
)
def test_no_other_port_hides_a_fabric_that_never_came_up(
    node: Node, daemon: bool, fabric: str, beside: str
) -> None:
    other(node, "a0", beside)
    dead = node.fabric.add(states=("down",)) if fabric == "hfi1" else other(node, "b0", fabric, "down")
    if daemon:
        node.start()
    for command in ["check"], ["wait-active", "--timeout", "20ms"]:
        assert says(node, *command, status=1).startswith(f"FAIL: {dead.name}:1 is down")
    dead.up()
    says(node, "check")


@pytest.mark.parametrize("kind", ["ethernet", "virtual"])
def test_a_port_that_no_job_needs_may_come_and_go(node: Node, hfi: Device, kind: str) -> None:
    spare = other(node, "mlx5_0", kind)
    node.configure("[ports]\nflap_limit = 1")
    node.start()
    spare.down()
    assert says(node, "check") == "OK: hfi1_0:1 active\n"
    spare.up()
    assert says(node, "check") == "OK: hfi1_0:1 active\n"
    assert metrics()['port_needed{device="mlx5_0",port="1"}'] == 0
    spare.begin_removal()
    spare.end_removal()
    node.logged("is gone")
    says(node, "check")
    node.stop()
    says(node, "check")
    node.configure("[ports]\nrequire = mlx5_0")
    says(node, "check", status=1)


@pytest.mark.parametrize("make", [Device.make_ethernet, Device.make_virtual])
def test_any_port_counts_once_a_rank_has_used_it(node: Node, make: Callable[[Device], Device]) -> None:
    node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    device = make(node.fabric.add())
    node.start()
    rank = node.rank()
    rank.kill()
    node.forgets(rank)
    restart(node)
    device.down()
    assert "hfi1_0:1 is down" in says(node, "check", status=1)
    assert metrics()['port_needed{device="hfi1_0",port="1"}'] == 1
    device.up()
    says(node, "clear", "hfi1_0")
    device.down()
    says(node, "check")


def test_roce_ports_count_on_a_node_that_has_no_other(node: Node) -> None:
    first, _ = other(node, "rxe0", "ethernet"), other(node, "rxe1", "ethernet")
    node.start()
    assert says(node, "check") == "OK: rxe0:1, rxe1:1 active\n"
    first.down()
    assert "rxe0:1 is down" in says(node, "check", status=1)


def test_an_ignored_port_is_not_the_fabric(node: Node) -> None:
    other(node, "mlx5_0", "ethernet")
    other(node, "mlx5_1", "infiniband", "down")
    node.configure("[ports]\nignore = mlx5_1")
    node.start()
    assert says(node, "check") == "OK: mlx5_0:1 active\n"


@pytest.mark.parametrize("fate", ["stopped", "killed", "frozen", "refused its settings"])
def test_a_ports_past_counts_without_the_daemon(node: Node, fate: str) -> None:
    device = node.fabric.add(states=("active", "active", "active"))
    node.configure("[ports]\nflap_limit = 1")
    node.start()
    device.down(2)
    outage(node, device)
    until(lambda: metrics()['port_flapping{device="hfi1_0",port="1"}'])
    if fate == "frozen":
        freeze(node)
    else:
        node.stop(signal.SIGTERM if fate == "stopped" else signal.SIGKILL)
    if fate == "refused its settings":
        node.configure("nonsense")
        assert node.wait(node.start(ready=False)) == 78
    text = says(node, "check", status=1)
    assert "hfi1_0:1 has been flapping" in text and "hfi1_0:2 is down" in text


def test_a_strict_check_needs_the_daemon_but_waits_out_a_restart(node: Node, hfi: Device) -> None:
    verdict = "FAIL: jobs here are not protected"
    assert says(node, "check", "--strict", status=1) == f"{verdict} (no daemon)\n"

    def passes_across_a_start() -> bool:
        check = node.spawn(TOOL, "check", "--strict")
        node.start()
        passed = node.wait(check) == 0
        node.stop()
        return passed

    # A busy machine may take longer over one start than the check waits.
    until(passes_across_a_start)
    node.start()
    freeze(node)
    assert says(node, "check", "--strict", status=1) == f"{verdict} (the daemon does not answer)\n"


def test_maintenance_excuses_a_port_that_is_down_but_not_an_earlier_flap(node: Node) -> None:
    device = node.fabric.add(states=("active", "active"))
    node.configure("[ports]\nflap_limit = 2")
    node.start()
    outage(node, device, 2)
    outage(node, device, 2)
    node.ask("hold", "--maintenance", "--for", "1h")
    assert "hfi1_0:2 has been flapping" in says(node, "check", status=1)
    says(node, "clear", "hfi1_0:2")
    device.down()
    assert says(node, "check") == "OK: not every port is active (in maintenance)\n"
    says(node, "wait-active", "--timeout", "0", status=1)
    node.ask("release")
    assert "hfi1_0:1 is down" in says(node, "check", status=1)


def test_check_tells_of_a_device_that_cannot_be_protected(node: Node) -> None:
    for n in range(65):
        node.fabric.add(f"opap{n}s0", node="")
    node.start()
    assert "(unprotected: " in says(node, "check")
    assert "jobs here are not protected" in says(node, "check", "--strict", status=1)


def test_check_fails_with_no_port(node: Node) -> None:
    assert "no RDMA port" in says(node, "check", status=1)


def test_the_ports_seen_active_are_required_until_cleared(node: Node) -> None:
    device = node.fabric.add(states=("active", "down"))
    node.start()
    says(node, "check")
    device.up(2)
    assert says(node, "check") == "OK: hfi1_0:1, hfi1_0:2 active\n"
    device.down(2)
    restart(node)
    assert "hfi1_0:2 is down" in says(node, "check", status=1)
    assert says(node, "clear", "hfi1_0:2") == "Cleared the history of hfi1_0:2\n"
    says(node, "check")
    assert "no port hfi1_0:3" in complains(node, "clear", "hfi1_0:3")


def test_a_device_that_has_gone_fails_until_cleared(node: Node, hfi: Device) -> None:
    second = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start()
    second.begin_removal()
    second.end_removal()
    node.logged("is gone")
    assert node.ask("status")["missing"] == ["hfi1_1:1"]
    assert "hfi1_1:1 is missing" in says(node, "check", status=1)
    assert node.ask("clear", "hfi1_1") == {"ports": ["hfi1_1:1"]}
    says(node, "check")


@pytest.mark.parametrize("daemon", [True, False])
@pytest.mark.parametrize(
    ("setting", "status", "text"),
    [
        ("require = hfi1_0:1", 0, "hfi1_0:1 active"),
        ("require = hfi1_0", 1, "hfi1_0:2 is down"),
        ("require = hfi1_0:1 qib0", 1, "qib0 is missing"),
        ("ignore = hfi1_0:1", 1, "hfi1_0:2 is down"),
    ],
)
def test_require_and_ignore(node: Node, daemon: bool, setting: str, status: int, text: str) -> None:
    node.fabric.add(states=("active", "down"))
    node.configure(f"[ports]\n{setting}")
    if daemon:
        node.start()
    assert text in says(node, "check", status=status)


def test_without_a_daemon_a_slip_in_the_settings_drains_no_node(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nrequier = qib0")
    assert "default settings" in says(node, "check")
    (SCRATCH / "other.conf").write_text("[ports]\nrequire = qib0\n")
    says(node, "check", "--config", str(SCRATCH / "other.conf"), status=1)


def test_check_judges_by_sysfs_when_the_daemon_is_frozen(node: Node, hfi: Device) -> None:
    node.start()
    freeze(node)
    assert says(node, "check") == "OK: hfi1_0:1 active (the daemon does not answer)\n"


def test_a_flapping_port_stays_flagged_until_cleared(node: Node, hfi: Device) -> None:
    node.start()
    for _ in range(3):
        says(node, "check")
        outage(node, hfi)
    assert "psm-quiesce clear hfi1_0:1" in says(node, "check", status=1)
    assert port(node)["outages"] == 3, "link_downed tells of the same three"
    says(node, "wait-active", "--timeout", "0")

    node.configure("[ports]\nflap_window = 10ms")
    restart(node)
    assert "flapping" in says(node, "check", status=1)
    says(node, "clear", "hfi1_0")
    restart(node, signal.SIGKILL)
    says(node, "check")
    assert port(node)["outages"] == 0


def test_outages_further_apart_than_the_window_are_no_flapping(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nflap_limit = 2\nflap_window = 50ms")
    node.start()
    for _ in range(2):
        outage(node, hfi)
        time.sleep(0.1)
    says(node, "check")


def test_check_counts_an_idle_nodes_bounces_from_link_downed(node: Node, hfi: Device) -> None:
    hfi.count_down(times=40)
    node.start()
    says(node, "check")
    assert port(node)["outages"] == 0, "what came before the first reading has no date"

    hfi.count_down(times=2)
    says(node, "check", user=1000)
    stays(lambda: port(node)["outages"] == 0, "only root's check reads the counter", 0.3)
    says(node, "check")
    assert port(node)["outages"] == 2

    hfi.count_down(times=-42)  # a performance manager clears it
    says(node, "check")
    hfi.count_down()
    assert "flapping" in says(node, "check", status=1)
    assert [event["count"] for event in node.events("port-bounce")] == [2, 1]


@pytest.mark.parametrize("daemon", [True, False])
def test_wait_active(node: Node, daemon: bool) -> None:
    device = node.fabric.add(states=("init", "down"))
    if daemon:
        node.start()
    assert "subnet manager" in says(node, "wait-active", "--timeout", "30ms", status=1)
    any_port = node.spawn(TOOL, "wait-active", "--timeout", "1h")
    both = node.spawn(TOOL, "wait-active", "hfi1_0", "--timeout", "1h")
    later = node.spawn(TOOL, "wait-active", "hfi1_1:1", "--timeout", "1h")

    device.up(1)
    assert node.wait(any_port) == 0
    stays(lambda: not both.ended() and not later.ended(), seconds=0.1)
    device.up(2)
    node.fabric.add("hfi1_1", node="")
    assert (node.wait(both), node.wait(later)) == (0, 0)
    assert both.output() == "OK: hfi1_0:1, hfi1_0:2 active\n"
