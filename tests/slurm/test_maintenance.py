"""psm-quiesce-slurm maintenance."""

import math
import os
import signal
import subprocess
import time

from cluster import Cluster, Job, as_user, poll, services
from hosts import run
from node import FREEZER, RUN, Node
from observe import (
    MakeCluster,
    account,
    await_settled,
    lines,
    maintenance,
    minutes,
    reservations,
    stopped,
)


def held(cluster: Cluster, job: Job) -> list[bool]:
    return [state for host in cluster.nodes for state in stopped(host, job)]


def start(line: str) -> "subprocess.Popen[str]":
    command = ["psm-quiesce-slurm", "maintenance", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def read_until(process: "subprocess.Popen[str]", text: str) -> None:
    assert process.stdout and any(text in line for line in process.stdout)


def test_two_jobs_are_held_and_a_third_waits(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[ports]\nflap_limit = 2")
    n1, n2, n3 = cluster.nodes
    cluster.watch()
    wide = cluster.submit("srun worker 40", "-N3", "-t1")
    narrow = cluster.submit("srun -t1 worker 40", "-wn2", "-t2", user="bob")
    neighbour = cluster.submit("srun worker 600", "-wn3", "-t10").await_ranks(1)
    wide.await_ranks(3), narrow.await_ranks(1)

    # What an administrator has in the environment hides no job.
    env = os.environ | {"SQUEUE_USERS": "root", "SLURM_JOB_ID": "999", "SQUEUE_FORMAT": "%j"}
    plan = maintenance("--switch leaf1 --for 3min --dry-run", env=env).stdout
    rows = [line.split() for line in plan.splitlines() if line.startswith("  ")]
    assert "Would reserve n[1-2]" in plan and rows[1:] == [
        [wide.name, "alice", "1:00", "+4min", "n[1-3]"],
        [narrow.name, "bob", "2:00", "+4min", "n2"],
    ]
    assert not reservations() and not account(wide) and held(cluster, wide) == [False] * 3

    maintenance("--switch leaf1 --for 3min", "--reason", "firmware $(of) leaf1", env=env)
    third = cluster.submit("srun worker 1", "-wn1", "-t1")
    assert held(cluster, wide) + held(cluster, narrow) == [True] * 4
    assert held(cluster, neighbour) == [False] and minutes(neighbour) == 10
    assert "firmware $(of) leaf1" in n1.run("psm-quiesce", "status").stdout

    for up in False, True, False, True, False:
        cluster.link(up, n1, n2)
        time.sleep(1)
    n1.run("psm-quiesce", "check")
    assert "\npsm_quiesce_maintenance 1\n" in n1.run("cat", RUN / "metrics.prom").stdout
    time.sleep(95)

    ending = start("--nodes n2,n1 --end")
    cluster.link(True, n1)
    read_until(ending, "  n2: ")
    assert held(cluster, wide) == [True] * 3 and third.field("State") == "PENDING"
    cluster.link(True, n2)
    read_until(ending, "is over")
    assert ending.wait() == 0 and not reservations()
    n1.run("psm-quiesce", "check")
    assert [job.await_end() for job in (wide, narrow, third)] == ["COMPLETED"] * 3
    for job in wide, narrow:
        [line] = lines(job)
        assert "an administrator held it" in line and account(job)["paused_seconds"] > 100
    assert not lines(neighbour) and not lines(third)


def test_it_rolls_back_and_names_the_node(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    n1, n2, n3 = cluster.nodes
    job = cluster.submit("srun worker 600", "-N3", "-t10").await_ranks(3)

    def fails(*named: str) -> None:
        result = maintenance("--nodes n[1-2] --for 5min", check=False)
        assert result.returncode == 1 and "rolled back" in result.stderr
        assert [name for name in ("n1", "n2", "n3") if name in result.stderr] == list(named)
        assert not reservations() and held(cluster, job) == [False] * 3

    for host in n2, n3:
        host.call(Node.stop)
        fails(host.name)
        assert maintenance("--nodes n[1-2] --for 5min --dry-run", check=False).returncode == 1
        host.call(Node.start)
    n2.plug(False)
    fails("n2")
    n2.plug(True)
    assert minutes(job) == 10

    n3.run("psm-quiesce", "mode", "observe")
    fails("n3")
    plan = maintenance("--nodes n[1-2] --for 5min --dry-run", check=False)
    assert plan.returncode == 1 and "on n3, where the mode is observe" in plan.stderr
    assert minutes(job) == 10
    n3.run("psm-quiesce", "mode", "default")

    # The hold fails on this one only when the other node is held already.
    cluster.submit("srun bash -c 'set -m; worker 600; exit'", "-wn2", "-t10").await_ranks(1)
    n2.run("psm-quiesce", "ps")
    assert "unprotected on n2" in maintenance("--nodes n[1-2] --for 5min --dry-run").stderr
    fails("n2")


def test_a_rank_that_cannot_be_stopped_is_named_with_its_node(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    other = cluster.submit("srun worker 600", "-wn1", "-t10").await_ranks(1)
    job = cluster.submit("srun worker 600", "-wn2", "-t10").await_ranks(1)
    run("scontrol", "suspend", job.name)
    freezers = f"cat {FREEZER}/slurm*/uid_*/job_{job.name}/step_0/freezer.state"
    poll(lambda: "FROZEN" in cluster.n2.run("bash", "-c", freezers).stdout, "Slurm to freeze it")
    assert f"job {job.name} is suspended" in maintenance("--switch leaf1 --for 5min --dry-run").stderr
    result = maintenance("--switch leaf1 --for 5min", check=False)
    run("scontrol", "resume", job.name)
    [named] = [line for line in result.stderr.splitlines() if line.startswith("  ")]
    assert result.returncode == 1 and named.startswith("  n2: ") and "worker (frozen" in named
    assert not reservations() and held(cluster, other) == [False]


def test_observe_mode_stops_neither_idle_work_nor_a_renewal(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    n1, n2, _ = cluster.nodes
    cluster.submit("srun worker 600", "-wn[1-2]", "-t10").await_ranks(2)
    cluster.n3.run("psm-quiesce", "mode", "observe")
    maintenance("--switch spine --for 1min")
    n2.run("psm-quiesce", "mode", "observe")
    assert maintenance("--switch spine --for 1h", check=False).returncode == 1
    assert n1.call(Node.ask, "status")["holds"][0]["seconds_left"] > 3000


def test_everything_expires_if_the_command_is_killed(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    job = cluster.submit("srun worker 20", "-N3", "-t1").await_ranks(3)
    command = start("--nodes n[1-2] --for 40s")
    read_until(command, "Holding job")
    command.kill()
    assert command.wait() == -signal.SIGKILL and held(cluster, job)[:2] == [True] * 2
    waiting = cluster.submit("srun worker 1", "-wn1", "-t1")
    poll(lambda: not any(held(cluster, job)), "the holds to expire")
    assert waiting.field("State") == "PENDING"
    assert job.await_end() == waiting.await_end() == "COMPLETED"
    assert not cluster.n1.call(Node.ask, "check")["maintenance"]
    maintenance("--nodes n[1-2] --for 1min")


def test_ctrl_c_rolls_back(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    job = cluster.submit("srun worker 600", "-N3", "-t10").await_ranks(3)
    for stage in "Crediting", "Holding n":
        command = start("--nodes n[1-2] --for 5min")
        read_until(command, stage)
        command.send_signal(signal.SIGINT)
        read_until(command, "rolled back")
        assert command.wait() == 1 and not reservations() and held(cluster, job) == [False] * 3


def test_work_is_extended_and_shared_between_switches(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[slurm]\nmax_credit = 10min")
    cluster.watch()
    job = cluster.submit("srun worker 600 : worker 600", "-wn1", "-t5", ":", "-wn3", "-t6")
    job.await_ranks(2)
    first, second = (Job(f"{job.name}+{n}", job.file) for n in (0, 1))

    def both() -> list[bool]:
        return held(cluster, first) + held(cluster, second)

    maintenance("--switch leaf1 --for 10s")
    assert both() == [True] * 2
    assert "max_credit does not cover" in maintenance("--switch leaf1 --for 1h").stderr
    assert (minutes(first), minutes(second)) == (15, 16) and "Duration=01:0" in reservations()
    time.sleep(12)
    assert both() == [True] * 2

    result = maintenance("--switch spine --for 1min", check=False)
    assert result.returncode == 1 and "maintenance of n[1-2] is under way" in result.stderr
    cluster.n2.call(Node.stop)
    result = maintenance("--switch leaf1 --for 2h", check=False)
    assert result.returncode == 1 and "earlier holds stand" in result.stderr and all(both())
    cluster.n2.call(Node.start)

    maintenance("--switch leaf2 --for 5min")
    maintenance("--switch leaf1 --end")
    assert held(cluster, second) == [True]
    cluster.link(False, cluster.n3)
    maintenance("--switch leaf2 --end --no-wait")
    cluster.link(True, cluster.n3)
    poll(lambda: both() == [False] * 2, "the job to run")
    await_settled(first)
    assert not reservations() and len(poll(lambda: lines(job), "the line")) == 1


def test_further_work_gets_further_credit_without_the_service(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    # The job has no rank on n1, whose daemon thus knows nothing of its pauses.
    job = cluster.submit("srun -N2 -xn1 worker 600", "-N3", "-t5").await_ranks(2)

    def is_covered(seconds_lost: int) -> bool:
        paused = int(account(job)["paused_seconds"])
        return paused >= seconds_lost and minutes(job) == 5 + math.ceil(paused / 60) + 10 + 1

    maintenance("--switch leaf1 --for 10min")
    assert minutes(job) == 5 + 11
    time.sleep(3)
    assert " +0min " not in maintenance("--switch leaf1 --for 10min --dry-run").stdout
    maintenance("--switch leaf1 --for 10min")
    assert is_covered(3)
    time.sleep(60)
    maintenance("--switch leaf1 --end")
    maintenance("--switch leaf2 --for 10min")
    assert is_covered(63)


def test_a_lost_node_does_not_keep_the_others_from_being_extended(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    n1, n2, n3 = cluster.nodes
    job = cluster.submit("srun worker 600", "-N3", "-t10").await_ranks(3)

    # A reservation with no hold, as a killed command leaves it, is no work to be extended.
    maintenance("--switch leaf1 --for 5min")
    for host in cluster.nodes:
        host.run("psm-quiesce", "release", "--all")
    n2.call(Node.stop)
    assert maintenance("--switch leaf1 --for 5min", check=False).returncode == 1
    assert held(cluster, job) == [False] * 3
    n2.call(Node.start)

    maintenance("--switch leaf1 --for 5min")
    n2.call(services.stop, "slurmd", signal.SIGKILL)
    result = maintenance("--switch leaf1 --for 50min", check=False)
    assert result.returncode == 1 and "n2" in result.stderr and "not extended" in result.stderr
    assert "can begin" not in result.stdout and minutes(job) > 10 + 50
    for host in n1, n3:
        assert host.call(Node.ask, "status")["holds"][0]["seconds_left"] > 5 * 60


def test_what_cannot_work_is_refused(make_cluster: MakeCluster) -> None:
    gang = "PreemptMode=GANG\nPartitionName=gang Nodes=n3 OverSubscribe=FORCE:2\n"
    cluster = make_cluster(slurm_conf=gang)
    job = cluster.submit("srun worker 600", "-pgang", "-t10").await_ranks(1)
    for line, status, cause in (
        ("--nodes n3 --for 1min", 1, "gang scheduling"),
        ("--nodes n1,n9 --for 1min", 1, "cannot reserve"),
        ("--nodes n1 --end", 1, "not under maintenance"),
        ("--nodes n[1- --for 1min", 2, "not a list of nodes"),
        ("--nodes /etc/passwd --for 1min", 2, "not a list of nodes"),
        ("--nodes ALL --for 1min", 2, "not a list of nodes"),
        ("--switch n1 --for 1min", 2, "not a switch"),
        ("--nodes n1 --nodes n2 --for 1min", 2, "given twice"),
        ("--nodes n1 --switch leaf1 --for 1min", 2, "either --nodes or --switch"),
        ("--nodes n1", 2, "either --for or --end"),
        ("--nodes n1 --dry-run", 2, "this needs --for"),
        ("--nodes n1 --for never", 2, "at most 30d"),
        (f"--nodes n1 --for 1min --reason {'x' * 128}", 2, "1 to 127 bytes"),
        ("--nodes n1 --end --dry-run", 2, "neither"),
    ):
        result = maintenance(line, check=False)
        assert result.returncode == status and cause in result.stderr, result
    line = "psm-quiesce-slurm maintenance --nodes n1 --for 1min"
    assert "only root" in run(*as_user("alice"), *line.split(), check=False).stderr
    assert not reservations() and minutes(job) == 10 and held(cluster, job) == [False]
