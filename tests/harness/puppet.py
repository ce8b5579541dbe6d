"""Ranks that do more than hold a node open: tests/harness/standin/obey.py, told what to do."""

import ast
import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from node import SCRATCH, TOP, Node, Process, until

# As text, since other users may be unable to read the source tree.
COMMAND = (sys.executable, "-IS", "-c", (TOP / "tests/harness/standin/obey.py").read_text())


class Puppet(Process):
    def __init__(self, node: Node, *under: str | Path, **more: Any) -> None:
        process = node.spawn(*under, *COMMAND, stdin=subprocess.PIPE, **more)
        super().__init__(process.pid, process.log)
        self.input = node.children[self.pid].stdin
        self.do("0")

    def tell(self, expression: str) -> None:
        assert self.input
        self.input.write(f"{expression}\n".encode())
        self.input.flush()

    def answers(self) -> list[str]:
        return re.findall(r"^= (.*)\n", self.output(), re.MULTILINE)

    def do(self, expression: str) -> Any:
        """Has it evaluate the expression, and returns the value."""
        before = len(self.answers())
        self.tell(expression)
        return ast.literal_eval(until(lambda: self.answers()[before:], expression)[0])

    def open(self, path: str = "/dev/hfi1_0") -> int:
        return int(self.do(f"open_node({path!r})"))

    def wait_uninterruptibly(self) -> Callable[[], object]:
        """As a parent does from vfork to exec; this child opens a FIFO in between. The child
        closes the first node opened, so it is no rank. Returns what ends the wait."""
        gate = SCRATCH / f"gate-{self.pid}"
        os.mkfifo(gate)
        actions = [(os.POSIX_SPAWN_CLOSE, 3), (os.POSIX_SPAWN_OPEN, 0, str(gate), os.O_RDONLY, 0)]
        self.tell(f"os.posix_spawn('/bin/true', ['true'], {{}}, file_actions={actions})")
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        child = Process(int(until(children.read_text)))
        until(lambda: self.state() == "D" and child.descriptors() <= 3)
        return lambda: gate.write_text("")

    def fork(self) -> Process:
        return Process(self.do("fork()"), self.log)


def puppet_rank(node: Node, **more: Any) -> Puppet:
    """One that has /dev/hfi1_0 open, and that the daemon knows."""
    puppet = Puppet(node, **more)
    puppet.open()
    node.knows(puppet)
    return puppet
