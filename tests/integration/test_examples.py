"""The examples in conf/: the HealthCheckProgram and the NHC check, and the paths that they name."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from console import outage
from fabric import Device
from node import BIN, BUILD, PATIENCE, SCRATCH, TOOL, TOP, Node

LOCAL_BIN = Path("/usr/local/bin")

SCONTROL = f"""#!/bin/sh
case $1 in
show) [ "$3" = n01 ] && cat {SCRATCH}/record ;;
*) printf '%s\\n' "$@" >>{SCRATCH}/updates ;;
esac
"""

OURS = "psm-quiesce: hfi1_0:1 is down (Polling): check the cable and the switch port"
DRAIN = ["update", "NodeName=n01", "State=DRAIN", f"Reason={OURS}"]
UNDRAIN = ["update", "NodeName=n01", "State=UNDRAIN"]


@pytest.fixture
def slurm(node: Node) -> Iterator[None]:
    """Puts the tool and a stand-in scontrol first in the example's PATH, in the sandbox only."""
    subprocess.run(["mount", "-t", "tmpfs", "sandbox", LOCAL_BIN], check=True)
    (LOCAL_BIN / "psm-quiesce").symlink_to(TOOL)
    (LOCAL_BIN / "scontrol").write_text(SCONTROL)
    (LOCAL_BIN / "scontrol").chmod(0o755)
    yield
    subprocess.run(["umount", LOCAL_BIN], check=True)


def health_check(state: str, reason: str = "", name: str = "n01", status: int = 0) -> list[str]:
    """Returns what it asked of scontrol, for a node in this state."""
    (SCRATCH / "updates").write_text("")
    (SCRATCH / "record").write_text(
        f"NodeName=n01 Arch=x86_64 CoresPerSocket=1\n   State={state} ThreadsPerCore=1 Weight=1\n"
        + (f"   Reason={reason} [root@2027-01-02T14:00:00]\n" if reason else "")
        + "   Comment=State=IDLE Reason=psm-quiesce: a comment\n\n"
    )
    command = TOP / "conf/health-check"
    result = subprocess.run(command, env={"SLURMD_NODENAME": name}, timeout=PATIENCE)
    assert result.returncode == status
    return (SCRATCH / "updates").read_text().splitlines()


def test_the_health_check_drains_and_undrains_only_its_own(
    node: Node, hfi: Device, slurm: None
) -> None:
    others = [("IDLE+DRAIN", "bad DIMM"), ("DOWN*", "Not responding"), ("IDLE+DRAIN", "")]
    others += [("IDLE+DRAIN", "psm-quiesce: gave up on hfi1_0:1, which was down for 10min")]
    node.start()
    assert health_check("IDLE") == []
    hfi.down()
    assert health_check("ALLOCATED") == DRAIN
    assert health_check("IDLE+DRAIN", "psm-quiesce: an earlier cause") == DRAIN
    for state, reason in [*others, ("IDLE+DRAIN", OURS)]:
        assert health_check(state, reason) == []
    assert health_check("IDLE", name="unknown", status=1) == []

    hfi.up()
    assert health_check("IDLE+DRAIN", OURS) == UNDRAIN
    for state, reason in others:
        assert health_check(state, reason) == []
    node.ask("hold", "--maintenance", "--for", "1h")
    assert health_check("IDLE+DRAIN", OURS) == []
    assert nhc() == "", "maintenance returns no node"
    node.stop()
    assert health_check("IDLE+DRAIN", OURS) == [], "a node with no daemon stays out"


# What NHC does around a check. Like NHC's, this die evaluates the reason between single quotes.
NHC = """
die() { shift; eval "echo offline: '$*'"; exit 1; }
ONLINE_NODE='echo online'
. "$1"
eval "$2"
$ONLINE_NODE
"""


def nhc(option: str = "") -> str:
    """Returns what becomes of the node."""
    [line] = re.findall(r"^\* \|\| (.*)", (TOP / "conf/nhc.conf").read_text(), re.M)
    command = ["bash", "-c", NHC, "nhc", str(TOP / "conf/psm-quiesce.nhc"), f"{line} {option}"]
    result = subprocess.run(command, env={"PSM_QUIESCE_TOOL": str(TOOL)}, capture_output=True,
                            text=True, timeout=PATIENCE)
    assert not result.stderr
    return result.stdout.strip()


def test_the_nhc_check_keeps_our_message(node: Node, hfi: Device) -> None:
    node.configure("[ports]\nflap_limit = 1")
    node.start()
    assert nhc() == nhc("--lenient") == "online"
    hfi.down()
    assert nhc() == f"offline: {OURS}"
    outage(node, hfi)
    assert "psm-quiesce clear hfi1_0:1" in nhc()
    node.stop()
    assert "flapping" in nhc("--lenient")
    assert "only option" in nhc("--lenent")


def test_the_nhc_check_returns_no_node_that_has_no_daemon(node: Node, hfi: Device) -> None:
    assert nhc("--lenient") == ""
    node.configure(mode="it's")
    reason = nhc()
    assert reason.startswith("offline: psm-quiesce: jobs here are not protected (no daemon)")
    assert "psm-quiesce.conf:2: " in reason


def test_the_installed_texts_name_what_was_installed() -> None:
    """The build's prefix is /usr/local, and the sources are written for /usr."""
    installed = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    exists = {str(path) for file in installed.values() for path in (file, *Path(file).parents)}
    named = set()
    for source, target in installed.items():
        if "/share/" in target and "CHANGELOG" not in target:
            text = Path(source).read_text().replace("\\&", "").replace("\\-", "-")
            named |= set(re.findall(r"/usr/[a-z/]+/psm-quiesce(?:[\w/.-]*\w)?", text))
    assert "/usr/local/libexec/psm-quiesce/slurm-prolog" in named
    assert named - exists == set()


PBS = """
import sys, types
EXECJOB_BEGIN, EXECJOB_END = "begin", "end"
def event():
    return types.SimpleNamespace(type=sys.argv[1], job=types.SimpleNamespace(id="7.head"),
                                 accept=sys.exit, reject=sys.exit)
"""


def test_the_pbs_hook_rejects_a_job_only_for_prolog_fail(node: Node, hfi: Device) -> None:
    def status(event: str, hooks: Path = BIN) -> int:
        text = (TOP / "conf/pbs-hook.py").read_text()
        (SCRATCH / "hook.py").write_text(text.replace("/usr/libexec/psm-quiesce", str(hooks)))
        return subprocess.run([sys.executable, "-B", SCRATCH / "hook.py", event]).returncode

    (SCRATCH / "pbs.py").write_text(PBS)
    node.configure("[scheduler]\nprolog_fail = yes")
    node.start()
    assert status("begin") == status("end") == 0
    node.logged("Job 7.head ended")
    hfi.down()
    assert (status("begin"), status("end"), status("begin", Path("/absent"))) == (1, 0, 0)
