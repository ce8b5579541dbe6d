"""Several compute nodes for one test. Each is a Node in a sandbox of its own, inside the test's.

They share /srv, and reach each other and the test's own host, "head", over a bridge.
"""

import os
import socket
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from fabric import require_sandbox
from node import BIN, PATIENCE, TOP, Node

T = TypeVar("T")

SHARED = Path("/srv")
SUBNET = "10.77.0"


def run(*command: str | Path, check: bool = True, **more: Any) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, and keeps its output."""
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "timeout": 4 * PATIENCE, **more}
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert not check or result.returncode == 0, result
    return result


def ip(line: str) -> None:
    run("ip", *line.split())


def join(name: str) -> None:
    """What every host needs, the head included."""
    socket.sethostname(name)
    ip("link set lo up")
    # A host with these has numbers left for one RDMA node that can be opened.
    run("mknod", "-m", "666", "/dev/zero", "c", "1", "5")
    run("mknod", "-m", "666", "/dev/urandom", "c", "1", "9")
    os.environ["PATH"] = f"{BIN}:{SHARED}/bin:/usr/sbin:/usr/bin"


def make_head(names: list[str]) -> None:
    """Makes this sandbox the head of these hosts. Each host copies the head's /etc as it starts."""
    require_sandbox()
    join("head")
    run("mount", "-t", "tmpfs", "-o", "mode=1777", "shared", SHARED)
    for directory in ("bin", "log", "hosts"):
        (SHARED / directory).mkdir()
    ip("link add name bridge0 type bridge")
    ip(f"address add {SUBNET}.1/24 dev bridge0")
    ip("link set bridge0 up")
    lines = [f"{SUBNET}.{n} {name}\n" for n, name in enumerate(["head", *names], 1)]
    for file, text in {
        "hosts": "".join(["127.0.0.1 localhost\n", *lines]),
        "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    }.items():
        Path("/etc", file).unlink(missing_ok=True)
        Path("/etc", file).write_text(text)


def raise_interface(node: Node) -> None:
    ip(f"address add {socket.gethostbyname(socket.gethostname())}/24 dev eth0")
    ip("link set eth0 up")


class Host:
    def __init__(self, name: str) -> None:
        self.name = name
        self.lock = threading.Lock()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{SHARED}/hosts/{name}.sock")
            listener.listen()
            listener.settimeout(PATIENCE)
            self.sandbox = subprocess.Popen(
                [TOP / "tests/harness/sandbox", sys.executable, "-B", __file__, name],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
            peer = listener.accept()[0]
        credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid: int = struct.unpack("iII", credentials)[0]
        self.connection = Connection(peer.detach())
        ip(f"link add name to-{name} type veth peer name eth0 netns {self.pid}")
        ip(f"link set to-{name} master bridge0 up")
        self.call(raise_interface)

    def call(self, function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Runs function(node, ...) on the host: a method of Node, or a module's function."""
        with self.lock:
            self.connection.send((function, arguments, keywords))
            failure, value = self.connection.recv()
        assert not failure, f"on {self.name}: {failure}"
        result: T = value
        return result

    def entry(self) -> list[str]:
        """What goes before a command that is to run on the host."""
        return ["nsenter", "-t", str(self.pid), "-m", "-u", "-i", "-n", "-p", f"--wdns={SHARED}"]

    def run(self, *command: str | Path, **more: Any) -> subprocess.CompletedProcess[str]:
        return run(*self.entry(), *command, **more)

    def plug(self, connected: bool) -> None:
        """Off the bridge, the host's packets vanish, and it gets no error of its own."""
        ip(f"link set to-{self.name} {'master bridge0' if connected else 'nomaster'}")

    def close(self) -> None:
        try:
            self.call(Node.close)
        finally:
            self.connection.close()
            self.sandbox.wait(PATIENCE)


def serve(name: str) -> None:
    join(name)
    node = Node()
    head = socket.socket(socket.AF_UNIX)
    head.connect(f"{SHARED}/hosts/{name}.sock")
    connection = Connection(head.detach())
    while True:
        try:
            function, arguments, keywords = connection.recv()
        except EOFError:
            return
        try:
            connection.send(("", function(node, *arguments, **keywords)))
        except Exception:
            connection.send((traceback.format_exc(), None))


if __name__ == "__main__":
    serve(sys.argv[1])
