"""Simulated RDMA devices: their sysfs files, nodes and events. Works only inside tests/harness/sandbox."""

import errno
import os
import shutil
import socket
import stat
import struct
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
UVERBS = Path("/sys/class/infiniband_verbs")
EVENTS = Path("/run/standin")

# enum ibv_event_type
DEVICE_FATAL, PORT_ACTIVE, PORT_ERR, LID_CHANGE = 8, 9, 10, 11
EIO = 0xFFFFFFFF

# enum ibv_qp_type
RC, UD = 2, 4

RATE = "100 Gb/sec (4X EDR)"

STATES = {
    "down": ("1: DOWN", "2: Polling"),
    "init": ("2: INIT", "5: LinkUp"),
    "armed": ("3: ARMED", "5: LinkUp"),
    "active": ("4: ACTIVE", "5: LinkUp"),
}

# Devices that open anywhere, and that nothing else in the sandbox has open.
OPENABLE = [os.makedev(1, minor) for minor in (7, 8, 5, 9)]


def require_sandbox() -> None:
    if not Path("/run/sandbox").exists():
        raise SystemExit("This signals processes as root; run it through tests/harness/sandbox.")


def overwrite(path: Path, text: str) -> None:
    """In place and in one write, as readers keep the file open and must never see half."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    os.pwrite(fd, f"{text}\n".ljust(32, "\0").encode(), 0)
    os.close(fd)


def make_node(path: str, number: int) -> str:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    os.mknod(path, stat.S_IFCHR, number)
    os.chmod(path, 0o666)
    return path


def uevent(action: str, name: str) -> None:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15) as s:
        message = f"{action}@/{name}\0ACTION={action}\0SUBSYSTEM=infiniband\0NAME={name}\0"
        s.sendto(message.encode(), (0, 1))


class Device:
    def __init__(self, name: str, index: int, states: tuple[str, ...], driver: str) -> None:
        self.name = name
        self.uverbs = f"uverbs{index}"
        self.node = ""
        self.downed = [0] * len(states)
        # Built aside and moved into place, as the kernel shows a device whole or not at all.
        self.path = DEVICES.parent / f".{name}"
        for port, state in enumerate(states, 1):
            (self.path / f"ports/{port}/counters").mkdir(parents=True)
            self.write("lid", hex(index * 4 + port), port)
            self.write("counters/link_downed", "0", port)
            self.write("rate", RATE, port)
            self.set_guid(0xB8599F0300000000 + index * 4 + port, port)
            self.set_state(state, port)
        (self.path / "device").mkdir()
        (self.path / "device/driver").symlink_to(f"../../bus/pci/drivers/{driver}")
        DEVICES.mkdir(exist_ok=True)
        self.path = self.path.rename(DEVICES / name)
        (UVERBS / self.uverbs).mkdir(parents=True)
        (UVERBS / self.uverbs / "ibdev").write_text(f"{name}\n")
        EVENTS.mkdir(exist_ok=True)
        os.mkfifo(EVENTS / self.uverbs)

    @property
    def uverbs_node(self) -> str:
        return f"/dev/infiniband/{self.uverbs}"

    def write(self, file: str, text: str, port: int = 1) -> None:
        overwrite(self.path / f"ports/{port}/{file}", text)

    def set_state(self, state: str, port: int = 1) -> None:
        """Changes what sysfs says, with no event."""
        self.write("phys_state", STATES[state][1], port)
        self.write("state", STATES[state][0], port)

    def make_ethernet(self) -> "Device":
        for port in range(1, len(self.downed) + 1):
            (self.path / f"ports/{port}/link_layer").write_text("Ethernet\n")
        return self

    def make_virtual(self) -> "Device":
        (self.path / "device/physfn").symlink_to("../0000:3b:00.0")
        return self

    def set_guid(self, guid: int, port: int = 1) -> None:
        (self.path / f"ports/{port}/gids").mkdir(exist_ok=True)
        self.write("gids/0", f"fe80:0000:0000:0000:{guid:019_x}".replace("_", ":"), port)

    def count_down(self, port: int = 1, times: int = 1) -> None:
        self.downed[port - 1] += times
        self.write("counters/link_downed", str(self.downed[port - 1]), port)

    def send(self, *events: int, port: int = 1) -> bool:
        """Queues the events. Returns whether anyone has the device open."""
        try:
            fd = os.open(EVENTS / self.uverbs, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return False
            raise
        try:
            os.set_blocking(fd, True)
            os.write(fd, b"".join(struct.pack("II", event, port) for event in events))
        except BrokenPipeError:
            return False
        finally:
            os.close(fd)
        return True

    def is_open(self) -> bool:
        return self.send()

    def down(self, port: int = 1) -> None:
        self.set_state("down", port)
        self.count_down(port)
        self.send(PORT_ERR, port=port)

    def up(self, port: int = 1) -> None:
        self.set_state("active", port)
        self.send(PORT_ACTIVE, port=port)

    def add_queue_pair(self, thread: int, kind: int = UD, port: int = 1) -> None:
        """See tests/harness/standin/rdma-netlink.c."""
        with (EVENTS / "queue-pairs").open("a") as pairs:
            pairs.write(f"{self.name} {port} {thread} {kind}\n")

    def rename(self, name: str) -> None:
        pairs = EVENTS / "queue-pairs"
        if pairs.exists():
            pairs.write_text(pairs.read_text().replace(f"{self.name} ", f"{name} "))
        self.name = name
        self.path = self.path.rename(DEVICES / name)
        (UVERBS / self.uverbs / "ibdev").write_text(f"{name}\n")
        uevent("move", name)

    def begin_removal(self) -> None:
        """What the kernel does before it waits for the last close."""
        shutil.rmtree(UVERBS / self.uverbs)
        os.unlink(self.uverbs_node)

    def end_removal(self) -> None:
        shutil.rmtree(self.path)
        os.unlink(EVENTS / self.uverbs)
        if self.node:
            Path(self.node).unlink(missing_ok=True)
        uevent("remove", self.name)


class Fabric:
    def __init__(self) -> None:
        require_sandbox()
        self.count = 0
        self.numbers = list(OPENABLE)

    def node(self, path: str) -> str:
        """A node that can be opened. There are numbers for four."""
        return make_node(path, self.numbers.pop(0))

    def add(
        self,
        name: str = "hfi1_0",
        states: tuple[str, ...] = ("active",),
        node: str | None = "/dev/hfi1_0",
        driver: str = "hfi1",
    ) -> Device:
        """With node None, it is the uverbs node that can be opened; with "", neither."""
        device = Device(name, self.count, states, driver)
        if node is None:
            self.node(device.uverbs_node)
        else:
            make_node(device.uverbs_node, os.makedev(231, 192 + self.count))
        if node:
            device.node = self.node(node)
        self.count += 1
        return device

    def clear(self) -> None:
        for directory in (DEVICES, UVERBS, EVENTS, Path("/dev/infiniband")):
            shutil.rmtree(directory, ignore_errors=True)
        for pattern in ("hfi1*", "ipath*"):
            for node in Path("/dev").glob(pattern):
                node.unlink()
