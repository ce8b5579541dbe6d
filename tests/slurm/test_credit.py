"""psm-quiesce-slurm watch gives each kind of job its time back, once, and tells its owner."""

import json
import signal
import subprocess
import time

import pytest

from cluster import Job, as_user, poll, services
from hosts import SHARED, run
from node import Node
from observe import (
    MakeCluster,
    Timeline,
    account,
    accounted,
    await_settled,
    intercept,
    lines,
    minutes,
)

FORGERY = '{"psm-quiesce":{"paused_seconds":3000,"credit_minutes":60,"told_until":9999999999}}'


@pytest.mark.parametrize("service", [True, False], ids=["credited", "control"])
def test_a_one_minute_job_in_a_staggered_outage(make_cluster: MakeCluster, service: bool) -> None:
    cluster = make_cluster(accounting=True)
    if service:
        cluster.watch()
    job = cluster.submit("srun worker 50", "-N3", "-t1").await_ranks(3)
    timeline = Timeline()
    for second, up, host in (
        (0, False, cluster.n1),
        (40, False, cluster.n2),
        (70, True, cluster.n1),
        (110, True, cluster.n2),
    ):
        timeline.at(second)
        assert not lines(job)
        cluster.link(up, host)
    assert job.await_end() == ("COMPLETED" if service else "TIMEOUT")
    if not service:
        return

    record = accounted(job)
    print(record, lines(job))
    assert abs(record["paused_seconds"] - 110) <= 3
    assert record["credit_minutes"] == 3 and minutes(job) == 1 + 3
    [line] = lines(job)
    assert "hfi1_0:1 of n2 was down" in line and "raised by 3 min" in line


@pytest.mark.parametrize("service", [True, False], ids=["credited", "control"])
def test_array_tasks_components_and_steps(make_cluster: MakeCluster, service: bool) -> None:
    cluster = make_cluster(accounting=True)
    if service:
        cluster.watch()

    def task(array: Job, number: int) -> Job:
        return Job(f"{array.name}_{number}", SHARED / f"slurm-{array.name}_{number}.out")

    # The leader has its link throughout, and would take the other component with it.
    script = "srun worker 50 : worker 50"
    mixed = cluster.submit(script, "-wn3", "-t1", ":", "-wn2", "-t2")
    script = "srun -t1 worker 50 : worker 50"
    mixed_step = cluster.submit(script, "-wn3", "-t10", ":", "-wn2", "-t10")
    mixed.await_ranks(2)
    mixed_step.await_ranks(2)
    # The last task has the array's own ID, which names every task.
    script = "[ $SLURM_ARRAY_TASK_ID = 1 ] || exec srun worker 50; sleep 200"
    array = cluster.submit(script, "-a0-2", "-wn2", "-t1")
    run("scontrol", "update", f"JobId={array.name}_1", "TimeLimit=10")
    step = cluster.submit("srun -t1 worker 50", "-wn2", "-t10")
    direct = Job("", SHARED / "direct.out")
    with direct.file.open("w") as out:
        line = [*as_user("alice"), *"srun -Jdirect -wn2 -t1 worker 50".split()]
        srun = subprocess.Popen(line, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
    for job in task(array, 0), task(array, 2), step, direct:
        job.await_ranks(1)
    direct.name = run("squeue", "-hn", "direct", "-o%i").stdout.strip()

    cluster.link(False, cluster.n2)
    time.sleep(110)
    cluster.link(True, cluster.n2)
    leaders = [Job(f"{job.name}+0", job.file) for job in (mixed, mixed_step)]
    jobs = [task(array, 0), task(array, 2), direct, step, *leaders]
    states = [job.await_end() for job in jobs]
    srun.wait()
    if not service:
        assert states[:3] + [states[4]] == ["TIMEOUT"] * 4
        assert not any(job.output().count("done") > (job in leaders) for job in jobs)
        return

    assert states == ["COMPLETED"] * len(jobs)
    assert [minutes(job) for job in jobs] == [4, 4, 4, 13, 4, 13]
    assert minutes(Job(f"{mixed.name}+1", mixed.file)) == 2 + 3
    assert minutes(task(array, 1)) == 10 and not account(task(array, 1))
    for job in jobs:
        assert len(lines(job)) == 1 and job.output().count("done") == 1 + (job in leaders)
        assert abs(accounted(job)["paused_seconds"] - 110) <= 3


def test_no_limit_and_hostile_text(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(accounting=True)
    cluster.watch()
    unlimited = cluster.submit("srun worker 40", "-wn2", "-t0")
    text = f"x\n   AdminComment={FORGERY} TimeLimit=99:00:00|$(touch /srv/run);'\"\x1b[2J%n"
    step = f"x\nStepId={int(unlimited.name) + 1}.0 UserId=5001 StartTime=1 TimeLimit=00:01:00"
    options = ["-wn2", "-t10", f"-J{text}", f"--comment={text}"]
    hostile = cluster.submit(f"srun -J '{step}' worker 40", *options)
    comments = ["cost centre 7|a,b\nit's \"two\" lines\\", '{"a": 1.10, "b": {"c": "}"}}', "[1, 2]"]
    comments.append('{"psm-quiesce": "the name is taken"}')
    sites = [cluster.submit("srun worker 40", "-wn2", "-t10") for _ in comments]
    for job, comment in zip(sites, comments):
        run("scontrol", "update", f"JobId={job.name}", f"AdminComment={comment}")
    for job in unlimited, hostile, *sites:
        job.await_ranks(1)

    cluster.link(False, cluster.n2)
    time.sleep(20)
    cluster.link(True, cluster.n2)
    for job in unlimited, hostile, *sites[:3]:
        assert abs(await_settled(job)["paused_seconds"] - 20) <= 3
    assert unlimited.field("TimeLimit") == "UNLIMITED" and account(unlimited)["credit_minutes"] == 0
    assert [minutes(job) for job in (hostile, *sites)] == [12, 12, 12, 12, 10]
    assert run("squeue", "-hs", f"-j{hostile.name}", "-o%l").stdout == "UNLIMITED\n" * 2
    assert hostile.field("Name") == hostile.field("Comment") == text
    assert not (SHARED / "run").exists()

    plain, as_json, as_list, taken = (job.field("admin_comment") for job in sites)
    assert plain.startswith(comments[0] + " {") and as_json.startswith(comments[1][:-1])
    assert set(json.loads(as_json)) == {"a", "b", "psm-quiesce"} and taken == comments[3]
    assert json.loads(as_list) == [1, 2, {"psm-quiesce": account(sites[2])}]
    poll(lambda: f"Job {sites[3].name} gets no credit" in cluster.log("watch", "n2"), "the warning")
    for job in unlimited, hostile, *sites[:3]:
        assert job.await_end() == "COMPLETED" and len(lines(job)) == 1
        assert accounted(job) == account(job)
    assert "raised" not in lines(unlimited)[0]


def test_ranks_outside_any_step(make_cluster: MakeCluster) -> None:
    """As at a site without job cgroups. Only their environment names the job, and anyone can name any job."""
    cluster = make_cluster(settings="[slurm]\ngive_up_after = 1s")
    cluster.watch()
    run(*as_user("alice"), *"salloc --no-shell -wn1 -t10".split())
    own = Job(run("squeue", "-ho%i").stdout.strip(), SHARED / "none")
    victim = cluster.submit("sleep 600", "-wn3", "-t10")
    poll(lambda: victim.field("State") == "RUNNING", "the job to start")
    for host, user, job in (cluster.n1, "alice", own), (cluster.n2, "bob", victim):
        line = [*as_user(user), "env", f"SLURM_JOB_ID={job.name}", "worker", "600"]
        host.call(services.start, "rank", *line, cgroup="system.slice/slurmd.service")
        poll(lambda: f'"job":"{job.name}"' in host.run("psm-quiesce", "ps", "--json").stdout, "it")
    cluster.link(False, cluster.n1, cluster.n2)
    poll(lambda: minutes(own) == 12, "the credit")
    poll(lambda: "are not its owner's" in cluster.log("watch", "n2"), "the refusal")
    assert (victim.field("State"), minutes(victim), account(victim)) == ("RUNNING", 10, {})
    assert own.field("State") == "RUNNING"


def test_a_limit_that_someone_changes_is_built_on(make_cluster: MakeCluster) -> None:
    cluster = make_cluster(settings="[slurm]\nnotify = no")
    cluster.watch()
    job = cluster.submit("srun worker 600", "-wn2", "-t1-00:00").await_ranks(1)
    cluster.link(False, cluster.n2)
    poll(lambda: job.field("TimeLimit") == "1-00:02:00", "the credit")
    run("scontrol", "update", f"JobId={job.name}", "TimeLimit=30")
    poll(lambda: minutes(job) != 30, "the next minute's credit", 120)
    assert minutes(job) == 31
    cluster.link(True, cluster.n2)
    poll(lambda: "nodes" not in account(job), "the record to settle")
    assert minutes(job) == 31 and not lines(job)


def test_it_is_silent_with_links_up_in_observe_and_when_turned_off(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    n1, n2, n3 = cluster.nodes
    n2.run("psm-quiesce", "mode", "observe")
    n3.call(Node.configure, "[slurm]\nmax_credit = 0s\nnotify = no")
    for program in "squeue", "scontrol":
        intercept(program, f"[[ $2 == aliases ]] || touch {SHARED}/called")
    cluster.watch()
    job = cluster.submit("srun worker 600", "-N3", "-t10").await_ranks(3)

    def wake_ups() -> int:
        time.sleep(8)
        before = int(n1.call(services.status, "watch", "voluntary_ctxt_switches"))
        time.sleep(15)
        return int(n1.call(services.status, "watch", "voluntary_ctxt_switches")) - before

    cluster.link(False, n2, n3)
    assert wake_ups() == 0
    cluster.link(True, n2, n3)
    assert n1.call(Node.stop, signal.SIGTERM) == 0
    assert wake_ups() == 0
    assert not (SHARED / "called").exists() and not account(job) and not lines(job)
    assert int(n1.call(services.status, "watch", "CapEff"), 16) == 0

    n1.call(Node.start)
    poll(lambda: cluster.log("watch", "n1").count("Following") == 2, "the new daemon to be found")


def test_a_change_made_while_steps_are_raised_is_kept(make_cluster: MakeCluster) -> None:
    """Raising many steps takes seconds, in which an administrator or another node may write."""
    cluster = make_cluster()
    job = cluster.submit("srun -t5 worker 600", "-wn2", "-t10").await_ranks(1)
    change = f"real update JobId={job.name} TimeLimit=50 AdminComment=extended"
    intercept("scontrol", f"[[ $2 == StepId=* ]] && mkdir {SHARED}/once && {change}")
    cluster.watch()
    cluster.link(False, cluster.n2)
    poll(lambda: account(job).get("credit_minutes"), "the credit")
    cluster.link(True, cluster.n2)
    credit = await_settled(job)["credit_minutes"]
    assert minutes(job) == 50 + credit and job.field("admin_comment").startswith("extended {")


def test_the_owner_of_a_suspended_job_is_told_once_it_runs(make_cluster: MakeCluster) -> None:
    cluster = make_cluster()
    cluster.watch()
    job = cluster.submit("srun worker 600", "-wn[1-2]", "-t10").await_ranks(2)
    cluster.link(False, cluster.n1, cluster.n2)
    poll(lambda: len(account(job).get("nodes", [])) == 2, "both nodes in the record")
    run("scontrol", "suspend", job.name)
    cluster.link(True, cluster.n1, cluster.n2)
    poll(lambda: "nodes" not in account(job), "both nodes to see the end")
    # Past the look that follows each write, so that only a later look can find the job running.
    time.sleep(5)
    run("scontrol", "resume", job.name)
    poll(lambda: lines(job), "the line", 150)
    await_settled(job)
    assert len(lines(job)) == 1
