"""Promise 11: success means done. Promise 12: unprotected is never silent."""

import json
import re
import signal
import subprocess
from typing import Any

import pytest

from console import SLUID, USER, complains, in_cgroup, job_rank, metrics, restart, says
from fabric import Device
from node import CGROUPS, CONFIG, RUN, SCRATCH, Node, Process
from node import await_resume, await_stop, stays, until
from puppet import puppet_rank

HOLD = "hold", "--for", "1h"

# Each process forks the next, a few milliseconds later.
CHAIN = """
import os, time
os.open("/dev/hfi1_0", os.O_RDWR)
print("ready", flush=True)
for _ in range(300):
    time.sleep(0.003)
    if os.fork():
        break
time.sleep(1000)
"""


def left_running(node: Node, *more: str) -> dict[int, str]:
    reply = json.loads(says(node, *HOLD, "--json", *more, status=1))
    return {process["pid"]: process["reason"] for process in reply["left_running"]}


@pytest.mark.parametrize("given", ["4171", "4711,4712", "4700_11", "4711.0"])
def test_a_hold_on_a_job_that_is_not_here_fails(node: Node, hfi: Device, given: str) -> None:
    node.start()
    rank = job_rank(node, "4711")
    assert f"job {given} is not known on this node" in complains(node, *HOLD, "--job", given)
    assert node.ask("status")["holds"] == [] and rank.untouched()
    assert "no rank here now" in says(node, *HOLD, "--job", given, "--if-present")


def test_a_job_is_here_from_its_prolog_to_its_epilog(node: Node, hfi: Device) -> None:
    node.start()
    says(node, "job-start", "7")
    restart(node)
    assert node.ask(*HOLD, "--job", "7")["stopped"] == 0
    says(node, "job-end", "7")
    assert "not known" in complains(node, *HOLD, "--job", "7")


@pytest.mark.parametrize("more", [(), ("--if-present",)])
@pytest.mark.parametrize("cgroup", [f"system.slice/slurmstepd.scope/{SLUID}/step_0", "unheard-of/7"])
def test_a_rank_that_may_be_the_job_fails_its_hold(
    node: Node, hfi: Device, cgroup: str, more: tuple[str, ...]
) -> None:
    node.start()
    stranger = in_cgroup(node, cgroup, user=USER)
    assert list(left_running(node, "--job", "7", *more)) == [stranger.pid]
    says(node, "job-start", "7")
    assert list(left_running(node, "--job", "7", *more)) == [stranger.pid]
    job_rank(node, "8", user=USER)
    assert node.ask(*HOLD, "--job", "8")["stopped"] == 1, "its cgroup says which ranks are its"
    assert stranger.untouched()


def test_a_hold_on_an_exempt_job_fails(node: Node, hfi: Device) -> None:
    node.configure("[processes]\nexempt_cgroups = job_7")
    node.start()
    rank = job_rank(node, "7", known=False)
    assert "exempt_cgroups" in left_running(node, "--job", "7")[rank.pid]


def test_pbs_names_one_job_in_several_ways(node: Node, hfi: Device) -> None:
    node.start()
    says(node, "job-start", "4182.head.example.org")
    rank = in_cgroup(node, "pbs_jobs.service/jobs/4182.1/1", user=USER)
    other = in_cgroup(node, "pbs_jobs.service/jobs/41820.1/1", user=USER)
    assert node.ask(*HOLD, "--job", "4182.head")["stopped"] == 1 and rank.stopped()
    assert node.ask("job-end", "4182.head.example.org")["holds"] == 1
    await_resume(rank)
    assert other.untouched()


def test_a_hold_succeeds_only_once_ranks_have_stopped_forking(node: Node, hfi: Device) -> None:
    node.start()
    root = node.spawn("/usr/bin/python3", "-ISc", CHAIN, process_group=0)
    until(lambda: "ready" in root.output())
    reply = until(lambda: (r := node.tool(*HOLD, "--json")).returncode == 0 and r.stdout)

    def family() -> list[Process]:
        listing = subprocess.check_output(["pgrep", "-g", str(root.pid)], text=True)
        return [Process(int(pid)) for pid in listing.split()]

    told = json.loads(str(reply))["stopped"]
    stays(lambda: [p.stopped() for p in family()] == [True] * told, seconds=0.3)


def test_a_hold_keeps_its_reason_and_who_made_it(node: Node, hfi: Device) -> None:
    node.start()
    ranks = job_rank(node, "1", user=USER), job_rank(node, "2")
    says(node, *HOLD, "--job", "1", "--reason", "leaf 3\n\033[2J", env={"SUDO_USER": "operator"})
    says(node, *HOLD, "--job", "2")
    says(node, *HOLD)
    restart(node, signal.SIGKILL)
    said = r"by operator: leaf 3\x0a\x1b[2J"
    assert said in says(node, "status", user=USER) and said in says(node, "events", user=USER)
    assert "only one of" in complains(node, "release", "--all", "--job", "1", status=2)
    await_stop(*ranks)
    assert says(node, "release", "--all") == "Hold ended; 2 ranks resumed\n"
    await_resume(*ranks)


def test_maintenance_excuses_the_ports_until_the_hold_expires(node: Node, hfi: Device) -> None:
    node.start()
    says(node, *HOLD, "--maintenance")
    hfi.down()
    assert "(in maintenance)" in says(node, "check")
    until(lambda: (metrics()["maintenance"], metrics()["holds"]) == (1, 1))
    says(node, "hold", "--for", "100ms")
    until(lambda: (metrics()["maintenance"], metrics()["holds"]) == (0, 0))
    assert says(node, "check", status=1).startswith("FAIL")


@pytest.mark.parametrize("requeued", [False, True])
def test_a_jobs_hold_outlasts_a_restart_with_run_full(
    node: Node, hfi: Device, requeued: bool
) -> None:
    RUN.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=6m,mode=755", "none", RUN], check=True)
    node.mounts.append(RUN)
    node.start()
    if requeued:
        says(node, "job-start", "4711", "--sluid", SLUID[:-1] + "1")
        until(lambda: "4711" in (RUN / "totals").read_text())
    rank = job_rank(node, SLUID)
    with pytest.raises(OSError):
        (RUN / "filler").write_bytes(bytes(6 << 20))
    says(node, "job-start", "4711", "--sluid", SLUID)
    says(node, *HOLD, "--job", "4711")
    restart(node)
    await_stop(rank)


@pytest.mark.parametrize("what", ["a hold", "an outage older than the daemon"])
def test_a_containers_new_rank_joins(node: Node, hfi: Device, what: str) -> None:
    if what != "a hold":
        hfi.down()
    node.start()
    if what == "a hold":
        says(node, *HOLD)
    node.settle()
    copy = "/dev/box/hfi1_0"
    subprocess.run(["sh", "-c", f"mkdir -p /dev/box && cp -a /dev/hfi1_0 {copy}"], check=True)
    await_stop(node.spawn("sh", "-c", f"exec sleep 1000 <{copy}"))


def unprotected(node: Node) -> tuple[Any, ...]:
    """The counts of ranks and of devices, once status and the metrics agree on them."""
    status = node.ask("status")
    counts = status["ranks_unprotected"], len(status["unprotected"])
    shown = metrics()["ranks_unprotected"], metrics()["devices_unprotected"]
    return counts if shown == counts else ()


def test_a_rank_that_cannot_be_stopped_shows_until_it_has_gone(node: Node, hfi: Device) -> None:
    node.start()
    node.rank()
    until(lambda: unprotected(node) == (0, 0))
    wrapper = node.spawn("script", "-qec", "exec sleep 1000 </dev/hfi1_0", SCRATCH / "typescript")
    until(lambda: unprotected(node) == (1, 0))
    assert "Unprotected: 1 PSM process;" in says(node, "status")
    assert "not all is protected" in says(node, "status", "--brief")
    wrapper.kill(signal.SIGTERM)
    until(lambda: unprotected(node) == (0, 0))


def test_a_rank_that_does_not_stop_is_unprotected(node: Node, hfi: Device) -> None:
    node.start()
    finish = puppet_rank(node).wait_uninterruptibly()
    hfi.down()
    until(lambda: unprotected(node) == (1, 0))
    finish()
    until(lambda: unprotected(node) == (0, 0))


def test_a_device_file_that_matches_no_device_shows(node: Node, hfi: Device) -> None:
    orphan = node.fabric.node("/dev/hfi1_1")
    node.start()
    node.rank(orphan)
    until(lambda: unprotected(node) == (1, 1))
    assert "Unprotected: /dev/hfi1_1 matches no RDMA device" in says(node, "status")


def test_a_daemon_that_died_or_refused_its_settings_is_not_up(node: Node) -> None:
    node.start()
    node.stop(signal.SIGKILL)
    says(node, "resume-all", "--unless-running")
    assert metrics()["up"] == 0

    node.start()
    node.stop(signal.SIGKILL)
    CONFIG.parent.mkdir(exist_ok=True)
    CONFIG.write_text("mode = observe\n")
    for _ in "with the old file", "as after a boot":
        assert node.wait(node.start(ready=False)) == 78 and metrics()["up"] == 0
        (RUN / "metrics.prom").unlink()

@pytest.mark.parametrize("how", ["signal", "freezer"])
def test_a_suspended_job_is_not_called_running(node: Node, hfi: Device, how: str) -> None:
    def states() -> set[str]:
        return {node.ask("status")["jobs"][0]["state"], node.processes()[rank.pid]["state"]}

    node.start()
    rank = job_rank(node, "7")
    freeze = CGROUPS / "system.slice/slurmstepd.scope/job_7/cgroup.freeze"
    for number, frozen, state in (signal.SIGSTOP, "1", "suspended"), (signal.SIGCONT, "0", "running"):
        if how == "signal":
            rank.kill(number)
        else:
            freeze.write_text(frozen)
        until(lambda: states() == {state})


def test_status_and_ps_name_the_library_the_policy_and_what_is_next(node: Node, hfi: Device) -> None:
    node.start()
    for job, policy in ("1", ""), ("2", "hold"), ("3", "off"):
        job_rank(node, job, env={"PSM_QUIESCE": policy})
    hfi.down()
    until(lambda: bool(node.ask("status")["ranks_stopped"] == 2))
    for text in says(node, "status"), says(node, "ps"):
        assert re.search(r"PSM2 +site .*stopped \(link\) +resume in \d+s, or on Active", text)
        assert re.search(r"PSM2 +hold .*stopped \(link\) +resume on Active, or at the latest in 1.min", text)
        assert re.search(r"PSM2 +off .*left-running \(link\) +left alone until Active", text)
