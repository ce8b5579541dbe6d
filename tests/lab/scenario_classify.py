"""Real MPI, libfabric, verbs and libpsm2 processes are told apart, and only PSM ranks stop."""

import re
import subprocess
import time
from pathlib import Path

import witness
from guest import (ask, check, daemon_pid, is_stopped, plug_cable, pull_cable, run, say, show,
                   start, wait, wait_ports, wait_ranks)
from jobs import MPIRUN, Job, Ring, hfi1_standin, provider, spawn


def maps(pid: int) -> str:
    return Path(f"/proc/{pid}/maps").read_text()


def has_pair(pid: int, kind: str) -> bool:
    return any(f"type {kind} " in line and f"pid {pid} " in line
               for line in run("rdma res show qp").splitlines())


def judge(pids: list[int], library: str | None = None, reason: str | None = None) -> None:
    """With neither a library nor a reason, they must not be listed. Then tries a real link drop."""
    wait_ranks(*(pids if library else []))
    show("psm-quiesce ps")
    listed = {p["pid"]: p for p in ask("ps")["processes"]}
    if library or reason:
        check(all((listed[pid]["library"], listed[pid]["reason"]) == (library, reason) for pid in pids),
              f"ps says {library or reason}")
    else:
        check(not listed.keys() & pids, "ps does not list them")
    on_first = {pid for pid in pids
                if library and {"rxe0:1", "hfi1_0:1"} & set(listed[pid]["ports"])}
    assert bool(on_first) == bool(library), "no rank uses the port that is about to drop"

    witness.begin()
    pull_cable()
    wait(lambda: "down" in run("psm-quiesce status --brief") and all(map(is_stopped, on_first)))
    time.sleep(1)
    plug_cable()
    wait(lambda: "down" not in run("psm-quiesce status --brief") and not any(map(is_stopped, pids)))
    check({s.target for s in witness.signals() if s.sender == daemon} == on_first,
          f"on a link drop the daemon signals {sorted(on_first) or 'nobody'}")


NOT_PSM3 = "not PSM: it uses the device through another library"
start("[ports]\nflap_limit = 100\n")
daemon = daemon_pid()

say("PSM3, default devices")
ring = Ring(env=provider("psm3"))
check("psm3_shm." in maps(ring.pids[0]), "it maps psm3_shm")
judge(ring.pids, library="PSM3")
ring.finish()

say("PSM3 without shm")
ring = Ring()
check("psm3_shm." not in maps(ring.pids[0]), "it maps no psm3_shm")
judge(ring.pids, library="PSM3")
ring.finish()

say("libfabric verbs;ofi_rxm")
ring = Ring(MPIRUN, provider("verbs;ofi_rxm") | {"FI_UNIVERSE_SIZE": "4", "FI_VERBS_IFACE": "v0"})
check("libpsm3-fi" in maps(ring.pids[0]) and has_pair(ring.pids[0], "RC"),
      "it maps PSM3, and has an RC queue pair")
judge(ring.pids, reason=NOT_PSM3)
ring.finish()

say("libfabric verbs;ofi_rxd")
rxd = Job(f"{MPIRUN} /lab/first-message DIR", provider("verbs;ofi_rxd") | {"FI_VERBS_DEVICE_NAME": "rxe0"})
wait(lambda: rxd.check_running() and rxd.output().count("is ready") == 2)
pids = [int(pid) for pid in re.findall(r"as PID (\d+)", rxd.output())]
check("libpsm3-fi" in maps(pids[0]) and has_pair(pids[0], "UD"), "it maps PSM3, and has a UD queue pair")
judge(pids, reason=NOT_PSM3)
rxd.launcher.terminate()
rxd.wait_end()

say("libfabric tcp;ofi_rxm")
ring = Ring(MPIRUN, provider("tcp;ofi_rxm") | {"FI_TCP_IFACE": "lo"})
check("libpsm3-fi" in maps(ring.pids[0]), "it maps PSM3")
judge(ring.pids, reason=NOT_PSM3)
ring.finish()

say("ob1 with btl tcp")
ring = Ring(f"{MPIRUN} --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo --mca osc pt2pt", {})
judge(ring.pids)
ring.finish()

for kind in "RC", "UD":
    command = f"ibv_{kind.lower()}_pingpong -g 1 -n 1000000000 -e"
    say(command)
    server = spawn(f"{command} -d rxe1")
    wait(lambda: run("ss -Hltn sport 18515"))
    client = spawn(f"{command} -d rxe0 localhost")
    wait(lambda: has_pair(server.pid, kind) and has_pair(client.pid, kind), f"each has its {kind} queue pair")
    judge([server.pid, client.pid], reason=NOT_PSM3)
    for process in server, client:
        process.kill()
        process.wait()

hfi1_standin()
wait_ports("hfi1_0", "rxe1")

say("libpsm2 with self,shm, which never opens the node")
ring = Ring(f"{MPIRUN} --mca pml cm --mca mtl psm2 --mca btl self --mca osc pt2pt",
            {"PSM2_DEVICES": "self,shm"})
check("psm2_shm." in maps(ring.pids[0]), "it maps psm2_shm")
judge(ring.pids)
ring.finish()

say("a process that holds the stand-in /dev/hfi1_0")
holder = spawn("sleep infinity 3<>/dev/hfi1_0")
judge([holder.pid], library="PSM2")
holder.kill()

say("the same as root: in a scope, and in a service")
as_root = ["sh", "-c", "exec sleep infinity 3<>/dev/hfi1_0"]
in_scope = subprocess.Popen(["systemd-run", "-q", "--scope", *as_root])
in_service = subprocess.Popen(as_root)
judge([in_scope.pid], library="PSM2")
check(ask(f"ps {in_service.pid}")["processes"][0]["reason"] == "exempt: it is a system service",
      "the one in a service is exempt")
