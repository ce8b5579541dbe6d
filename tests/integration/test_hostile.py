"""Users choose process names, and may influence job IDs. Neither breaks any output."""

import json
import os
import signal

from console import account, check_metrics, complains, hook, in_cgroup, on_terminal, outage, says
from fabric import Device
from journal import Journal
from node import BIN, RUN, SCRATCH, Node, until

RAW = b"\"'\n\x1b[2J\xff\\%s\xe8\xa8\x88"
SHOWN = "\"'\\x0a\\x1b[2J\\xff\\x5c%s計"


def assert_harmless(text: str) -> None:
    assert all(line.isprintable() for line in text.split("\n")), text


def test_a_hostile_name_and_job_id_stay_text(node: Node, hfi: Device) -> None:
    program = SCRATCH / os.fsdecode(RAW)
    program.symlink_to(BIN / "rank")
    # A cgroup's name can hold a newline only as systemd would write it.
    cgroup = "torque/" + os.fsdecode(RAW.replace(b"\n", b"\\x0a"))

    with Journal(node) as journal:
        journal.start_daemon()
        rank = in_cgroup(node, cgroup, executable=program)
        outage(node, hfi)
        [process] = node.ask("ps")["processes"]
        assert process["name"] == process["job"] == node.ranks()[rank.pid]["job"] == SHOWN
        for job in (RAW, SHOWN.encode()):
            assert node.ask("hold", "--for", "1h", "--job", job)["stopped"] == 1
        rank.kill(signal.SIGCONT)
        journal.wait_for("yield")

        outputs = [says(node, "hold", "--for", "1h", "--job", RAW, status=1)]
        outputs += [says(node, command) for command in ("status", "ps", "events")]
        outputs += [says(node, "events", "--job", RAW), on_terminal("ps", NO_COLOR="1")]
        outputs += [complains(node, RAW, status=2), complains(node, "clear", RAW, status=2)]
        outputs += [account(node, RAW)["message"]]
        for text in outputs:
            assert SHOWN in text
            assert_harmless(text)
        heading, row = says(node, "ps").splitlines()
        assert row.index("PSM2") + row.count("計") == heading.index("LIBRARY")

        assert journal.wait_for("job-end")[0]["JOB"] == SHOWN
        assert [record["JOB"] for record in journal.wait_for("job-outage", 2)] == [SHOWN] * 2
        for record in journal.records():
            assert_harmless(" ".join(value for values in record.values() for value in values))
    for line in [(RUN / "totals").read_text(), *(RUN / "history").read_text().splitlines()]:
        json.loads(line)
    check_metrics()

    node.stop()
    node.start()
    assert account(node, SHOWN)["outages"] == 1
    says(node, "drill", "hfi1_0", "--for", "1h", "--job", RAW)
    for name in ("slurm-prolog", "slurm-epilog", "pbs-prologue", "pbs-epilogue"):
        assert hook(name, os.fsdecode(RAW)) == (0, "")
    until(lambda: f"Job {SHOWN} ended" in node.daemon.output())
    assert_harmless(node.daemon.output())


def test_a_backslash_names_the_same_job_everywhere(node: Node, hfi: Device) -> None:
    node.start()
    in_cgroup(node, "torque/a\\b")
    assert node.ask("hold", "--for", "1h", "--job", "a\\b")["stopped"] == 1
