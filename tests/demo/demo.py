"""Takes real processes through a simulated outage under the shipped daemon. See tools/demo."""

import time
from contextlib import redirect_stdout

from node import CGROUPS, Node, until

INTERVAL = 2
TICK = 0.5
JOB = "system.slice/slurmstepd.scope/job_4242/step_0/user/task_0"


def main(node: Node) -> None:
    print("The daemon, the processes and the signals are real. The port is simulated.")
    print(f"The interval is {INTERVAL} s here; the default is 13 s.\n")
    device = node.fabric.add()
    node.configure(interval=f"{INTERVAL}s")
    node.start()
    cgroup = JOB if (CGROUPS / "cgroup.procs").exists() else ""
    ranks = [node.rank(cgroup=cgroup) for _ in range(3)]
    bystander = node.rank("/dev/null", known=False)
    until(device.is_open)

    def show(*command: str) -> None:
        print(f"\n$ psm-quiesce {' '.join(command)}\n{node.tool(*command).stdout}", end="")

    print("time   port    rank 0   rank 1   rank 2   bystander")
    script = {2: (device.down, "the link drops"), 12: (device.up, "the link is back")}
    port, start, stops, status = "active", time.monotonic(), 0, ""
    was_stopped = False
    for tick in range(15):
        time.sleep(max(start + tick * TICK - time.monotonic(), 0))
        remark = ""
        if tick in script:
            act, remark = script[tick]
            act()
            port = "down" if port == "active" else "active"
        time.sleep(TICK / 2)
        stopped = all(rank.stopped() for rank in ranks)
        stops += stopped and not was_stopped
        if port == "down" and not remark and stopped != was_stopped:
            remark = "stopped again" if stopped else "a run period"
        was_stopped = stopped
        states = ("STOPPED" if p.stopped() else "running" for p in (*ranks, bystander))
        print(f"{tick * TICK:4.1f}s  {port:6}  {'  '.join(states)}    {remark}".rstrip(), flush=True)
        if tick == 11:
            status = node.tool("status").stdout

    print(f"\n$ psm-quiesce status    # at 5.5 s\n{status}", end="")
    if cgroup:
        show("job-end", "4242")
    assert stops >= 2, "the ranks did not alternate"
    assert all(rank.running() for rank in ranks) and bystander.untouched()
    print("\nEvery rank is running again, and the bystander was never signalled.")


if __name__ == "__main__":
    demo_node = Node()
    try:
        main(demo_node)
    finally:
        with redirect_stdout(None):
            demo_node.close()
