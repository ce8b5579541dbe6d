"""What runs on one host of the cluster. Each function takes that host's Node."""

import signal
import socket
from pathlib import Path

from fabric import Device
from hosts import SHARED, run
from node import BIN, Node, Process, until

LOGS = SHARED / "log"

# As the unit runs it.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", "--no-new-privs"]

processes: dict[str, Process] = {}
devices: list[Device] = []


def log(name: str, host: str) -> Path:
    return LOGS / f"{name}-{host}"


def start(node: Node, name: str, *command: str | Path, cgroup: str = "") -> None:
    with log(name, socket.gethostname()).open("ab") as out:
        processes[name] = node.spawn(*command, cgroup=cgroup, stdout=out, stderr=out)


def send(node: Node, name: str, number: int) -> None:
    processes[name].kill(number)


def stop(node: Node, name: str, number: int = signal.SIGTERM) -> int:
    send(node, name, number)
    return node.wait(processes.pop(name))


def status(node: Node, name: str, key: str) -> str:
    return processes[name].status(key)


def start_munge(node: Node) -> None:
    Path("/run/munge").mkdir()
    start(node, "munged", "munged", "--foreground", "--force", "--seed-file=/run/munge/seed")
    until(Path("/run/munge/munge.socket.2").exists, "munged")


def start_database(node: Node) -> None:
    options = ["--no-defaults", "--user=root", "--datadir=/run/db", "--innodb-log-file-size=8M"]
    run("mariadb-install-db", *options, "--skip-test-db")
    options += ["--socket=/run/db/socket", "--bind-address=127.0.0.1", "--skip-grant-tables"]
    start(node, "mariadbd", "mariadbd", *options, "--innodb-use-native-aio=0")
    until(Path("/run/db/socket").exists, "the database")
    start(node, "slurmdbd", "slurmdbd", "-D")


def start_watch(node: Node) -> None:
    start(node, "watch", *UNPRIVILEGED, BIN / "psm-quiesce-slurm", "watch")


def add_adapter(node: Node) -> None:
    devices.append(node.fabric.add())


def set_link(node: Node, up: bool) -> None:
    if up:
        devices[0].up()
    else:
        devices[0].down()
