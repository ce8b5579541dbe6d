from collections.abc import Iterator

import pytest

from fabric import Device
from node import Node


@pytest.fixture
def node() -> Iterator[Node]:
    node = Node()
    yield node
    node.close()


@pytest.fixture
def hfi(node: Node) -> Device:
    """hfi1_0, with one Active port and its node /dev/hfi1_0."""
    return node.fabric.add()
