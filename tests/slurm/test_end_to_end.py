"""Open MPI on the real libpsm2, under the real Slurm, through a switch's reboot. The adapter is emulated."""

import os
import socket
import time

import pytest

from cluster import poll
from hfi1.adapter import RANK_ENVIRONMENT, Adapter, add_adapter, drive, start_wire
from node import Node
from observe import MakeCluster, accounted, lines, maintenance, minutes

REBOOT_SECONDS = 180
OPEN_MPI = {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "psm2", "OMPI_MCA_btl": "self"}


def add_emulated_adapter(node: Node) -> None:
    add_adapter(node, int(socket.gethostname()[1:]))


@pytest.mark.parametrize("case", ["planned", "unplanned", "unplanned-control", "unprotected-control"])
def test_an_mpi_job_lives_through_a_reboot(make_cluster: MakeCluster, case: str) -> None:
    cluster = make_cluster(accounting=True, adapter=add_emulated_adapter, before_nodes=start_wire)
    leaf = [cluster.n1, cluster.n2]
    if "control" not in case:
        cluster.watch()
    if case == "unprotected-control":
        for host in cluster.nodes:
            host.call(Node.stop)
    exports = " ".join(f"-x {name}={value}" for name, value in RANK_ENVIRONMENT.items())
    script = f"mpirun --bind-to none {exports} job-mpi -r 300"
    limit = "-t10" if case == "unprotected-control" else "-t1"
    job = cluster.submit(script, "-N3", limit, env=os.environ | OPEN_MPI)
    poll(lambda: job.output().count("running") == 3, "the ranks to exchange messages")

    if case == "planned":
        maintenance("--switch leaf1 --for 5min")
    for host in leaf:
        host.call(drive, Adapter.down)
    time.sleep(REBOOT_SECONDS - 3)
    for step in Adapter.train, Adapter.arm, Adapter.up:
        time.sleep(1)
        for host in leaf:
            host.call(drive, step)
    if case == "planned":
        maintenance("--switch leaf1 --end")

    state = job.await_end()
    if "control" in case:
        assert state == ("TIMEOUT" if case == "unplanned-control" else "FAILED")
        assert ("Network down" in job.output()) == (case == "unprotected-control")
        assert "right data" not in job.output()
        return
    assert state == "COMPLETED" and job.output().count("right data") == 3
    record = accounted(job)
    print(record, lines(job), job.field("TimeUsed"))
    assert 0 <= record["paused_seconds"] - REBOOT_SECONDS + 1 <= 15 and len(lines(job)) == 1
    assert minutes(job) - 1 in ((6, 7) if case == "planned" else (4, 5))
