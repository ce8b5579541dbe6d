"""The controller's load when every node of one large job loses its link at once.

The controller, the job's allocation and one psm-quiesce-slurm watch for each node are real. The
nodes have no slurmd, and one stand-in for their daemons tells them all of the outage. They share one
of the controller's cores, on which the controller and the timed squeue have the higher priority.
"""

import argparse
import json
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster, Job, as_user, services
from hosts import SHARED, run
from node import BIN, RUN
from observe import account, minutes

OUTAGE_SECONDS = 100
AFTERMATH_SECONDS = 30
WINDOW_SECONDS = 5
AUTOGROUP = Path("/proc/self/autogroup")
NODES_NICENESS = -10  # ahead of whatever else the machine is doing, so that they keep their pace


@dataclass
class Timings:
    """Of squeue, in milliseconds, by the second at which each began."""

    samples: list[tuple[float, float]]

    def quantile(self, share: float) -> float:
        values = sorted(value for _, value in self.samples)
        return values[int(share * (len(values) - 1))]

    def worst_window(self) -> float:
        windows: dict[int, list[float]] = {}
        for second, value in self.samples:
            windows.setdefault(int(second / WINDOW_SECONDS), []).append(value)
        return max(statistics.median(values) for values in windows.values())


def confine(pid: int) -> None:
    """The nodes share one core, so that they leave the controller a machine to run on."""
    os.sched_setaffinity(pid, [max(os.sched_getaffinity(0))])
    os.setpriority(os.PRIO_PROCESS, pid, NODES_NICENESS)


def time_squeue(seconds: float, meanwhile: Callable[[float], None] = lambda _: None) -> Timings:
    samples, start = [], time.monotonic()
    while (second := time.monotonic() - start) < seconds:
        meanwhile(second)
        before = time.perf_counter()
        subprocess.run(["squeue"], stdout=subprocess.DEVNULL, check=True)
        samples.append((second, 1000 * (time.perf_counter() - before)))
        time.sleep(0.1)
    return Timings(samples)


def requests() -> dict[str, int]:
    """By type, since the controller started, without those of the timed squeue."""
    rows = re.findall(r"REQUEST_(\w+) +\( *\d+\) count:(\d+)", run("sdiag").stdout)
    ours = ("JOB_INFO_SINGLE", "JOB_STEP_INFO", "UPDATE_JOB", "JOB_NOTIFY")
    return {name: int(dict(rows).get(name, 0)) for name in ours}


def start_services(cluster: Cluster, count: int) -> list[socket.socket]:
    """Returns each one's subscription."""
    RUN.mkdir(exist_ok=True)
    (RUN / "control.sock").unlink(missing_ok=True)
    subscriptions = []
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(RUN / "control.sock"))
        listener.listen()
        for n in range(1, count + 1):
            script = f"hostname v{n}; exec {BIN}/psm-quiesce-slurm watch"
            services.start(cluster.head, f"v{n}", "unshare", "--uts", "sh", "-c", script)
            subscriptions.append(listener.accept()[0])
            confine(services.processes[f"v{n}"].pid)
    return subscriptions


def allocate(count: int) -> Job:
    line = ["salloc", "--no-shell", "--immediate", "-plarge", f"-N{count}", "-t60"]
    granted = run(*as_user("alice"), *line).stderr
    return Job(re.findall(r"Granted job allocation (\d+)", granted)[0], SHARED / "none")


def report(name: str, usual: Timings, loaded: Timings) -> None:
    base = usual.quantile(0.5)
    print(
        f"  {name}: squeue usually {base:.1f} ms; median {loaded.quantile(0.5) / base:.2f} x, "
        f"worst {WINDOW_SECONDS} s {loaded.worst_window() / base:.2f} x; 99th percentile "
        f"{loaded.quantile(0.99):.0f} ms, usually {usual.quantile(0.99):.0f} ms"
    )


def wake_ups(cluster: Cluster, count: int) -> int:
    names = (f"v{n}" for n in range(1, count + 1))
    return sum(int(services.status(cluster.head, name, "voluntary_ctxt_switches")) for name in names)


def play_outage(cluster: Cluster, job: Job, count: int) -> None:
    subscriptions = start_services(cluster, count)
    time.sleep(8)  # a service that has just started still has a timer to come
    woken = wake_ups(cluster, count)
    usual, before, start = time_squeue(15), requests(), time.time()
    print(f"{count} services woke {wake_ups(cluster, count) - woken} times in 15 s with links up")
    stages = [(0, None), (OUTAGE_SECONDS, start + OUTAGE_SECONDS)]

    def announce(second: float) -> None:
        if stages and second >= stages[0][0]:
            interval = {"cause": "link", "port": "hfi1_0:1", "start": start, "end": stages.pop(0)[1]}
            state = {"mode": "enforce", "jobs": [{"job": job.name, "intervals": [interval]}]}
            for subscription in subscriptions:
                subscription.sendall(json.dumps(state).encode() + b"\n")

    loaded = time_squeue(OUTAGE_SECONDS + AFTERMATH_SECONDS, announce)
    made = {name: number - before[name] for name, number in requests().items()}
    record = account(job)
    assert abs(record["paused_seconds"] - OUTAGE_SECONDS) <= 1 and "nodes" not in record, record
    assert minutes(job) == 60 + record["credit_minutes"] == 63, record
    print(f"{count} nodes, down for {OUTAGE_SECONDS} s; credited {record['credit_minutes']} min")
    print(f"  {sum(made.values()) / count:.1f} requests a node: {made}")
    report("psm-quiesce-slurm", usual, loaded)
    for n, subscription in enumerate(subscriptions, 1):
        services.stop(cluster.head, f"v{n}")
        subscription.close()


def play_naive(job: Job, count: int) -> None:
    """What a hook on each node would do: ask for the time at once."""
    usual = time_squeue(10)
    gate, opener = os.pipe()
    script = f"read _; exec scontrol update JobId={job.name} TimeLimit+=2"
    hooks = [
        subprocess.Popen(["sh", "-c", script], stdin=gate, stderr=subprocess.DEVNULL)
        for _ in range(count)
    ]
    for hook in hooks:
        confine(hook.pid)
    os.close(opener)
    loaded = time_squeue(15)
    for hook in hooks:
        hook.wait()
    report(f"TimeLimit+=2 from each node, which credited {minutes(job) - 60} min", usual, loaded)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/cluster bench", description=__doc__)
    parser.add_argument("nodes", type=int, nargs="*", default=[1000])
    sizes = parser.parse_args().nodes
    nodes = f"v[1-{max(sizes)}]"
    os.setpriority(os.PRIO_PROCESS, 0, -20)
    # Where the kernel shares the cores out by session, a process's own priority is not enough.
    if AUTOGROUP.exists():
        os.setsid()
        AUTOGROUP.write_text("-20")
    jobs: list[Job] = []
    cluster = Cluster(
        # The controller believes State=IDLE until its first ping, 3 s after it starts. With no
        # timeout, it then leaves running the jobs that it has placed on these nodes.
        # One line for all: with a line each, every command would take 50 ms to read the file.
        slurm_conf=f"SlurmdTimeout=0\nPartitionName=large Nodes={nodes}\n"
        f"NodeName={nodes} NodeAddr=127.0.0.1 Port=[20001-{20000 + max(sizes)}] "
        "CPUs=16 State=IDLE\n",
        topology=f"SwitchName=large Nodes={nodes}\n",
        before_nodes=lambda: jobs.extend(map(allocate, [*sizes, max(sizes)])),
    )
    for job, count in zip(jobs, sizes):
        play_outage(cluster, job, count)
    play_naive(jobs[-1], max(sizes))


main()
