"""What becomes of a job when the controller, the service or the link fails for good."""

import signal
import time

from cluster import Job, poll, services
from hosts import SHARED, run
from node import Node
from observe import (
    MakeCluster,
    Timeline,
    account,
    await_settled,
    intercept,
    lines,
    minutes,
    node_state,
    stopped,
)


def step_minutes(job: Job) -> str:
    return run("squeue", "-h", f"--steps={job.name}.0", "-o%l").stdout.strip()


def test_the_controller_is_unreachable(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    cluster.watch()
    job = cluster.submit("srun worker 40", "-wn2", "-t2").await_ranks(1)
    timeline = Timeline()
    cluster.n2.plug(False)
    cluster.link(False, cluster.n2)
    poll(lambda: "will try again" in cluster.log("watch", "n2"), "a failed attempt")
    timeline.at(65)
    assert minutes(job) == 2
    cluster.n2.plug(True)
    timeline.at(130)
    cluster.link(True, cluster.n2)
    assert job.await_end() == "COMPLETED" and len(lines(job)) == 1
    assert abs(account(job)["paused_seconds"] - 130) <= 3 and minutes(job) == 2 + 4


def test_an_update_times_out_and_is_applied_anyway(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    script = f"[[ $1 != update ]] || {{ touch {SHARED}/writing; until [[ -e {SHARED}/go ]]; do sleep .1; done; }}"
    intercept("scontrol", script)
    cluster.watch()
    job = cluster.submit("srun worker 600", "-wn2", "-t10").await_ranks(1)
    cluster.link(False, cluster.n2)
    poll((SHARED / "writing").exists, "the first update")
    services.send(cluster.head, "slurmctld", signal.SIGSTOP)
    (SHARED / "go").touch()
    poll(lambda: "will try again" in cluster.log("watch", "n2"), "the update to fail")
    cluster.n2.call(services.send, "watch", signal.SIGSTOP)
    services.send(cluster.head, "slurmctld", signal.SIGCONT)
    poll(lambda: minutes(job) == 12, "the late update")
    cluster.n2.call(services.send, "watch", signal.SIGCONT)
    cluster.link(True, cluster.n2)
    assert await_settled(job)["credit_minutes"] == 2 and minutes(job) == 12


def test_the_service_is_killed_after_each_update(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    intercept("scontrol", '[[ $1 != update ]] || { real "$@"; kill -KILL $PPID; exit; }')
    n2 = cluster.n2
    job = cluster.submit("srun -t5 worker 600", "-wn2", "-t10").await_ranks(1)
    cluster.link(False, n2)
    seen = []
    for _ in range(3):
        n2.call(services.start_watch)
        poll(lambda: n2.call(services.status, "watch", "State").startswith("Z"), "the kill")
        seen.append((minutes(job), step_minutes(job)))
    assert seen == [(10, "5:00"), (10, "7:00"), (12, "7:00")]

    # Nothing is stopped on the service's account, and what happens without it is not lost.
    cluster.link(True, n2)
    poll(lambda: stopped(n2, job) == [False], "the rank to be resumed")
    intercept("scontrol", ":")
    n2.call(services.start_watch)
    record = await_settled(job)
    lost = n2.call(Node.ask, "job", job.name)["seconds_affected"]
    assert abs(record["paused_seconds"] - lost) <= 1
    n2.call(services.stop, "watch", signal.SIGKILL)
    n2.call(services.start_watch)
    time.sleep(15)
    assert account(job) == record and len(lines(job)) == 1
    assert (minutes(job), step_minutes(job)) == (12, "7:00")


def test_the_daemon_restarts_in_the_outage(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    cluster.watch()
    job = cluster.submit("srun worker 600", "-wn2", "-t10").await_ranks(1)
    timeline = Timeline()
    cluster.link(False, cluster.n2)
    for second, number in (15, signal.SIGTERM), (25, signal.SIGKILL):
        timeline.at(second)
        cluster.n2.call(Node.stop, number)
        time.sleep(2)
        cluster.n2.call(Node.start)
    timeline.at(40)
    assert not lines(job)
    cluster.link(True, cluster.n2)
    assert abs(await_settled(job)["paused_seconds"] - 40) <= 3
    assert len(poll(lambda: lines(job), "the line")) == 1 and minutes(job) == 12


def test_nodes_race_for_the_credit(make_cluster: MakeCluster) -> None:
    """Each node reads the job uncredited, and then all three write at once."""
    cluster = make_cluster()
    intercept(
        "scontrol",
        f"""if [[ $1 == update && ! -e {SHARED}/$2.$HOSTNAME ]]; then
            echo "$4" >{SHARED}/$2.$HOSTNAME
            until at=({SHARED}/$2.*) && ((${{#at[@]}} == 3)); do sleep .02; done
        fi""",
    )
    cluster.watch()
    for _ in range(5):
        job = cluster.submit("srun worker 600", "-N3", "-t10").await_ranks(3)
        cluster.link(False, *cluster.nodes)
        poll(lambda: len(account(job).get("nodes", [])) == 3, "all three in the record")
        assert [file.read_text() for file in SHARED.glob(f"JobId={job.name}.*")] == [
            "TimeLimit=12\n"
        ] * 3
        cluster.link(True, *cluster.nodes)
        await_settled(job)
        time.sleep(4)
        assert minutes(job) == 12 and len(lines(job)) == 1
        run("scancel", job.name)


def test_a_link_that_never_returns_meets_max_credit(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[slurm]\nmax_credit = 90s")
    cluster.watch()
    job = cluster.submit("srun worker 50", "-N3", "-t1").await_ranks(3)
    cluster.link(False, cluster.n1, cluster.n2)
    assert job.await_end(240) == "TIMEOUT"
    assert minutes(job) == 2 and account(job)["paused_seconds"] > 60
    assert "drain" not in node_state("n2")


def test_a_link_that_never_returns_is_given_up(make_cluster: MakeCluster) -> None:
    partition = "PartitionName=short Nodes=n[1-3] MaxTime=5\n"
    cluster = make_cluster(settings="[slurm]\ngive_up_after = 20s", slurm_conf=partition)
    n1, n2, n3 = cluster.nodes
    cluster.watch()
    job = cluster.submit("srun worker 600", "-pshort", "-N3", "-t5").await_ranks(3)
    kept = cluster.submit("srun worker 40", "-wn2", "-t5", "--no-requeue").await_ranks(1)
    script = "[ $SLURM_ARRAY_TASK_ID = 0 ] || exec srun worker 600; sleep 600"
    array = cluster.submit(script, "-a0-1", "-wn2", "-t5")
    bystander, task = (Job(f"{array.name}_{n}", SHARED / f"slurm-{array.name}_{n}.out") for n in (0, 1))
    task.await_ranks(1)
    run("scontrol", "update", "NodeName=n3", "State=DRAIN", "Reason=bad DIMM")

    # The job has gone from n1 before that node's own time is up.
    cluster.link(False, n2, n3)
    time.sleep(8)
    cluster.link(False, n1)
    poll(lambda: job.field("State") == task.field("State") == "PENDING", "the requeues")
    ours = "psm-quiesce: gave up on hfi1_0:1, which was down for 20s"
    poll(lambda: ours in node_state("n1") and ours in node_state("n2"), "the drains")
    assert "bad DIMM" in node_state("n3") and "being requeued" in job.output()
    assert kept.field("State") == bystander.field("State") == "RUNNING"

    # Someone else's reason stays, and ours is undone even by a service that has restarted.
    run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new cable due")
    n2.call(services.stop, "watch", signal.SIGKILL)
    cluster.link(True, *cluster.nodes)
    n2.call(services.start_watch)
    poll(lambda: "drain" not in node_state("n2"), "n2 to be undrained")
    time.sleep(16)
    assert node_state("n1") == "drained new cable due" and node_state("n3") == "drained bad DIMM"
    assert kept.await_end() == "COMPLETED"

    # The raised limit is past the partition's MaxTime, and does not keep the job from starting.
    run("scontrol", "update", "NodeName=n1,n3", "State=UNDRAIN")
    poll(lambda: job.field("State") == "RUNNING", "the next run", 200)
    assert minutes(job) == 7 and job.field("RestartCnt") == "1"


def test_a_late_requeue_spares_the_next_run(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[slurm]\ngive_up_after = 10s", slurm_conf="SlurmdTimeout=20\n")
    cluster.watch()
    job = cluster.submit("srun worker 600", "-t10", "-x", "n[1,3]").await_ranks(1)
    # Slurm requeues the job itself, while the node that would have done so is cut off.
    cluster.n2.call(services.send, "watch", signal.SIGSTOP)
    cluster.n2.plug(False)
    cluster.link(False, cluster.n2)
    poll(lambda: job.field("State") == "PENDING", "Slurm to requeue the job", 150)
    run("scontrol", "update", f"JobId={job.name}", "ExcNodeList=n2", "StartTime=now")
    poll(lambda: job.field("State") == "RUNNING", "the next run")
    assert stopped(cluster.n2, job)
    cluster.n2.call(services.send, "slurmd", signal.SIGSTOP)
    cluster.n2.plug(True)
    cluster.n2.call(services.send, "watch", signal.SIGCONT)
    poll(lambda: "has lost no time" in cluster.log("watch", "n2"), "the node to look")
    assert (job.field("State"), job.field("RestartCnt"), minutes(job)) == ("RUNNING", "1", 10)


def test_giving_up_respects_a_hold_notify_and_an_amended_reason(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[slurm]\ngive_up_after = 10min")
    n2 = cluster.n2
    cluster.watch()
    job = cluster.submit("srun worker 600", "-wn2", "-t10").await_ranks(1)
    cluster.link(False, n2)
    poll(lambda: account(job), "the service to see the outage")
    # The service learns at one time that the job is held and that its time is up.
    n2.call(services.send, "watch", signal.SIGSTOP)
    n2.call(Node.configure, "[slurm]\ngive_up_after = 1s\nnotify = no")
    n2.run("psm-quiesce", "hold", "--for", "10min")
    time.sleep(3)
    n2.call(services.send, "watch", signal.SIGCONT)
    time.sleep(20)
    assert "drain" not in node_state("n2") and job.field("State") == "RUNNING"

    n2.run("psm-quiesce", "release")
    poll(lambda: job.field("State") == "PENDING", "the requeue")
    assert not lines(job)

    reason = node_state("n2").partition(" ")[2] + "; keep out until the new cable is in"
    assert reason.startswith("psm-quiesce: gave up on")
    run("scontrol", "update", "NodeName=n2", "State=DRAIN", f"Reason={reason}")
    cluster.link(True, n2)
    marked = ["test", "-e", "/var/lib/psm-quiesce-slurm/drained"]
    poll(lambda: n2.run(*marked, check=False).returncode, "the service to see the link")
    assert node_state("n2") == f"drained {reason}"
