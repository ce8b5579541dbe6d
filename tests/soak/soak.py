"""Flaps a link under one long-lived daemon, and then under daemons that are killed at random.

A stranded rank looks like someone else's and so stays stopped. Ranks are therefore audited now and
then, and always before they are replaced.
"""

import argparse
import os
import random
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from node import BIN, PATIENCE, RUN, Node, Process, until
from suspender import Suspender, look, time_windows

MEMORY_MARGIN_KB = 256


def soon(condition: Callable[[], bool], what: str) -> None:
    """As until(), but quick enough for a flap."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.0005)


class Soak:
    def __init__(self, node: Node, count: int) -> None:
        self.node = node
        self.hfi = node.fabric.add()
        node.configure(interval="20ms", wake_grace="20ms")
        node.start()
        self.witness = self.spawn()
        self.suspendable = [self.spawn() for _ in range(count // 4)]
        self.passing = [self.spawn() for _ in range(count - count // 4 - 1)]
        self.bystanders = [self.spawn("/dev/null") for _ in range(16)]
        self.ready: Process | None = None
        self.flaps = self.kills = self.replaced = self.reused = 0

    def spawn(self, path: str = "/dev/hfi1_0") -> Process:
        # A group that is orphaned with a member stopped gets SIGHUP and SIGCONT from the kernel.
        return self.node.spawn(BIN / "rank", path, start_new_session=True)

    def end(self, process: Process) -> None:
        process.kill()
        self.node.wait(process)
        assert process.log
        process.log.unlink()

    def era(self) -> int | None:
        return self.kills if self.ready else None

    def replace_rank(self) -> None:
        """A bystander is given the PID of the rank that has left."""
        rank = self.passing.pop(random.randrange(len(self.passing)))
        soon(rank.running, f"PID {rank.pid}, which is stranded")
        self.end(rank)
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(rank.pid - 1))
        self.bystanders.append(self.spawn("/dev/null"))
        self.reused += self.bystanders[-1].pid == rank.pid
        self.passing.append(self.spawn())
        self.replaced += 1
        self.audit_bystander(self.bystanders[0])
        self.end(self.bystanders.pop(0))

    def audit_bystander(self, bystander: Process) -> None:
        state, output = bystander.state(), bystander.output()
        untouched = state in ("R", "S", "D") and "CONT" not in output
        assert untouched, f"bystander {bystander.pid} was signalled: {state=}, {output=}"

    def audit(self, ranks: list[Process]) -> None:
        for rank in ranks:
            soon(rank.running, f"PID {rank.pid}, which is stranded")
        for bystander in self.bystanders:
            self.audit_bystander(bystander)

    def flap(self) -> None:
        self.hfi.down()
        soon(self.witness.stopped, "a stop")
        time.sleep(random.uniform(0, 0.06 if random.random() < 0.05 else 0.002))
        self.hfi.up()
        soon(self.witness.running, "the witness, which is stranded")
        self.flaps += 1
        if self.flaps % 5 == 0:
            self.replace_rank()
        if self.flaps % 250 == 0:
            self.audit(self.passing)

    def kill_daemons(self, count: int, done: Event) -> None:
        while self.kills < count and not done.is_set():
            # Some die while they take over the ledger.
            deadline = time.monotonic() + random.uniform(0, random.choice([0.02, 0.15, 0.3]))
            while (left := deadline - time.monotonic()) > 0:
                time.sleep(min(left, 0.01))
                if self.ready is not self.node.daemon and "Ready" in self.node.daemon.output():
                    self.ready = self.node.daemon
            old = self.node.daemon
            self.ready = None
            assert self.node.stop(signal.SIGKILL) == -signal.SIGKILL, old.output()
            self.kills += 1
            if random.random() < 0.25:
                self.node.tool("resume-all")
            self.node.start(ready=False)
            assert old.log
            old.log.write_text("")

    def describe(self) -> None:
        daemon, witness = self.node.daemon, self.witness
        lines = daemon.output().splitlines()
        print(*[line for line in lines if f" {witness.pid}," in line][-10:], sep="\n")
        print(*lines[-30:], self.node.tool("status", "--json").stdout, sep="\n")
        print(f"After {self.flaps} flaps the daemon is in state '{daemon.state()}'")
        print(f"The witness, PID {witness.pid}, is in state '{witness.state()}': {look(witness)}")

    def run(self, title: str, flaps: int, kills: int) -> None:
        """Flaps and kills until these totals are reached."""
        start, stops = time.monotonic(), self.witness.output().count("CONT")
        suspender, done = Suspender(self.suspendable, self.era), Event()
        self.ready = self.node.daemon
        with ThreadPoolExecutor() as pool:
            killing = pool.submit(self.kill_daemons, kills, done)
            suspending = pool.submit(suspender.run, done)
            try:
                while self.flaps < flaps or not killing.done():
                    self.flap()
            except AssertionError:
                self.describe()
                raise
            finally:
                done.set()
                killing.result()
                suspending.result()
        seconds = time.monotonic() - start
        stops = self.witness.output().count("CONT") - stops
        print(f"{title}: now {self.flaps} flaps and {self.kills} kills; took {seconds:.0f} s")
        suspender.report(seconds, stops)

    def measure(self) -> tuple[int, int]:
        """Audits everyone, and returns the daemon's private memory in kB and its descriptors."""
        ranks = [self.witness, *self.suspendable, *self.passing]
        self.audit(ranks)
        until(lambda: self.node.tool("status").returncode == 0, "the daemon")
        until(lambda: set(self.node.ranks()) == {rank.pid for rank in ranks}, "the ranks")
        time.sleep(1.5)
        proc = Path(f"/proc/{self.node.daemon.pid}")
        memory = int((proc / "status").read_text().partition("RssAnon:")[2].split()[0])
        descriptors = len(os.listdir(proc / "fd"))
        for _ in range(10):  # a sweep or a client may have some open just now
            time.sleep(0.05)
            descriptors = min(descriptors, len(os.listdir(proc / "fd")))
        files = sum(file.stat().st_size for file in RUN.iterdir()) // 1024
        print(f"  {memory} kB private, {descriptors} descriptors, {files} kB in {RUN}", flush=True)
        return memory, descriptors


def assert_flat(before: tuple[int, int], after: tuple[int, int]) -> None:
    assert after[0] <= before[0] + MEMORY_MARGIN_KB, "memory has grown"
    assert after[1] <= before[1], "descriptors have leaked"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/soak")
    parser.add_argument("--flaps", type=int, default=10000)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--ranks", type=int, default=256)
    args = parser.parse_args()

    soak = Soak(Node(), args.ranks)
    soak.measure()
    time_windows(soak.suspendable[0])
    soak.run("One daemon, until its history is full", args.flaps // 5, 0)
    warm = soak.measure()
    soak.run("The same daemon", args.flaps * 7 // 10, 0)
    aged = soak.measure()
    soak.run("Daemons killed at random", args.flaps, args.kills)
    last = soak.measure()
    assert_flat(warm, aged)
    assert_flat(warm, last)
    assert soak.node.stop() == 0
    print(f"{soak.replaced} ranks came and went, and bystanders took {soak.reused} of their PIDs")
    print("No rank was stranded, and no bystander was signalled")


if __name__ == "__main__":
    main()
