"""An OPX rank is not stopped before it has read its status page. The watchpoints are real."""

import pytest

from fabric import Device
from node import SCRATCH, Node, await_resume, await_stop, stays, until
from puppet import Puppet

LOOK = "pages[0][8]"
GLANCE = 2


def watchpoints(node: Node) -> int:
    return node.daemon.files().count("[perf_event]")


def opx_rank(node: Node) -> Puppet:
    rank = Puppet(node, user=1000)
    rank.do(f"map_file('{SCRATCH}/opx.shm.1'), map_read_only('{SCRATCH}/hfi1_0')")
    rank.open()
    node.knows(rank)
    return rank


@pytest.mark.parametrize("look", [LOOK, f"threading.Thread(target=lambda: {LOOK}).start()"])
def test_it_runs_until_it_has_looked(node: Node, hfi: Device, look: str) -> None:
    node.configure(hold_after="0s")
    node.start()
    rank = opx_rank(node)
    assert watchpoints(node) == 0
    hfi.down()
    until(lambda: watchpoints(node))
    stays(rank.untouched, seconds=GLANCE + 1)
    rank.do(look)
    await_stop(rank)
    assert watchpoints(node) == 0
    hfi.up()
    await_resume(rank)


def test_the_watch_ends_with_the_outage_or_the_rank(node: Node, hfi: Device) -> None:
    node.start()
    rank = opx_rank(node)
    for end in (hfi.up, rank.kill):
        hfi.down()
        until(lambda: watchpoints(node))
        end()
        until(lambda: not watchpoints(node))


def test_observing_sets_no_watchpoint(node: Node, hfi: Device) -> None:
    node.configure(mode="observe")
    node.start()
    opx_rank(node)
    hfi.down()
    node.logged("left Active")
    stays(lambda: not watchpoints(node))
