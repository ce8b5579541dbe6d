"""The kernel's own record of who signalled whom, from its tracepoints."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from guest import check

TRACING = Path("/sys/kernel/tracing")
LINE = re.compile(r"\( *(\d+|-+)\) \[\d+\] \S+ +([\d.]+): signal_generate: sig=(\d+) .* pid=(\d+) ")


@dataclass
class Sent:
    sender: int
    moment: float
    number: int
    target: int


def begin() -> None:
    for name, value in {"trace": "", "trace_clock": "mono", "options/record-tgid": "1",
                        "events/signal/signal_generate/filter": f"sig != {signal.SIGCHLD:d}",
                        "events/signal/signal_generate/enable": "1",
                        "events/syscalls/sys_enter_pidfd_send_signal/enable": "1"}.items():
        (TRACING / name).write_text(value)


def text() -> str:
    trace = (TRACING / "trace").read_text()
    kept = re.search(r"entries-written: (\d+)/(\d+)", trace)
    assert kept and kept[1] == kept[2], "the trace overflowed"
    return trace


def signals() -> list[Sent]:
    trace = text()
    lines = LINE.findall(trace)
    assert len(lines) == trace.count("signal_generate:"), f"cannot read the trace:\n{trace}"
    # Dashes stand for a sender that the kernel could not name.
    return [Sent(int(sender.strip("-") or 0), float(moment), int(number), int(target))
            for sender, moment, number, target in lines]


def check_untouched(pids: list[int], who: str) -> None:
    check(not [s for s in signals() if s.target in pids], f"{who}: no signal from anyone")
