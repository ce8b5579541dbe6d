"""Stands in for journald, on the sandbox's own /run."""

import os
import socket
from pathlib import Path

from node import SCRATCH, Node, until

SOCKET = Path("/run/systemd/journal/socket")

Record = dict[str, list[str]]


class Journal:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.received: list[Record] = []
        SOCKET.parent.mkdir(parents=True, exist_ok=True)
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.bind(str(SOCKET))

    def __enter__(self) -> "Journal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.socket.close()
        SOCKET.unlink()

    def start_daemon(self) -> None:
        """As systemd does: with a standard error that JOURNAL_STREAM names."""
        with (SCRATCH / "stream").open("ab") as stream:
            info = os.fstat(stream.fileno())
            env = {"JOURNAL_STREAM": f"{info.st_dev}:{info.st_ino}"}
            self.node.start(env=env, stderr=stream, ready=False)
        until(lambda: self.ready_count() == len(self.node.daemons), "the daemon to start")

    def ready_count(self) -> int:
        return sum(record["MESSAGE"][0].startswith("Ready") for record in self.records())

    def records(self, event: str = "") -> list[Record]:
        """Fails on a field that is not one line of UTF-8."""
        try:
            while True:
                record: Record = {}
                for line in self.socket.recv(1 << 16).decode().rstrip("\n").split("\n"):
                    key, value = line.split("=", 1)
                    record.setdefault(key, []).append(value)
                self.received.append(record)
        except BlockingIOError:
            return [r for r in self.received if not event or r.get("PSMQ_EVENT") == [event]]

    def wait_for(self, event: str, count: int = 1) -> list[dict[str, str]]:
        """Exactly so many records, by their fields less the prefix; repeats are joined."""
        until(lambda: len(self.records(event)) >= count, f"{count} of {event}")
        assert len(self.records(event)) == count
        return [
            {key.removeprefix("PSMQ_"): ",".join(values) for key, values in record.items()}
            for record in self.records(event)
        ]
