"""Measures the ring through 30 s and 120 s outages: no daemon, the default cycle, hold_after = 0s."""

import os
import time
from pathlib import Path

from guest import (DROP_IN, UNIT, check, plug_cable, proc_stat, pull_cable, run, say, sleep_until, start,
                   wait_ranks)
from jobs import Ring

POLICIES = {"no daemon": None, "default cycle": "",
            "hold_after = 0s": "[quiesce]\nhold_after = 0s\nrelease_after = 1h\n"}
GIVE_UP = 120


def sample(ring: Ring) -> list[float]:
    cpu = [sum(map(int, proc_stat(pid)[11:13])) / os.sysconf("SC_CLK_TCK") for pid in ring.pids]
    return cpu + [int(Path(f"/sys/class/infiniband/rxe{i}/ports/1/hw_counters/sent_pkts").read_text())
                  for i in (0, 1)]


def measure(ring: Ring, seconds: int) -> str:
    pulled = pull_cable()
    before = sample(ring)
    sleep_until(pulled + seconds)
    after, laps = sample(ring), ring.laps()
    plugged = plug_cable()
    while ring.laps() == laps and time.monotonic() < plugged + GIVE_UP:
        time.sleep(0.01)
    delay = time.monotonic() - plugged
    check(ring.laps() > laps, "the job survived")
    cpu0, cpu1, sent0, sent1 = (b - a for a, b in zip(before, after))
    return f"{cpu0:6.1f} /{cpu1:6.1f}  {sent0:5.0f} /{sent1:4.0f}  {delay:8.2f} s"


start()
rows = []
for policy, settings in POLICIES.items():
    DROP_IN.write_text(settings or "")
    run(f"systemctl {'stop' if settings is None else 'restart'} {UNIT}")
    for seconds in 30, 120:
        say(f"{policy}, {seconds} s")
        ring = Ring()
        if settings is not None:
            wait_ranks(*ring.pids)
        ring.wait_progress()
        rows.append(f"{seconds:4} s  {policy:16} {measure(ring, seconds)}")
        ring.finish()

print("Rank 0's cable is pulled. CPU and packets are for rank 0 / rank 1, during the outage.")
print("Outage  Policy              CPU seconds      Packets  To progress", *rows, sep="\n")
