"""psm-quiesce report, on made-up records and on what the real clush and pdsh print."""

import json
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from node import BUILD, TOP
from year import Year, job, line, name, outage, switch

TOOL = BUILD / "src/cli/psm-quiesce"
DAY = 86400
ONE = outage(1, 0, 80.0, job("7", 80.0))


def run(text: str | bytes, *arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    data = text.encode() if isinstance(text, str) else text
    command: list[str | Path] = [TOOL, "report", "-", *arguments]
    return subprocess.run(command, input=data, capture_output=True, env={"TZ": "UTC"}, check=False)


def report(text: str | Iterable[Any], *arguments: str | Path) -> Any:
    result = run(text if isinstance(text, str) else "".join(map(line, text)), "--json", *arguments)
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout)


def nodes(items: list[Any]) -> list[str]:
    return [item["node"] for item in items]


@pytest.mark.parametrize("seed", range(5))
def test_a_year_of_2000_nodes(seed: int, tmp_path: Path) -> None:
    year = Year(seed)
    text = "".join(map(line, year.records()))
    (tmp_path / "links").write_text(year.omni_path_links())
    result = report(text, "--topology", tmp_path / "links")

    assert {(p["node"], p["switch"], p["switch_port"]) for p in result["ports"][:3]} == {
        (name(node), switch(node), node % 32 + 1) for node in year.bad_cables
    }
    failed = [f"leaf{leaf:02}" for leaf in sorted(year.failures, key=year.failures.__getitem__)]
    assert [event["switches"][0]["switch"] for event in result["shared"]] == failed
    assert [event["switches"][0]["ports"] for event in result["shared"]] == [32, 32]
    counts = [result["jobs"][key] for key in ("affected", "exited", "coverable")]
    assert counts == [len(year.jobs), len(year.exited), len(year.coverable)]
    assert sum(row["outages"] for row in result["lengths"]) == text.count("\n")

    twice = report(text + text, "--topology", tmp_path / "links")
    assert twice.pop("input")["repeated"] == result.pop("input")["records"] and twice == result
    words = " ".join(run(text).stdout.decode().split())
    assert f"{len(year.coverable)} PSM2 or OPX jobs exited" in words and "not proof" in words


def test_coincidences_in_a_troubled_fleet_are_not_shared_outages() -> None:
    result = report(Year(1, nodes=256, outages_each=200).records())
    assert len(result["shared"]) == 2 and result["nodes_for_shared"] > 3


@pytest.mark.parametrize("more", [{"planned": True}, {"cause": "bounce", "seconds_uncertain": 900.0}])
def test_records_that_cannot_be_shared_hide_no_shared_outage(more: Any) -> None:
    others = [outage(node, DAY, 0.0) | more for node in range(2000)]
    result = report([outage(node, 0, 80.0) for node in range(3)] + others)
    assert (len(result["shared"]), result["nodes_for_shared"]) == (1, 3)


def test_what_a_job_costs() -> None:
    waits = job("1", 1800.0, nodes=10, seconds_before=7200.0)
    exits = job("2", 360.0, nodes=None, seconds_before=3240.0, outcome="exited")
    result = report([
        outage(1, 0, 1800.0, waits),
        outage(2, DAY, 400.0, exits),
        outage(3, DAY + 20, 300.0, exits | {"seconds_affected": 280.0}),
        outage(4, 2 * DAY, 9000.0),
        outage(5, 3 * DAY, 9000.0, job("3", 9000.0), planned=True),
    ])
    costs = [(p["node"], p["node_hours"], p["jobs"], p["jobs_exited"]) for p in result["ports"]]
    assert costs == [("n0001", 5, 1, 0), ("n0002", 2, 1, 1), ("n0004", 0, 0, 0), ("n0003", 0, 0, 0)]
    assert (result["jobs"]["saved"], result["jobs"]["exited"], result["planned"]) == (1, 1, 1)


@pytest.mark.parametrize(("seconds", "lasted", "more", "library", "coverable"), [
    (71.0, 70.0, {}, "PSM2", 1),
    (900.0, 70.0, {}, "OPX", 1),
    (69.0, 65.0, {}, "PSM2", 0),
    (901.0, 70.0, {}, "PSM2", 0),
    (200.0, 5.0, {}, "PSM2", 0),
    (200.0, 70.0, {}, "PSM3", 0),
    (200.0, 70.0, {"end": "reboot"}, "PSM2", 0),
    (200.0, 70.0, {"mode": "enforce"}, "PSM2", 0),
])
def test_which_exits_enforcing_would_have_covered(
    seconds: float, lasted: float, more: Any, library: str, coverable: int
) -> None:
    exits = job("1", lasted, library=library, seconds_stopped=0.0, outcome="exited")
    jobs = report([outage(1, 0, seconds, exits, mode="observe") | more])["jobs"]
    assert (jobs["exited"], jobs["coverable"]) == (1, coverable)


def test_a_job_that_was_stopped_after_a_change_of_mode_was_enforced() -> None:
    lives = job("1", 200.0, seconds_stopped=150.0, seconds_observed=26.0)
    dies = lives | {"job": "2", "outcome": "exited"}
    jobs = report([outage(1, 0, 200.0, lives, dies, mode="observe")])["jobs"]
    assert [jobs[key] for key in ("enforced", "saved", "exited_enforced", "coverable")] == [2, 1, 1, 0]


def test_a_node_that_was_only_held_is_not_said_to_have_had_an_outage() -> None:
    text = line(ONE) + line(outage(2, DAY, 60.0, planned=True))
    words = run(text).stdout.decode()
    assert words.startswith("1 outage in the records of 2 nodes, from 2026-01-01 to 2026-01-02.\n")
    assert "leaves out 1 record of planned work" in words


def test_bounces_that_one_check_found_on_many_nodes_are_not_shared() -> None:
    found = {"cause": "bounce", "count": 2, "seconds_uncertain": 3600.0}
    result = report(outage(node, DAY, 0.0) | found for node in range(8))
    assert not result["shared"] and result["outages"] == 16


def test_the_fullest_version_of_an_outage_counts() -> None:
    early = outage(1, 0, 10.0, job("7", 10.0, outcome=None), end="ongoing")
    for records in [early, ONE], [ONE, early]:
        assert report(records)["ports"] == report([ONE])["ports"]


def test_since() -> None:
    records = [outage(1, 0, 10.0), outage(2, DAY - 5, 10.0), outage(3, 2 * DAY, 10.0)]
    for when in "2026-01-02", "2026-01-02 00:00", "2026-01-02T01:00:00+01:00":
        assert nodes(report(records, "--since", when)["ports"]) == ["n0002", "n0003"]
    for when in "01/02/2026", "2026-02-30", "30", "never":
        assert run("", "--since", when).returncode == 2


def test_other_spellings_of_a_record_read_the_same() -> None:
    bare = json.dumps(ONE)
    for text in (
        f"\ufeff{bare}\r\n\r\n",
        json.dumps(ONE, sort_keys=True, separators=(" ,\t", " : ")),
        json.dumps(ONE | {"later": {"a": [1]}}),
        bare.replace("80.0", "8e1").replace("hfi1", "hfi\\u0031"),
        bare.replace("T00:00:00.000Z", " 01:30:00+01:30"),
        f"n0001: {bare.replace('n0001', 'localhost')}",
    ):
        assert report(text)["ports"] == report([ONE])["ports"], text


def test_bad_lines_are_counted_and_named() -> None:
    bad = {
        line(ONE)[:-30] + "\n": "not one whole JSON object",
        line(ONE | {"format": 2, "start": 1}): "format 2 is not known",
        line(ONE | {"start": "2026-01-01T00:00:00"}): '"start" must be a time with its zone',
        line(ONE | {"seconds": "80"}): '"seconds" must be a number',
        line(ONE | {"seconds": -1}): '"seconds" must be a number',
        line(ONE | {"jobs": [job("7", 1.0, outcome="died")]}): '"outcome" must be',
        line(ONE).replace('"mode"', '"seconds":1,"mode"'): "duplicate",
        '  "seconds": 80,\n': "jq -c",
        "hello\n": "not a record",
    }
    result = report(line(ONE) + "".join(bad))
    assert result["outages"] == 1 and result["input"]["bad_line_count"] == len(bad)
    for number, (told, cause) in enumerate(zip(result["input"]["bad_lines"], bad.values()), 2):
        assert told["line"] == number and cause in told["problem"]


def test_input_with_no_record_in_it_is_no_good_news() -> None:
    for data, cause in (
        (line(ONE).encode("utf-16"), b"UTF-16"),
        (b"x" * (2 << 20), b"longer than 1 MiB"),
        (b"clush: n1: command timeout\n", b"no record could be read"),
    ):
        result = run(data)
        assert result.returncode == 2 and cause in result.stderr
    assert b"the input is empty" in run("").stderr
    assert run("n1: psm-quiesce: no outages on record\n").stdout == b"No outages.\n"


def test_names_stay_text(tmp_path: Path) -> None:
    hostile = "a\x1b[2J\u202e%s\"b"
    (tmp_path / "links").write_text(f"{ONE['guid']};1;FI;x;0x1;9;SW;{hostile};c\n")
    text = json.dumps(ONE | {"node": hostile}) + f"\nn2: {hostile}\n"
    shown = 'a\\x1b[2J\\xe2\\x80\\xae%s"b'
    result = report(text, "--topology", tmp_path / "links")
    assert (result["ports"][0]["node"], result["ports"][0]["switch"]) == (shown, f"{shown};c")
    assert run(text, "--topology", tmp_path / "links").stdout.decode().count(shown) == 3


@pytest.mark.parametrize("dump", ["ibnetdiscover.out", "opensm-subnet.lst"])
def test_switches_from_an_infiniband_dump(dump: str) -> None:
    dumps = TOP / "tests/routes/dumps/ring5-minhop"
    cable = r'^\[1\]\((\w+)\)\s+"S-(\w+)"\[(\d+)\]\s+# .*"(.*)"'
    hosts = re.findall(cable, (dumps / "ibnetdiscover.out").read_text(), re.M)
    records = [outage(n, n * DAY, 1.0, guid=f"0x{host[0]}") for n, host in enumerate(hosts)]
    ports = report(records, "--topology", dumps / dump)["ports"]
    assert hosts and [(p["switch_guid"], p["switch_port"], p["switch"]) for p in ports] == [
        (f"0x{guid}", int(port), description) for _, guid, port, description in hosts
    ]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \n", ";;\n"])
def test_switches_from_an_omni_path_list(ending: str, tmp_path: Path) -> None:
    """The second host is found by its description, and its switch has none."""
    links = ["Getting All Node Records...", f"0x1;7;SW;leaf;{ONE['guid']};1;FI;x", "0x9;1;FI;n0002 hfi1_0;0x2;8;SW;"]
    (tmp_path / "links").write_text("".join(text + ending for text in links))
    ports = report([ONE, outage(2, DAY, 1.0)], "--topology", tmp_path / "links")["ports"]
    assert [(p["switch"], p["switch_port"]) for p in ports] == [("leaf", 7), ("0x0000000000000002", 8)]


def test_a_damaged_topology_is_refused_by_its_line(tmp_path: Path) -> None:
    (tmp_path / "links").write_text("0x1;1;FI;a;0x2;3;SW;s\n0x3;1;FI;b;0x2;\n")
    result = run(line(ONE), "--topology", tmp_path / "links")
    assert result.returncode == 2 and b"links:2: not a link" in result.stderr


@pytest.mark.parametrize("gather", [
    "clush", "clush -b", "clush -B", "clush -L", "clush -b --color=always", "pdsh", "pdsh|dshbak -c",
])
def test_what_clush_and_pdsh_print(gather: str, tmp_path: Path) -> None:
    (tmp_path / "remote").write_text(f"""case $1 in
        n1) echo 'Authorised users only'; echo '{json.dumps(ONE)}' ;;
        n2 | n3) echo 'psm-quiesce: no outages on record' >&2 ;;
        n08 | n09 | n10) echo 'ssh: No route to host' >&2; exit 255 ;;
        n4) echo '{json.dumps(outage(4, DAY, 5.0))}'; exit 1 ;;
    esac""")
    program, _, rest = gather.partition("|")
    command = f"{program} -R exec -w 'n[1-4],n[08-10]' sh {tmp_path}/remote %h 2>&1 | {rest or 'cat'}"
    output = subprocess.run(command, shell=True, capture_output=True, text=True, input="", check=True)
    result = report(output.stdout)
    told = result["input"]
    assert nodes(result["ports"]) == ["n0001", "n0004"]
    assert told["gave_nothing"] == [
        {"node": node, "problem": "ssh: No route to host"} for node in ("n08", "n09", "n10")
    ]
    assert (nodes(told["incomplete"]), told["nodes_answered"], told["bad_lines"]) == (["n4"], 4, [])


def test_the_manual_names_every_member() -> None:
    records = [outage(node, 0, 1.0) for node in range(3)] + [outage(9, DAY, 1.0, job("1", 1.0))]
    result = report("".join(map(line, records)) + "bad\n")
    manual = (TOP / "man/psm-quiesce-record.5.scd").read_text()
    members = set(re.findall(r'"(\w+)":', json.dumps([result, records])))
    assert {member for member in members if f"_{member}_" not in manual} == set()
