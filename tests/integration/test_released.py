"""What scripts could rely on in an earlier release is still there.

released-0.1.0.txt is what interface() returns with the programs of commit 0a8f3cc.
"""

import json
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from console import SLUID, account, await_state, hook, job_rank, metrics, outage
from fabric import PORT_ACTIVE, PORT_ERR, Device
from journal import Journal
from node import BUILD, CONFIG, DAEMON, TOP, Node, await_resume, await_stop, until

# Members whose values are words that a script compares.
WORDS = {"state", "cause", "action", "mode", "mode_from", "event", "verdict"}
HOOKS = ("slurm-prolog", "slurm-epilog", "pbs-prologue", "pbs-epilogue")


def shape(value: Any, path: str = "") -> Iterator[str]:
    """The path and the type of each value. Which events the timeline has is a matter of timing."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from shape(member, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path} list"
        for item in value:
            if path == ".timeline":
                item = {key: item[key] for key in ("time", "message")}
            yield from shape(item, f"{path}[]")
    elif path.rpartition(".")[2] in WORDS:
        yield f"{path} {json.dumps(value)}"
    else:
        yield f"{path} {type(value).__name__}"


class Script:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.seen: set[str] = set()

    def note(self, line: str, result: subprocess.CompletedProcess[str]) -> None:
        self.seen.add(f"{line}: exit {result.returncode}")
        texts = [result.stdout] if line.startswith("routes") else result.stdout.splitlines()
        for text in texts if "--json" in line else ():
            reply = json.loads(text)
            name = f"event {reply['event']}" if "event" in reply else line.split()[0]
            self.seen |= {f"{name}: {member}" for member in shape(reply)}

    def run(self, *lines: str) -> None:
        for line in lines:
            self.note(line, self.node.tool(*line.split()))

    def ask(self, *lines: str) -> None:
        self.run(*(f"{line} --json" for line in lines))


def operate(s: Script, node: Node, hfi: Device) -> None:
    rank = job_rank(node, "42")
    node.rank(known=False, cgroup="system.slice/monitor.service")
    s.ask(f"job-start 42 --sluid {SLUID}", "status", "ps", "check", f"check --config {CONFIG}")
    s.ask("wait-active --timeout 1s", "wait-active hfi1_0:1 --timeout 1s", "mode")
    s.run("status", "status --brief", "ps", "ps 1", "events", "--help", "hold -h", "--version")
    s.run("nonsense", "hold", "check --config /nowhere", "job-start 43", "job-end 43")
    s.seen |= {f"{name}: exit {hook(name)[0]}" for name in HOOKS}

    s.ask("drill hfi1_0 --for 1h --job 42")
    await_stop(rank)
    s.ask("status", "ps", "release --job 42", "hold --for 1h --job 42", "status")
    s.ask("hold --for 1h", "status", "resume-all --unless-running", "release", "resume-all")
    await_resume(rank)

    hfi.down()
    await_stop(rank)
    s.ask("status", "ps", "check", "wait-active hfi1_0 --timeout 10ms")
    hfi.set_state("init")
    await_state(node, "init")
    rank.kill(signal.SIGCONT)
    until(lambda: bool(node.ask("status")["jobs"][0]["state"] == "grace"))
    s.ask("status", "mode observe")
    hfi.up()
    await_state(node, "active")
    hfi.send(PORT_ERR, PORT_ACTIVE)
    until(lambda: node.events("port-bounce"))
    outage(node, hfi)
    s.ask("check", "clear hfi1_0", "mode enforce", "mode default", "reload")
    node.configure("nonsense")
    s.run("reload")
    s.seen |= {f"job-end: {member}" for member in shape(account(node, "42"))}
    s.ask("events", "events --job 42")


def check_routes(s: Script) -> None:
    dumps = TOP / "tests/routes/dumps"
    for options in (
        "ring5-minhop",
        "ring5-minhop -a -M -l 0 -r x -u -v --max-age 100000d --dot /dev/null",
        "ring6-lash",
        "ring6-lash -c ring6-lash/path-records.dump -d ring6-lash/opensm-sl2vl.dump",
        "-s ring5-minhop/ibnetdiscover.out -f ring5-minhop/dump_fts.out -m ring5-minhop/dump_fts-M.out",
        "ring5-minhop --against ring6-lash/opensm.fdbs",
        "-s ring5-minhop/opensm-subnet.lst -f ring6-lash/opensm.fdbs",
        "nowhere",
    ):
        command = [str(BUILD / "src/routes/psm-quiesce-routes"), *options.split(), "--json"]
        result = subprocess.run(command, cwd=dumps, capture_output=True, text=True, check=False)
        s.note(f"routes {options} --json", result)


def interface(node: Node, hfi: Device) -> set[str]:
    s = Script(node)
    old_defaults = {"hold_after": "never", "release_after": "never"}
    node.configure("[ports]\nflap_limit = 2", interval="1h", wake_grace="1h", **old_defaults)
    settings = subprocess.check_output([DAEMON, "--check-config"], text=True)
    s.seen |= {f"setting: {key}" for key in re.findall(r"^(\w+) =", settings, re.MULTILINE)}
    with Journal(node) as journal:
        journal.start_daemon()
        operate(s, node, hfi)
        journal.wait_for("reload-failed")  # the socket queues only a few
        node.stop()
        journal.wait_for("exit")
        for record in journal.records():
            for event in record.get("PSMQ_EVENT", ()):
                s.seen |= {f"journal {event}: {key}" for key in [*record, *record["MESSAGE_ID"]]}
    s.seen |= {f"metric: {name}" for name in metrics()}
    node.configure()
    s.ask("resume-all", "check", "wait-active --timeout 1s")
    s.run("status", "job-start 44")
    check_routes(s)
    return s.seen


def test_the_commands_json_journal_and_metrics_of_0_1_0(node: Node, hfi: Device) -> None:
    released = Path(__file__).with_name("released-0.1.0.txt").read_text().splitlines()
    assert sorted(set(released) - interface(node, hfi)) == []
