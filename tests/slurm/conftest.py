from collections.abc import Callable, Iterator
from typing import Any

import pytest

from cluster import Cluster


@pytest.fixture
def make_cluster() -> Iterator[Callable[..., Cluster]]:
    """Takes Cluster's arguments. A sandbox has room for one, so tools/cluster runs each test alone."""
    made: list[Cluster] = []

    def make(**arguments: Any) -> Cluster:
        made.append(Cluster(**arguments))
        return made[0]

    yield make
    for cluster in made:
        cluster.close()
