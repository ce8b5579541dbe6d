"""The one test of the cluster that is short enough for tools/test."""

from cluster import poll
from observe import MakeCluster, account, await_settled, lines, maintenance, minutes, stopped


def test_a_job_is_credited_told_and_held(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    cluster.watch()
    job = cluster.submit("srun worker 600", "-N3", "-t5").await_ranks(3)
    cluster.link(False, cluster.n1, cluster.n2)
    poll(lambda: account(job), "the credit")
    assert minutes(job) == 7 and not lines(job)
    cluster.link(True, cluster.n1, cluster.n2)
    assert await_settled(job)["credit_minutes"] == 2
    assert len(poll(lambda: lines(job), "the line")) == 1

    maintenance("--switch leaf1 --for 10min")
    assert [stopped(host, job) for host in cluster.nodes] == [[True]] * 3
    assert minutes(job) == 5 + 12
    maintenance("--switch leaf1 --end")
    assert [stopped(host, job) for host in cluster.nodes] == [[False]] * 3
