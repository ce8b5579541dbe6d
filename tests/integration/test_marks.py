"""Which library a rank uses. tests/unit/test-marks.c has the rules; these show them applied."""

import signal
import time
from pathlib import Path

import pytest

from fabric import EVENTS, UD, Device
from node import Node, await_resume, await_stop, stays, until
from puppet import Puppet

PSM2_MEMORY, OPX_MEMORY = "psm2_shm.100000000000020b020", "opx.shm.00ff-00.0.11"
UNQUERYABLE = 0


@pytest.fixture(autouse=True)
def prompt_long_stops(node: Node) -> None:
    node.configure(stop_after="0s", interval="1h")


def mapping(node: Node, *names: str, env: dict[str, str] | None = None) -> Puppet:
    puppet = Puppet(node, env=env or {})
    for name in names:
        puppet.do(f"map_file('/dev/shm/{name}')")
    return puppet


def library(node: Node) -> str | None:
    """Of the only rank, from status, which prompts no search."""
    return next((job["library"] for job in node.ask("status")["jobs"]), None)


@pytest.mark.parametrize("memory, expected", [(PSM2_MEMORY, "PSM2"), (OPX_MEMORY, "OPX")])
def test_rank_with_both_libraries_is_opx_until_it_shows_which_it_uses(
    node: Node, hfi: Device, kernel: list[Path], memory: str, expected: str
) -> None:
    node.start(under=kernel)
    rank = mapping(node, "libpsm2.so.2", "libfabric.so.1")
    rank.open()
    assert until(lambda: library(node)) == "OPX"
    stays(lambda: library(node) == "OPX", seconds=1.2)
    rank.do(f"map_file('/dev/shm/{memory}')")
    until(lambda: library(node) == expected)
    assert node.processes()[rank.pid]["library"] == expected


def test_psm2_rank_that_opens_the_device_for_opx_too_becomes_opx(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    node.start(under=kernel)
    rank = mapping(node, "libfabric.so.1", PSM2_MEMORY)
    rank.open()
    assert until(lambda: library(node)) == "PSM2"
    stays(lambda: library(node) == "PSM2", seconds=1.2)  # until that open is no longer followed
    rank.do(f"open_node('/dev/hfi1_0'), time.sleep(0.02), map_file('/dev/shm/{OPX_MEMORY}')")
    until(lambda: library(node) == "OPX")


def test_opx_rank_under_hfi2_is_found_by_its_uverbs_file(node: Node, kernel: list[Path]) -> None:
    devices = [node.fabric.add(f"hfi2_{unit}", node=None, driver="hfi2") for unit in range(2)]
    node.start(under=kernel)
    ranks = [mapping(node, OPX_MEMORY, device.uverbs) for device in devices]
    bystander = mapping(node, "libfabric.so.1")
    for process in *ranks, bystander:
        for device in devices:
            process.open(device.uverbs_node)
    listed = node.processes()
    assert [listed[rank.pid]["ports"] for rank in ranks] == [["hfi2_0:1"], ["hfi2_1:1"]]
    assert listed[ranks[0].pid]["library"] == "OPX"
    devices[0].down()
    await_stop(ranks[0])
    node.settle()
    assert ranks[1].untouched() and bystander.untouched()
    devices[0].up()
    await_resume(ranks[0])


@pytest.fixture
def rxe(node: Node) -> list[Device]:
    return [node.fabric.add(f"rxe{unit}", node=None, driver="rxe") for unit in range(2)]


def psm3_rank(node: Node, device: Device) -> Puppet:
    rank = mapping(node, "psm3_shm.0.0xa0.0")
    device.add_queue_pair(rank.pid)
    rank.open(device.uverbs_node)
    return rank


def test_rxd_job_is_not_signalled(node: Node, rxe: list[Device]) -> None:
    node.start()
    loaded = ("libfabric.so.1", "libpsm3-fi.so", "librdmacm.so.1")
    settings: list[dict[str, str]]
    settings = [{"FI_PROVIDER": "verbs,ofi_rxd"}, {}, {"PSM3_DEVICES": "self,nic"}]
    *rxd, psm3 = (mapping(node, *loaded, env=env) for env in settings)
    for process in *rxd, psm3:
        rxe[0].add_queue_pair(process.pid, UD)
        process.open(rxe[0].uverbs_node)
    rxe[0].down()
    await_stop(psm3)
    node.settle()
    assert all(process.untouched() for process in rxd)


def test_rank_outlasts_a_list_that_lacks_its_pair(node: Node, rxe: list[Device]) -> None:
    node.start()
    rank = psm3_rank(node, rxe[0])
    rxe[0].down()
    await_stop(rank)
    lost = time.monotonic()
    (EVENTS / "queue-pairs").write_text("")
    node.settle()
    # A pair that stays away is gone, and nothing more need happen for that to be seen.
    await_resume(rank)
    assert time.monotonic() - lost > 0.8
    node.forgets(rank)


def test_rank_from_the_ledger_outlasts_one_too(node: Node, rxe: list[Device]) -> None:
    node.start()
    rank = psm3_rank(node, rxe[0])
    node.knows(rank)
    node.stop(signal.SIGKILL)
    (EVENTS / "queue-pairs").write_text("")
    node.start()
    rxe[0].add_queue_pair(rank.pid)
    node.knows(rank)


def test_new_rank_is_found_though_a_dump_skips_it(node: Node, rxe: list[Device]) -> None:
    ranks = [psm3_rank(node, rxe[0]) for _ in range(3)]
    (EVENTS / "skipping-dump").touch()
    assert f"{len(ranks)} ranks known" in node.start().output()
    assert not (EVENTS / "skipping-dump").exists()


def test_pair_that_cannot_be_queried_hides_no_rank_elsewhere(node: Node, rxe: list[Device]) -> None:
    node.start()
    rxe[0].add_queue_pair(1, UNQUERYABLE, port=0)
    node.knows(psm3_rank(node, rxe[0]))
    rxe[0].add_queue_pair(1, UNQUERYABLE)
    node.knows(psm3_rank(node, rxe[1]))


def test_process_that_cannot_be_decided_is_shown(node: Node, rxe: list[Device]) -> None:
    node.start()
    (EVENTS / "failing-dump").touch()
    rank = psm3_rank(node, rxe[0])
    listed = node.processes()[rank.pid]
    assert not listed["rank"] and listed["reason"].startswith("not protected: it may be a rank")
    assert node.tool("hold", "--for", "1min").returncode == 1
    (EVENTS / "failing-dump").unlink()
    await_stop(rank)
