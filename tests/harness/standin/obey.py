"""A process that evaluates each line of its input, and prints "= VALUE". Like rank.c, it prints
"CONT" for each SIGCONT."""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time  # noqa: F401 (for the lines of input)
from typing import NoReturn

kept: list[object] = []
pages: list[mmap.mmap] = []


def say(line: str) -> None:
    os.write(1, f"{line}\n".encode())


def catch(number: int) -> None:
    signal.signal(number, lambda *_: say(signal.Signals(number).name.removeprefix("SIG")))


def idle() -> NoReturn:
    while True:
        signal.pause()


def open_node(path: str) -> int:
    return os.open(path, os.O_RDONLY)


def fork() -> int:
    return os.fork() or idle()


def thread() -> int | None:
    other = threading.Thread(target=idle)
    other.start()
    return other.native_id


def exit_first_thread() -> None:
    ctypes.CDLL(None).pthread_exit(None)


def map_file(path: str) -> None:
    """Leaves it mapped and deleted, as PSM3 does its shared memory."""
    with open(path, "w+b", buffering=0) as file:
        file.write(b"x")
        kept.append(mmap.mmap(file.fileno(), 1))
    os.unlink(path)


def map_read_only(path: str) -> None:
    """Maps one page of it, as a library does the adapter's status."""
    with open(path, "w+b") as file:
        file.truncate(mmap.PAGESIZE)
        pages.append(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


catch(signal.SIGCONT)
for command in sys.stdin:
    say(f"= {eval(command)}")
idle()
