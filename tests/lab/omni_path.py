"""The real libpsm2 in the guest, on the emulated adapter. The daemon sees rxe0, with real events."""

import subprocess
import time
from pathlib import Path

from guest import plug_cable, pull_cable, wait
from hfi1.adapter import RANK_ENVIRONMENT, WIRE, furnish_sysfs
from jobs import MPIRUN, Ring, hfi1_standin

SYSFS = Path("/tmp/sys/hfi1_0")
LID = 1


def step(name: str) -> None:
    (WIRE / "steps").write_text(f"{LID} {name}\n")


def adapter_up() -> None:
    hfi1_standin()
    (SYSFS / "ports/1").mkdir(parents=True)
    furnish_sysfs(SYSFS, LID)
    for name in "lid", "state", "phys_state":
        (SYSFS / "ports/1" / name).symlink_to(f"/sys/class/infiniband/hfi1_0/ports/1/{name}")
    WIRE.mkdir()
    subprocess.Popen(["/lab/hfi1-wire", WIRE])
    wait((WIRE / "steps").exists)
    step("active")


def psm2_ring() -> Ring:
    settings = RANK_ENVIRONMENT | {"LD_PRELOAD": "/lab/libhfi1-standin.so", "HFI_SYSFS_PATH": str(SYSFS),
                                   "PSM2_DEVICES": "self,shm,hfi"}
    return Ring(f"{MPIRUN} --mca pml cm --mca mtl psm2 --mca btl self --mca osc pt2pt env "
                + " ".join(f"{name}={value}" for name, value in settings.items()), {})


def link_down() -> float:
    """The library sees the loss first, so its 70 s start now."""
    for name in "cut", "down", "freeze":
        step(name)
    time.sleep(1)
    return pull_cable() - 1


def link_up() -> None:
    step("active")
    plug_cable()
