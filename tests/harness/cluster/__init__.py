"""A real Slurm: a controller on the test's own host, and nodes with the shipped programs.

The nodes' cgroups are of version 1, as Slurm's plugin for version 2 refuses a hybrid machine.
A sandbox has room for one cluster.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from cluster import services
from hosts import SHARED, Host, make_head, run
from node import BIN, FREEZER, PATIENCE, Node

T = TypeVar("T")

USERS = {"alice": 5001, "bob": 5002}

SLURM_CONF = f"""\
ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/var/lib/slurmctld
SlurmdSpoolDir=/var/lib/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2,bf_interval=2
ProctrackType=proctrack/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
TopologyPlugin=topology/tree
MpiDefault=none
MailProg=/usr/bin/true
KillWait=10
Prolog={BIN}/slurm-prolog
Epilog={BIN}/slurm-epilog
NodeName=n[1-3] CPUs=16
PartitionName=main Nodes=n[1-3] Default=YES
"""

TOPOLOGY = """\
SwitchName=leaf1 Nodes=n[1-2]
SwitchName=leaf2 Nodes=n3
SwitchName=spine Switches=leaf[1-2]
"""

ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=head
AccountingStoreFlags=job_comment
"""

SLURMDBD_CONF = """\
DbdHost=head
SlurmUser=root
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


def poll(condition: Callable[[], T], what: str, seconds: float = 2 * PATIENCE) -> T:
    """As node.until(), but at a pace that suits conditions that run a command."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.5)
    return value


def as_user(name: str) -> list[str]:
    """What goes before a command that is to run as this user."""
    return ["setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"]


def write_settings(files: dict[str, str]) -> None:
    for directory in ("/etc/slurm", "/etc/munge"):
        run("rm", "-rf", directory)
        Path(directory).mkdir()
    for name, text in files.items():
        Path("/etc", name).write_text(text)
        Path("/etc", name).chmod(0o600 if name.endswith(("key", "dbd.conf")) else 0o644)
    with open("/etc/passwd", "a") as passwd, open("/etc/group", "a") as group:
        for name, number in USERS.items():
            print(f"{name}:x:{number}:{number}::{SHARED}:/bin/bash", file=passwd)
            print(f"{name}:x:{number}:", file=group)


class Job:
    """A job, or one task or component of it, by the name that squeue gives it."""

    def __init__(self, name: str, output: Path) -> None:
        self.name = name
        self.file = output

    def field(self, name: str) -> str:
        """One of squeue's --Format fields."""
        line = ["squeue", "-h", "-t", "all", "-j", self.name, "-O", f"JobArrayID:0\1,{name}:0\2"]
        rows = (row.partition("\1") for row in run(*line).stdout.split("\2\n"))
        return next((value for job, _, value in rows if job == self.name), "")

    def output(self) -> str:
        return self.file.read_text(errors="replace") if self.file.exists() else ""

    def await_ranks(self, count: int) -> "Job":
        poll(lambda: self.output().count("ready\n") >= count, f"the ranks of job {self.name}")
        return self

    def await_end(self, seconds: float = 4 * PATIENCE) -> str:
        """Returns the state in which it ended."""
        unfinished = ("", "PENDING", "RUNNING", "COMPLETING")
        poll(lambda: self.field("State") not in unfinished, f"job {self.name} to end", seconds)
        return self.field("State")


class Cluster:
    def __init__(
        self,
        settings: str = "",
        slurm_conf: str = "",
        topology: str = "",
        accounting: bool = False,
        adapter: Callable[[Node], None] = services.add_adapter,
        before_nodes: Callable[[], object] = lambda: None,
    ) -> None:
        """settings is the text of psm-quiesce.conf. The other texts add to Slurm's files."""
        assert FREEZER.exists(), "this machine has no cgroup v1 freezer mounted"
        names = ["n1", "n2", "n3"]
        self.head = Node()
        make_head(names)
        os.chdir(SHARED)
        os.environ["TMPDIR"] = "/dev/shm"
        write_settings(
            {
                "munge/munge.key": os.urandom(64).hex(),
                "slurm/slurm.conf": SLURM_CONF + ACCOUNTING * accounting + slurm_conf,
                "slurm/topology.conf": TOPOLOGY + topology,
                "slurm/cgroup.conf": f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={FREEZER.parent}\n",
                "slurm/slurmdbd.conf": SLURMDBD_CONF,
            }
        )
        self.head.configure(settings)
        services.start_munge(self.head)
        if accounting:
            services.start_database(self.head)
            poll(lambda: run("sacctmgr", "list", "cluster", check=False).returncode == 0, "slurmdbd")
        self.start_controller()
        before_nodes()

        self.nodes = self.n1, self.n2, self.n3 = [Host(name) for name in names]
        for host in self.nodes:
            host.call(adapter)
            host.call(Node.configure, settings)
            host.call(Node.start)
            host.call(services.start_munge)
            host.call(services.start, "slurmd", "slurmd", "-D")
        idle = ["sinfo", "-h", "-r", "-p", "main", "-t", "idle", "-o", "%N"]
        poll(lambda: run(*idle).stdout == "n[1-3]\n", "the nodes to register")

    def start_controller(self) -> None:
        services.start(self.head, "slurmctld", "slurmctld", "-D")

        def answers() -> bool:
            assert not services.processes["slurmctld"].ended(), self.log("slurmctld")
            return " UP" in run("scontrol", "ping", check=False).stdout

        poll(answers, "the controller")

    def watch(self) -> None:
        """Starts psm-quiesce-slurm watch on every node."""
        for host in self.nodes:
            host.call(services.start_watch)

    def link(self, up: bool, *hosts: Host) -> None:
        for host in hosts:
            host.call(services.set_link, up)

    def submit(self, script: str, *options: str, user: str = "alice", **more: Any) -> Job:
        line = [*as_user(user), "sbatch", "--parsable", *options, "--wrap", script]
        name = run(*line, **more).stdout.strip()
        return Job(name, SHARED / f"slurm-{name}.out")

    def log(self, name: str, host: str = "head") -> str:
        return services.log(name, host).read_text(errors="replace")

    def close(self) -> None:
        """Prints the logs, and fails if a daemon crashed or a sanitizer spoke."""
        for file in [*sorted(services.LOGS.iterdir()), *sorted(SHARED.glob("slurm-*.out"))]:
            if not file.name.startswith(("munged", "mariadbd")):
                print(f"--- {file.name}\n{file.read_text(errors='replace')[-5000:]}")
        for host in self.nodes:
            host.close()
        self.head.close()
