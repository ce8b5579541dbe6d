"""The examples in conf/: the HealthCheckProgram, the NHC line and the alert rules."""

import fnmatch
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from console import outage, promtool, says
from fabric import Device
from node import PATIENCE, SCRATCH, TOOL, TOP, Node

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
    node.stop()
    assert health_check("IDLE+DRAIN", OURS) == [], "only the daemon knows of flapping"


def test_the_nhc_line_picks_out_each_cause(node: Node, hfi: Device) -> None:
    def first_match(status: int) -> str:
        text = says(node, "check", status=status)
        return next((p for p in patterns if fnmatch.fnmatchcase(text, p)), "")

    [line] = re.findall(r"^[^#].*", (TOP / "conf/nhc.conf").read_text(), re.M)
    assert re.fullmatch(r"\* \|\| check_cmd_output -t \d+( -m '.+')+ \S+/psm-quiesce check", line)
    patterns: list[str] = re.findall(r"-m '!([^']+)'", line)
    node.configure("[ports]\nflap_limit = 1")
    node.start()
    assert first_match(0) == ""
    outage(node, hfi)
    assert first_match(1) == "*flapping*"
    for state, pattern in ("init", "*subnet manager*"), ("down", "*cable*"):
        hfi.set_state(state)
        assert first_match(1) == pattern


def test_the_alert_rules() -> None:
    promtool("check", "rules", TOP / "conf/alerts.yml")
    promtool("test", "rules", Path(__file__).with_name("alerts-test.yml"))
