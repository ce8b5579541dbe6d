"""Times the commands that read a node's own record, when it is small and when it is full."""

import json
import subprocess
import time
from statistics import median

from node import SCRATCH, STATE, TOOL, Node
from rig import row, span, table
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
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return median(times)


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
