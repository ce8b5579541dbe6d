"""The command line, and the commands that report or configure."""

import json
import os
import re
import signal
import subprocess

import pytest

from console import complains, freeze, job_rank, on_terminal, outage, port, restart, says
from fabric import Device
from node import CONFIG, Node, until


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage: psm-quiesce COMMAND"),
        ("stat", '"stat": no such command'),
        ("status --verbose", '"--verbose": no such option'),
        ("status -xy", '"-xy": no such option'),
        ("status hfi1_0", "status does not expect the word hfi1_0"),
        ("status --for 3", "status does not take --for"),
        ("hold", "hold needs --for\nUsage: psm-quiesce hold --for SPAN"),
        ("hold --for", "needs a value"),
        ("hold --for 30", "unit"),
        ("hold --for 1min 30s", "does not expect the word 30s"),
        ("hold --for 0", "above 0"),
        ("hold --for never", "at most 30d"),
        ("hold --for 1s --job 1 --job 2", "hold takes only one --job"),
        ("hold --for 1s --job=", "1 to 127 bytes"),
        ("release 42", "release does not expect the word 42"),
        ("drill --for 1s", "drill needs PORT"),
        ("clear hfi1_0:0", "from 1 to 255"),
        ("clear ../x", "not a port"),
        ("wait-active", "wait-active needs --timeout"),
        ("check --config /nowhere", '"/nowhere": No such file'),
        ("mode off", "enforce, observe and default"),
        ("ps 12x", "not a PID"),
        ("job-end", "job-end needs ID"),
        ("job-end " + "9" * 128, "1 to 127 bytes"),
        ("job-start 1 --sluid " + "s" * 16, "too long for a SLUID"),
    ],
)
def test_a_mistake_exits_2_and_names_its_cause(node: Node, line: str, cause: str) -> None:
    assert cause in complains(node, *line.split(), status=2)


def test_options_may_stand_anywhere(node: Node, hfi: Device) -> None:
    strict = os.environ | {"POSIXLY_CORRECT": "1"}
    for line in ("wait-active hfi1_0 --timeout 1min30s --json", "--json --timeout=0 wait-active"):
        assert json.loads(says(node, *line.split(), env=strict))["healthy"]


def test_without_a_daemon_commands_say_how_to_start_one(node: Node) -> None:
    lines = "status,ps,events,clear a,hold --for 1s,release,drill a --for 1s,mode,reload,job-end 1"
    for line in lines.split(","):
        assert "systemctl start psm-quiesced" in complains(node, *line.split())
    assert says(node, "resume-all") == "0 ranks resumed\n"
    node.start()
    node.stop(signal.SIGKILL)
    assert "not running" in complains(node, "status", "--json")


def test_a_frozen_daemon_times_out_and_does_not_act_later(node: Node, hfi: Device) -> None:
    node.start()
    freeze(node)
    assert "did not answer within 5 s" in complains(node, "mode", "observe")
    node.daemon.kill(signal.SIGCONT)
    assert node.ask("mode")["mode"] == "enforce"


def test_output_that_cannot_be_written_is_a_failure(node: Node) -> None:
    node.start()
    with open("/dev/null") as read_only:
        result = node.tool("status", capture_output=False, stdout=read_only, stderr=subprocess.PIPE)
    assert result.returncode == 1 and "cannot write" in result.stderr


def test_status_of_an_idle_node(node: Node) -> None:
    node.start()
    assert "No RDMA port" in says(node, "status")
    device = node.fabric.add(states=("down", "down"))
    until(lambda: len(node.ask("status")["ports"]) == 2)
    for state in ("init", "armed", "active"):
        device.set_state(state)
        assert port(node)["state"] == state

    text = says(node, "status")
    assert re.search(r"hfi1_0:2 +down .* never seen active", text)
    assert "Last outage" not in text, "a link that first comes up has had no outage"
    brief = "enforce; hfi1_0:1 active; hfi1_0:2 down; 0 of 0 ranks stopped\n"
    assert says(node, "status", "--brief") == brief


def test_status_in_an_outage(node: Node, hfi: Device) -> None:
    node.configure(interval="10min", hold_after="never")
    node.start()
    rank = job_rank(node, "42")
    hfi.down()
    until(rank.stopped)

    status = node.ask("status")
    assert status["mode"] == "enforce"
    assert status["ranks"] == [{"pid": rank.pid, "job": "42", "stopped": True}]
    wanted = {"device": "hfi1_0", "port": 1, "state": "down", "outages": 1}
    assert status["ports"][0].items() >= wanted.items()
    [job] = status["jobs"]
    assert (job["cause"], job["waiting_for"]) == ("link", ["hfi1_0:1"])
    assert job["next"]["action"] == "resume" and 500 < job["next"]["seconds"] <= 600

    text = says(node, "status")
    assert re.search(r"\nhfi1_0:1 +down .* Polling: check the cable", text)
    assert re.search(r"\n42 +1 +1 +PSM2 +site +stopped \(link\) +resume in .*, or on Active\n", text)
    assert re.search(r"Last outage, from .* UTC:\n.*left Active.*\n.*Stopped 1 rank", text)


def test_a_long_timeline_keeps_its_beginning_and_its_end(node: Node, hfi: Device) -> None:
    node.configure(interval="10ms")
    node.start()
    node.rank()
    hfi.down()
    until(lambda: len(node.events("stop")) > 10)
    hfi.up()
    node.logged("active again")

    status = node.ask("status")
    kinds = [event["event"] for event in status["timeline"]]
    assert len(kinds) == 12 and "port-down" in kinds[:2] and "port-active" in kinds[-3:]
    assert f"{status['timeline_omitted']} more; psm-quiesce events" in says(node, "status")


def test_colour_is_for_terminals_and_moves_no_column(node: Node, hfi: Device) -> None:
    node.start()
    job_rank(node, "123456")
    node.rank()
    plain, coloured = says(node, "ps"), on_terminal("ps")
    assert "\033[32mrank, running" in coloured
    assert re.sub("\033\\[\\d+m", "", coloured) == plain
    assert on_terminal("ps", NO_COLOR="1") == on_terminal("ps", TERM="dumb") == plain
    assert "\033" not in on_terminal("status", "--json")
    starts = {tuple(m.start() for m in re.finditer(r"(?<=  )\S", x)) for x in plain.splitlines()}
    assert len({columns[:7] for columns in starts}) == 1, "only the heading has a NEXT"


def test_ps_says_why_a_process_is_no_rank(node: Node, hfi: Device) -> None:
    node.configure("[processes]\nexempt_users = 1000")
    node.start()
    assert says(node, "ps") == "No process has an RDMA device file open.\n"
    rank, exempt = node.rank(), node.rank(known=False, user=1000)

    first, second = node.ask("ps")["processes"]
    assert (first["pid"], first["rank"], first["ports"]) == (rank.pid, True, ["hfi1_0:1"])
    assert (second["pid"], second["rank"], second["uid"]) == (exempt.pid, False, 1000)
    _, row = says(node, "ps", str(exempt.pid)).splitlines()
    assert row.endswith("exempt: its user is listed in exempt_users")
    assert "PID 1 is not a rank" in complains(node, "ps", "1")
    assert json.loads(says(node, "ps", "1", "--json", status=1)) == {"processes": [], "swept": True}


def test_events_of_one_job(node: Node, hfi: Device) -> None:
    node.start()
    job_rank(node, "1")
    outage(node, hfi)
    job_rank(node, "2")
    says(node, "hold", "--for", "1h", "--job", "2")

    for job, kinds in ("1", "job-outage port-active port-down resume stop"), ("2", "hold stop"):
        lines = says(node, "events", "--job", job, "--json").splitlines()
        assert sorted(json.loads(line)["event"] for line in lines) == kinds.split()
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
    assert re.match(f"{stamp}  Holding job 2 for 1h, by root\n", says(node, "events", "--job", "2"))
    assert says(node, "events", "--job", "3") == "No events.\n"
    assert says(node, "events", "--job", "3", "--json") == ""


def test_a_mode_set_by_command_lasts_until_mode_default(node: Node, hfi: Device) -> None:
    node.configure(interval="1h")
    node.start()
    rank = node.rank()
    hfi.down()
    until(rank.stopped)

    assert says(node, "mode", "observe").startswith("Mode observe, set by command")
    until(rank.running)
    assert node.ask("reload") == {"mode": "observe", "mode_from": "command"}
    for number in (signal.SIGTERM, signal.SIGKILL):
        restart(node, number)
        assert node.ask("status")["jobs"][0]["state"] == "would-stop" and rank.running()
    assert says(node, "mode", "default") == "Mode enforce, from the settings\n"
    until(rank.stopped)


def test_reload_applies_sound_settings_and_keeps_the_old_for_bad(node: Node) -> None:
    node.start()
    node.configure(mode="observe")
    assert says(node, "reload") == "Settings reloaded. Mode observe, from the settings\n"
    node.configure(mode="enforce", interval="13")
    assert re.search(f"{CONFIG}:3: .*the old settings stay", complains(node, "reload"))
    assert node.ask("mode")["mode"] == "observe"
    assert "Warning: the last reload failed" in says(node, "status")
    node.configure()
    says(node, "reload")
    assert node.ask("status")["warnings"] == []
