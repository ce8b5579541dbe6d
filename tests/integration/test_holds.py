"""hold, release, drill and resume-all."""

import json
import signal

import pytest

from console import await_state, complains, freeze, job_rank, outage, port, restart, says
from fabric import Device
from node import Node, stays, until
from wire import answer, call, connect


def test_a_hold_returns_with_ranks_stopped_and_outlasts_active(node: Node, hfi: Device) -> None:
    node.configure("[processes]\nexempt_users = 1000", interval="10ms")
    node.start()
    ranks = [node.rank(), node.rank()]
    exempt = node.rank(known=False, user=1000)

    assert says(node, "hold", "--for", "1h") == "2 ranks stopped; holding the node for 1h\n"
    assert all(rank.stopped() for rank in ranks)
    assert "Last hold, from" in says(node, "status")
    outage(node, hfi)
    stays(lambda: all(rank.stopped() and "CONT" not in rank.output() for rank in ranks), "", 0.2)

    assert says(node, "release") == "Hold ended; 2 ranks resumed\n"
    until(lambda: all(rank.running() for rank in ranks))
    assert says(node, "release") == "No such hold or drill; 0 ranks resumed\n"
    assert exempt.untouched()


def test_the_owner_of_a_held_job_is_not_told_of_an_outage(node: Node, hfi: Device) -> None:
    node.start()
    job_rank(node, "1", user=2000)
    node.ask("hold", "--for", "1h")
    assert "Last hold, from" in says(node, "status", user=2000)


def test_a_new_rank_joins_a_hold(node: Node, hfi: Device) -> None:
    node.start()
    says(node, "job-start", "1")
    text = says(node, "hold", "--for", "1h", "--job", "1")
    assert text == "0 ranks stopped; holding job 1 for 1h, though it has no rank here now\n"
    other = job_rank(node, "2")
    joiner = node.spawn(
        "sh", "-c", "exec sleep 1000 </dev/hfi1_0", cgroup="system.slice/slurmstepd.scope/job_1"
    )
    until(joiner.stopped)
    assert other.untouched()


def test_a_second_hold_renews_the_first_which_ends_by_itself(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank()
    for span, seconds in ("1h", 3600), ("2h", 7200):
        assert node.ask("hold", "--for", span)["stopped"] == 1
        [hold] = node.ask("status")["holds"]
        assert seconds - 60 < hold["seconds_left"] <= seconds
    assert "CONT" not in rank.output()
    node.tool("hold", "--for", "100ms")
    until(rank.running)
    assert node.ask("status")["holds"] == []


def test_the_holds_of_node_and_jobs_are_separate(node: Node, hfi: Device) -> None:
    node.start()
    first, second = job_rank(node, "1"), job_rank(node, "2")
    assert node.ask("hold", "--for", "1h", "--job", "1")["stopped"] == 1
    assert second.untouched()
    assert node.ask("hold", "--for", "1h")["stopped"] == 2

    assert "1 rank resumed; 1 still stopped; 1 other hold in force" in says(node, "release")
    until(second.running)
    assert first.stopped()
    reply = node.ask("release", "--job", "1")
    assert (reply["ended_hold"], reply["resumed"], reply["holds"]) == (True, 1, [])
    until(first.running)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("scope", [(), ("--job", "1")])
def test_a_hold_is_taken_up_after_a_restart(
    node: Node, hfi: Device, number: int, scope: tuple[str, ...]
) -> None:
    node.start()
    rank = job_rank(node, "1")
    says(node, "hold", "--for", "1h", *scope)
    node.stop(number)
    assert "a hold is on record" in says(node, "resume-all")
    until(rank.running)

    node.start()
    until(rank.stopped)
    says(node, "release", *scope)
    restart(node, number)
    assert node.ask("status")["holds"] == [] and rank.running()


def test_holds_past_the_limit_are_refused(node: Node) -> None:
    node.start()
    for job in range(256):
        request = {"command": "hold", "job": str(job), "for_usec": 10**9, "if_present": True}
        assert call(request)["swept"]
    hold = "hold", "--for", "1h", "--if-present", "--job"
    assert "hold the node instead" in complains(node, *hold, "256")
    says(node, *hold, "255")
    says(node, "hold", "--for", "1h")
    restart(node)
    assert len(node.ask("status")["holds"]) == 257


def test_holds_that_resume_all_ended_take_no_room(node: Node) -> None:
    node.start()
    request = {"command": "hold", "for_usec": 10**10, "if_present": True}
    for first in range(0, 1100, 50):
        clients = {job: connect() for job in range(first, first + 50)}
        for job, client in clients.items():
            client.sendall(json.dumps(request | {"job": str(job)}).encode() + b"\n")
        assert [answer(client).get("error") for client in clients.values()] == [None] * 50
        says(node, "resume-all")


def test_a_hold_names_the_ranks_that_it_left_running(node: Node, hfi: Device) -> None:
    node.start()
    held, woken = node.rank(), node.rank()
    says(node, "hold", "--for", "1h")
    woken.kill(signal.SIGCONT)
    node.logged("someone else resumed")

    text = says(node, "hold", "--for", "1h", status=1)
    assert text.startswith("1 rank stopped") and text.count("\n") == 1
    assert f"1 left running: {woken.pid} rank (woken by someone else" in text
    assert held.stopped()


def test_a_hold_in_observe_mode_signals_nobody_and_fails(node: Node, hfi: Device) -> None:
    node.configure(mode="observe")
    node.start()
    assert "only observing" in says(node, "hold", "--for", "1h")
    rank = node.rank()
    reply = json.loads(says(node, "hold", "--for", "1h", "--json", status=1))
    assert [p["pid"] for p in reply["left_running"]] == [rank.pid] and rank.untouched()
    says(node, "mode", "enforce")
    until(rank.stopped)


def test_release_in_an_outage_leaves_ranks_to_the_cycle(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    says(node, "hold", "--for", "1h")
    hfi.down()
    await_state(node, "down")
    assert says(node, "release") == "Hold ended; 0 ranks resumed; 1 still stopped\n"
    hfi.up()
    until(rank.running)


def test_a_drill_runs_the_cycle_and_ends_by_itself(node: Node, hfi: Device) -> None:
    node.configure(interval="20ms")
    node.start()
    rank = node.rank()
    says(node, "drill", "hfi1_0", "--for", "1h")
    until(lambda: rank.output().count("CONT") >= 2)
    assert says(node, "release").startswith("Drill ended")
    says(node, "drill", "hfi1_0", "--for", "50ms")
    until(lambda: not port(node)["drill"] and rank.running())
    assert port(node)["outages"] == 0


def test_a_drill_is_marked_everywhere(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    drilled, other = job_rank(node, "1"), job_rank(node, "2")
    before = len(node.events())
    reply = node.ask("drill", "hfi1_0:1", "--for", "1h", "--job", "1")
    assert reply == {"drill": True, "ports": ["hfi1_0:1"], "ranks": 1, "mode": "enforce"}
    until(drilled.stopped)

    for text in ("drill, ", "stopped (drill)", "Last drill, from"):
        assert text in says(node, "status")
    for command in (["status", "--brief"], ["ps"], ["check"]):
        assert "drill" in says(node, *command)
    assert node.ask("release", "--job", "1")["ended_drill"]
    events = node.events()[before:]
    assert {e["event"] for e in events} == {"drill", "stop", "release", "resume", "job-outage"}
    assert all(e["drill"] and "drill" in e["message"].lower() for e in events)
    assert other.untouched()


def test_a_drill_needs_a_healthy_port_and_ends_with_the_daemon(node: Node) -> None:
    node.fabric.add(states=("active", "down"))
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    assert "no port mlx5_0" in complains(node, "drill", "mlx5_0", "--for", "1h")
    assert "not active" in complains(node, "drill", "hfi1_0:2", "--for", "1h")
    assert "on hfi1_0:1: 1 rank stopped" in says(node, "drill", "hfi1_0", "--for", "1h")
    assert "in a drill already" in complains(node, "drill", "hfi1_0", "--for", "1h")
    until(rank.stopped)
    restart(node, signal.SIGKILL)
    until(rank.running)
    assert not port(node)["drill"]


def test_resume_all_ends_holds_and_this_outage_only(node: Node, hfi: Device) -> None:
    node.configure(interval="1h", run_interval="10ms")
    node.start()
    rank = job_rank(node, "1")
    says(node, "hold", "--for", "1h", "--job", "1")
    hfi.down()
    await_state(node, "down")

    assert says(node, "resume-all") == "1 rank resumed\n"
    status = node.ask("status")
    assert (status["holds"], status["jobs"][0]["state"]) == ([], "released")
    hfi.up()
    await_state(node, "active")
    stays(rank.running, seconds=0.05)
    hfi.down()
    until(rank.stopped)


def test_a_daemon_that_thaws_does_not_undo_resume_all(node: Node, hfi: Device) -> None:
    node.configure(wake_grace="0")
    node.start()
    rank = node.rank()
    says(node, "hold", "--for", "1h")
    freeze(node)
    result = node.tool("resume-all")
    assert result.returncode == 0 and "from the ledger" in result.stderr
    until(rank.running)
    node.daemon.kill(signal.SIGCONT)
    assert node.ask("status")["holds"] == []
    until(rank.running)


@pytest.mark.usefixtures("cgroups", "hfi")
def test_holds_by_id_and_by_sluid_end_together(node: Node) -> None:
    sluid = "s0123456789ABC"
    node.start()
    rank = node.rank(cgroup=f"system.slice/slurmstepd.scope/{sluid}/step_0")
    assert node.tool("hold", "--job", "42", "--for", "1h").returncode == 1
    node.ask("hold", "--job", sluid, "--for", "1h")
    assert len(node.ask("status")["holds"]) == 2
    node.ask("job-start", "42", "--sluid", sluid)
    assert node.ask("release", "--job", "42")["holds"] == []
    node.ask("job-start", "43", "--sluid", "s0123456789ABD")
    stays(rank.running)


@pytest.mark.usefixtures("cgroups", "hfi")
def test_epilog_that_pairs_the_sluid_ends_the_hold(node: Node) -> None:
    sluid = "s0123456789ABC"
    node.start()
    node.rank(cgroup=f"system.slice/slurmstepd.scope/{sluid}/step_0")
    assert node.tool("hold", "--job", "42", "--for", "1h").returncode == 1
    node.ask("job-end", "42", "--sluid", sluid)
    assert node.ask("status")["holds"] == []
