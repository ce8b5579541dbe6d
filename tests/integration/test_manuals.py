"""--help, --version, the man pages and the completion agree with each other and the programs."""

import json
import re
import subprocess
from collections.abc import Iterator
from typing import Any

import pytest

from console import SLUID, account, in_cgroup, job_rank, outage, says
from fabric import Device
from node import BIN, BUILD, TOOL, TOP, Node

PROGRAMS = {
    "psm-quiesce": "psm-quiesce.8",
    "psm-quiesced": "psm-quiesced.8",
    "psm-quiesce-slurm": "psm-quiesce-slurm.8",
    "psm-quiesce-routes": "psm-quiesce-routes.1",
    "slurm-prolog": "",
    "slurm-epilog": "",
    "pbs-prologue": "",
    "pbs-epilogue": "",
}

COMPLETE = r"""
. /usr/share/bash-completion/bash_completion
. "$1"
COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=("${@:3}") COMP_CWORD=$(($# - 3))
_psm_quiesce
printf '%s\n' "${COMPREPLY[@]}"
"""


def output(*command: Any) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def manual(page: str) -> str:
    return (TOP / f"man/{page}.scd").read_text()


def section(page: str, name: str) -> str:
    return manual(page).split(f"\n# {name}\n")[1].split("\n# ")[0]


def options(text: str) -> set[str]:
    return set(re.findall(r"--[a-z][a-z0-9-]+", text))


def complete(line: str) -> set[str]:
    """What Tab offers at the end of the line, which bash splits at = and : too."""
    words = re.findall(r"[:=]|[^ :=]+|(?<= )$", f"{TOOL} {line}")
    script = TOP / "conf/psm-quiesce.bash"
    text = output("bash", "-c", COMPLETE, "-", script, f"{TOOL} {line}", *words)
    return set(text.splitlines()) - {""}


@pytest.mark.parametrize(("name", "page"), PROGRAMS.items())
def test_help_and_version(node: Node, name: str, page: str) -> None:
    program = BUILD / "src/routes" / name if name.endswith("routes") else BIN / name
    version = json.loads((BUILD / "meson-info/intro-projectinfo.json").read_text())["version"]
    assert output(program, "--version") == f"{name} {version}\n"
    text = output(program, "--help")
    assert text.lower().startswith(f"usage: {name}")
    if not page:
        assert f"*{name}*" in section("psm-quiesce.8", "HOOKS")
    elif name != "psm-quiesce":
        assert options(text) - {"--help"} == options(section(page, "OPTIONS")) - {"--help"}


def test_each_command_is_the_same_in_help_manual_and_completion(node: Node) -> None:
    listed = re.findall(r"^  (\S+)", says(node, "--help"), re.M)
    headings = re.findall(r"^\*.*", section("psm-quiesce.8", "COMMANDS"), re.M)
    assert len(listed) == len(headings) and complete("") == set(listed)
    for command, heading in zip(listed, headings):
        text = says(node, command, "--help")
        assert text.startswith(f"Usage: psm-quiesce {re.sub('[*_]', '', heading)} [--json]\n")
        assert complete(f"{command} -") == options(text) | {"--help"}
    assert complete("-") == options(section("psm-quiesce.8", "OPTIONS"))
    assert says(node, "help", "hold") == says(node, "hold", "-h")


def test_completion_of_values(node: Node) -> None:
    node.fabric.add(states=("active", "down"))
    node.start()
    job_rank(node, "42")
    in_cgroup(node, "torque/$(false);")
    assert complete("mode ") == {"enforce", "observe", "default"}
    assert complete("--json re") == {"release", "reload", "report", "resume-all"}
    assert complete("drill --for 1s ") == {"hfi1_0:1", "hfi1_0:2"}
    assert complete("clear hfi1_0:") == {"1", "2"}
    assert complete("clear hfi1_0:1 ") == complete("hold --for ") == set()
    assert complete("hold --job ") == {"42", r"\$\(false\)\;"}
    assert complete("hold --job=4") == complete("job-end 4") == {"42"}


def members(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from members(item)


def test_the_manuals_name_every_json_member_and_event(node: Node, hfi: Device) -> None:
    node.start()
    job_rank(node, "42")
    outage(node, hfi)
    lines = (
        f"job-start 42 --sluid {SLUID},drill hfi1_0 --for 1h,hold --for 1h,status,ps,release,"
        "check,clear hfi1_0,mode observe,hold --for 1h,reload,resume-all"
    )
    replies = [json.loads(node.tool(*line.split(), "--json").stdout) for line in lines.split(",")]
    replies += [account(node, "42"), node.events()]
    node.stop()
    replies += [node.ask("resume-all")]

    journal = section("psm-quiesced.8", "JOURNAL")
    text = section("psm-quiesce.8", "JSON") + journal.lower()
    assert {name for name in members(replies) if f"_{name}_" not in text} == set()
    events = re.findall(r'\] = \{ "([a-z-]+)"', (TOP / "src/records/events.c").read_text())
    assert events and {name for name in events if f"*{name}*" not in journal} == set()


def test_the_unit_scores_3_5_or_less() -> None:
    unit = BUILD / "psm-quiesced.service"
    text = output("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.findall(r"exposure level for \S+ ([\d.]+)", text)[0]) <= 3.5
