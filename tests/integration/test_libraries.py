"""The cycle for each library, jobs' policies, and the hand-over of ranks that are past their limit.
An OPX stand-in whose variable says 4 s is stopped for good 2 s into an outage."""

import os
import signal
import time
from pathlib import Path

import pytest

from fabric import Device
from node import BIN, RUN, Node, Process, await_resume, await_stop, stays, until
from puppet import Puppet

LIMIT = "FI_OPX_LINK_DOWN_WAIT_TIME_MAX_SEC"


def opx_rank(node: Node, limit: int = 4) -> Puppet:
    rank = Puppet(node, env={LIMIT: str(limit)})
    rank.do(f"map_file('/dev/shm/opx.shm.{rank.pid}')")
    rank.do("catch(signal.SIGUSR1), catch(signal.SIGTERM)")
    rank.open()
    node.knows(rank)
    return rank


def past_its_limit(node: Node, hfi: Device, under: list[Path] | None = None) -> Puppet:
    node.start(under=under or [])
    rank = opx_rank(node, limit=1)
    hfi.down()
    await_stop(rank)
    return rank


def is_kept(rank: Process) -> bool:
    """Any SIGCONT would have left its mark: as a line, or still pending."""
    return rank.stopped() and not rank.pending(signal.SIGCONT) and "CONT" not in rank.output()


def keepers() -> list[Process]:
    processes = (Process(int(name)) for name in os.listdir("/proc") if name.isdigit())
    return [p for p in processes if p.status("Name") == "psmq-keeper" and not p.ended()]


def next_of(node: Node) -> tuple[str, float]:
    [job] = node.ask("status")["jobs"]
    return job["next"]["action"], job["next"]["seconds"]


def test_opx_runs_first_and_psm2_stops_at_once(node: Node, hfi: Device) -> None:
    node.start()
    opx, psm2 = opx_rank(node), node.rank()
    dropped = time.monotonic()
    hfi.down()
    await_stop(psm2)
    await_stop(opx)
    assert time.monotonic() - dropped >= 2
    hfi.up()
    await_resume(opx, psm2)


def test_opx_that_outlasts_release_after_is_never_stopped(node: Node, hfi: Device) -> None:
    node.configure(release_after="1s")
    node.start()
    opx, psm2 = opx_rank(node), node.rank()
    hfi.down()
    await_stop(psm2)
    await_resume(psm2)
    stays(opx.untouched, seconds=1.5)


def test_opx_on_hold_runs_once_and_not_when_the_hold_ends(node: Node, hfi: Device) -> None:
    node.start()
    rank = opx_rank(node)
    node.ask("hold", "--for", "1h")
    hfi.down()
    until(lambda: "CONT" in rank.output())
    await_stop(rank)
    hfi.up()
    node.logged("is active again")
    stays(rank.stopped, seconds=1.2)
    hfi.down()
    node.ask("release")
    stays(rank.stopped)
    assert rank.output().count("CONT") == 1
    hfi.up()
    await_resume(rank)


def test_a_job_asks_for_its_policy(node: Node, hfi: Device) -> None:
    node.configure(interval="50ms", job_policies="off, hold")
    node.start()
    off, hold, other = (node.rank(env={"PSM_QUIESCE": word}) for word in ("off", "hold", "x"))
    hfi.down()
    until(lambda: other.output().count("CONT") >= 3)
    assert off.untouched() and is_kept(hold)

    node.configure(interval="50ms", job_policies="off")
    node.ask("reload")
    until(lambda: "CONT" in hold.output())
    node.ask("hold", "--for", "1h")
    assert off.stopped()


def test_next_is_what_really_comes(node: Node, hfi: Device) -> None:
    node.configure(interval="10ms", run_interval="1h", release_after="10min")
    node.start()
    rank = node.rank(env={"PSM_QUIESCE": "cycle"})
    hfi.down()
    until(lambda: "CONT" in rank.output())
    action, seconds = next_of(node)
    assert action == "release" and 500 < seconds <= 600
    hfi.up()
    node.ask("drill", "hfi1_0:1", "--for", "5min")
    until(lambda: next_of(node)[0] == "drill-ends")
    assert 200 < next_of(node)[1] <= 300


def test_past_the_limit_usr1_waits_and_term_wakes(node: Node, hfi: Device) -> None:
    rank = past_its_limit(node, hfi)
    rank.kill(signal.SIGUSR1)
    stays(lambda: is_kept(rank), seconds=1.2)
    rank.kill(signal.SIGTERM)
    until(lambda: "TERM" in rank.output() and "USR1" in rank.output())
    stays(rank.free)


def test_a_full_table_takes_no_place_from_a_rank_past_its_limit(node: Node, hfi: Device) -> None:
    node.start(under=["prlimit", "--nofile=1024"])
    node.logged("room for 512 ranks")
    parent = opx_rank(node, limit=1)
    children = [Process(pid) for pid in parent.do("[fork() for _ in range(511)]")]
    node.settle()
    node.knows(*children)
    hfi.down()
    await_stop(parent, *children)
    node.spawn(BIN / "rank", hfi.node, user=2002)
    node.logged("The limit of 512 ranks is reached")
    node.settle()
    assert all(rank.stopped() for rank in (parent, *children))
    hfi.up()
    await_resume(parent, *children)


def test_a_debugger_does_not_wake_a_rank_past_its_limit(node: Node, hfi: Device) -> None:
    rank = past_its_limit(node, hfi)
    tracer = node.spawn("strace", "-o", "/dev/null", "-p", str(rank.pid))
    until(lambda: rank.state() == "t")
    node.settle()
    stays(lambda: rank.state() == "t")
    tracer.kill(signal.SIGTERM)
    await_stop(rank)
    stays(lambda: is_kept(rank))
    hfi.up()
    await_resume(rank)


@pytest.mark.parametrize("how", ["exit", "crash", "crash and resume-all", "refused settings"])
def test_a_successor_gets_the_rank_still_stopped(node: Node, hfi: Device, how: str) -> None:
    rank = past_its_limit(node, hfi)
    young = node.spawn(BIN / "rank", "/dev/hfi1_0")
    await_stop(young)
    node.stop(signal.SIGKILL if "crash" in how else signal.SIGTERM)
    if how == "refused settings":
        node.configure("nonsense")
        assert node.wait(node.start(ready=False)) == 78
        node.configure()
    if how != "crash":
        # As the unit does. This returns only if the keeper has closed the pipes.
        assert node.ask("resume-all", "--unless-running")["kept"] == 1
        assert young.free()
        until(lambda: len(keepers()) == 1)

    node.start()
    until(lambda: not keepers())
    stays(lambda: is_kept(rank))
    assert node.ranks()[rank.pid]["stopped"]
    hfi.up()
    await_resume(rank, young)


def test_with_no_successor_it_is_resumed_at_active(
    node: Node, hfi: Device, kernel: list[Path]
) -> None:
    rank = past_its_limit(node, hfi, kernel)
    assert node.stop() == 0
    [keeper] = keepers()
    assert Path(f"/proc/{keeper.pid}/cmdline").read_text().rstrip("\0") == "psmq-keeper"
    assert "/run/" not in keeper.files() and "socket" not in keeper.files()
    rank.kill(signal.SIGUSR1)
    keeper.kill(signal.SIGHUP)
    hfi.rename("opa0")
    hfi.set_state("init")
    stays(lambda: is_kept(rank), seconds=1)
    hfi.up()
    await_resume(rank)
    until(keeper.ended)
    rank.kill(signal.SIGSTOP)
    await_stop(rank)
    assert node.ask("resume-all")["resumed"] == 0


def test_or_at_release_after(node: Node, hfi: Device) -> None:
    node.configure(release_after="4s")
    dropped = time.monotonic()
    rank = past_its_limit(node, hfi)
    node.stop()
    await_resume(rank)
    assert time.monotonic() - dropped >= 4
    until(lambda: not keepers())


@pytest.mark.parametrize(
    "why", ["cancelled", "device gone", "resume-all", "observe", "keeper ended", "ledger gone"]
)
def test_or_at_once(node: Node, hfi: Device, why: str) -> None:
    rank = past_its_limit(node, hfi)
    node.stop()
    assert is_kept(rank)
    if why == "cancelled":
        rank.kill(signal.SIGTERM)
    elif why == "device gone":
        hfi.begin_removal()
        hfi.end_removal()
    elif why == "resume-all":
        assert node.ask("resume-all")["resumed"] == 1
    elif why == "observe":
        node.configure(mode="observe")
        node.start()
    elif why == "keeper ended":
        keepers()[0].kill(signal.SIGTERM)
    else:
        (RUN / "ledger").unlink()
    await_resume(rank)
    until(lambda: not keepers())


def test_the_keeper_leaves_a_suspended_rank_to_its_owner(node: Node, hfi: Device) -> None:
    rank = past_its_limit(node, hfi)
    node.stop()
    rank.kill(signal.SIGSTOP)
    hfi.up()
    until(lambda: not keepers())
    assert is_kept(rank)


def test_a_frozen_keeper_hinders_no_daemon(node: Node, hfi: Device) -> None:
    rank = past_its_limit(node, hfi)
    node.stop()
    [keeper] = keepers()
    keeper.kill(signal.SIGSTOP)
    node.start()
    keeper.kill(signal.SIGTERM)
    keeper.kill(signal.SIGCONT)
    until(keeper.ended)
    assert is_kept(rank)


def test_a_first_daemon_dates_the_clock_from_the_ranks_birth(node: Node, hfi: Device) -> None:
    node.configure(interval="50ms", hold_after="1s")
    old = node.rank(known=False)
    time.sleep(1.1)
    hfi.down()
    node.start()
    young = node.rank()
    until(lambda: "CONT" in young.output())
    assert is_kept(old)
