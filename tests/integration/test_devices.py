"""Devices that come, go, fail and are renamed. Promise 8: no driver is pinned that no job pins."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from fabric import DEVICE_FATAL, DEVICES, EIO, EVENTS, UVERBS, Device
from node import SCRATCH, TOOL, Node, Process, await_resume, await_stop, stays, until
from puppet import Puppet


@pytest.fixture(autouse=True)
def events_only(node: Node) -> None:
    node.configure("[ports]\npoll_interval = never", interval="1h")


@pytest.mark.parametrize("libibverbs", ["real", "stand-in"])
def test_with_no_rdma_at_all_the_daemon_idles(node: Node, libibverbs: str) -> None:
    node.start(env={"LD_PRELOAD": ""} if libibverbs == "real" else {})
    assert not node.ports() and not node.processes()
    assert len(node.daemon.output().splitlines()) <= 4


def test_device_that_appears_is_picked_up(node: Node, kernel: list[Path]) -> None:
    node.start(under=kernel)
    hfi = node.fabric.add()
    rank = node.rank()
    until(hfi.is_open)
    hfi.down()
    await_stop(rank)


def test_promise_8_device_is_open_only_while_a_rank_uses_it(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    idle = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start(under=kernel)
    node.settle()
    assert not hfi.is_open()
    first, last = node.rank(), node.rank()
    until(hfi.is_open)
    assert not idle.is_open() and hfi.node not in node.daemon.files()

    first.kill()
    node.forgets(first)
    assert hfi.is_open()
    last.kill()
    until(lambda: "uverbs" not in node.daemon.files())


def test_promise_8_removal_mid_outage_closes_and_resumes(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank()
    until(hfi.is_open)
    hfi.down()
    await_stop(rank)
    hfi.begin_removal()  # no event and no uevent: the kernel is waiting for us
    until(lambda: not hfi.is_open())
    await_resume(rank)
    node.settle()
    assert rank.free() and not hfi.is_open()
    hfi.end_removal()
    assert node.ports() == {}


def test_promise_8_hfi1_removes_its_own_node_first(node: Node, hfi: Device) -> None:
    """It then waits for the node's users, which cannot close it while they are stopped."""
    node.start()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    os.unlink(hfi.node)
    await_resume(rank)
    until(lambda: not hfi.is_open())


def test_driver_reloaded_on_an_idle_node(node: Node, hfi: Device) -> None:
    node.start()
    hfi.begin_removal()
    hfi.end_removal()
    node.logged("is gone")
    again = node.fabric.add()  # with other device numbers
    rank = node.rank()
    until(again.is_open)
    again.down()
    await_stop(rank)


def test_node_with_no_device_is_warned_of_once(node: Node) -> None:
    node.fabric.node("/dev/hfi1_0")
    node.start()
    node.fabric.add("mlx5_0", node="", driver="mlx5_core")
    node.logged("mlx5_0:1 is watched")
    node.stop()
    assert node.daemon.output().count("matches no RDMA device") == 1


@pytest.mark.parametrize("devices", [1, 2])
def test_rename_mid_outage_loses_nothing(node: Node, hfi: Device, devices: int) -> None:
    if devices == 2:
        node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start()
    rank = node.rank()
    until(hfi.is_open)
    hfi.down()
    await_stop(rank)
    hfi.rename("opap129s0")
    node.logged("is now opap129s0:1")
    node.settle()
    assert rank.stopped() and "CONT" not in rank.output()
    hfi.up()
    await_resume(rank)
    assert node.ports()["opap129s0:1"]["outages"] == 1
    hfi.down()
    await_stop(rank)


@pytest.mark.parametrize("failure", [DEVICE_FATAL, EIO])
def test_failed_device_is_let_go_until_it_recovers(node: Node, hfi: Device, failure: int) -> None:
    node.start()
    rank = node.rank()
    until(hfi.is_open)
    hfi.down()
    await_stop(rank)
    hfi.send(failure)
    await_resume(rank)
    until(lambda: not hfi.is_open())
    node.logged("its device has failed")

    hfi.set_state("active")
    until(hfi.is_open)
    hfi.down()
    await_stop(rank)


@pytest.mark.parametrize("lacks", ["provider", "ib_uverbs"])
def test_device_that_gives_no_events_is_polled(node: Node, hfi: Device, lacks: str) -> None:
    """Even with poll_interval = never, which would otherwise leave its ranks unprotected."""
    if lacks == "provider":
        os.unlink(EVENTS / hfi.uverbs)
    else:
        shutil.rmtree(UVERBS)
    node.start()
    rank = node.rank()
    if lacks == "provider":
        node.logged("Cannot open hfi1_0")
    hfi.set_state("down")
    await_stop(rank)


def test_ports_past_the_limit_are_refused_and_ignore_makes_room(node: Node) -> None:
    crowd = node.fabric.add("hfi1_0", ("active",) * 64)
    late = node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.start()
    node.logged("more than the limit of 64 ports")
    assert len(node.ports()) == 64
    rank, unwatched = node.rank(), node.rank(late.node)
    until(crowd.is_open)
    crowd.down(64)
    await_stop(rank)

    node.configure("[ports]\nignore = hfi1_0", interval="1h")
    node.ask("reload")
    assert list(node.ports()) == ["hfi1_1:1"]
    await_resume(rank)
    late.down()
    await_stop(unwatched)
    assert rank.free()


def test_devices_that_cannot_be_listed_at_start_are_tried_again(node: Node) -> None:
    DEVICES.symlink_to(DEVICES.name)
    try:
        node.start(ready=False)
        node.logged("Cannot read the RDMA devices")
        node.spawn(TOOL, "ps")
        stays(lambda: not node.daemon.ended(), seconds=2.5)
    finally:
        DEVICES.unlink()
    node.fabric.add()
    node.rank()


@pytest.mark.parametrize("last", ["parent", "child"])
def test_promise_8_last_close_of_a_shared_descriptor_frees_the_device(
    node: Node, hfi: Device, last: str
) -> None:
    node.start()
    parent = Puppet(node)
    fd = parent.open()
    child = parent.fork() if last == "child" else None
    if not child:
        gate = SCRATCH / "gate"
        os.mkfifo(gate)
        parent.do(f"os.fork() or (open('{gate}').read(), os.execl('/bin/sleep', 'sleep', '99'))")
    until(lambda: len(node.ask("ps")["processes"]) == 2)
    until(hfi.is_open)
    if not child:
        gate.write_text("")
        children = Path(f"/proc/{parent.pid}/task/{parent.pid}/children")
        until(lambda: Process(int(children.read_text())).status("Name") == "sleep")
    parent.do(f"os.close({fd})")
    if child:
        child.kill()
    until(lambda: not hfi.is_open() and not node.ranks(), "the device to be closed")

def test_renamed_devices_are_told_apart_by_their_interrupts(node: Node) -> None:
    first, second = node.fabric.add("opap9s0"), node.fabric.add("opap2s0", node="/dev/hfi1_1")
    subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/kernel"], check=True)
    node.mounts.append(Path("/sys/kernel"))
    for irq, device, action in (40, first, "hfi1_0"), (41, second, "hfi1_1 sdma0"), (42, second, ""):
        for file in device.path / f"device/msi_irqs/{irq}", Path(f"/sys/kernel/irq/{irq}/actions"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{action}\n")
    node.start()
    ranks = node.rank(first.node), node.rank(second.node)
    assert [node.processes()[r.pid]["ports"] for r in ranks] == [["opap9s0:1"], ["opap2s0:1"]]


def test_renamed_devices_that_cannot_be_told_apart_are_all_waited_for(node: Node) -> None:
    first, second = node.fabric.add("opap1s0"), node.fabric.add("opap2s0", node="/dev/hfi1_1")
    named = node.fabric.add("hfi1_2", node="/dev/hfi1_2")
    node.start()
    rank, other, third = (node.rank(device.node) for device in (first, second, named))
    first.down()
    await_stop(rank, other)

    node.configure("[ports]\nunits = hfi1_0=opap1s0")
    node.ask("reload")
    await_resume(other)
    assert node.processes()[other.pid]["ports"] == ["opap2s0:1"]
    assert rank.stopped() and third.untouched()


def test_virtual_functions_give_way_to_ports_that_can_carry_jobs(node: Node) -> None:
    functions = [
        node.fabric.add(f"bnxt_re{n}", ("down",), node="", driver="bnxt_en").make_virtual()
        for n in range(70)
    ]
    node.start()
    hfi = node.fabric.add()
    rank = node.rank()
    hfi.down()
    await_stop(rank)
    assert "bnxt_re69:1" not in node.ports()
    functions[69].set_state("active")
    node.settle()
    assert "bnxt_re69:1" in node.ports() and "more than the limit" not in node.daemon.output()


@pytest.mark.parametrize("mark", ["ports/1/link_layer", "device/physfn"])
def test_a_half_removed_port_is_still_one_that_no_job_needs(node: Node, hfi: Device, mark: str) -> None:
    spare = node.fabric.add("mlx5_0", node="", driver="mlx5_core")
    (spare.make_ethernet if "link" in mark else spare.make_virtual)()
    node.start()
    (spare.path / mark).unlink()
    node.fabric.add("hfi1_1", node="/dev/hfi1_1")
    node.logged("hfi1_1:1 is watched")
    spare.begin_removal()
    spare.end_removal()
    node.logged("is gone")
    assert node.ask("check")["healthy"]
