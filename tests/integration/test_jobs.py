"""Whose a rank is, and each job's records and account."""

import re
import signal
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from console import OTHER_USER, SLUID, USER
from console import account, hook, in_cgroup, job_rank, outage, restart, says
from fabric import Device
from journal import Journal
from node import BIN, RUN, Node, until

MANAGER = "user.slice/user-{0}.slice/user@{0}.service"

LAYOUTS = {
    "slurm/uid_1000/job_11/step_0": "11",
    "slurm_n01/uid_1000/job_12/step_batch/task_0": "12",
    "system.slice/slurmstepd.scope/job_13/step_0/user/task_0": "13",
    "system.slice/n01_slurmstepd.scope/job_14/step_extern/user/task_special": "14",
    f"system.slice/slurmstepd.scope/{SLUID}/step_0/user/task_0": SLUID,
    "pbs_jobs.service/jobid/15[2].head": "15[2].head",
    "torque/16.head.example.org": "16.head.example.org",
    MANAGER.format(500) + "/app.slice/imp-shell-3-fPY66riwfnP.service": "fPY66riwfnP",
}

FORGERIES = {
    MANAGER.format(USER) + "/system.slice/slurmstepd.scope/job_1/step_0": None,
    MANAGER.format(USER) + "/app.slice/imp-shell-3-f2a.service": None,
    MANAGER.format(USER) + "/torque/1": None,
    "slurm/uid_1000/job_11/step_0/slurm/uid_0/job_1": "11",
}


@pytest.mark.parametrize("jobs", [LAYOUTS, FORGERIES], ids=["layouts", "forgeries"])
def test_a_job_comes_from_the_cgroup(node: Node, hfi: Device, jobs: dict[str, str | None]) -> None:
    node.configure(interval="1h")
    node.start()
    env = {"SLURM_JOB_ID": "1", "PBS_JOBID": "1", "FLUX_JOB_ID": "f2a"}
    ranks = {in_cgroup(node, path, user=USER, env=env): job for path, job in jobs.items()}
    assert {pid: rank["job"] for pid, rank in node.ranks().items()} == {
        rank.pid: job for rank, job in ranks.items()
    }
    hfi.down()
    until(lambda: all(rank.stopped() for rank in ranks))


def test_a_flux_id_may_have_either_letter(node: Node, hfi: Device) -> None:
    node.start()
    in_cgroup(node, MANAGER.format(500) + "/imp-shell-0-f2a.service", user=USER)
    assert node.ask("hold", "--for", "1h", "--job", "ƒ2a")["stopped"] == 1


@pytest.mark.parametrize("prolog_first", [True, False])
def test_the_prolog_pairs_a_sluid_with_its_id(node: Node, hfi: Device, prolog_first: bool) -> None:
    node.start()
    rank = None if prolog_first else job_rank(node, SLUID)
    assert hook("slurm-prolog", "42", SLUID) == (0, "")
    pid = (rank or job_rank(node, SLUID)).pid
    until(lambda: bool(node.ranks()[pid]["job"] == "42"))
    restart(node)
    assert node.ranks()[pid]["job"] == node.ask("ps")["processes"][0]["job"] == "42"
    for name in ("42", SLUID):
        assert node.ask("hold", "--for", "1h", "--job", name)["stopped"] == 1
    assert len(node.ask("status")["holds"]) == 1


def test_a_hold_on_an_id_follows_a_late_pairing(node: Node, hfi: Device) -> None:
    node.start()
    rank = job_rank(node, SLUID)
    assert "no prolog has paired" in says(node, "hold", "--for", "1h", "--job", "42", status=1)
    node.tool("job-start", "42", "--sluid", SLUID)
    until(rank.stopped)
    says(node, "release", "--job", "42")
    until(rank.running)


@pytest.mark.parametrize("prolog", [True, False])
@pytest.mark.parametrize("sluids", [[""] * 3, [SLUID[:-1] + n for n in "012"]], ids=["id", "sluid"])
def test_each_run_of_a_requeued_job_has_its_own_account(
    node: Node, hfi: Device, prolog: bool, sluids: list[str]
) -> None:
    node.start()
    for run, (sluid, outages) in enumerate(zip(sluids, (2, 1, 0))):
        if prolog:
            hook("slurm-prolog", "42", sluid)
        rank = job_rank(node, sluid or "42")
        for _ in range(outages):
            outage(node, hfi)
        rank.kill()
        until(lambda: not node.ranks())
        for _ in range(2):
            hook("slurm-epilog", "42", sluid)
        until(lambda: node.daemon.output().count("Job 42 ended") > run)
    assert re.findall(r"Job 42 ended: (\d+)", node.daemon.output()) == ["2", "1", "0"]


def test_one_users_jobs_leave_room_for_anothers(node: Node, hfi: Device, cgroups: Path) -> None:
    node.start()
    script = f"for n in $(seq 1030); do PBS_JOBID=$n {BIN}/rank /dev/hfi1_0 & done; wait"
    node.spawn("sh", "-c", script, user=OTHER_USER, cgroup="system.slice/pbs.service")
    until(lambda: len(node.ranks()) == 1030)
    rank = job_rank(node, "4711", user=USER)
    assert node.ask("hold", "--for", "1h", "--job", "4711")["stopped"] == 1 and rank.stopped()


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_an_outage_ends_with_a_record_for_each_job(node: Node, hfi: Device, mode: str) -> None:
    node.configure(mode=mode, interval="200ms", run_interval="1h")
    with Journal(node) as journal:
        journal.start_daemon()
        ranks = [job_rank(node, "1"), job_rank(node, "1"), job_rank(node, "2"), node.rank()]
        before = datetime.now(timezone.utc) - timedelta(milliseconds=2)
        hfi.down()
        assert journal.wait_for("stop")[0]["JOB"] == "1,2"
        journal.wait_for("resume")
        time.sleep(0.1)
        hfi.up()
        records = journal.wait_for("job-outage", 3)
        after = datetime.now(timezone.utc)

        assert [record.get("JOB") for record in records] == [None, "1", "2"]
        for record in records:
            start, end = (datetime.fromisoformat(record[key]) for key in ("START", "END"))
            affected, stopped = float(record["SECONDS_AFFECTED"]), float(record["SECONDS_STOPPED"])
            assert (record["PORT"], record["CAUSE"], record["MODE"]) == ("hfi1_0:1", "link", mode)
            assert record["MESSAGE_ID"] == "0b0b448d57d242f78740495d255bebd2"
            assert before <= start < end <= after
            assert affected == pytest.approx((end - start).total_seconds(), abs=0.05)
            assert 0.199 <= stopped <= affected - 0.099

        reply = account(node, "2")
        real, spared = (stopped, 0.0) if mode == "enforce" else (0.0, stopped)
        assert (reply["outages"], reply["seconds_affected"]) == (1, affected)
        assert (reply["seconds_stopped"], reply["seconds_observed"]) == (real, spared)
        assert journal.wait_for("job-end")[0]["MESSAGE"] == reply["message"]
        assert all(rank.untouched() == (mode == "observe") for rank in ranks)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_record_spans_a_restart(node: Node, hfi: Device, number: int) -> None:
    node.configure(interval="1h")
    with Journal(node) as journal:
        journal.start_daemon()
        rank = job_rank(node, "1")
        hfi.down()
        until(lambda: '"stopped":true' in (RUN / "totals").read_text())
        journal.wait_for("stop")
        node.stop(number)
        time.sleep(0.4)
        journal.start_daemon()
        until(rank.stopped)
        hfi.up()

        [record] = journal.wait_for("job-outage")
        affected, stopped = float(record["SECONDS_AFFECTED"]), float(record["SECONDS_STOPPED"])
        if number == signal.SIGKILL:
            assert 0.4 <= stopped <= affected, "it stayed stopped while there was no daemon"
        else:
            assert stopped < affected - 0.39, "it ran while there was no daemon"
        reply = account(node, "1")
        assert (reply["outages"], reply["seconds_stopped"]) == (1, stopped)


def test_job_end_tells_holds_and_drills_from_outages_and_ends_them(node: Node, hfi: Device) -> None:
    node.start()
    rank = job_rank(node, "1")
    says(node, "drill", "hfi1_0", "--for", "1h")
    says(node, "release")
    says(node, "hold", "--for", "1h", "--job", "1")

    reply = account(node, "1")
    assert reply["message"].startswith("Job 1 ended: 0 outages lasting 0.0 s, holds 1, drills 1")
    assert [event["cause"] for event in node.events("job-outage")] == ["drill", "hold"]
    assert node.ask("status")["holds"] == []
    until(rank.running)


def test_an_untroubled_job_is_logged_but_kept_out_of_the_history(node: Node) -> None:
    node.start()
    line = "Job 9 ended: 0 outages lasting 0.0 s, stopped 0.0 s\n"
    assert until(lambda: node.tool("job-end", "9").stdout) == line
    assert until(lambda: node.tool("job-start", "9", "--json").stdout) == '{"job":"9"}\n'
    node.logged(line)
    assert node.events("job-end") == []
