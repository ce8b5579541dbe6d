"""Starts a trial's job, from the head, as an ordinary user on each host."""

import os
import shlex
from collections.abc import Sequence

from hfi1.adapter import RANK_ENVIRONMENT
from hfi1.trial import Job, Port, Stack
from hosts import SHARED, Host
from node import BIN

DIRECTORY = SHARED / "job"  # the ranks work here; see job.c
USER = 1000
SSH = SHARED / "bin/ssh"

TRANSPORTS = {
    Stack.OPEN_MPI: "psm2",
    Stack.LIBFABRIC: "ofi --mca mtl_ofi_provider_include psm2",
    Stack.OPX: "ofi --mca mtl_ofi_provider_include opx",
}


def prepare(hosts: Sequence[Host]) -> None:
    """Makes the job's directory, and a stand-in for ssh."""
    DIRECTORY.mkdir()
    os.chown(DIRECTORY, USER, USER)
    cases = "".join(f"{host.name}) enter='{' '.join(host.entry())}' ;;\n" for host in hosts)
    # The last shell stays, since nsenter would copy a stop of its own child.
    SSH.write_text(
        f'#!/bin/sh\n[ "$1" != -x ] || shift\ncase $1 in\n{cases}esac\nshift\n'
        f"exec $enter setpriv --reuid={USER} --regid={USER} --clear-groups "
        f'env -C {DIRECTORY} HOME=/dev/shm TMPDIR=/dev/shm sh -c "$*; exit"\n'
    )
    SSH.chmod(0o755)


def rank_command(job: Job, port: Port) -> list[str]:
    settings = RANK_ENVIRONMENT | {"HFI_UNIT": str(port.unit), "FI_OPX_HFI_SELECT": str(port.unit)}
    if job.stack is Stack.OPX:
        settings["LD_LIBRARY_PATH"] = os.environ["PSMQ_OPX"]
    if job.two_rails:
        settings |= {"PSM2_MULTIRAIL": "1", "PSM2_MULTIRAIL_MAP": "0:1,1:1"}
    program = BIN / ("job-psm2" if job.stack is Stack.PSM2 else "job-mpi")
    variables = [f"{name}={value}" for name, value in settings.items()]
    return ["env", *variables, *job.environment, str(program), *job.arguments.split()]


def commands(job: Job, hosts: Sequence[Host]) -> list[list[str]]:
    """The job has ended well when each of these has."""
    ranks = [(hosts[port.host].name, rank_command(job, port)) for port in job.ranks]
    if job.stack is Stack.PSM2:
        return [
            [str(SSH), host, f"JOB_RANK={rank} JOB_RANKS={len(ranks)}", shlex.join(command)]
            for rank, (host, command) in enumerate(ranks)
        ]
    mpirun = (
        "env TMPDIR=/dev/shm mpirun --allow-run-as-root --oversubscribe --bind-to none "
        "--mca plm_rsh_no_tree_spawn 1 --mca routed direct --mca btl self --mca pml cm "
        f"--mca mtl {TRANSPORTS[job.stack]}"
    ).split()
    for host, command in ranks:
        mpirun += ["-n", "1", "-H", host, "--wdir", str(DIRECTORY), *command, ":"]
    return [mpirun[:-1]]
