"""The records of three nodes, gathered with the real clush."""

import json
import os
import shlex
import sys

from console import job_rank
from fabric import Device
from hosts import SHARED, Host, make_head, run
from node import TOP, Node, install, until

DEVICES: list[Device] = []


def begin(node: Node) -> None:
    DEVICES.append(node.fabric.add())
    node.start()
    job_rank(node, "42")


def drop(node: Node) -> None:
    DEVICES[0].down()
    until(lambda: str(node.ports()["hfi1_0:1"]["state"]) == "down")


def restore(node: Node) -> None:
    DEVICES[0].up()
    until(lambda: node.ask("report")["end_unseen"] == 0 and node.tool("check").returncode == 0)


def gather() -> None:
    install()
    make_head(["n1", "n2", "n3"])
    hosts = [Host(name) for name in ("n1", "n2", "n3")]
    for step in begin, drop, restore:
        for host in hosts:
            host.call(step)
    entries = "".join(f'{host.name}) exec {shlex.join(host.entry())} "${{@:2}}" ;;\n' for host in hosts)
    (SHARED / "bin/on").write_text(f"case $1 in\n{entries}*) echo 'No route to host' >&2; exit 255 ;;\nesac")
    clush = f"clush -R exec -w 'n[1-4]' bash {SHARED}/bin/on %h"
    line = f"{clush} psm-quiesce outages --json 2>&1 | psm-quiesce report --json -"
    print(run("sh", "-c", line).stdout)


def test_clush_gathers_three_nodes_and_names_a_fourth() -> None:
    """In a sandbox of its own, since being the head of a cluster changes that."""
    env = os.environ | {"PYTHONPATH": f"{TOP}/tests/harness:{TOP}/tests/integration"}
    script = "import test_fleet; test_fleet.gather()"
    report = json.loads(run(TOP / "tests/harness/sandbox", sys.executable, "-Bc", script, env=env).stdout)
    assert [sorted(event["node_names"]) for event in report["shared"]] == [["n1", "n2", "n3"]]
    assert report["jobs"]["affected"] == 1 and not report["ports"]
    assert report["input"]["gave_nothing"] == [{"node": "n4", "problem": "No route to host"}]
