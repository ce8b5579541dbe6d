"""The history and the totals, which a daemon leaves to its successor."""

import json
import re
import signal
import time

import pytest

from console import SLUID, account, metrics, outage, port, restart, says
from fabric import Device
from node import RUN, Node, until
from wire import call

HISTORY, TOTALS = RUN / "history", RUN / "totals"

# As release 0.1.0 wrote them. A package is upgraded under running jobs, so every later release
# must open these whole: add the next format beside them, and never edit them.
HISTORY_1 = r"""{"format":1}
{"time":"2027-01-02T14:55:59.958Z","event":"start","message":"psm-quiesced 0.1.0 started in mode enforce"}
{"time":"2027-01-02T14:56:00.067Z","event":"port-down","message":"hfi1_0:1 left Active, and is down","outage":7,"state":"down","port":"hfi1_0:1","jobs":["42","a\\x0a"]}
{"time":"2027-01-02T14:56:00.067Z","event":"stop","message":"Stopped 3 ranks of 2 jobs: waiting for hfi1_0:1","outage":7,"count":3,"jobs":["42","a\\x0a"],"observed":false,"drill":false}
{"time":"2027-01-02T14:56:01.289Z","event":"port-active","message":"hfi1_0:1 is active again after 1.2 s","outage":7,"state":"active","seconds":1.222,"port":"hfi1_0:1","jobs":[]}
{"time":"2027-01-02T14:56:01.289Z","event":"job-outage","message":"Job 42: link outage on hfi1_0:1","job":"42","port":"hfi1_0:1","start":"2027-01-02T14:56:00.067Z","end":"2027-01-02T14:56:01.289Z","cause":"link","seconds_affected":1.222,"seconds_stopped":0.89,"mode":"enforce","drill":false}
"""
TOTALS_1 = """{"format":1,
"ports":{
 "hfi1_0:1":{"outages":5,"outages_total":[6,2],"recent_usec":[3000000,2000000],"flapping":false,
  "seen_active":true,"link_downed":4,"link_downed_usec":3500000,"seen_since":1},
 "hfi1_9:1":{"outages":3,"outages_total":[3],"recent_usec":[],"flapping":true,
  "seen_active":true,"link_downed":0,"link_downed_usec":0,"seen_since":0}},
"jobs":[
 {"id":"42","sluid":"s5K1KKYAYG5D00","ended":false,"counted_usec":4000000,
  "link":{"stopped":false,"start_usec":0,"episode_stopped_usec":0,"observed":false,"port":"",
   "episodes":2,"affected_usec":30000000,"stopped_usec":13000000,"observed_usec":4000000},
  "drill":{"stopped":false,"start_usec":0,"episode_stopped_usec":0,"observed":false,"port":"",
   "episodes":3,"affected_usec":2000000,"stopped_usec":1000000,"observed_usec":0},
  "hold":{"stopped":false,"start_usec":0,"episode_stopped_usec":0,"observed":false,"port":"",
   "episodes":4,"affected_usec":500000,"stopped_usec":500000,"observed_usec":0}},
 {"id":"43","sluid":"","ended":false,"counted_usec":4000000,
  "link":{"stopped":true,"start_usec":1000000,"episode_stopped_usec":2500000,"observed":true,
   "port":"hfi1_9:1","episodes":0,"affected_usec":0,"stopped_usec":0,"observed_usec":0}},
 {"id":"44","sluid":"","ended":true,"counted_usec":4000000,
  "link":{"stopped":false,"start_usec":0,"episode_stopped_usec":0,"observed":false,"port":"",
   "episodes":1,"affected_usec":1000000,"stopped_usec":1000000,"observed_usec":0}}],
"enforce_buckets":[0,1,2,3,4,5,6,7,8],"enforce_count":9,"enforce_sum_usec":9000500000,
"enforce_stopped_usec":[26000000,1000000,500000],
"observe_buckets":[0,0,0,0,1,1,1,1,1],"observe_count":1,"observe_sum_usec":60000000,
"observe_stopped_usec":[4000000]}"""


def test_a_history_of_format_1_opens_whole(node: Node, hfi: Device) -> None:
    stored = [json.loads(line) for line in HISTORY_1.splitlines()[1:]]
    RUN.mkdir()
    HISTORY.write_text(HISTORY_1)
    node.start()
    restart(node)
    assert node.events()[:5] == stored
    assert node.ask("status")["timeline"] == stored[1:4]
    assert len(says(node, "events", "--job", "a\n").splitlines()) == 2
    outage(node, hfi)
    assert node.events("port-down")[-1]["outage"] == 8


def test_totals_of_format_1_open_whole(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nflap_window = 30d\nflap_limit = 4")
    node.start()
    node.stop()
    TOTALS.write_text(TOTALS_1)
    hfi.count_down(times=7)
    node.start()

    node.tool("check")
    assert port(node)["outages"] == 7, "with the two bounces that only link_downed saw"
    if time.clock_gettime(time.CLOCK_BOOTTIME) < 29 * 86400:
        assert port(node)["flapping"], "they make four with the two recent ones"
    assert node.ask("status")["missing"] == ["hfi1_9:1"]
    [record] = node.events("job-outage")
    wanted = {"job": "43", "port": "hfi1_9:1", "seconds_stopped": 2.5, "mode": "observe"}
    assert record.items() >= wanted.items()

    assert node.ask("hold", "--job", "42", "--for", "1h")["stopped"] == 0, "a prolog announced it"

    restart(node)
    reply = account(node, SLUID)
    assert [reply[key] for key in ("outages", "drills", "holds")] == [2, 3, 4]
    assert [reply[f"seconds_{key}"] for key in ("affected", "stopped", "observed")] == [30, 14.5, 4]
    assert account(node, "44")["outages"] == 1 and len(node.events("job-end")) == 1
    assert metrics().items() >= {
        'port_outages_total{device="hfi1_0",port="1",mode="enforce"}': 8,
        'port_outages_total{device="hfi1_0",port="1",mode="observe"}': 2,
        'port_flapping{device="hfi1_9",port="1"}': 1,
        'outage_duration_seconds_bucket{mode="enforce",le="70"}': 4,
        'outage_duration_seconds_bucket{mode="enforce",le="3600"}': 8,
        'outage_duration_seconds_count{mode="enforce"}': 9,
        'outage_duration_seconds_sum{mode="enforce"}': 9000.5,
        'outage_duration_seconds_bucket{mode="observe",le="70"}': 1,
        'outage_duration_seconds_count{mode="observe"}': 1,
        'outage_duration_seconds_sum{mode="observe"}': 60,
        'stopped_seconds_total{mode="enforce",cause="link"}': 26,
        'stopped_seconds_total{mode="enforce",cause="hold"}': 0.5,
        'stopped_seconds_total{mode="observe",cause="link"}': 4,
    }.items()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_history_outlasts_a_restart(node: Node, hfi: Device, number: int) -> None:
    node.start()
    node.rank()
    outage(node, hfi)
    until(lambda: '"link_downed":1' in TOTALS.read_text())
    events, timeline = node.events(), node.ask("status")["timeline"]
    restart(node, number)
    assert node.events()[: len(events)] == events
    assert node.ask("status")["timeline"] == timeline


def test_an_outage_just_before_a_crash_is_counted_once(node: Node, hfi: Device) -> None:
    node.start()
    until(lambda: re.search(r'"link_downed_usec":[1-9]', TOTALS.read_text()))
    outage(node, hfi)
    restart(node, signal.SIGKILL)
    says(node, "check")
    assert port(node)["outages"] == 1, "from the totals if they were saved, else from link_downed"


def test_the_history_keeps_the_last_1000(node: Node) -> None:
    def numbers() -> list[int]:
        return [event["number"] for event in node.events("old")]

    RUN.mkdir()
    old = (json.dumps({"event": "old", "message": "old", "number": n}) for n in range(1500))
    HISTORY.write_text('{"format":1}\n' + "\n".join(old) + "\n")
    node.start()
    assert numbers() == list(range(501, 1500))
    for _ in range(1100):
        call({"command": "mode", "mode": "enforce"})
    call({"command": "mode", "mode": "observe"})
    assert len(HISTORY.read_text().splitlines()) <= 2001

    events = node.events()
    assert len(events) == 1000 and "observe" in events[-1]["message"]
    assert numbers() == list(range(1001, 1500)), "one kind of event pushes out only its share"
    restart(node, signal.SIGKILL)
    assert node.events()[-400:-1] == events[-399:] and len(node.events()) == 1000


def test_a_torn_history_loses_only_the_torn_lines(node: Node) -> None:
    _, *lines = HISTORY_1.encode().splitlines(keepends=True)
    RUN.mkdir()
    torn = [lines[0], b"\0\xff[\n", b"[1]\n", lines[1][:50], b"\n", lines[2], lines[3][:-9]]
    HISTORY.write_bytes(b"".join(torn))
    node.start()
    restart(node)
    assert [e["event"] for e in node.events()] == ["start", "stop", "start", "exit", "start"]


@pytest.mark.parametrize("text", ["", TOTALS_1[:40], '{"format":2}'])
def test_unreadable_totals_are_reported_and_cost_only_the_counts(
    node: Node, hfi: Device, text: str
) -> None:
    RUN.mkdir()
    TOTALS.write_text(text)
    node.start()
    node.logged("counts start afresh")
    outage(node, hfi)
    assert port(node)["outages"] == 1
