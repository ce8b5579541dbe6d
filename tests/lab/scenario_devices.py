"""A device is renamed mid-job, and deleted and its driver unloaded, with and without ranks."""

import subprocess
from pathlib import Path

from guest import (UNIT, PATIENCE, ask, check, daemon_pid, driver_up, is_stopped, open_files, plug_cable,
                   pull_cable, run, say, show, start, wait, wait_ports, wait_ranks)
from jobs import Ring, hfi1_standin, spawn


def held_devices() -> int:
    return sum("uverbs" in target for target in open_files(daemon).values())


def unload() -> None:
    show("rmmod rdma_rxe")
    check(not Path("/sys/module/rdma_rxe").exists(), "the driver is gone")
    wait_ports()


def reload_driver() -> None:
    driver_up()
    wait_ports("rxe0", "rxe1")


# With no poll, each stop shows that the daemon is getting the device's events.
start("[quiesce]\ninterval = 1h\n[ports]\npoll_interval = never\nflap_limit = 100\n")
daemon = daemon_pid()

say("no ranks")
check(held_devices() == 0, "the daemon holds no device open")
show("rdma link del rxe0; rdma link del rxe1")
unload()
reload_driver()

say("a rename mid-job, and another mid-outage")
ring = Ring()
rank = ring.pids[0]
wait_ranks(*ring.pids)
wait(lambda: held_devices() == 2, "the daemon holds both devices")
show("rdma dev set rxe0 name first")
wait_ports("first", "rxe1")
wait_ranks(*ring.pids)
pull_cable()
wait(lambda: is_stopped(rank), "the rank stops")
show("rdma dev set first name rxe0")
wait_ports("rxe0", "rxe1")
show("psm-quiesce status")
check(is_stopped(rank) and not is_stopped(ring.pids[1]), "it is still stopped, and its peer is not")
plug_cable()
wait(lambda: not is_stopped(rank), "it resumes")
ring.wait_progress()
check([p["outages"] for p in ask("status")["ports"] if p["device"] == "rxe0"] == [1],
      "the outage is counted once, under the new name")

say("deleting the device of a stopped rank")
pull_cable()
wait(lambda: is_stopped(rank), "the rank stops")
deletion = subprocess.Popen(["rdma", "link", "del", "rxe0"])
wait(lambda: not is_stopped(rank), "the rank is resumed when its device goes")
wait(lambda: held_devices() <= 1, "the daemon closes that device")
check(deletion.poll() is None, "the deletion waits for the job, as it would with no daemon")
ring.launcher.terminate()
ring.wait_end()
check(deletion.wait(PATIENCE) == 0, "and finishes once the job has ended")
wait(lambda: held_devices() == 0, "the daemon holds no device open")
show("rdma link del rxe1")
unload()
plug_cable()
reload_driver()

say("deleting a device that only the daemon holds, for a rank that lives on")
hfi1_standin()
wait_ports("hfi1_0", "rxe1")
holder = spawn("sleep infinity 3<>/dev/hfi1_0")
wait_ranks(holder.pid)
wait(lambda: held_devices() == 1, "the daemon holds the device")
pull_cable()
wait(lambda: is_stopped(holder.pid), "the rank stops")
show("umount /sys/class/infiniband/hfi1_0/ports/1/lid; rdma link del hfi1_0; rdma link del rxe1")
unload()
wait(lambda: not is_stopped(holder.pid), "the rank runs")
check(daemon_pid() == daemon, "one daemon lived through it all")
show(f"journalctl -o cat -u {UNIT}")
