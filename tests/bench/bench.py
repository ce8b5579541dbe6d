"""Measures the daemon beside its floor or peer, and prints Markdown tables. See tools/bench."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from node import BIN, SCRATCH, TOOL, TOP, until
from record import record
from rig import Case, Rig, rig, row, span, spread, table, timed, verdict

LIMIT = 16384
FULL = "--full" in sys.argv


def cases(*with_target: Case, more: Sequence[Case] = ()) -> list[Case]:
    """Each of the first on both kernels."""
    both = [replace(case, old_kernel=old) for case in with_target for old in (False, True)]
    return both + list(more if FULL else ())


def ratio(ours: Sequence[float], floor: Sequence[float], met: bool) -> str:
    return f"{median(ours) / median(floor):.2f} x, {verdict(met)}"


def gain(ours: Sequence[float], peer: Sequence[float], target: int | None) -> str:
    factor = median(peer) / median(ours)
    return f"{factor:.0f} x" + (f" (of {target}), {verdict(factor >= target)}" if target else "")


def reaction_of(case: Case) -> None:
    crowd = case.ranks * (1 + case.files // 100) + case.bystanders
    trials = (15 if crowd < 1000 else 5) * (6 if FULL else 1)
    # Long enough for the confirmations and searches that follow each event to end.
    settle_msec = 60 + crowd // 6
    with rig(case) as r:
        runs: dict[str, list[list[float]]] = {"floor": [], "daemon": []}
        for _ in range(trials):
            for who, times in runs.items():
                times.append(r.time(f"{who} {settle_msec}"))
        script = [r.time("script 100")[0] for _ in range(5 if case.ranks == 256 else 0)]

    (floor_stop, floor_resume), (stop, resume) = (list(zip(*times)) for times in runs.values())
    stop_met = median(stop) <= max(1.25 * median(floor_stop), median(floor_stop) + 50e-6)
    resume_met = median(resume) <= 2 * median(floor_resume)
    target = 20 if case.cores == "busy" else None
    row(
        *(case, trials, spread(floor_stop), spread(stop), ratio(stop, floor_stop, stop_met)),
        *(spread(floor_resume), spread(resume), ratio(resume, floor_resume, resume_met)),
        f"{span(median(script))}: {gain(stop, script, target)}" if script else "",
    )


def reaction() -> None:
    table(
        "Event to all stopped (target 1.25 x the floor, or within 50 us), and to all resumed (2 x)",
        *("Case", "Trials", "Stop: floor", "daemon", "ratio", "Resume: floor", "daemon", "ratio"),
        "`fuser -k`",
    )
    sizes = (2, 256, 2560)
    more = [Case(ranks, "idle") for ranks in sizes]
    more += [Case(cores="hogged"), Case(bystanders=5000), Case(files=1000)]
    more += [Case(real_time=False)]
    for case in cases(*map(Case, sizes), more=more) + [Case(real_time=False, old_kernel=True)]:
        reaction_of(case)


def restart_time(r: Rig) -> float:
    r.node.stop(signal.SIGKILL)
    return timed(r.start_daemon)


def fuser_times(r: Rig) -> list[float]:
    command = ["fuser", "-s", r.device.node]
    return [timed(lambda: subprocess.run(command, check=True)) for _ in range(5 if FULL else 1)]


def opens_in(case: Case) -> None:
    with rig(case) as r:
        fuser = fuser_times(r)
        # An MPI rank opens the device some time after it began, and is not the newest process.
        for opener, younger in ("the newest process", 0), ("an older one", 100):
            opens = []
            for _ in range(7 if case.old_kernel and not FULL else 31):
                time.sleep(0.5 if case.old_kernel else 0.02)
                opens += r.time(f"open {younger}")
            if case.old_kernel and case.bystanders:
                result = gain(opens, fuser, 10)
            else:
                result = f"{gain(opens, fuser, None)}; 10 ms {verdict(median(opens) <= 0.01)}"
            row(case, opener, spread(opens), span(median(fuser)), result)


def searches_in(case: Case, restless: bool = False) -> None:
    """With restless, every rank has run since the last search, as the ranks of a real job have."""
    with rig(case) as r:
        fuser = fuser_times(r)
        searches = []
        for _ in range(7):
            if restless:
                r.time("floor 1")
            searches.append(timed(lambda: r.node.tool("ps", "1")))
        starts = [restart_time(r) for _ in range(5 if FULL else 1)]
    result = gain(searches, fuser, 20 if case.files else None)
    name = f"{case}, all have just run" if restless else case
    row(name, spread(searches), span(median(fuser)), result, spread(starts))


def discovery() -> None:
    table("Device opened to rank known", "Case", "Opener", "Time", "`fuser`", "Faster")
    more = [Case(2560), Case(cores="idle"), Case(bystanders=5000)]
    for case in *cases(Case(), more=more), Case(bystanders=5000, old_kernel=True):
        opens_in(case)
    table("A search of /proc", "Case", "`ps PID`", "`fuser`", "Faster", "Start to ready")
    more = [Case(), Case(2560), Case(bystanders=5000)]
    for case in cases(Case(files=1000), more=more):
        searches_in(case, restless=True)
    searches_in(Case(files=1000, adapters=2), restless=True)
    if FULL:
        searches_in(Case(files=1000, adapters=2))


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
    """MiB that it has written to, and MiB of address space that count as locked. RssShmem would add
    the program's code to the ledger, as the sandbox runs it from tmpfs."""
    status, maps = Path(f"/proc/{pid}/status"), Path(f"/proc/{pid}/smaps").read_text()
    ledger = int(re.findall(r"/ledger\n.*?^Rss:\s+(\d+)", maps, re.MULTILINE | re.DOTALL)[0])
    return (number(status, "RssAnon") + ledger) / 1024, number(status, "VmLck") / 1024


def rest() -> None:
    table("Links up", "Case", "Wake-ups/s (5)", "Share of a core (0.1%)", "Private (2 MiB)", "Locked (16 MiB)")
    unit = (TOP / "systemd/psm-quiesced.service.in").read_text()
    watchdog = int(re.findall(r"^WatchdogSec=(\d+)s", unit, re.MULTILINE)[0])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("/run/notify")
        env = {"NOTIFY_SOCKET": "/run/notify", "WATCHDOG_USEC": f"{watchdog}000000"}
        for case in cases(Case(), more=[Case(poll="never")]):
            with rig(case, env) as r:
                if case.old_kernel:
                    time.sleep(22)  # for the last glance that follows an open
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
                f"{wakes:.2f}, {verdict(wakes <= 5)}",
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
        *("ps", "clear hfi1_0", "check", "wait-active --timeout 1s", "mode default"),
        *("reload", "job-start 1", "job-end 1", "drill hfi1_0 --for 1min", "hold --for 1min"),
        *("release", "release --all", "resume-all", "resume-all --every-rank", "check --strict"),
        "job 1",
    ]
    targets = {hook: 3 for hook in hooks} | {
        f"{TOOL} {command}{form}": 5 for command in ("status", "events") for form in ("", " --json")
    }
    prepare = {"drill": "release", "hold": "release", "release": "hold --for 1min"}
    prepare["resume-all"] = prepare["release"]

    with rig(case) as r:
        empty = SCRATCH / "empty"
        empty.write_text("#!/bin/sh\n")
        empty.chmod(0o755)
        for _ in range(250):  # a full history, and a timeline for status to show
            r.time("daemon 1")
        for command in [*targets, *(f"{TOOL} {other}" for other in others if FULL)]:
            name, target = command.removeprefix(f"{BIN}/"), targets.get(command)
            before = prepare.get(name.removeprefix("psm-quiesce ").split()[0])
            floor: list[float] = []
            times: list[float] = []
            for _ in range(4):
                floor += run_times(str(empty), 20)
                times += run_times(command, 20 if target else 5, f"{TOOL} {before}" if before else "true")
            factor = median(times) / median(floor)
            goal = f"{target} x, {verdict(factor <= target)}" if target else ""
            row(f"`{name}`", spread(times), spread(floor), f"{factor:.1f} x", goal)


def commands() -> None:
    # On busy cores the empty script mostly waits for a time slice, which flatters the ratios.
    for case in *cases(Case()), Case(cores="idle"):
        commands_in(case)


def scale() -> None:
    table(
        "Up to the limit, on idle cores",
        *("Ranks", "Stop: floor", "daemon", "Resume: floor", "daemon", "Search", "status"),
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


PARTS = {part.__name__: part for part in (reaction, discovery, rest, commands, record, scale)}

if __name__ == "__main__":
    if sys.argv[1] not in PARTS:
        sys.exit(f"The daemon's parts are: {' '.join(PARTS)}")
    PARTS[sys.argv[1]]()
