"""What every scenario needs inside the guest: commands, checks, the fabric and the product."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Only there to end a hang: under emulation on a loaded host, anything can be slow.
PATIENCE = 300.0

UNIT = "psm-quiesced.service"
DROP_IN = Path("/etc/psm-quiesce/psm-quiesce.conf.d/lab.conf")
HOOKS = Path("/usr/libexec/psm-quiesce")


def say(text: str) -> None:
    print(f"[{time.monotonic():6.1f}] {text}")


def check(holds: object, claim: str) -> None:
    if not holds:
        raise AssertionError(f"not so: {claim}")
    say(f"ok: {claim}")


def run(command: str, status: int | None = 0, limit: float = PATIENCE) -> str:
    """Returns what a shell command printed. It must end with `status`, unless that is None."""
    done = subprocess.run(["sh", "-ec", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=limit)
    if status is not None and done.returncode != status:
        raise AssertionError(f"{command}: status {done.returncode}\n{done.stdout}")
    return done.stdout.rstrip()


def show(command: str, status: int | None = 0) -> str:
    say(f"# {command}")
    output = run(command, status)
    if output:
        print(output)
    return output


def wait(probe: Callable[[], T | None], claim: str = "", limit: float = PATIENCE) -> T:
    """Returns the first true value of probe()."""
    deadline = time.monotonic() + limit
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"not so after {limit:.0f} s: {claim}")
        time.sleep(0.1)
    if claim:
        say(f"ok: {claim}")
    return value


def keeps(probe: Callable[[], object], seconds: float, claim: str) -> None:
    deadline = time.monotonic() + seconds
    while probe() and time.monotonic() < deadline:
        time.sleep(0.1)
    check(probe(), f"for {seconds:.0f} s, {claim}")


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


def proc_stat(pid: int | str) -> list[str]:
    """The fields of /proc/PID/stat from the state on, so field N of proc(5) is at N - 3."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def proc_status(pid: int, key: str) -> str:
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{key}:")[1].split()[0]


def is_stopped(pid: int) -> bool:
    return proc_stat(pid)[0] == "T"


def open_files(pid: int) -> dict[str, str]:
    files = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            files[link.name] = os.readlink(link)
        except FileNotFoundError:
            pass
    return files


# The fabric: rxe0 and rxe1, each on a veth that is cabled to a bridge.

def fabric_up() -> None:
    run("sysctl -qw" + "".join(f" net.ipv4.conf.{scope}.{setting}" for scope in ("all", "default")
                               for setting in ("accept_local=1", "rp_filter=0", "arp_ignore=1")))
    run("ip link add br0 up type bridge")
    for i in 0, 1:
        run(f"""ip link add v{i} address 02:00:00:00:00:0{i + 1} mtu 9000 type veth peer name sw{i} mtu 9000
            ip link set sw{i} master br0 up
            ip addr add 10.0.0.{i + 1}/24 dev v{i}
            ip link set v{i} up
            ip neigh add 10.0.0.{2 - i} lladdr 02:00:00:00:00:0{2 - i} dev v{i}""")
    driver_up()


def driver_up() -> None:
    run("modprobe rdma_rxe")
    for i in 0, 1:
        # This PSM3 insists on device/local_cpulist, which rxe lacks, so it is shown a copy.
        run(f"""rdma link add rxe{i} type rxe netdev v{i}
            mkdir -p /tmp/sys/rxe{i}/device
            ln -sf /sys/class/infiniband/rxe{i}/* /tmp/sys/rxe{i}/
            echo 0-1 >/tmp/sys/rxe{i}/device/local_cpulist""")
    run("udevadm settle")


def _set_cable(up: bool) -> float:
    # Not with ip(8), which takes long enough to start that it would blur the time.
    flags = Path("/sys/class/net/sw0/flags")
    value = int(flags.read_text(), 16) & ~1 | up
    say("plugging rxe0's cable in" if up else "pulling rxe0's cable")
    moment = time.monotonic()
    flags.write_text(hex(value))
    return moment


def pull_cable() -> float:
    return _set_cable(False)


def plug_cable() -> float:
    return _set_cable(True)


# The product.

def install() -> None:
    run("dpkg -i /lab/psm-quiesce.deb")


def upgrade(suffix: str) -> None:
    """To the same package, with this added to its version."""
    run(f"""rm -rf /tmp/next
        dpkg-deb -R /lab/psm-quiesce.deb /tmp/next
        sed -i 's/^Version: .*/&{suffix}/' /tmp/next/DEBIAN/control
        dpkg-deb -Znone -b /tmp/next /tmp/next.deb""")
    show("dpkg -i /tmp/next.deb")


def start(settings: str = "") -> None:
    """Installs the package and starts the unit, before any RDMA driver is loaded; then the fabric."""
    install()
    DROP_IN.write_text(settings)
    run(f"systemctl enable --now {UNIT}")
    fabric_up()
    wait_ports("rxe0", "rxe1")


def configure(settings: str) -> None:
    DROP_IN.write_text(settings)
    run("psm-quiesce reload")


def ask(command: str) -> Any:
    return json.loads(run(f"psm-quiesce {command} --json"))


def wait_ports(*devices: str) -> None:
    wait(lambda: sorted(p["device"] for p in ask("status")["ports"]) == sorted(devices),
         f"the daemon watches {' and '.join(devices) or 'no port'}")


def wait_ranks(*pids: int) -> None:
    """Asks by status, which unlike ps prompts no sweep."""
    wait(lambda: {r["pid"] for r in ask("status")["ranks"]} == set(pids),
         f"the daemon's ranks are {list(pids)}")


def unit_property(name: str) -> str:
    return run(f"systemctl show --value -p {name} {UNIT}")


def daemon_pid() -> int:
    return int(unit_property("MainPID"))


def check_priority() -> None:
    [thread] = [int(task.name) for task in Path(f"/proc/{daemon_pid()}/task").iterdir()
                if "signaller" in run(f"cat {task}/comm", status=None)]
    if "cpu" in Path("/sys/fs/cgroup/cgroup.subtree_control").read_text().split():
        check(os.sched_getscheduler(thread) == os.SCHED_FIFO, "the signaller runs SCHED_FIFO")
    else:
        check((os.sched_getscheduler(thread), os.getpriority(os.PRIO_PROCESS, thread)) == (os.SCHED_OTHER, -20),
              "with the cpu controller off, the signaller runs at nice -20")


def wait_successor(daemon: int) -> None:
    wait(lambda: daemon_pid() not in (0, daemon) and unit_property("SubState") == "running"
         and not keepers(), "systemd has started a new daemon")


def keepers() -> str:
    return run("pgrep -x psmq-keeper", status=None)


def journal(matches: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in run(f"journalctl -q -o json {matches}").splitlines()]


def wait_record(matches: str) -> dict[str, Any]:
    record = wait(lambda: journal(matches), f"the journal has {matches}")[-1]
    print(record["MESSAGE"])
    return record
