"""Times psm-quiesce report beside jq, which only parses the same records."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from node import BUILD
from year import Year, line

REPORT = [str(BUILD / "src/cli/psm-quiesce"), "report", "--json", "-"]
FULL = "--full" in sys.argv
RUNS = 3 if FULL else 1


def measure(command: list[str], blocks: Iterable[bytes]) -> tuple[float, float]:
    """Its CPU time in seconds, and its peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["/usr/bin/time", "-o", figures.name, "-f", "%U %S %M", *command]
        with subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            assert child.stdin
            child.stdin.writelines(blocks)
        assert child.returncode == 0
        user, system, kib = map(float, figures.read().split())
    return user + system, kib / 1024


def read(path: Path, years: int = 1) -> Iterator[bytes]:
    """Each further year is the same one again, with other dates and job IDs."""
    for n in range(years):
        with path.open("rb") as file:
            while block := file.read(1 << 20) + file.readline():
                block = block.replace(b'"start":"2026', b'"start":"%d' % (2026 + n))
                yield block.replace(b'"job":"', b'"job":"%d' % n)


def median(command: list[str], path: Path, years: int = 1) -> tuple[float, float]:
    return statistics.median_low(measure(command, read(path, years)) for _ in range(RUNS))


def main() -> None:
    print("\n| Records | `report` | Its peak memory | `jq empty` | Ratio | 5 x, in 100 MiB |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR", "/var/tmp")) as directory:
        gathered, bare = Path(directory, "clush"), Path(directory, "bare")
        for each in (50, 500):
            count = 0
            with gathered.open("w") as labelled, bare.open("w") as plain:
                for count, text in enumerate(map(line, Year(1, outages_each=each).records()), 1):
                    labelled.write(text)
                    plain.write(text.partition(" ")[2])
            seconds, mib = median(REPORT, gathered)
            peer = median(["jq", "empty"], bare)[0]
            verdict = "met" if peer >= 5 * seconds and mib <= 100 else "MISSED"
            print(f"| {count:,} | {seconds:.2f} s | {mib:.0f} MiB | {peer:.2f} s |"
                  f" {peer / seconds:.1f} x | {verdict if count > 500_000 else ''} |", flush=True)
        if FULL:
            seconds, mib = measure(REPORT, read(gathered, 10))
            print(f"| {10 * count:,} | {seconds:.2f} s | {mib:.0f} MiB | | | |")


if __name__ == "__main__":
    main()
