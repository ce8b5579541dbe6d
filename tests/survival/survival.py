"""Runs rows of the matrix, with and without the daemon, and prints a table. See tools/survival."""

import argparse
import sys
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from hfi1.trial import Fate, NotCarriedOut, Result, Trial, run
from matrix import ROWS, Row

# Each daemon takes one of the 128 fanotify groups that the kernel allows root.
TRIALS_AT_ONCE = 64
HEADING = """\
| Row | What happens | Without the daemon | With it | Stopped for |
| --- | --- | --- | --- | --- |"""

# Setting up is most of the work that a trial does.
setting_up = threading.Semaphore(3)


def run_in_turn(trial: Trial) -> Result:
    turn = [setting_up]

    def end_turn(_: object = None) -> None:
        if turn:
            turn.pop().release()

    setting_up.acquire()
    try:
        return run(trial, end_turn)
    finally:
        end_turn()


def carry_out(trial: Trial, log: Path) -> Result | None:
    log.parent.mkdir(parents=True, exist_ok=True)
    try:
        result = run_in_turn(trial)
    except (NotCarriedOut, AssertionError) as error:
        log.write_text(f"{trial}\n{error}\n")
        print(f"{log}: no result: {str(error).splitlines()[0]}", file=sys.stderr)
        return None
    log.write_text(f"{trial}\n{result.log}\n{result}\n")
    print(f"{log}: {result.fate.value} at {result.second:.0f} s", file=sys.stderr)
    return result


def cell(results: list[Result | None]) -> str:
    """As "lived, 2 of 2", or "died at 74 s, 1 of 2; hung, 1 of 2"."""
    deaths = [round(result.second) for result in results if result and result.fate is Fate.DIED]
    when = " to ".join(map(str, sorted({min(deaths), max(deaths)}))) if deaths else ""
    counts = Counter(result.fate.value if result else "no result" for result in results)
    words = {Fate.DIED.value: f"died at {when} s"}
    return "; ".join(f"{words.get(fate, fate)}, {n} of {len(results)}" for fate, n in counts.items())


def line(row: Row, alone: list[Result | None], guarded: list[Result | None]) -> str:
    stopped = max((result.seconds_stopped for result in guarded if result), default=0)
    outcome = f"**{cell(guarded)}**" if row.is_known_harm() else cell(guarded)
    return f"| `{row.name}` | {row.story} | {cell(alone)} | {outcome} | {stopped:.0f} s |"


def faults(row: Row, alone: list[Result | None], guarded: list[Result | None]) -> list[str]:
    fates_alone, fates = ({r.fate for r in results if r} for results in (alone, guarded))
    worse = Fate.LIVED in fates_alone and fates - {Fate.LIVED}
    checks = {
        "a trial gave no result": None in alone + guarded,
        "the daemon is worse than none": worse and not row.is_known_harm(),
        f"without the daemon it should have {row.alone.value}": fates_alone - {row.alone},
        f"with the daemon it should have {row.guarded.value}": fates - {row.guarded},
    }
    return [f"{row.name}: {text}" for text, failed in checks.items() if failed]


def start(rows: list[Row], repeats: int, logs: Path) -> dict[tuple[Trial, int], Future[Result | None]]:
    """Rows share a control where they can. The longest trials go first."""
    names: dict[tuple[Trial, int], str] = {}
    for row in rows:
        for n, key in enumerate(numbered(row.trials() * repeats)):
            names.setdefault(key, f"{row.name}.{n}")
        for n, key in enumerate(numbered(row.controls() * repeats)):
            names.setdefault(key, f"{row.name}.alone.{n}")
    pool = ThreadPoolExecutor(TRIALS_AT_ONCE)
    order = sorted(names, key=lambda key: -key[0].age - max(o.end for o in key[0].outages))
    return {key: pool.submit(carry_out, key[0], logs / f"{names[key]}.log") for key in order}


def numbered(trials: list[Trial]) -> list[tuple[Trial, int]]:
    """Tells apart the repeats of a trial."""
    return [(trial, trials[:n].count(trial)) for n, trial in enumerate(trials)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/survival")
    parser.add_argument("patterns", nargs="*", metavar="ROW", help="a name, or a pattern such as 'opx/*'")
    parser.add_argument("--list", action="store_true", help="name the rows, and run none")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="run each trial N times")
    parser.add_argument("--logs", type=Path, required=True, metavar="DIR", help="for each trial's log")
    options = parser.parse_args()
    patterns = options.patterns or ["*"]
    for pattern in patterns:
        if not any(fnmatch(row.name, pattern) for row in ROWS):
            parser.error(f"no row matches {pattern}; --list names them")
    if options.repeat < 1:
        parser.error("--repeat needs 1 or more")
    rows = [row for row in ROWS if any(fnmatch(row.name, pattern) for pattern in patterns)]
    if options.list:
        print("\n".join(f"{row.name:28} {row.trial.job.stack.value}: {row.story}" for row in rows))
        return 0

    futures = start(rows, options.repeat, options.logs)
    lines, problems = [HEADING], []
    for row in rows:
        alone, guarded = (
            [futures[key].result() for key in numbered(trials * options.repeat)]
            for trials in (row.controls(), row.trials())
        )
        lines.append(line(row, alone, guarded))
        problems += faults(row, alone, guarded)
    known = [f"{row.name}: worse than none, as docs/promises.md says" for row in rows if row.is_known_harm()]
    total = f"{len(rows)} rows, {len(futures)} trials, {len(problems)} faults"
    print(*lines, "", *known, *problems, total, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
