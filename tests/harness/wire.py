"""The daemon's sockets in the sandbox, spoken to directly."""

import json
import os
import socket
from typing import Any

from node import PATIENCE, RUN


def connect(user: int = 0, name: str = "") -> socket.socket:
    """The daemon sees whoever we were when we connected."""
    s = socket.socket(socket.AF_UNIX)
    s.settimeout(PATIENCE)
    os.seteuid(user)
    try:
        s.connect(str(RUN / (name or ("public.sock" if user else "control.sock"))))
    except OSError:
        s.close()
        raise
    finally:
        os.seteuid(0)
    return s


def answer(s: socket.socket) -> Any:
    with s, s.makefile("rb") as reader:
        return json.loads(reader.readline())


def call(request: bytes | dict[str, Any], user: int = 0) -> Any:
    s = connect(user)
    try:
        s.sendall(request if isinstance(request, bytes) else json.dumps(request).encode() + b"\n")
    except (BrokenPipeError, ConnectionResetError):  # refused before it was all sent
        pass
    return answer(s)
