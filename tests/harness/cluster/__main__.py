"""Runs a command, or a shell, as root on the head of a cluster that ends when it does."""

import argparse
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path

from cluster import USERS, Cluster, as_user, services
from hosts import SHARED

GREETING = """\
The nodes are n1 and n2 on the switch leaf1, and n3 on leaf2. All share /srv; logs are in /srv/log.
  on NODE COMMAND...      run it as root on that node
  by alice|bob COMMAND... run it as that user
  fabric NODE down|up     drop or restore the link of hfi1_0:1
  network NODE down|up    cut or restore the node's path to the controller
  worker SECONDS          a rank with that much work: by alice sbatch -N3 --wrap 'srun worker 60'
Unlike a real rank, a worker never aborts on a dead link. If clush is installed, it reaches the nodes.
"""
ORDERS = SHARED / "hosts/orders"


def write_commands(cluster: Cluster) -> None:
    def order(name: str) -> str:
        nodes = "|".join(host.name for host in cluster.nodes)
        return (
            f'[[ $* =~ ^({nodes})\\ (down|up)$ ]] ||\n'
            f'{{ echo "usage: {name} {nodes} down|up" >&2; exit 2; }}\n'
            f'echo {name} "$@" >{ORDERS}'
        )

    def choice(prefixes: dict[str, list[str]]) -> str:
        cases = (f'{k}) exec {shlex.join(v)} "${{@:2}}" ;;\n' for k, v in prefixes.items())
        return f'case $1 in\n{"".join(cases)}*) echo "$1: unknown" >&2; exit 2 ;;\nesac'

    for name, text in {
        "on": choice({host.name: host.entry() for host in cluster.nodes}),
        "by": choice({user: as_user(user) for user in USERS}),
        "fabric": order("fabric"),
        "network": order("network"),
        "on-as-ssh": 'exec on "${@: -2:1}" bash -c "${@: -1}"',
    }.items():
        (SHARED / "bin" / name).write_text(f"#!/bin/bash\n{text}\n")
        (SHARED / "bin" / name).chmod(0o755)


def configure_clush(cluster: Cluster) -> None:
    """So that the manual's recipes run as they are written."""
    settings = Path("/etc/clustershell")
    if settings.exists():
        nodes = ",".join(host.name for host in cluster.nodes)
        (settings / "clush.conf").write_text(f"[Main]\nssh_path = {SHARED}/bin/on-as-ssh\n")
        (settings / "groups.conf").write_text(
            f"[Main]\ndefault = all\n[all]\nmap = echo {nodes}\nall = echo {nodes}\n"
        )


def obey(cluster: Cluster) -> None:
    hosts = {host.name: host for host in cluster.nodes}
    for line in open(os.open(ORDERS, os.O_RDWR)):
        match line.split():
            case ["fabric", name, "up" | "down" as state] if name in hosts:
                cluster.link(state == "up", hosts[name])
            case ["network", name, "up" | "down" as state] if name in hosts:
                hosts[name].plug(state == "up")
            case _:
                print(f"not understood: {line}", end="", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/cluster shell",
        description=__doc__,
        epilog=GREETING,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--settings", default="", help="the text of psm-quiesce.conf")
    parser.add_argument("--slurm-conf", default="", help="more lines for slurm.conf")
    parser.add_argument("--accounting", action="store_true", help="add slurmdbd, for sacct")
    parser.add_argument("--watch", action="store_true", help="run psm-quiesce-slurm watch")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what to run; by default, bash")
    options = parser.parse_args()

    cluster = Cluster(options.settings, options.slurm_conf, accounting=options.accounting)
    for host in cluster.nodes:
        daemon = host.call(getattr, "daemon")
        services.log("psm-quiesced", host.name).symlink_to(f"/proc/{host.pid}/root{daemon.log}")
    if options.watch:
        cluster.watch()
    write_commands(cluster)
    configure_clush(cluster)
    os.mkfifo(ORDERS)
    threading.Thread(target=obey, args=[cluster], daemon=True).start()
    if not options.command:
        print(GREETING)
    return subprocess.call(options.command or ["bash", "--norc"])


sys.exit(main())
