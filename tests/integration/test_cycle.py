"""The main job: ranks stop when the link drops, alternate, and resume when it is back."""

import pytest

from fabric import Device
from node import BIN, Node, until


@pytest.mark.parametrize("kernel", ["current", "old"])
def test_ranks_stop_alternate_and_resume(node: Node, hfi: Device, kernel: str) -> None:
    node.configure("[ports]\npoll_interval = never", interval="400ms")
    node.start(under=[BIN / "old-kernel"] if kernel == "old" else [])
    ranks = [node.rank() for _ in range(3)]
    bystander = node.rank("/dev/null", known=False)
    until(hfi.is_open)

    hfi.down()
    for _ in range(2):
        until(lambda: all(rank.stopped() for rank in ranks), "a stop")
        until(lambda: all(rank.running() for rank in ranks), "a run period")
    hfi.up()

    node.logged("is active again")
    until(lambda: all(rank.running() for rank in ranks))
    assert bystander.untouched()
    assert node.ask("status")["ports"][0]["outages"] == 1
