"""Takes a real MPI job through an outage of an emulated link. See tools/demo."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hfi1.trial import Fate, Job, Outage, Progress, Result, Stack, Trial, run

JOB = Job(Stack.OPEN_MPI)
INTRODUCTION = """\
An Open MPI job on two nodes passes messages over the real libpsm2, and checks every byte.
The daemon has its default settings. The Omni-Path adapters are emulated.
The first node's link is down from 0 to {} s.
"""
WIDTH = 32
BAR = 20


class Column:
    """A trial that goes on in the background."""

    def __init__(self, title: str, trial: Trial, pool: ThreadPoolExecutor) -> None:
        self.title = title
        self.progress: Progress | None = None
        self.future = pool.submit(run, trial, self.note)

    def note(self, progress: Progress) -> None:
        self.progress = progress

    def state(self) -> str:
        if self.future.done():
            result = self.future.result()
            return "finished" if result.fate is Fate.LIVED else result.fate.name
        if not self.progress:
            return "starting"
        if self.progress.stopped:
            return "STOPPED"
        return "waiting" if self.progress.link_down else "running"

    def cell(self) -> str:
        return f"{self.state():8}  round {self.progress.rounds if self.progress else 0}".ljust(WIDTH)


def follow(columns: list[Column], outage: int) -> list[Result]:
    """Prints a line for each change. Below it, a terminal also gets a line that moves."""
    print(f"time  link    {''.join(column.title.ljust(WIDTH) for column in columns)}".rstrip())
    shown, shown_at, erase = None, 0.0, "\r\033[K" if sys.stdout.isatty() else ""
    while True:
        over = all(column.future.done() for column in columns)
        if now := columns[-1].progress:
            link = "down" if now.link_down else "Active"
            line = f"{round(now.second):3}s  {link:6}  {''.join(column.cell() for column in columns)}"
            done = round(BAR * min(max(now.second / outage, 0), 1))
            states = [link, *(column.state() for column in columns)]
            if states != shown or (not erase and now.second >= shown_at + 10):
                print(erase + line.rstrip(), flush=True)
                shown, shown_at = states, now.second
            elif erase:
                bar = f"{round(now.second):3}s  [{'#' * done:{BAR}}] of the outage"
                print(erase + bar, end="", flush=True)
        if over:
            print(erase)
            return [column.future.result() for column in columns]
        time.sleep(0.1)


def last_words(title: str, result: Result) -> None:
    lines = [line for line in result.output.splitlines() if "Network down" in line or "right data" in line]
    print(f"{title}, the job {result.fate.value}; it ended at {result.second:.0f} s, and printed:")
    print(*(f"    {line}" for line in sorted(set(lines))), sep="\n")


def main(long: bool) -> int:
    seconds = 100 if long else 8
    print(INTRODUCTION.format(seconds))
    trial = Trial(JOB, (Outage(0, seconds),), schedule=((seconds - 5, "status"),))
    trials = {"With psm-quiesce": trial}
    if long:
        trials = {"Alone": replace(trial, daemon=False)} | trials
    with ThreadPoolExecutor() as pool:
        results = follow([Column(title, each, pool) for title, each in trials.items()], seconds)

    print(f"$ psm-quiesce status    # at {seconds - 5} s\n{results[-1].answers['status']}")
    for title, result in zip(trials, results):
        last_words(title, result)
    if not long:
        print("\nAlone, PSM2 gives up 70 s into an outage. tools/demo --long shows that in two minutes.")
    expected = [Fate.DIED] * long + [Fate.LIVED]
    if [result.fate for result in results] == expected:
        return 0
    print("\nThat is not how it should have gone.", *(result.log for result in results), sep="\n\n")
    return 1


if __name__ == "__main__":
    sys.exit(main("--long" in sys.argv))
