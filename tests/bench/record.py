"""Times the commands that read a node's own record, when it is small and when it is full."""

import json
import subprocess
from functools import partial
from statistics import median

from node import SCRATCH, STATE, TOOL, Node
from rig import row, span, table, timed
from year import START, YEAR, Year, iso

DIRECTORY_BYTES = 32 * 1024 * 1024
COMMANDS = [
    "outages",
    "outages --json",
    f"outages --since {iso(START + YEAR - 86400)}",
    "outages --job 4000007",
    "report",
    f"report --topology {SCRATCH}/links",
]


def write_record(size: int) -> int:
    """Returns the number of outages."""
    year, count = Year(2), 0
    (SCRATCH / "links").write_text(year.omni_path_links())
    for name in ("outages.old", "outages"):
        (STATE / name).mkdir(parents=True, exist_ok=True)
        with (STATE / name / "all.jsonl").open("w") as file:
            while file.tell() < size:
                print(json.dumps(year.lone_outage(0), separators=(",", ":")), file=file)
                count += 1
    return count


def seconds(*command: object) -> float:
    run = partial(subprocess.run, list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return median(timed(run) for _ in range(3))


def record() -> None:
    node = Node()
    table("A node's record", "Outages", "Command", "Time", "`jq empty`", "Ratio")
    for size in (20_000, DIRECTORY_BYTES):
        count = write_record(size)
        peer = seconds("jq", "empty", *STATE.glob("*/all.jsonl"))
        for command in COMMANDS:
            ours = seconds(TOOL, *command.split())
            name = " ".join(command.split()[:2])
            row(f"{count:,}", f"`{name}`", span(ours), span(peer), f"{ours / peer:.2f} x")
    node.close()
