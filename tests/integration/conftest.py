from collections.abc import Iterator
from pathlib import Path

import pytest

from fabric import Device
from node import BIN, CGROUPS, OLD_KERNEL, Node


@pytest.fixture
def node() -> Iterator[Node]:
    node = Node()
    yield node
    node.close()


@pytest.fixture
def hfi(node: Node) -> Device:
    """hfi1_0, with one Active port and its node /dev/hfi1_0."""
    return node.fabric.add()


@pytest.fixture(params=["old-kernel"] if OLD_KERNEL else ["current-kernel", "old-kernel"])
def kernel(request: pytest.FixtureRequest) -> list[Path]:
    """For Node.start(under=...): with and without pidfds and fanotify file handles."""
    return [BIN / "old-kernel"] if request.param == "old-kernel" else []


@pytest.fixture
def cgroups() -> Path:
    if not (CGROUPS / "cgroup.procs").exists():
        pytest.skip("this machine has no writable cgroup v2")
    return CGROUPS
