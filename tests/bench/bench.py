"""Measures the daemon beside its floor or peer, and prints Markdown tables. See tools/bench."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from node import BIN, SCRATCH, TOOL, TOP, until
from rig import Case, Rig, rig, row, span, spread, table, verdict

LIMIT = 16384


def reaction_of(case: Case) -> None:
    crowd = case.ranks * (1 + case.files // 10) + case.bystanders
    trials = 100 if crowd < 1000 else 30 if crowd < 10000 else 10
    # Long enough for the confirmations and searches that follow each event to end.
    settle_msec = 60 + crowd // 5
    with rig(case) as r:
        runs: dict[str, list[list[float]]] = {"floor": [], "daemon": []}
        for _ in range(trials):
            for who, times in runs.items():
                times.append(r.time(f"{who} {settle_msec}"))
        script = [r.time("script 100")[0] for _ in range(5 if case.ranks == 256 else 0)]

    cells: list[object] = [case, trials]
    for which, factor in enumerate((1.25, 5)):
        floor, daemon = ([times[which] for times in runs[who]] for who in runs)
        met = median(daemon) <= max(factor * median(floor), median(floor) + 50e-6)
        ratio = f"{median(daemon) / median(floor):.2f} x"
        ratio += "" if case.old_kernel else f", {verdict(met)}"  # the targets are for pidfds
        cells += [spread(floor), spread(daemon), ratio]
    gain = median(script or [0]) / median(times[0] for times in runs["daemon"])
    goal = f", {verdict(gain >= 20)}" if case.cores == "busy" else ""
    row(*cells, f"{span(median(script))}: {gain:.0f} x{goal}" if script else "")


def reaction_table(*cases: Case) -> None:
    table(
        "Event to all stopped (target 1.25 x or 50 us), and to all resumed (5 x)",
        *("Case", "Trials", "Stop: floor", "daemon", "ratio", "Resume: floor", "daemon", "ratio"),
        "Script's stop (20 x when busy)",
    )
    for case in cases:
        reaction_of(case)


def headline() -> None:
    reaction_table(Case())


def reaction() -> None:
    reaction_table(
        *(Case(ranks) for ranks in (2, 256, 2560)),
        *(Case(ranks, "idle") for ranks in (2, 256, 2560)),
        Case(cores="hogged"),
        Case(bystanders=5000),
        Case(files=1000),
        Case(old_kernel=True),
    )


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def restart_time(r: Rig) -> float:
    r.node.stop(signal.SIGKILL)
    return timed(r.start_daemon)


def discovery() -> None:
    table("Finding ranks", "Case", "Open to known (10 ms)", "Sweep (ps PID)", "Start to ready")
    for case in (
        *(Case(ranks) for ranks in (2, 256, 2560)),
        Case(cores="idle"),
        Case(bystanders=5000),
        Case(files=1000),
        Case(old_kernel=True),
        Case(old_kernel=True, bystanders=5000),
    ):
        with rig(case) as r:
            opens = []
            for _ in range(10 if case.old_kernel else 100):
                time.sleep(0.5 if case.old_kernel else 0.02)
                opens += r.time("open")
            searches = [timed(lambda: r.node.tool("ps", "1")) for _ in range(10)]
            starts = [restart_time(r) for _ in range(5)]
        target = "no target" if case.old_kernel else verdict(median(opens) <= 0.01)
        row(case, f"{spread(opens)}, {target}", spread(searches), spread(starts))


def number(path: Path, key: str) -> int:
    """The sum of the lines whose keys match."""
    return sum(map(int, re.findall(rf"^{key}:\s+(\d+)", path.read_text(), re.MULTILINE)))


def activity(pid: int) -> tuple[int, float]:
    """How often its threads have been woken, and the seconds they have run."""
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    return (
        sum(number(thread / "status", "voluntary_ctxt_switches") for thread in threads),
        sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9,
    )


def memory(pid: int) -> tuple[float, float]:
    """MiB that it has written to, and MiB of address space that count as locked."""
    status = Path(f"/proc/{pid}/status")
    return number(status, "Rss(?:Anon|Shmem)") / 1024, number(status, "VmLck") / 1024


def rest() -> None:
    table("Links up", "Case", "Wake-ups/s", "Share of a core (0.1%)", "Private (2 MiB)", "Locked (16 MiB)")
    unit = (TOP / "systemd/psm-quiesced.service.in").read_text()
    watchdog = int(re.findall(r"^WatchdogSec=(\d+)s", unit, re.MULTILINE)[0])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("/run/notify")
        env = {"NOTIFY_SOCKET": "/run/notify", "WATCHDOG_USEC": f"{watchdog}000000"}
        for case, allowed in ((Case(), 5), (Case(poll="never"), 0.1)):
            with rig(case, env) as r:
                before = activity(r.node.daemon.pid)
                time.sleep(watchdog)
                after = activity(r.node.daemon.pid)
                # With a full history, after the commands that have the longest answers.
                for _ in range(250):
                    r.time("daemon 1")
                for command in ("events", "ps", "status"):
                    r.node.tool(command, "--json")
                private, locked = memory(r.node.daemon.pid)
            wakes, share = ((b - a) / watchdog for a, b in zip(before, after))
            row(
                case,
                f"{wakes:.2f} (of {allowed}), {verdict(wakes <= allowed)}",
                f"{share:.4%}, {verdict(share <= 0.001)}",
                f"{private:.2f} MiB, {verdict(private <= 2)}",
                f"{locked:.1f} MiB, {verdict(locked <= 16)}",
            )


def run_times(command: str, runs: int, prepare: str = "true") -> list[float]:
    out = SCRATCH / "times.json"
    options = ["-N", "-w3", f"-r{runs}", "-p", prepare, "--export-json", str(out)]
    env = os.environ | {"SLURM_JOB_ID": "1"}
    subprocess.run(["hyperfine", *options, command], env=env, check=True, capture_output=True)
    return list(json.loads(out.read_text())["results"][0]["times"])


def commands_in(case: Case) -> None:
    table(f"Commands: {case}", "Command", "Time", "Empty shell script", "Ratio", "Target")
    hooks = [f"{BIN}/slurm-{name}" for name in ("prolog", "epilog")]
    hooks += [f"{BIN}/pbs-{name} 1.server" for name in ("prologue", "epilogue")]
    others = [
        *("ps", "events", "clear hfi1_0", "check", "wait-active --timeout 1s", "mode default"),
        *("reload", "job-start 1", "job-end 1", "drill hfi1_0 --for 1min", "hold --for 1min"),
        *("release", "resume-all"),
    ]
    targets = {hook: 3 for hook in hooks} | {f"{TOOL} status": 5, f"{TOOL} status --json": 5}
    prepare = {"drill": "release", "hold": "release", "release": "hold --for 1min"}
    prepare["resume-all"] = prepare["release"]

    with rig(case) as r:
        empty = SCRATCH / "empty"
        empty.write_text("#!/bin/sh\n")
        empty.chmod(0o755)
        for _ in range(250):  # a full history, and a timeline for status to show
            r.time("daemon 1")
        for command in [*targets, *(f"{TOOL} {other}" for other in others)]:
            name, target = command.removeprefix(f"{BIN}/"), targets.get(command)
            before = prepare.get(name.removeprefix("psm-quiesce ").split()[0])
            floor: list[float] = []
            times: list[float] = []
            for _ in range(4):
                floor += run_times(str(empty), 50)
                times += run_times(command, 50 if target else 5, f"{TOOL} {before}" if before else "true")
            ratio = median(times) / median(floor)
            goal = f"{target} x, {verdict(ratio <= target)}" if target else ""
            row(f"`{name}`", spread(times), spread(floor), f"{ratio:.1f} x", goal)


def commands() -> None:
    commands_in(Case())
    commands_in(Case(cores="idle"))


def scale() -> None:
    table(
        "Up to the limit, on idle cores",
        *("Ranks", "Stop: floor", "daemon", "Resume: floor", "daemon", "Sweep", "status"),
        *("Start to ready", "Private"),
    )
    for ranks in (256, 2560, LIMIT):
        with rig(Case(ranks, cores="idle")) as r:
            runs = [[r.time(f"{who} {60 + ranks // 8}") for who in ("floor", "daemon")] for _ in range(5)]
            cells = [span(median(run[who][which] for run in runs)) for which in (0, 1) for who in (0, 1)]
            for command in (("ps", "1"), ("status",)):
                cells.append(span(median(timed(lambda: r.node.tool(*command)) for _ in range(5))))
            private = memory(r.node.daemon.pid)[0]
            row(f"{ranks:,}", *cells, span(restart_time(r)), f"{private:.1f} MiB")
            if ranks == LIMIT:
                extra = r.node.rank(known=False)
                until(lambda: "limit" in r.node.daemon.output(), "the refusal")
                reason = r.node.ask("ps", str(extra.pid))["processes"][0]["reason"]
                print(f"\nOne more rank is `{reason}`, and {r.known():,} are still known.")


PARTS = {part.__name__: part for part in (reaction, discovery, rest, commands, scale, headline)}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        sys.exit(f"The parts are: {' '.join(PARTS)} routes")
    print("Times are medians, with the 99th percentile in brackets.")
    for part_name in sys.argv[1:]:
        PARTS[part_name]()
