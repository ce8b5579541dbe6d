"""The third party: it suspends ranks at random moments, and counts those that were woken."""

import os
import random
import re
import signal
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from threading import Event

from node import Process

SUSPENSION_SECONDS = 0.2

MERGED = "merged with the daemon's SIGSTOP"
CONT = "raced the daemon's SIGCONT"
CRASH = "during a crash or restart, by any race"


def look(rank: Process) -> tuple[bool, bool]:
    """Whether it is in state T, and whether SIGSTOP is pending."""
    text = Path(f"/proc/{rank.pid}/status").read_text()
    pending = int(re.findall(r"ShdPnd:\t(\w+)", text)[0], 16)
    return "State:\tT" in text, bool(pending >> (signal.SIGSTOP - 1) & 1)


class Suspender:
    def __init__(self, ranks: list[Process], era: Callable[[], int | None]) -> None:
        """era names the daemon that is running, or is None unless one is ready."""
        self.resting = deque(ranks)
        self.suspended: deque[tuple[Process, float, str, int | None]] = deque()
        self.era = era
        self.count = 0
        self.woken: Counter[str] = Counter()

    def suspend(self) -> None:
        rank, era = self.resting.popleft(), self.era()
        stopped, _ = look(rank)
        rank.kill(signal.SIGSTOP)
        # Which race it can lose is inferred from whether the daemon had it stopped just before.
        self.suspended.append((rank, time.monotonic(), CONT if stopped else MERGED, era))
        self.count += 1

    def resume(self) -> None:
        rank, _, race, era = self.suspended.popleft()
        # Twice, since the signal may be taken between the two halves of one look.
        if not any(look(rank)) and not any(look(rank)):
            self.woken[race if era is not None and era == self.era() else CRASH] += 1
        rank.kill(signal.SIGCONT)
        self.resting.append(rank)

    def run(self, done: Event) -> None:
        while not done.wait(random.expovariate(1 / 0.015)):
            if len(self.resting) > len(self.suspended):
                self.suspend()
            while self.suspended and time.monotonic() > self.suspended[0][1] + SUSPENSION_SECONDS:
                self.resume()
        while self.suspended:
            self.resume()

    def report(self, seconds: float, stops: int) -> None:
        """Suspensions fall at random, so the share that was lost gives the window of each stop."""
        print(f"  woken: {sum(self.woken.values())} of {self.count} suspensions")
        for race in (MERGED, CONT, CRASH):
            window = self.woken[race] / max(self.count, 1) * seconds / max(stops, 1)
            implied = "" if race == CRASH else f"; implies {window * 1e6:.0f} us in each stop"
            print(f"  {self.woken[race]:6} {race}{implied}")


def time_windows(rank: Process) -> None:
    """Times the system calls that bound each race, on one rank while the links are up."""
    merge, cont = [], []
    for _ in range(1000):
        start = time.perf_counter()
        rank.kill(signal.SIGSTOP)
        os.waitid(os.P_PID, rank.pid, os.WSTOPPED)
        stopped = time.perf_counter()
        fd = os.open(f"/proc/{rank.pid}/status", os.O_RDONLY)
        os.read(fd, 4096)
        os.close(fd)
        sending = time.perf_counter()
        rank.kill(signal.SIGCONT)
        cont.append(sending - stopped)
        merge.append(stopped - start)
        time.sleep(0.001)
    for name, spans in ("SIGSTOP sent to stopped", merge), ("status read to SIGCONT", cont):
        median, most = statistics.median(spans) * 1e6, max(spans) * 1e6
        print(f"{name}: median {median:.0f} us, most {most:.0f} us")
