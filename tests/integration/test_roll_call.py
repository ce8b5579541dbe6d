"""Promise 11, where a rank only seems to be held."""

import json
import signal

import pytest

from console import SLUID, USER, in_cgroup, job_rank, says
from fabric import Device
from node import Node, await_stop, stays, until

HOLD = "hold", "--for", "1h"
OTHER_SLUID = "s5K1KKYAYG5E00"

# Each process forks the next and exits.
RELAY = """
import os, time
os.open("/dev/hfi1_0", os.O_RDWR)
while True:
    os.write(1, b".")
    time.sleep(0.002)
    if os.fork():
        os._exit(0)
"""


def left_running(node: Node, *more: str) -> list[int]:
    reply = json.loads(says(node, *HOLD, "--json", *more, status=1))
    return [process["pid"] for process in reply["left_running"]]


@pytest.mark.parametrize("by", ["outage", "drill"])
def test_a_rank_that_may_be_the_job_is_not_held_by_a_passing_stop(
    node: Node, hfi: Device, by: str
) -> None:
    node.configure(interval="1h")
    node.start()
    says(node, "job-start", "7")
    stranger = job_rank(node, SLUID)
    if by == "outage":
        hfi.down()
    else:
        says(node, "drill", "hfi1_0", "--for", "1h")
    await_stop(stranger)
    stays(stranger.stopped, seconds=0.2)
    assert left_running(node, "--job", "7") == [stranger.pid]
    says(node, *HOLD)
    says(node, *HOLD, "--job", "7")


def test_a_rank_that_was_resumed_a_moment_ago_fails_the_hold(node: Node, hfi: Device) -> None:
    node.start()
    for _ in range(3):
        rank = node.rank()
        says(node, *HOLD)
        rank.kill(signal.SIGCONT)
        assert left_running(node) == [rank.pid]
        rank.kill()
        node.forgets(rank)
        says(node, "release")


@pytest.mark.parametrize(
    "array, first, second",
    [
        ("4182", "pbs_jobs.service/jobs/4182.1/1", "pbs_jobs.service/jobs/4182.2/1"),
        ("4182[].head", "torque/4182[0].head", "torque/4182[1].head"),
        ("12", "lsf/site/job.12[1].5.6", "lsf/site/job.12[2].5.6"),
    ],
)
def test_a_hold_on_an_array_fails_while_an_element_runs(
    node: Node, hfi: Device, array: str, first: str, second: str
) -> None:
    node.start()
    ranks = [in_cgroup(node, cgroup, user=USER) for cgroup in (first, second)]
    assert ranks[1].pid in left_running(node, "--job", array, "--if-present")
    assert node.ask(*HOLD, "--job", node.ranks()[ranks[0].pid]["job"])["stopped"] == 1
    assert ranks[1].untouched()


def test_the_sluid_of_an_earlier_run_vouches_for_nothing(node: Node, hfi: Device) -> None:
    node.start()
    says(node, "job-start", "7", "--sluid", SLUID)
    says(node, "job-end", "7")
    requeued = job_rank(node, OTHER_SLUID)
    assert left_running(node, "--job", "7", "--if-present") == [requeued.pid]


def test_one_sluid_is_not_taken_for_another(node: Node, hfi: Device) -> None:
    node.start()
    job_rank(node, OTHER_SLUID)
    assert node.ask(*HOLD, "--job", SLUID, "--if-present")["stopped"] == 0


def test_a_mistyped_id_fails_though_ranks_of_no_job_come_and_go(node: Node, hfi: Device) -> None:
    node.start()
    node.spawn("sh", "-c", "while sleep 0.01; do sleep 0.01 </dev/hfi1_0; done")
    for _ in range(60):
        assert node.tool(*HOLD, "--job", "4171").returncode == 1


def test_a_rank_that_forks_and_exits_does_not_slip_past_a_hold(node: Node, hfi: Device) -> None:
    node.start()
    relay = node.spawn("/usr/bin/python3", "-ISc", RELAY, start_new_session=True)
    steps = ""
    for _ in range(20):
        until(lambda: relay.output() != steps)
        until(lambda: node.tool(*HOLD).returncode == 0)
        steps = relay.output()
        stays(lambda: relay.output() == steps, seconds=0.03)
        says(node, "release")
