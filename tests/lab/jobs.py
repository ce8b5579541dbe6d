"""The workloads. They run as an ordinary user, since root's processes in a service are exempt."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from guest import check, run, wait

USER = 1000

OFI = {"OMPI_MCA_pml": "cm", "OMPI_MCA_mtl": "ofi", "OMPI_MCA_btl": "self", "OMPI_MCA_osc": "pt2pt",
       "FI_PROVIDER_PATH": "/lab/psm3", "PSM3_HAL": "verbs", "PSM3_SYSFS_PATH": "/tmp/sys/rxe0",
       # This PSM3 takes its Q_Key from the job's random key, and half of all Q_Keys are root's alone.
       "FI_PSM3_UUID": "01010101-0101-0101-0101-010101010101"}


def provider(name: str) -> dict[str, str]:
    return OFI | {"FI_PROVIDER": name.replace(";", ","), "OMPI_MCA_mtl_ofi_provider_include": name}


# Without "shm", or two ranks on one host would never touch the link.
PSM3 = provider("psm3") | {"PSM3_DEVICES": "self,nic"}
MPIRUN = "mpirun --oversubscribe --bind-to none -n 2"


def spawn(command: str, env: dict[str, str] | None = None,
          output: Path = Path("/dev/null")) -> "subprocess.Popen[bytes]":
    with output.open("a") as file:
        return subprocess.Popen(["sh", "-c", f"exec {command}"], user=USER, group=USER, cwd="/tmp",
                                env=os.environ | {"HOME": "/home/user"} | (env or {}),
                                stdin=subprocess.DEVNULL, stdout=file, stderr=file,
                                start_new_session=True)


class Job:
    """A command with a directory of its own, which it calls DIR."""

    def __init__(self, command: str, env: dict[str, str]):
        self.dir = Path(tempfile.mkdtemp())
        (self.dir / "output").touch()
        for path in self.dir, self.dir / "output":
            os.chown(path, USER, USER)
        self.launcher = spawn(command.replace(" DIR", f" {self.dir}"), env, self.dir / "output")

    def output(self) -> str:
        return (self.dir / "output").read_text()

    def check_running(self) -> bool:
        if self.launcher.poll() is not None:
            raise AssertionError(f"the job ended with {self.launcher.returncode}:\n{self.output()}")
        return True

    def wait_end(self) -> None:
        wait(lambda: self.launcher.poll() is not None)


class Ring(Job):
    """Two ranks of ring.c, by default over PSM3 with rank N on rxeN. Returns once it is lapping."""

    def __init__(self, launcher: str = f"{MPIRUN} /lab/psm3-rank", env: dict[str, str] = PSM3):
        super().__init__(f"{launcher} /lab/ring DIR", env)
        wait(lambda: self.laps() and self.number("pid.1"), "the ring is lapping")
        self.pids = [self.number(f"pid.{rank}") for rank in (0, 1)]

    def number(self, name: str) -> int:
        path = self.dir / name
        return int(path.read_text() or 0) if path.exists() else 0

    def laps(self) -> int:
        self.check_running()
        return self.number("laps")

    def wait_progress(self) -> None:
        before = self.laps()
        wait(lambda: self.laps() > before + 2, "the ring makes progress")

    def finish(self) -> None:
        (self.dir / "finish").touch()
        self.wait_end()
        result = re.search(r"\d+ laps, 0 wrong words", self.output())
        check(result and self.launcher.returncode == 0,
              f"the job ends with right answers: {result[0] if result else self.output()}")


def hfi1_standin() -> None:
    """Dresses rxe0 up as Omni-Path, with real events, well enough that libpsm2 starts."""
    run("modprobe -a cuse hfi1; rdma dev set rxe0 name hfi1_0")
    subprocess.Popen(["/lab/cuse-node"])
    wait(Path("/dev/hfi1_0").exists)
    run("""udevadm settle
        chmod 666 /dev/hfi1_0
        echo 0x1 >/tmp/lid
        mount --bind /tmp/lid /sys/class/infiniband/hfi1_0/ports/1/lid""")
