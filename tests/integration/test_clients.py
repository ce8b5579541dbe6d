"""Promise 10: only root controls the daemon, and no other user can stall it."""

import contextlib
import json
import os
import select
import signal
import sys
import time
from pathlib import Path
from typing import Any

import pytest

from console import OTHER_USER, USER, complains, job_rank, outage, restart, says
from fabric import Device
from node import RUN, Node, until
from wire import answer, call, connect

CONTROLS = (
    "hold --for 1h,release,drill hfi1_0 --for 1h,clear hfi1_0,mode observe,reload,resume-all,"
    "job-start 1,job-end 1"
).split(",")

# Asks for the dearest report as often as it can, and only once the daemon has let it in.
FLOOD = """
import socket, time
while True:
    batch = [socket.socket(socket.AF_UNIX) for _ in range(8)]
    for s in batch:
        s.connect("/run/psm-quiesce/public.sock")
    time.sleep(0.05)
    for s in batch:
        try:
            s.send(b'{"command":"events"}\\n')
            s.recv(1)
        except OSError:
            pass
        s.close()
    print("round", flush=True)
"""

# Connects and hangs up, as fast as it can.
HAMMER = """
import itertools, socket
for n in itertools.count():
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as s:
        s.connect_ex("/run/psm-quiesce/public.sock")
    if n == 10000:
        print("flooding", flush=True)
"""


def test_only_root_controls_it(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank(user=USER)
    events = node.events()
    for line in CONTROLS:
        assert "only root may" in complains(node, *line.split(), user=USER)
    assert "only root may" in call({"command": "resume-all", "uid": 0}, USER)["error"]
    with pytest.raises(PermissionError):
        connect(USER, "control.sock")

    (RUN / "control.sock").chmod(0o666)
    s = connect(USER, "control.sock")
    s.sendall(b'{"command":"hold","for_usec":1000000}\n')
    assert "only root may" in answer(s)["error"], "credentials decide, not the socket's mode"
    assert node.events() == events and rank.untouched()


def test_others_see_ports_counts_and_their_own_jobs(node: Node, hfi: Device) -> None:
    node.start()
    own = job_rank(node, "1", user=USER)
    job_rank(node, "987654321", user=OTHER_USER)
    outage(node, hfi)
    says(node, "hold", "--for", "1h", "--job", "987654321")

    status = node.ask("status", user=USER)
    assert (status["ranks_known"], status["ranks_stopped"]) == (2, 1)
    assert status["ports"][0]["outages"] == 1 and [job["job"] for job in status["jobs"]] == ["1"]
    assert [rank["pid"] for rank in status["ranks"]] == [own.pid]
    for words in (["job"], ["events", "--job"]):
        assert "of yours is known" in complains(node, *words, "987654321", user=USER)
    assert "Job 1: link outage on hfi1_0:1" in says(node, "events", "--job", "1", user=USER)
    assert says(node, "job", "1", user=USER).startswith("Job 1 so far: 1 outage lasting")
    assert [p["pid"] for p in node.ask("ps", user=USER)["processes"]] == [own.pid]
    assert "left Active" in says(node, "events", user=USER)
    for command in ("status", "ps", "events", "check", "mode"):
        assert "987654321" not in says(node, command, "--json", user=USER)
    readable = {file.name for file in RUN.iterdir() if file.stat().st_mode & 0o044}
    assert readable - {"metrics.prom.new"} == {"metrics.prom", "public.sock"}
    assert "987654321" not in (RUN / "metrics.prom").read_text()


def test_an_event_of_several_jobs_shows_nobody_anothers_pid(node: Node, hfi: Device) -> None:
    node.start()
    ranks = job_rank(node, "1", user=USER), job_rank(node, "2", user=OTHER_USER)
    says(node, "hold", "--for", "1h")
    for rank in ranks:
        rank.kill(signal.SIGCONT)
    until(lambda: sum(int(event["count"]) for event in node.events("yield")) == 2)
    assert "(PID " in says(node, "events")
    for command in ["events"], ["events", "--json"], ["status"]:
        text = says(node, *command, user=USER)
        assert "someone else resumed them" in text and "(PID " not in text


def test_a_bad_request_is_refused_with_its_cause(node: Node) -> None:
    node.start()
    for request, cause in {
        b"\n": "not a JSON object",
        b"status\n": "not a JSON object",
        b"\0\xff\n": "not a JSON object",
        b"[" * 4000 + b"\n": "not a JSON object",
        b'{"command":"status","command":"hold"}\n': "not a JSON object",
        b'{"command":7}\n': "names no command",
        b'{"command":"\\u001b[2J"}\n': "names no command",
        b'{"command":"dance"}\n': 'no command "dance"',
        b'{"command":"hold"}\n': "lacks an argument",
        b'{"command":"hold","for_usec":-1}\n': "above 0",
        b'{"command":"hold","for_usec":"1h"}\n': "above 0",
        b'{"command":"job-end","job":"a\\nb"}\n': "not text",
        b'{"command":"clear","port":"../.."}\n': "not a port",
        b'{"command":"mode","mode":"off"}\n': "the modes are",
        b'{"command":"ps","pid":4294967297}\n': "not a PID",
        b" " * 4097: "over the limit",
        b"x" * 10_000_000: "over the limit",
    }.items():
        assert cause in call(request)["error"], request[:60]
    assert call(b'{"command":"mode"}'.ljust(4096) + b"\n")["mode"] == "enforce"


def test_silent_clients_are_limited_and_timed_out(node: Node, hfi: Device) -> None:
    node.start()
    rank = node.rank()
    silent = [connect(user) for user in range(USER, USER + 5) for _ in range(9)]
    roots = [connect() for _ in range(300)]
    silent[0].sendall(b'{"command":')

    assert node.ask("hold", "--for", "1h")["stopped"] == 1 and rank.stopped()
    errors = [answer(s)["error"] for s in silent]
    assert errors[:8] == ["no request came in time"] * 8
    assert "too many requests at once; try again" in errors
    assert "in time" in answer(roots[-1])["error"]
    for s in roots:
        s.close()
    says(node, "status", user=USER)


def test_one_users_connections_do_not_lock_out_another(node: Node, hfi: Device) -> None:
    node.start()
    hammer = node.spawn(sys.executable, "-c", HAMMER, user=USER)
    until(lambda: "flooding" in hammer.output())
    for _ in range(5):
        assert node.ask("check", user=OTHER_USER)["daemon"]


def test_one_person_with_many_uids_does_not_push_out_another(node: Node) -> None:
    node.start()
    first = connect(USER)
    crowd = [connect(user) for user in range(5000, 5017) for _ in range(8)]
    assert call({"command": "mode"}, OTHER_USER)["mode"] == "enforce"
    with contextlib.suppress(BrokenPipeError):
        first.sendall(b'{"command":"mode"}\n')
    assert answer(first).get("error") in (None, "no request came in time")
    for s in crowd:
        s.close()


def test_a_subscriber_hears_of_each_change_and_of_nothing_else(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    job_rank(node, "7")
    assert "only root may" in call({"command": "subscribe"}, USER)["error"]
    with connect() as s, s.makefile("rb") as lines:
        s.sendall(b'{"command":"subscribe"}\n')
        assert json.loads(lines.readline()) == {"mode": "enforce", "jobs": []}
        assert not select.select([s], [], [], 2.5)[0], "it is neither told again nor timed out"

        def interval() -> Any:
            [job] = json.loads(lines.readline())["jobs"]
            return job["intervals"][0]

        began = time.time()
        hfi.down()
        first = interval()
        assert (first["cause"], first["port"], first["end"]) == ("link", "hfi1_0:1", None)
        assert began - 0.01 <= first["start"] <= time.time()
        hfi.up()
        end = until(lambda: float(interval()["end"] or 0))
    restart(node)
    assert node.ask("job", "7")["intervals"][0]["end"] == pytest.approx(end, abs=0.01)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_a_flood_gets_a_small_share_and_delays_no_stop(node: Node, hfi: Device) -> None:
    RUN.mkdir()
    line = json.dumps({"event": "port-state", "message": "x" * 300})
    (RUN / "history").write_text(f"{line}\n" * 1000)
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    descriptors = Path(f"/proc/{node.daemon.pid}/fd")
    until(hfi.is_open)
    open_before = len(os.listdir(descriptors))

    began, used = time.monotonic(), cpu_seconds(node.daemon.pid)
    flood = node.spawn(sys.executable, "-c", FLOOD, user=USER)
    until(lambda: flood.output().count("round") >= 2 and time.monotonic() > began + 1.5)
    # The last round is not yet paid for, so it may be a fifth.
    assert cpu_seconds(node.daemon.pid) - used < 0.3 * (time.monotonic() - began)

    hfi.down()
    until(rank.stopped)
    assert node.ask("resume-all")["resumed"] == 1
    flood.kill()
    until(lambda: len(os.listdir(descriptors)) <= open_before, "its connections to be closed")


def test_a_client_that_reads_no_reply_is_dropped(node: Node) -> None:
    RUN.mkdir()
    line = json.dumps({"event": "port-state", "message": "x" * 1000})
    (RUN / "history").write_text(f"{line}\n" * 1000)
    node.start()
    with connect(USER) as deaf:
        deaf.sendall(b'{"command":"events"}\n')
        assert len(node.events()) == 1000
        with pytest.raises(BrokenPipeError):
            until(lambda: deaf.send(b"") < 0, "the daemon to hang up")
