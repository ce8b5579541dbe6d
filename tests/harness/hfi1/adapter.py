"""Emulated hfi1 adapters for the hosts of hosts.py. One wire serves them all."""

import contextlib
import os
import subprocess
from collections.abc import Callable
from pathlib import Path

from fabric import PORT_ERR, Fabric
from hosts import SHARED
from node import BIN, Node, install, until

WIRE = SHARED / "wire"
CONTEXTS = 8  # see adapter.h

# With this, PSM2 and OPX use the emulated adapters, and Open MPI naps while it waits.
RANK_ENVIRONMENT = {
    "LD_PRELOAD": str(BIN / "libhfi1-standin.so"),
    "HFI1_WIRE": str(WIRE),
    "PSM2_SDMA": "0",
    "PSM2_TID": "0",
    "FI_OPX_SDMA_DISABLE": "1",
    "FI_OPX_TID_DISABLE": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def hurry(pid: int) -> None:
    """Puts a process, but not its children, ahead of the machine's other work, where that is allowed."""
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(pid, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))


def start_wire() -> subprocess.Popen[bytes]:
    """On the head, before any adapter is added."""
    install()
    WIRE.mkdir()
    wire = subprocess.Popen([BIN / "hfi1-wire", WIRE])
    hurry(wire.pid)
    until((WIRE / "steps").exists, "the wire to start")
    return wire


def furnish_sysfs(device: Path, lid: int) -> None:
    """What the libraries read, besides the port's LID and states."""
    port: dict[str, object] = {
        "gids/0": f"fe80:0000:0000:0000:0011:7501:0100:{lid:04x}",
        "lid_mask_count": 0,
        "rate": "100 Gb/sec (4X EDR)",
        **{f"pkeys/{i}": 0 if i else "0x8001" for i in range(16)},
        **{f"vl2mtu/{i}": 8192 for i in range(16)},
        **{f"{table}/{i}": 0 for table in ("sl2sc", "sc2vl") for i in range(32)},
    }
    files = {f"ports/1/{name}": value for name, value in port.items()}
    files |= {"nctxts": CONTEXTS, "nfreectxts": CONTEXTS, "device/numa_node": 0}
    for name, value in files.items():
        (device / name).parent.mkdir(exist_ok=True)
        (device / name).write_text(f"{value}\n")


class Adapter:
    """/dev/hfi1_UNIT on this host, Active at first. LIDs are from 1 to 7, and differ across hosts.

    An outage is cut(), show_down(), tell_libraries() and freeze(), and then train(), arm() and up().
    """

    def __init__(self, fabric: Fabric, lid: int, unit: int) -> None:
        self.lid = lid
        self.device = fabric.add(f"hfi1_{unit}", node=f"/dev/hfi1_{unit}")
        self.device.write("lid", hex(lid))
        furnish_sysfs(self.device.path, lid)
        self.step("active")

    def step(self, name: str) -> None:
        """See obey() in wire.c."""
        (WIRE / "steps").write_text(f"{self.lid} {name}\n")

    def cut(self) -> None:
        """Packets stop."""
        self.step("cut")

    def show_down(self) -> None:
        """sysfs, which the daemon reads, says Down."""
        self.device.set_state("down")
        self.device.count_down()

    def tell_libraries(self) -> None:
        """The status page, which the libraries read, loses its link bits."""
        self.step("down")

    def freeze(self) -> None:
        """Each context is dead until its process resets it, and the verbs event is sent."""
        self.step("freeze")
        self.device.send(PORT_ERR)

    def down(self) -> None:
        """The whole loss at once."""
        self.cut()
        self.show_down()
        self.tell_libraries()
        self.freeze()

    def train(self) -> None:
        self.device.set_state("init")

    def arm(self) -> None:
        self.step("armed")
        self.device.set_state("armed")

    def up(self) -> None:
        self.step("active")
        self.device.up()


adapters: list[Adapter] = []  # this host's, by unit


def add_adapter(node: Node, lid: int) -> None:
    """For Host.call(): gives the host its next adapter, of two at most."""
    adapters.append(Adapter(node.fabric, lid, len(adapters)))


def drive(_: Node, step: Callable[[Adapter], None], unit: int = 0) -> None:
    """For Host.call(), as in host.call(drive, Adapter.down)."""
    step(adapters[unit])
