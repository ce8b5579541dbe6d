"""The record outlasts a reset and a reboot in mid-outage, a frozen disk, and removal."""

import json
import os
import signal
import time
from pathlib import Path
from typing import Any

from guest import (UNIT, check, daemon_pid, fabric_up, is_stopped, keeps, plug_cable, pull_cable,
                   run, say, show, start, wait, wait_ports, wait_ranks, wait_successor)
from jobs import Ring

STATE = Path("/var/lib/psm-quiesce")
BOOTS = Path("/out/boots")


def outages(user: str = "root") -> list[Any]:
    text = run(f"runuser -u {user} -- psm-quiesce outages --json 2>/dev/null")
    return [json.loads(line) for line in text.splitlines()]


def ends(user: str = "root") -> list[tuple[str, list[str]]]:
    return [(o["end"], [job["outcome"] for job in o["jobs"]]) for o in outages(user)]


def begin_outage(rank: int) -> None:
    pull_cable()
    wait(lambda: is_stopped(rank), "the rank stops")


def end_outage(rank: int) -> None:
    plug_cable()
    wait(lambda: not is_stopped(rank), "the rank is resumed")


def running_ring() -> int:
    ring = Ring()
    wait_ranks(*ring.pids)
    return ring.pids[0]


def first_boot() -> None:
    start("[quiesce]\ninterval = 1h\n")
    run("sync")
    rank = running_ring()
    begin_outage(rank)
    end_outage(rank)
    begin_outage(rank)
    wait(lambda: (found := outages("user")) and found[-1]["seconds"] > 10, "the disk has 10 s of it")
    say("resetting the machine, with no sync")
    Path("/proc/sysrq-trigger").write_text("b")


def second_boot() -> None:
    expected = [("over", ["survived"]), ("reboot", ["exited"])]
    wait(lambda: ends() == ends("user") == expected, "both outages are on record, for the job's owner too")
    check(ends("nobody") == [("over", []), ("reboot", [])], "another user sees the outages and no job")
    first, cut = outages()
    check(first["guid"] and first["rate_after"] and first["jobs"][0]["library"] == "PSM3" and cut["seconds"] > 10,
          "with the port's GUID and rate, the library, and the length until the reset")
    fabric_up()
    wait_ports("rxe0", "rxe1")
    begin_outage(running_ring())
    say("rebooting")
    run(f"systemctl stop {UNIT}; systemctl reboot --force")


def frozen_disk() -> None:
    say("with the record on a file system that is frozen, which not even SIGKILL gets past")
    run(f"""systemctl stop {UNIT}
        cp /lab/disk /tmp/disk; mount -o loop /tmp/disk {STATE}
        systemctl start {UNIT}""")
    fabric_up()
    rank = running_ring()
    run(f"fsfreeze --freeze {STATE}")
    begin_outage(rank)
    end_outage(rank)
    begin_outage(rank)
    wait(lambda: "does not answer" in run("psm-quiesce status"), "status warns of it")
    daemon, moment = daemon_pid(), time.monotonic()
    os.kill(daemon, signal.SIGKILL)
    wait_successor(daemon)
    say(f"a new daemon took over {time.monotonic() - moment:.0f} s after kill -9")
    wait(lambda: is_stopped(rank), "it takes the cycle up again")
    end_outage(rank)
    keeps(lambda: not is_stopped(rank), 3, "the rank runs")
    run(f"fsfreeze --unfreeze {STATE}")
    wait(lambda: ends("user") == [("over", ["survived"])] * 2, "thawed, the record is whole")
    run(f"systemctl stop {UNIT}; umount -l {STATE}")


def third_boot() -> None:
    wait(lambda: [end for end, _ in ends()] == ["over", "reboot", "reboot"], "all three are on record")
    show("psm-quiesce outages; psm-quiesce report")
    frozen_disk()
    run("dpkg -r psm-quiesce")
    check((STATE / "outages/all.jsonl").read_text().count("\n") == 3, "removal keeps the record")
    run("dpkg -P psm-quiesce")
    check(not STATE.exists(), "purging removes it")


with BOOTS.open("a") as boots:
    boots.write("x")
[first_boot, second_boot, third_boot][len(BOOTS.read_text()) - 1]()
