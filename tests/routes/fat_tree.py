"""Writes the dumps of a routed three-level fat tree of RADIX^3 / 4 hosts.

usage: fat_tree.py RADIX DIR [FILE...]    default: OpenSM's topology and tables

Tables run to gigabytes, so each is made by writing its ports into a template of fixed-width lines.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import model

GROUPS = 64


class FatTree:
    """A leaf or a middle switch has its ports down first, then up. Hosts have the first LIDs."""

    def __init__(self, radix: int) -> None:
        self.half = half = radix // 2
        self.pods = pods = radix
        self.fabric = fabric = model.Fabric()
        self.hosts = [fabric.add("CA", f"node{i:05} HCA-1", 1) for i in range(pods * half * half)]
        self.leaves, self.middles, self.cores = (
            [fabric.add("SW", f"{name}{i:04}", radix) for i in range(rows * half)]
            for name, rows in [("leaf", pods), ("middle", pods), ("core", half)]
        )
        for lid, node in enumerate(fabric.nodes, 1):
            node.lids[0 if node.is_switch else 1] = range(lid, lid + 1)
        for i, host in enumerate(self.hosts):
            model.connect((host, 1), (self.leaves[i // half], i % half + 1))
        for i, (leaf, middle) in enumerate(zip(self.leaves, self.middles)):
            pod, place = divmod(i, half)
            for j in range(half):
                model.connect((leaf, half + j + 1), (self.middles[pod * half + j], place + 1))
                model.connect((middle, half + j + 1), (self.cores[place * half + j], pod + 1))
        for node in self.leaves + self.middles[::half] + self.cores[:1]:
            ports = range(1, (radix if node is self.cores[0] else half + 1) + 1)
            node.groups = dict.fromkeys(range(0xC000, 0xC000 + GROUPS), set(ports))
        rows = {
            (i, o): [sl % 8 for sl in range(16)]
            for i in range(radix + 1)
            for o in range(1, radix + 1)
        }
        for node in fabric.switches:
            node.sl2vl = rows

    def tables(self) -> Iterator[tuple[model.Node, bytearray]]:
        """Each switch with its port for each LID.

        Routes go up, then down. Those between upper switches that cannot, turn in pod 0.
        """
        half, pods = self.half, self.pods
        down, up = bytes(range(1, half + 1)), bytes(range(half + 1, pods + 1))
        to_pod = bytes(range(1, pods + 1))

        def each(ports: bytes, times: int) -> bytes:
            return bytes(port for port in ports for _ in range(times))

        def patched(default: bytes, at: int, ports: bytes) -> bytes:
            return default[: at * len(ports)] + ports + default[(at + 1) * len(ports) :]

        def table(node: model.Node, *parts: bytes) -> tuple[model.Node, bytearray]:
            ports = bytearray(b"".join(parts))
            ports[node.lids[0][0] - 1] = 0
            return node, ports

        for i, node in enumerate(self.leaves):
            yield table(
                node, patched(up * pods * half, i, down), up * pods, up * pods, each(up, half)
            )
        for i, node in enumerate(self.middles):
            pod, place = divmod(i, half)
            detour = (up if pod else down)[:1] * half
            yield table(
                node,
                patched(each(up, half) * pods, pod, each(down, half)),
                patched(up * pods, pod, down),
                patched(detour, place, up[:1]) * pods,
                patched(detour * half, place, up),
            )
        to_hosts = each(to_pod, half * half) + each(to_pod, half)
        for i, node in enumerate(self.cores):
            to_middles = bytearray(to_pod[:1] * pods * half)
            to_middles[i // half :: half] = to_pod
            yield table(node, to_hosts, bytes(to_middles), to_pod[:1] * half * half)

    def fill(
        self,
        line: Callable[[int, model.Node], str],
        header: Callable[[model.Node], str],
        trailer: str = "",
    ) -> Iterator[bytes]:
        lines = [line(lid, node) for lid, node in enumerate(self.fabric.nodes, 1)]
        text, width, column = (
            bytearray("".join(lines).encode()),
            len(lines[0]),
            lines[0].index("???"),
        )
        digits = [bytes(f"{port:03}".encode()[i] for port in range(256)) for i in range(3)]
        for node, ports in self.tables():
            for i in range(3):
                text[column + i :: width] = ports.translate(digits[i])
            yield header(node).encode() + b"\n" + text + trailer.encode()

    def fdbs(self) -> Iterator[bytes]:
        return self.fill(lambda lid, _: f"0x{lid:04X} : ???  : 03   : yes\n", model.fdbs_header)

    def dump_fts(self) -> Iterator[bytes]:
        top = len(self.fabric.nodes)

        def line(lid: int, node: model.Node) -> str:
            kind, pad = ("Switch", 24) if node.is_switch else ("Channel Adapter", 15)
            owner = f"{kind} portguid {node.port_guid(1):#018x}: '{node.name:{pad}}'"
            return f"0x{lid:04x} ??? : ({owner})\n"

        return self.fill(
            line, lambda node: model.dump_fts_header(node, top), f"{top} valid lids dumped \n"
        )

    def far(self) -> Iterator[bytes]:
        """A route to a host that goes up may take any port up, which group 1 holds."""
        half, top = self.half, len(self.fabric.nodes)
        up = range(half + 1, self.pods + 1)

        def column(text: bytearray, at: int, ports: bytearray, words: Iterable[str]) -> None:
            for i, letters in enumerate(zip(*words)):
                letter = ports.translate("".join(letters).encode())
                text[at + i : len(ports) * width : width] = letter

        lines = [f"{lid:#06x}  {'':12} Static     0\n" for lid in range(1, top + 1)]
        width = len(lines[0])
        template = "".join(lines).encode()
        yield model.FAR_OPENING.encode() + b"\n"
        for node, ports in self.tables():
            node.port_groups = {0: set(), 1: set(up)}
            text = bytearray(template)
            column(text, 8, ports, (f"{port:<3}" for port in range(256)))
            if node not in self.cores:
                states = ("Free       1" if port in up else "Static     0" for port in range(256))
                column(text, 21, ports[: len(self.hosts)], states)
            yield model.far_header(node, top).encode() + b"\n" + text

    def psl(self) -> Iterator[bytes]:
        lids = range(1, len(self.fabric.nodes) + 1)
        rows = [["", *(f" {lid} {(lid + shift) % 4}\n" for lid in lids)] for shift in range(4)]
        for i, node in enumerate(self.fabric.nodes):
            yield f"{node.guid:#018x}".join(rows[i % 4]).encode()

    def write(self, path: Path) -> None:
        large = {
            "opensm.fdbs": self.fdbs,
            "dump_fts.out": self.dump_fts,
            "paths.psl": self.psl,
            "ibdiagnet2.far": self.far,
        }
        small = {
            "opensm-subnet.lst": model.subnet_list,
            "ibnetdiscover.out": model.netdiscover,
            "opensm.mcfdbs": model.mcfdbs,
            "ibdiagnet.slvl": model.slvl,
        }
        parts: Iterable[bytes] = (
            large[path.name]()
            if path.name in large
            else [model.render(small[path.name], self.fabric)]
        )
        with path.open("wb") as out:
            out.writelines(parts)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in map(str, range(4, 57, 2)):
        sys.exit(f"{__doc__}\nRADIX is even, from 4 to 56.")
    tree = FatTree(int(sys.argv[1]))
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    for file in sys.argv[3:] or ["opensm-subnet.lst", "opensm.fdbs", "opensm.mcfdbs"]:
        tree.write(Path(sys.argv[2]) / file)
