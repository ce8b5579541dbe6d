"""A node set up for one measurement, and how figures are printed."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from statistics import median
from typing import Literal

from node import BIN, BUILD, Node, until


@dataclass(frozen=True)
class Case:
    ranks: int = 256
    # busy: a spinning rank on each core, as in a job. hogged: the ranks sleep, and have to win the
    # cores from spinning processes that are not ranks.
    cores: Literal["busy", "idle", "hogged"] = "busy"
    bystanders: int = 0
    files: int = 0
    adapters: int = 1  # the ranks use the first
    old_kernel: bool = False
    real_time: bool = True
    poll: str = "250ms"

    def __str__(self) -> str:
        parts = [f"{self.ranks:,} ranks", self.cores]
        parts += [f"{self.bystanders:,} bystanders"] * bool(self.bystanders)
        parts += [f"{self.files:,} files each"] * bool(self.files)
        parts += [f"{self.adapters} adapters"] * (self.adapters > 1)
        parts += ["old kernel"] * self.old_kernel
        parts += ["no real-time priority"] * (not self.real_time)
        parts += [f"poll {self.poll}"] * (self.poll != "250ms")
        return ", ".join(parts)


class Rig:
    def __init__(self, node: Node, case: Case, env: dict[str, str]) -> None:
        self.node, self.case, self.env = node, case, env
        self.device = node.fabric.add()
        for unit in range(1, case.adapters):
            node.fabric.add(f"hfi1_{unit}", node=f"/dev/hfi1_{unit}")
        # With a long interval, the many short outages never add up to a run period.
        node.configure(f"[ports]\npoll_interval = {case.poll}", interval="1h")
        for _ in range(case.bystanders):
            os.posix_spawn("/bin/sleep", ["sleep", "infinity"], os.environ)
        node.show_cpu_controller(enabled=case.real_time)
        self.start_daemon()
        cores = os.sched_getaffinity(0)
        spinners = len(cores) if case.cores == "busy" else 0
        self.stopwatch = subprocess.Popen(
            [BUILD / "tests/bench/stopwatch", str(case.ranks), str(case.files), str(spinners)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        until(lambda: self.known() == case.ranks, "the ranks", 300)
        until(self.device.is_open)
        for core in cores if case.cores == "hogged" else ():
            node.spawn("taskset", "-c", str(core), "sh", "-c", "while :; do :; done")
        time.sleep(2.5)  # until the daemon has stopped rechecking the openers

    def start_daemon(self) -> None:
        self.node.start(under=[BIN / "old-kernel"] * self.case.old_kernel, env=self.env)
        policy = os.sched_getscheduler(self.node.daemon.thread("signaller").pid)
        assert (policy == os.SCHED_FIFO) == self.case.real_time

    def known(self) -> int:
        time.sleep(0.05)
        return int(self.node.ask("status")["ranks_known"])

    def time(self, request: str) -> list[float]:
        """Asks the stopwatch, and returns seconds."""
        assert self.stopwatch.stdin and self.stopwatch.stdout
        print(request, file=self.stopwatch.stdin, flush=True)
        return [int(usec) / 1e6 for usec in self.stopwatch.stdout.readline().split()]


@contextmanager
def rig(case: Case, env: dict[str, str] | None = None) -> Iterator[Rig]:
    node = Node()
    try:
        yield Rig(node, case, env or {})
    finally:
        with redirect_stdout(sys.stderr if sys.exc_info()[0] else None):
            node.close()


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def span(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} us"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def spread(samples: Sequence[float]) -> str:
    """The median, and in brackets the 99th percentile."""
    return f"{span(median(samples))} ({span(sorted(samples)[math.ceil(0.99 * len(samples)) - 1])})"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *headings: str) -> None:
    print(f"\n### {title}\n")
    row(*headings)
    row(*["---"] * len(headings))
