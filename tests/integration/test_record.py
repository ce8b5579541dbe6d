"""The record of outages: what is in it, who may read it, and what it outlasts."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import pytest

from console import job_rank, says
from fabric import PORT_ACTIVE, PORT_ERR, RATE, Device
from node import BIN, RUN, SCRATCH, STATE, Node, Process, await_resume, await_stop, until

ALL = STATE / "outages/all.jsonl"
SLOW = "25 Gb/sec (1X EDR)"


@pytest.fixture(autouse=True)
def long_stops(node: Node) -> None:
    node.configure(interval="1h")


def outages(node: Node, *arguments: str, **more: Any) -> list[Any]:
    result = node.tool("outages", "--json", *arguments, **more)
    assert result.returncode == 0, result
    return [json.loads(line) for line in result.stdout.splitlines()]


def lines_in(path: Path) -> int:
    return path.read_bytes().count(b"\n") if path.exists() else 0


def written(node: Node, count: int) -> list[Any]:
    until(lambda: lines_in(ALL) >= count, f"{count} lines in the record")
    return outages(node)


def fates(outage: Any) -> dict[str, str | None]:
    return {job["job"]: job["outcome"] for job in outage["jobs"]}


def state_is(node: Node, state: str) -> None:
    until(lambda: str(node.ports()["hfi1_0:1"]["state"]) == state)


def drop(node: Node, hfi: Device) -> None:
    hfi.down()
    state_is(node, "down")
    hfi.up()
    state_is(node, "active")


def started(node: Node) -> None:
    node.start()
    node.ask("check")  # it waits for the port's GUID and rate to be read


def test_an_outage_says_what_became_of_each_job(node: Node, hfi: Device) -> None:
    started(node)
    lives = [job_rank(node, "1", user=2000, env={"SLURM_JOB_NUM_NODES": "16"}) for _ in range(2)]
    dies = job_rank(node, "2")
    hfi.down()
    await_stop(*lives, dies)
    dies.kill()
    node.wait(dies)
    until(lambda: [fates(o) for o in outages(node)] == [{"1": None, "2": "exited"}])
    assert outages(node)[0]["end"] == "ongoing"
    hfi.write("rate", SLOW)
    hfi.up()

    (outage,) = written(node, 1)
    assert outage | {"start": 0, "seconds": 0, "jobs": 0} == {
        "format": 1, "node": socket.gethostname(), "port": "hfi1_0:1", "guid": "0xb8599f0300000001",
        "start": 0, "seconds": 0, "cause": "link", "mode": "enforce", "end": "over",
        "planned": False, "rate_before": RATE, "rate_after": SLOW, "jobs": 0,
    }
    assert fates(outage) == {"1": "survived", "2": "exited"}
    first, second = outage["jobs"]
    assert [first[key] for key in ("uid", "library", "ranks", "nodes")] == [2000, "PSM2", 2, 16]
    assert first["seconds_stopped"] == pytest.approx(outage["seconds"], abs=0.05)
    assert second["seconds_affected"] < outage["seconds"]
    assert f"came back at {SLOW}" in says(node, "outages")
    assert node.ask("report")["jobs"]["exited"] == 1
    metrics = RUN / "metrics.prom"
    until(lambda: 'job_outcomes_total{mode="enforce",outcome="exited"} 1' in metrics.read_text())


def test_observe_mode_records_what_enforcing_would_have_done(node: Node, hfi: Device) -> None:
    node.configure(mode="observe")
    started(node)
    job_rank(node, "1")
    drop(node, hfi)
    (outage,) = written(node, 1)
    (job,) = outage["jobs"]
    assert outage["mode"] == "observe" and job["seconds_stopped"] == 0 < job["seconds_observed"]


def test_bounces_holds_and_drills_are_on_record(node: Node, hfi: Device) -> None:
    started(node)
    job_rank(node, "1")
    job_rank(node, "2")
    hfi.count_down()
    hfi.send(PORT_ERR, PORT_ACTIVE)
    written(node, 1)
    node.ask("hold", "--job", "1", "--for", "1h", "--reason", "new firmware")
    drop(node, hfi)
    node.ask("release", "--job", "1")
    node.ask("drill", "hfi1_0", "--for", "200ms", "--job", "2")
    bounce, hold, link, drill = written(node, 4)
    assert (bounce["cause"], bounce["count"], bounce["seconds"]) == ("bounce", 1, 0)
    assert (hold["cause"], hold["reason"], fates(hold)) == ("hold", "new firmware", {"1": "survived"})
    assert link["planned"] and hold["jobs"][0]["seconds_stopped"] >= link["seconds"]
    assert (drill["cause"], fates(drill)) == ("drill", {"2": "survived"})
    assert drill["seconds"] == pytest.approx(0.2, abs=0.05)

    assert [o["cause"] for o in outages(node, "--job", "2")] == ["bounce", "link", "drill"]
    assert [o["cause"] for o in outages(node, "--port", "hfi1_0")] == ["bounce", "link", "drill"]
    assert outages(node, "--since", drill["start"]) == [drill]
    assert outages(node, "--port", "hfi1_0:2") == outages(node, "--since", "2399-01-01") == []
    assert (node.ask("report")["outages"], node.ask("report")["planned"]) == (1, 3)
    rows = says(node, "outages").splitlines()
    assert {row.split()[4] for row in rows if "during a hold" in row} == {"link"}
    assert says(node, "outages", "--job", "3") == "No outage on record matches.\n"


def test_users_see_the_ports_and_only_their_own_jobs(node: Node, hfi: Device) -> None:
    node.start(umask=0o77)
    job_rank(node, "1", user=2000)
    job_rank(node, "2", user=2001)
    drop(node, hfi)
    node.ask("hold", "--job", "2", "--for", "1h", "--reason", "private")
    written(node, 1)
    until(lambda: len(outages(node, user=2001)) == 2)
    node.stop()

    assert [fates(o) for o in outages(node, user=2000)] == [{"1": "survived"}]
    assert [fates(o) for o in outages(node, user=2001)] == [{"2": "survived"}, {"2": None}]
    assert [fates(o) for o in outages(node, user=2002)] == [{}]
    for file in [*STATE.glob("*/*"), *RUN.glob("outages*")]:
        text = subprocess.run(["cat", file], user=2000, group=2000, capture_output=True).stdout
        assert b'"job":"2"' not in text and b"private" not in text, file


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_in_mid_outage_makes_one_record(node: Node, hfi: Device, number: int) -> None:
    started(node)
    lives, dies = job_rank(node, "1"), job_rank(node, "2")
    hfi.down()
    (before,) = until(lambda: outages(node))
    state_is(node, "down")  # answered only once the totals have been saved as well
    node.stop(number)
    dies.kill()
    node.wait(dies)
    node.start()
    await_stop(lives)
    hfi.up()
    (outage,) = written(node, 1)
    assert outage["start"] == before["start"] and outage["end"] == "over"
    assert fates(outage) == {"1": "survived", "2": "exited"} and lines_in(ALL) == 1


@pytest.mark.parametrize("back_first", [False, True])
def test_a_drop_that_only_the_ledger_kept_is_one_outage(
    node: Node, hfi: Device, back_first: bool
) -> None:
    """The files are put back as a kill -9 leaves them just after a drop."""
    started(node)
    rank = job_rank(node, "1")
    node.ask("mode", "default")  # it has the totals saved at once
    totals = (RUN / "totals").read_bytes()
    hfi.down()
    await_stop(rank)
    state_is(node, "down")
    node.stop(signal.SIGKILL)
    (RUN / "totals").write_bytes(totals)
    for file in *RUN.glob("outages.*"), *STATE.glob("ongoing/*"):
        file.unlink()
    if back_first:
        hfi.up()
    node.start()
    hfi.up()
    state_is(node, "active")
    node.ask("check")
    assert [outage["cause"] for outage in written(node, 1)] == ["link"]
    assert node.ports()["hfi1_0:1"]["outages"] == 1 and not node.events("port-bounce")


def test_a_job_that_began_on_another_port_is_not_in_the_outage(node: Node) -> None:
    device = node.fabric.add(states=("active", "active"))
    started(node)
    device.down(2)
    until(lambda: outages(node))
    time.sleep(0.03)  # a process's start is known only to a tick of the clock
    finishes = job_rank(node, "1")
    assert finishes.untouched()
    finishes.kill()
    node.forgets(finishes)
    device.down(1)
    until(lambda: len(outages(node)) == 2)
    await_stop(node.spawn(BIN / "rank", device.node))
    until(lambda: any(None in fates(outage) for outage in outages(node)))
    assert not any("1" in fates(outage) for outage in outages(node))


def test_ranks_of_no_job_that_follow_each_other_are_not_shown_to_the_last_user(
    node: Node, hfi: Device
) -> None:
    started(node)
    first = node.rank(user=2000)
    hfi.down()
    await_stop(first)
    first.kill()
    until(lambda: [list(fates(o).values()) for o in outages(node)] == [["exited"]])
    await_stop(node.spawn(BIN / "rank", hfi.node, user=2001))
    hfi.up()
    assert [job["uid"] for job in written(node, 1)[0]["jobs"]] == [None]


def test_an_outage_stays_one_through_a_rename_and_a_restart(node: Node, hfi: Device) -> None:
    started(node)
    hfi.down()
    until(lambda: outages(node))
    hfi.rename("opap1s0")
    node.logged("is now opap1s0:1")
    node.stop()
    node.start()
    hfi.up()
    until(lambda: [(o["port"], o["end"]) for o in outages(node)] == [("opap1s0:1", "over")])


def test_a_job_that_went_unwatched_has_no_outcome(node: Node, hfi: Device) -> None:
    started(node)
    job_rank(node, "1")
    ends = job_rank(node, "2")
    hfi.down()
    until(lambda: outages(node))
    node.stop()
    hfi.up()
    ends.kill()
    node.wait(ends)
    node.start()
    assert fates(written(node, 1)[0]) == {"1": "survived", "2": None}


def test_a_job_that_becomes_exempt_has_not_exited(node: Node, hfi: Device) -> None:
    started(node)
    rank = job_rank(node, "1", user=2000)
    hfi.down()
    await_stop(rank)
    node.configure("[processes]\nexempt_users = 2000")
    node.ask("reload")
    await_resume(rank)
    hfi.up()
    assert fates(written(node, 1)[0]) == {"1": None}


def test_a_job_that_exits_on_being_resumed_has_survived(node: Node, hfi: Device) -> None:
    started(node)
    rank = job_rank(node, "1")
    hfi.down()
    await_stop(rank)
    hfi.up()
    await_resume(rank)
    rank.kill()
    assert fates(written(node, 1)[0]) == {"1": "survived"}


def test_an_outage_that_a_reboot_cut_short(node: Node, hfi: Device) -> None:
    started(node)
    job_rank(node, "1", user=2000)
    hfi.down()
    until(lambda: outages(node, user=2000))
    node.reboot()
    for _ in "before the daemon starts", "and after":
        for user in 0, 2000:
            (outage,) = outages(node, user=user)
            assert outage["end"] == "reboot" and fates(outage) == {"1": "exited"}
        if not ALL.exists():
            node.start()
            until(lambda: ALL.exists() and not list((STATE / "ongoing").iterdir()))


def test_damage_and_later_formats_cost_no_other_record(node: Node, hfi: Device) -> None:
    started(node)
    drop(node, hfi)
    (first,) = written(node, 1)
    with ALL.open("a") as file:
        file.write('{"format":2,"began":"soon"}\n{"format":1,"node":"torn')
    assert outages(node) == [first]
    drop(node, hfi)
    assert len(written(node, 4)) == 2
    complaints = node.tool("outages").stderr
    assert "1 damaged line" in complaints and "1 line from a later release" in complaints


def test_files_of_format_1_open_whole(node: Node, hfi: Device) -> None:
    stored = (
        '{"format":1,"node":"n1","port":"hfi1_0:1","guid":"0xb8599f0300000001",'
        '"start":"2027-01-04T13:32:33.777Z","seconds":85.2,"cause":"link","mode":"enforce",'
        '"end":"over","planned":false,"rate_before":"100 Gb/sec (4X EDR)","rate_after":null,'
        '"jobs":[{"job":"1","uid":2000,"library":"PSM2","ranks":1,"nodes":4,"seconds_before":814.8,'
        '"seconds_affected":85.2,"seconds_stopped":59.0,"seconds_observed":0.0,'
        '"outcome":"survived"}]}\n'
    )
    ALL.parent.mkdir(parents=True)
    ALL.write_text(stored)
    (STATE / "ports.json").write_text(
        '{"format":1,"ports":[{"port":"hfi1_0:1","guid":"0xb8599f0300000001","seen_active":true,'
        '"best_rate":"200 Gb/sec (4X HDR)"}]}'
    )
    assert says(node, "outages", "--json") == stored and node.ask("report")["jobs"]["saved"] == 1
    node.start()
    node.logged("has run at 200 Gb/sec")


@pytest.fixture
def disk(node: Node) -> Process:
    """Serves the record's directory, with nothing cached. Stopping it hangs the mount."""
    (SCRATCH / "disk").mkdir()
    STATE.mkdir()
    options = "attr_timeout=0,entry_timeout=0"
    server = node.spawn("bindfs", "-f", "-o", options, SCRATCH / "disk", STATE)
    until(STATE.is_mount, "a FUSE mount")
    node.mounts.append(STATE)
    return server


def test_a_hung_disk_delays_nothing_and_loses_nothing(node: Node, hfi: Device, disk: Process) -> None:
    # The leak checker stops every thread at exit, and would wait for the one that is hung.
    os.environ["ASAN_OPTIONS"] += ":detect_leaks=0"
    started(node)
    rank = job_rank(node, "1")
    until((STATE / "ports.json").exists)
    disk.kill(signal.SIGSTOP)
    await_stop(*disk.threads())
    for ending in (None, signal.SIGTERM, signal.SIGKILL, None):
        hfi.down()
        await_stop(rank)
        if ending:
            until((RUN / "outages.ongoing").exists)
            state_is(node, "down")  # answered only once the totals have been saved as well
            # It cannot be reaped yet if the disk was stopped in the middle of one of its requests.
            node.daemon.kill(ending)
            until(node.daemon.ended)
            node.start()
            await_stop(rank)
        hfi.up()
        await_resume(rank)
        state_is(node, "active")
        node.tool("check")
        until(lambda: not (RUN / "outages.ongoing").exists())
    until(lambda: "does not answer" in str(node.ask("status")["warnings"]))
    disk.kill(signal.SIGCONT)
    assert [fates(o) for o in written(node, 4)] == [{"1": "survived"}] * 4
    until(lambda: not node.ask("status")["warnings"])
    assert lines_in(ALL) == 4


def test_a_full_disk_is_caught_up_with(node: Node, hfi: Device) -> None:
    STATE.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "small", STATE], check=True)
    node.mounts.append(STATE)
    started(node)
    until((STATE / "ports.json").exists)
    job_rank(node, "1", user=2000)
    room = os.statvfs(STATE)
    # One block is left, so the first of an outage's three files can be written.
    (STATE / "filler").write_bytes(bytes((room.f_bavail - 1) * room.f_frsize))
    drop(node, hfi)
    drop(node, hfi)
    until(lambda: "No space left" in str(node.ask("status")["warnings"]))
    until(lambda: "psm_quiesce_record_behind 1" in (RUN / "metrics.prom").read_text())
    until(lambda: [o["end"] for o in outages(node)] == ["over"] * 2)
    (STATE / "filler").unlink()
    until(lambda: not node.ask("status")["warnings"])
    assert lines_in(ALL) == lines_in(STATE / "outages/uid-2000.jsonl") == 2
