"""A made-up year of a fleet's outages, as clush would print their records, and its cabling.

The bad cables differ from the others only in how often they drop.
"""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

START = datetime(2026, 1, 1, tzinfo=timezone.utc).timestamp()
YEAR = 365 * 86400
PER_SWITCH = 32
RATE = "100 Gb/sec (4X EDR)"


def iso(seconds: float) -> str:
    text = datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


def name(node: int) -> str:
    return f"n{node:04}"


def guid(node: int) -> str:
    return f"0x{0x0011750101000000 + node:016x}"


def switch(node: int) -> str:
    return f"leaf{node // PER_SWITCH:02}"


def job(identity: str | None, seconds: float, **more: Any) -> dict[str, Any]:
    """A job that was stopped for the whole outage, and survived."""
    return {
        "job": identity, "uid": 2000, "library": "PSM2", "ranks": 64, "nodes": 1,
        "seconds_before": 0.0, "seconds_affected": seconds, "seconds_stopped": seconds,
        "seconds_observed": 0.0, "outcome": "survived",
    } | more


def outage(node: int, start: float, seconds: float, *jobs: Any, **more: Any) -> dict[str, Any]:
    """start is counted from the beginning of the year."""
    return {
        "format": 1, "node": name(node), "port": "hfi1_0:1", "guid": guid(node),
        "start": iso(START + start), "seconds": seconds, "cause": "link", "mode": "enforce",
        "end": "over", "planned": False, "rate_before": RATE, "rate_after": RATE, "jobs": jobs,
    } | more


def line(record: dict[str, Any]) -> str:
    return f"{record['node']}: {json.dumps(record, separators=(',', ':'))}\n"


@dataclass
class Year:
    """The site observes, and its PSM2 jobs exit when an outage passes 70 s."""

    seed: int
    nodes: int = 2000
    outages_each: float = 2
    jobs: set[str] = field(default_factory=set)
    exited: set[str] = field(default_factory=set)
    coverable: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.random = random.Random(self.seed)
        self.bad_cables = self.random.sample(range(self.nodes), 3)
        leaves = self.random.sample(range(self.nodes // PER_SWITCH), 2)
        self.failures = {leaf: self.random.uniform(0, YEAR) for leaf in leaves}

    def new_job(self, seconds: float, nodes: int) -> dict[str, Any]:
        identity = str(4_000_000 + len(self.jobs))
        library = self.random.choice(["PSM2", "PSM2", "PSM2", "PSM3"])
        exits = library == "PSM2" and seconds > 70
        self.jobs.add(identity)
        if exits:
            self.exited.add(identity)
        if exits and seconds <= 900:
            self.coverable.add(identity)
        affected = 70.2 if exits else seconds
        return job(
            identity, affected, library=library, nodes=nodes, seconds_stopped=0.0,
            seconds_before=round(self.random.uniform(0, 12 * 3600), 3),
            seconds_observed=round(affected * 0.6, 3), outcome="exited" if exits else "survived",
        )

    def lone_outage(self, node: int) -> dict[str, Any]:
        seconds = round(self.random.lognormvariate(3, 1.5), 3)
        count = self.random.choice([0, 1, 1, 1, 2])
        jobs = [self.new_job(seconds, self.random.choice([1, 2, 4, 8, 16])) for _ in range(count)]
        return outage(node, self.random.uniform(0, YEAR), seconds, *jobs, mode="observe")

    def records(self) -> Iterator[dict[str, Any]]:
        spanning: dict[str, Any] = {}
        for node in range(self.nodes):
            count = round(self.random.uniform(0, 2 * self.outages_each))
            count += self.random.randrange(100, 200) if node in self.bad_cables else 0
            records = [self.lone_outage(node) for _ in range(count)]
            if node // PER_SWITCH in self.failures:
                if node % 8 == 0:
                    spanning = self.new_job(200, 8)
                start = self.failures[node // PER_SWITCH] + self.random.uniform(0, 3)
                records.append(outage(node, start, 200.0, spanning, mode="observe"))
            yield from sorted(records, key=lambda record: str(record["start"]))

    def omni_path_links(self) -> str:
        """As opaextractsellinks prints them."""
        return "".join(
            f"{guid(node)};1;FI;{name(node)} hfi1_0;"
            f"0x{0x0011750102000000 + node // PER_SWITCH:016x};{node % PER_SWITCH + 1};SW;"
            f"{switch(node)}\n"
            for node in range(self.nodes)
        )
