"""Which processes are ranks, and of which ports. Promise 2: nothing else is signalled."""

import os
import time
from pathlib import Path

import pytest

from fabric import EVENTS, RC, UD, Device, make_node
from node import BIN, SCRATCH, Node, Process, await_resume, await_stop, until
from puppet import Puppet, puppet_rank


@pytest.fixture(autouse=True)
def long_stops(node: Node) -> None:
    node.configure(interval="1h")


def add_qib(node: Node, unit: int, *states: str) -> Device:
    return node.fabric.add(f"qib{unit}", states or ("active",), f"/dev/ipath{unit}", "ib_qib")


def add_hfi(node: Node, unit: int) -> Device:
    return node.fabric.add(f"hfi1_{unit}", node=f"/dev/hfi1_{unit}")


def test_rank_from_before_the_daemon_is_known_when_it_is_ready(node: Node, hfi: Device) -> None:
    rank = node.rank(known=False)
    node.start()
    assert "1 ranks known" in node.daemon.output()
    assert node.processes()[rank.pid]["library"] == "PSM2"


def test_only_the_ranks_of_the_unit_that_failed_are_stopped(node: Node) -> None:
    devices = [add_hfi(node, 0), add_hfi(node, 1), add_qib(node, 0)]
    node.start()
    healthy, affected, psm1 = (node.rank(device.node) for device in devices)
    devices[1].down()
    await_stop(affected)
    node.settle()
    assert healthy.untouched() and psm1.untouched()
    devices[2].down()
    await_stop(psm1)
    assert node.processes()[psm1.pid]["library"] == "PSM1"


def test_dev_ipath_means_every_qib_unit(node: Node) -> None:
    qibs = [add_qib(node, 0), add_qib(node, 1)]
    node.fabric.add(node="")
    node.fabric.node("/dev/ipath")
    node.start()
    rank = node.rank("/dev/ipath")
    assert node.processes()[rank.pid]["ports"] == ["qib0:1", "qib1:1"]
    for qib in qibs:
        qib.down()
        await_stop(rank)
        qib.up()
        await_resume(rank)


def test_dev_ipath_that_links_to_an_hfi1_node_is_that_node(node: Node, hfi: Device) -> None:
    os.symlink("hfi1_0", "/dev/ipath")
    node.start()
    rank = node.rank("/dev/ipath")
    assert node.processes()[rank.pid]["ports"] == ["hfi1_0:1"]


def test_promise_2_lookalikes_are_not_signalled(node: Node, hfi: Device) -> None:
    others = [node.fabric.node("/dev/ipath_diag0"), node.fabric.node("/dev/hfi1_gdr")]
    others.append(make_node(f"{SCRATCH}/dev/hfi1_0", os.makedev(1, 3)))
    node.start()
    bystanders = [node.rank(path, known=False) for path in others]
    runtime = Puppet(node)
    runtime.do("os.open('/dev/hfi1_0', os.O_PATH)")
    launcher = Puppet(node)
    spawned = "os.posix_spawn('/run/bin/rank', ['rank', '/dev/hfi1_0'], {})"
    rank = Process(launcher.do(spawned))
    node.knows(rank)

    hfi.down()
    await_stop(rank)
    assert list(node.processes()) == [rank.pid]
    assert all(process.untouched() for process in [*bystanders, runtime, launcher])


def test_multi_rail_rank_waits_for_all_its_rails(node: Node) -> None:
    rails = [add_hfi(node, 0), add_hfi(node, 1)]
    node.start()
    rank = node.rank(*(rail.node for rail in rails))
    until(lambda: all(rail.is_open() for rail in rails))
    for rail in rails:
        rail.down()
    await_stop(rank)
    rails[0].up()
    node.settle()
    assert rank.stopped()
    rails[1].up()
    await_resume(rank)


def test_rail_that_shows_after_its_open_was_announced_is_found(node: Node) -> None:
    """The kernel announces an open before the descriptor is in /proc. A copied node, whose open
    is not announced at all, plays the descriptor that comes late."""
    add_hfi(node, 0)
    second = add_hfi(node, 1)
    copy = make_node(f"{SCRATCH}/hfi1_1", os.stat(second.node).st_rdev)
    node.start()
    ranks = [Puppet(node) for _ in range(3)]  # in case the load makes one later than any recheck
    for rank in ranks:
        rank.do(f"open_node('/dev/hfi1_0'), time.sleep(0.02), open_node({copy!r})")
    until(second.is_open)


def test_search_sees_what_a_known_rank_has_done_unannounced(node: Node, kernel: list[Path]) -> None:
    """A search trusts nothing that it remembers of a rank's descriptors."""
    devices = [add_hfi(node, 0), add_hfi(node, 1)]
    copies = [make_node(f"{SCRATCH}/hfi1_{n}", os.stat(devices[n].node).st_rdev) for n in (0, 1)]
    node.start(under=kernel)
    rank = Puppet(node)
    first = rank.open(copies[0])
    rank.do("len([os.dup(1) for _ in range(100)])")
    node.settle()
    assert node.processes()[rank.pid]["ports"] == ["hfi1_0:1"]
    second = rank.open(copies[1])
    assert node.processes()[rank.pid]["ports"] == ["hfi1_0:1", "hfi1_1:1"]
    rank.do(f"os.dup2({second}, {first})")
    assert node.processes()[rank.pid]["ports"] == ["hfi1_1:1"]
    rank.do(f"os.dup2(1, {first}), os.dup2(1, {second})")
    assert rank.pid not in node.processes()


@pytest.mark.parametrize("before, after", [(61, 0), (125, 0), (700, 3), (700, 200), (3000, 50)])
def test_device_is_found_among_many_files(node: Node, hfi: Device, before: int, after: int) -> None:
    node.start()
    rank = Puppet(node, "prlimit", "--nofile=4096")
    copies = "len([os.dup(1) for _ in range({})])".format
    rank.do(f"{copies(before)}, open_node('/dev/hfi1_0'), {copies(after)}")
    node.knows(rank)


def test_old_process_that_opens_the_device_is_found(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    old = Puppet(node)
    for _ in range(40):
        node.spawn("sleep", "infinity")
    node.start(under=kernel)
    old.open()
    node.knows(old)


def test_forked_child_that_execs_is_forgotten(node: Node, hfi: Device, kernel: list[Path]) -> None:
    """Its close is not announced, as its parent has the file open still."""
    node.start(under=kernel)
    parent = puppet_rank(node)
    run = "time.sleep(0.1), os.execv('/run/bin/rank', ['rank'])"
    child = Process(parent.do(f"os.fork() or ({run})"))
    node.settle()
    until(lambda: child.status("Name") == "rank")
    node.forgets(child)


@pytest.mark.parametrize("cause", ["hold", "outage"])
def test_containers_new_rank_joins(node: Node, hfi: Device, kernel: list[Path], cause: str) -> None:
    copy = make_node(f"{SCRATCH}/hfi1_0", os.stat(hfi.node).st_rdev)
    node.start(under=kernel)
    rank = Puppet(node)
    if cause == "hold":
        node.ask("hold", "--for", "10min")
    else:
        hfi.down()
    node.settle()
    rank.tell(f"open_node({copy!r})")
    await_stop(rank)


def test_port_that_was_never_cabled_stops_nobody(node: Node) -> None:
    qib = add_qib(node, 0, "active", "down")
    node.start()
    rank = node.rank(qib.node)
    qib.set_state("init", 2)
    node.settle()
    assert rank.untouched()
    qib.down(1)
    await_stop(rank)
    qib.up(1)
    await_resume(rank)


def test_port_that_failed_before_a_rank_began_does_not_stop_it(node: Node) -> None:
    qib = add_qib(node, 0, "active", "active")
    node.start()
    older = node.rank(qib.node)
    qib.down(2)
    node.logged("left Active")
    time.sleep(0.02)  # start times are in hundredths of a second
    younger = node.rank(qib.node)
    await_stop(older)
    node.settle()
    assert younger.untouched()


def test_rank_with_no_active_port_is_stopped(node: Node) -> None:
    qib = add_qib(node, 0, "down", "down")
    rank = node.rank(qib.node, known=False)
    node.start()
    await_stop(rank)
    qib.up(2)
    await_resume(rank)


def test_ignored_port_stops_nobody(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nignore = hfi1_0")
    node.start()
    rank = node.rank()
    hfi.down()
    node.settle()
    assert rank.untouched() and not hfi.is_open()


def test_forked_child_is_stopped_too(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.start(under=kernel)
    parent = puppet_rank(node)
    child = parent.fork()
    hfi.down()
    await_stop(parent, child)
    hfi.up()
    await_resume(parent, child)


def test_child_that_outlives_its_parent_is_known(node: Node, hfi: Device) -> None:
    node.start()
    parent = puppet_rank(node)
    child = parent.fork()
    parent.kill()
    node.knows(child)
    node.forgets(parent)


def test_copied_node_is_found_when_the_link_drops(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank(make_node(f"{SCRATCH}/fabric", os.stat(hfi.node).st_rdev), known=False)
    hfi.down()
    await_stop(rank)


def test_rank_that_is_init_of_a_container(node: Node, hfi: Device, kernel: list[Path]) -> None:
    node.start(under=kernel)
    inside = SCRATCH / "bound"
    inside.touch()
    script = f"mount --bind /dev/hfi1_0 {inside} && exec {BIN}/rank {inside}"
    runtime = node.spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    (pid,) = until(node.ranks)
    rank = Process(pid)
    assert rank.status("NSpid").split() == [str(pid), "1"]
    hfi.down()
    await_stop(rank)
    assert runtime.free()
    hfi.up()
    await_resume(rank)


def test_rank_whose_first_thread_has_exited(node: Node, hfi: Device, kernel: list[Path]) -> None:
    rank = Puppet(node, user=2000)
    rank.open()
    worker = Process(rank.do("thread()"))
    rank.tell("exit_first_thread()")
    until(lambda: rank.state() == "Z")
    node.start(under=kernel)
    node.knows(rank)
    hfi.down()
    await_stop(worker)
    node.settle()
    assert worker.stopped()
    hfi.up()
    await_resume(worker)


@pytest.mark.parametrize("how", ["os.close({})", "os.execv('/run/bin/rank', ['rank'])"])
def test_closing_the_node_ends_a_rank(
    node: Node, hfi: Device, kernel: list[Path], how: str
) -> None:
    node.start(under=kernel)
    former = Puppet(node)
    fd = former.open()
    rank = node.rank()
    node.knows(former)
    former.tell(how.format(fd))
    node.forgets(former)
    hfi.down()
    await_stop(rank)
    node.settle()
    assert former.untouched()


def test_unannounced_close_is_found_and_its_process_resumed(node: Node, hfi: Device) -> None:
    """Only the last close of an open file is announced, and the child has this one still."""
    node.start()
    parent = Puppet(node)
    fd = parent.open()
    child = parent.fork()
    node.knows(parent)
    parent.do(f"os.close({fd})")
    hfi.down()
    await_stop(child)
    node.forgets(parent)
    await_resume(parent)


def test_renamed_device_maps_if_it_is_its_drivers_only_one(node: Node) -> None:
    device = node.fabric.add("opap129s0")
    node.fabric.add("mlx5_0", node="", driver="mlx5_core")
    node.start()
    rank = node.rank()
    device.down()
    await_stop(rank)


def verbs_user(node: Node, devices: list[Device], *maps: str) -> Puppet:
    """Opens every device, as libfabric does."""
    puppet = Puppet(node)
    for name in maps:
        puppet.do(f"map_file('/dev/shm/{name}')")
    for device in devices:
        puppet.open(device.uverbs_node)
    return puppet


@pytest.fixture
def rxe(node: Node) -> list[Device]:
    return [node.fabric.add(f"rxe{unit}", node=None, driver="rxe") for unit in range(2)]


def test_psm3_needs_both_a_ud_pair_and_a_mapping(node: Node, rxe: list[Device]) -> None:
    node.start()
    rxe[0].add_queue_pair(0)  # the kernel's own
    rows = [
        (UD, ["psm3_shm.0.0xa0:8b:0.0"], None),
        (UD, ["libpsm3-fi.so"], None),
        (RC, ["libpsm3-fi.so"], "has no UD queue pair"),
        (None, ["libpsm3-fi.so", "libpsm2.so.2"], "has no UD queue pair"),
        (UD, ["libpsm2.so.2"], "another library"),
        (UD, ["libpsm3-fi.so", "libuct_ib.so.0"], "another library"),
    ]
    users = [verbs_user(node, rxe, *maps) for _, maps, _ in rows]
    for user, (kind, _, _) in zip(users, rows):
        if kind:
            rxe[0].add_queue_pair(user.pid, kind)
    rxe[0].down()
    await_stop(*users[:2])

    listed = node.processes()
    for user, (_, _, reason) in zip(users, rows):
        if reason:
            assert reason in listed[user.pid]["reason"] and user.untouched()
        else:
            assert listed[user.pid]["library"] == "PSM3"


def test_psm3_rank_outlasts_a_listing_that_fails(node: Node, rxe: list[Device]) -> None:
    node.start()
    rank = verbs_user(node, rxe, "libpsm3-fi.so")
    rxe[0].add_queue_pair(rank.pid)
    node.knows(rank)
    (EVENTS / "failing-dump").touch()
    assert node.processes()[rank.pid]["rank"]


@pytest.mark.parametrize("interval", ["auto", "1h"])
def test_psm3_with_no_receive_thread_is_stopped_only_if_the_site_says_so(
    node: Node, rxe: list[Device], interval: str
) -> None:
    node.configure(interval=interval)
    ranks = [Puppet(node, env={"PSM3_RCVTHREAD": value}) for value in ("0", "0x1")]
    for rank in ranks:
        rank.do("map_file('/dev/shm/libpsm3-fi.so')")
        rank.open(rxe[0].uverbs_node)
        rxe[0].add_queue_pair(rank.pid)
    node.start()
    rxe[0].down()
    await_stop(*ranks[interval == "auto" :])
    node.settle()
    assert ranks[0].untouched() == (interval == "auto")


def test_psm3_ports_are_those_of_its_pairs(node: Node, rxe: list[Device]) -> None:
    node.start()
    ranks = [verbs_user(node, rxe, "libpsm3-fi.so") for _ in rxe]
    for rank, device in zip(ranks, rxe):
        device.add_queue_pair(rank.pid)
        rank.do("None")  # a process that makes a pair has run, and only those get a second look
    rxe[0].add_queue_pair(ranks[1].pid, port=0)  # still in Reset
    node.knows(*ranks)
    rxe[0].down()
    await_stop(ranks[0])
    rxe[0].rename("roce0")
    assert node.processes()[ranks[0].pid]["ports"] == ["roce0:1"]
    assert ranks[0].stopped() and ranks[1].untouched()


def test_psm3_pair_made_later_by_another_thread_is_found(
    node: Node, rxe: list[Device], kernel: list[Path]
) -> None:
    node.start(under=kernel)
    rank = verbs_user(node, rxe, "libpsm3-fi.so")
    time.sleep(0.15)
    rxe[1].add_queue_pair(rank.do("thread()"))
    node.knows(rank)
    until(rxe[1].is_open)
    assert not rxe[0].is_open()


def test_renamed_copy_of_the_node_counts_beside_a_uverbs_node(node: Node, hfi: Device) -> None:
    other = node.fabric.add("mlx5_0", node=None, driver="mlx5_core")
    node.start()
    copy = make_node("/dev/infiniband/other", os.stat(hfi.node).st_rdev)
    rank = node.rank(copy, other.uverbs_node, known=False)
    assert node.ask("ps", str(rank.pid))["processes"][0]["rank"]
