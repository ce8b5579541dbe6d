"""exempt_users while the user database is away."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

from fabric import Device
from node import Node, await_resume, await_stop, stays

PASSWD, NSSWITCH = Path("/etc/passwd"), Path("/etc/nsswitch.conf")
USERS = "root:x:0:0::/:/bin/sh\nstorage:x:1500:1500::/:/bin/sh\n"


def replace(path: Path, text: str) -> None:
    path.unlink()
    path.write_text(text)


@pytest.fixture(autouse=True)
def database(node: Node) -> Iterator[None]:
    saved = {path: path.read_text() for path in (PASSWD, NSSWITCH)}
    replace(PASSWD, USERS)
    replace(NSSWITCH, "passwd: files\n")
    node.configure("[processes]\nexempt_users = storage", interval="1h")
    yield
    for path, text in saved.items():
        replace(path, text)


def break_database() -> None:
    """Opening a socket fails with ENXIO, which is an error and not an unknown user."""
    PASSWD.unlink()
    with socket.socket(socket.AF_UNIX) as away:
        away.bind(str(PASSWD))


def test_a_reload_keeps_the_exemption(node: Node, hfi: Device) -> None:
    node.start()
    exempt, rank = node.rank(user=1500, known=False), node.rank()
    break_database()
    node.ask("reload")
    node.logged("the UID that it had before stays exempt")
    node.settle()
    hfi.down()
    await_stop(rank)
    stays(exempt.untouched)


def test_a_lookup_that_failed_at_start_is_tried_again(node: Node, hfi: Device) -> None:
    break_database()
    node.start()
    exempt, rank = node.rank(user=1500), node.rank()
    hfi.down()
    await_stop(exempt, rank)
    replace(PASSWD, USERS)
    await_resume(exempt)
    assert rank.stopped()


def test_a_lookup_that_hangs_at_start_delays_no_protection(node: Node, hfi: Device) -> None:
    PASSWD.unlink()
    os.mkfifo(PASSWD)
    node.start()
    exempt, rank = node.rank(user=1500), node.rank()
    hfi.down()
    await_stop(exempt, rank)
    with PASSWD.open("w"):
        replace(PASSWD, USERS)
    await_resume(exempt)
    assert rank.stopped()
