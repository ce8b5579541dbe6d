"""A fabric, and its dumps in each format that psm-quiesce-routes reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

NO_PORT = 255


@dataclass(eq=False)
class Node:
    kind: str  # SW, CA or Rt
    guid: int
    name: str
    ports: int
    links: dict[int, Port] = field(default_factory=dict)
    lids: dict[int, range] = field(default_factory=dict)  # by port; a switch has port 0's
    table: dict[int, int] = field(default_factory=dict)
    groups: dict[int, set[int]] = field(default_factory=dict)
    sl2vl: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # a host: (port, 0)
    port_groups: dict[int, set[int]] = field(default_factory=dict)  # for adaptive routing
    group_of: dict[int, int] = field(default_factory=dict)  # by LID; the rest are static
    device: int = 0xC738

    @property
    def is_switch(self) -> bool:
        return self.kind == "SW"

    def port_guid(self, port: int) -> int:
        return self.guid if self.is_switch else self.guid + port

    def lids_at(self, port: int) -> range:
        return self.lids[0 if self.is_switch else port]


Port = tuple[Node, int]


@dataclass
class Fabric:
    nodes: list[Node] = field(default_factory=list)
    sls: dict[tuple[Port, int], int] | None = None

    def add(self, kind: str, name: str, ports: int) -> Node:
        base = 0x0002C90200400000 if kind == "SW" else 0x0002C90300100000
        self.nodes.append(Node(kind, base + 8 * len(self.nodes), name, ports))
        return self.nodes[-1]

    @property
    def switches(self) -> list[Node]:
        return [node for node in self.nodes if node.is_switch]

    def endpoints(self, with_switches: bool = True) -> list[Port]:
        return [
            (node, port)
            for node in self.nodes
            for port in node.lids
            if with_switches or not node.is_switch
        ]


def connect(a: Port, b: Port) -> None:
    a[0].links[a[1]] = b
    b[0].links[b[1]] = a


def cables(fabric: Fabric) -> Iterator[tuple[Port, Port]]:
    for node in fabric.nodes:
        for port, peer in sorted(node.links.items()):
            yield (node, port), peer


def subnet_list(fabric: Fabric) -> Iterator[str]:
    def end(node: Node, port: int) -> str:
        return (
            f"{{ {node.kind} Ports:{node.ports:02X} SystemGUID:{node.guid:016x} "
            f"NodeGUID:{node.guid:016x} PortGUID:{node.port_guid(port):016x} VenID:0002C9 "
            f"DevID:{node.device:04X} Rev:000000A1 {{{node.name}}} LID:{node.lids_at(port)[0]:04X} "
            f"PN:{port:02X} }}"
        )

    for near, far in cables(fabric):
        yield f"{end(*near)} {end(*far)} PHY=4x LOG=ACT SPD=10"


def netdiscover(fabric: Fabric) -> Iterator[str]:
    def ident(node: Node) -> str:
        return f'"{dict(SW="S", CA="H", Rt="R")[node.kind]}-{node.guid:016x}"'

    def plug(node: Node, port: int) -> str:
        return f"[{port}]" + ("" if node.is_switch else f"({node.port_guid(port):x}) ")

    def address(lids: range) -> str:
        return f"lid {lids[0]} lmc {len(lids).bit_length() - 1}"

    for node in fabric.nodes:
        head = f'\t{node.ports} {ident(node)}\t\t# "{node.name}"'
        yield f"\nvendid=0x2c9\ndevid={node.device:#x}\nsysimgguid={node.guid:#x}"
        if node.is_switch:
            yield f"switchguid={node.guid:#x}({node.guid:x})"
            yield f"Switch{head} base port 0 {address(node.lids[0])}"
        else:
            yield f"{node.kind.lower()}guid={node.guid:#x}\n{node.kind.title()}{head}"
        for port, (peer, peer_port) in sorted(node.links.items()):
            own = "" if node.is_switch else address(node.lids[port]) + " "
            yield (
                f"{plug(node, port)}\t{ident(peer)}{plug(peer, peer_port)}\t\t"
                f'# {own}"{peer.name}" lid {peer.lids_at(peer_port)[0]} 4xQDR'
            )


def netdiscover_ports(fabric: Fabric) -> Iterator[str]:
    def end(node: Node, port: int) -> str:
        return (
            f"{node.kind.upper()} {node.lids_at(port)[0]:5} {port:2} "
            f"{node.port_guid(port):#018x}"
        )

    for node in fabric.nodes:
        for port in range(node.ports, 0, -1):
            if port in node.links:
                far = node.links[port]
                yield f"{end(node, port)} 4x QDR - {end(*far)} ( '{node.name}' - '{far[0].name}' )"
            elif node.is_switch:
                yield f"{end(node, port)} 4x ???{'':36}'{node.name}'"


def fdbs_header(node: Node) -> str:
    return f"dump_ucast_routes: Switch {node.guid:#018x}\nLID    : Port : Hops : Optimal"


def fdbs(fabric: Fabric) -> Iterator[str]:
    tails = ["02   : yes", "HOPS UNKNOWN", "04   : No 3 hop path possible via port 2!"]
    top = max((lid for node in fabric.switches for lid in node.table), default=0)
    for node in fabric.switches:
        yield fdbs_header(node)
        for lid in range(1, top + 1):
            route = f"{node.table[lid]:03}  : {tails[lid % 3]}" if lid in node.table else None
            yield f"0x{lid:04X} : {route or 'UNREACHABLE'}"


def dump_fts_header(node: Node, top: int) -> str:
    return (
        f"Unicast lids [0x0-{top:#x}] of switch DR path slid 0; dlid 0; 0,1 guid "
        f"{node.guid:#018x} ({node.name}):\n  Lid  Out   Destination\n       Port     Info "
    )


def dump_fts(fabric: Fabric, tail: str = ": (Switch portguid 0x01: 'x')") -> Iterator[str]:
    for node in fabric.switches:
        yield dump_fts_header(node, max(node.table, default=0))
        yield from (f"0x{lid:04x} {port:03} {tail}" for lid, port in sorted(node.table.items()))
        yield f"{len(node.table)} valid lids dumped "


def lfts_dump(fabric: Fabric) -> Iterator[str]:
    for node in fabric.switches:
        top = max(node.table, default=0)
        yield (
            f"Unicast lids [0-{top}] of switch Lid {node.lids[0][0]} guid {node.guid:#018x} "
            f"('{node.name}'):"
        )
        for lid, port in sorted(node.table.items()):
            yield f"0x{lid:04x} {port:03} # Switch portguid 0x01: 'x'"
        yield f"{top} lids dumped"


FAR_OPENING = "# This database file was automatically generated by IBDIAG\n\nFile version: 3"


def far_header(node: Node, top: int) -> str:
    """A group of more than two ports is written as two subgroups."""
    rows = "".join(
        f"{number:<6} {sub:<10} 0     {''.join(f'{port},' for port in part)}\n"
        for number, ports in node.port_groups.items()
        for sub, part in enumerate([sorted(ports)[:2], sorted(ports)[2:]])
        if part or not sub
    )
    return (
        f"\nSwitch {node.guid:#018x}\n\nGroups Definition:\nGroup  Sub Group  WHBF  Ports\n"
        f"{'-' * 30}\n{rows}\nLFT Definition:\nPLFT_NUM: 0, top: {top:#06x}\n"
        f"LID     Static Port  Lid State  Group\n{'-' * 37}"
    )


def far(fabric: Fabric) -> Iterator[str]:
    yield FAR_OPENING
    for node in fabric.switches:
        yield far_header(node, max(node.table, default=0))
        for lid, port in sorted(node.table.items()):
            state = ["Free", "HBF", "Bounded"][lid % 3] if lid in node.group_of else "Static"
            yield f"{lid:#06x}  {port:<12} {state:10} {node.group_of.get(lid, 0)}"


def mcfdbs(fabric: Fabric) -> Iterator[str]:
    for node in fabric.switches:
        if node.groups:
            yield f"\nSwitch {node.guid:#018x}\nLID    : Out Port(s)"
        for mlid, ports in sorted(node.groups.items()):
            yield f"0x{mlid:04X} :" + "".join(f" 0x{port:03X} " for port in sorted(ports))


def multicast_grid(fabric: Fabric, brief: bool = False) -> Iterator[str]:
    for node in fabric.switches:
        columns = range(node.ports + 1)
        yield (
            f"Multicast mlids [0xc000-0xc3ff] of switch Lid 1 guid {node.guid:#018x} "
            f"({node.name}):"
        )
        if brief:
            yield " MLid       Port Mask"
        else:
            if node.ports > 9:
                yield " " * 12 + "".join(
                    "  " if p % 10 else chr(48 + p // 10) + " " for p in columns
                )
            yield "     Ports: " + "".join(f"{p % 10} " for p in columns) + "\n MLid"
        for mlid, ports in sorted(node.groups.items()):
            mask = sum(1 << port for port in ports)
            words = "".join(f"{mask >> first & 0xffff:04x}" for first in columns[::16])
            marks = "".join("x " if port in ports else "  " for port in columns)
            yield f"0x{mlid:04x}      {words if brief else marks}"
        yield f"{len(node.groups)} valid mlids dumped "


def port_header(node: Node, port: int) -> str:
    kind = dict(SW="Switch", CA="Channel Adapter", Rt="Router")[node.kind]
    return f'{kind} {node.port_guid(port):#018x}, base LID {node.lids[port][0]}, "{node.name}"'


def psl(fabric: Fabric) -> Iterator[str]:
    for ((node, _), lid), sl in (fabric.sls or {}).items():
        yield f"{node.guid:#018x} {lid} {sl}"


def path_records(fabric: Fabric) -> Iterator[str]:
    last = None
    for (source, lid), sl in (fabric.sls or {}).items():
        if source != last:
            yield f"{port_header(*source)}, port {source[1]}\n# LID  : SL : MTU : RATE"
        last = source
        yield f"0x{lid:04X} : {sl:<2} : 4   : 7   "


def sl2vl_dump(fabric: Fabric) -> Iterator[str]:
    for node, port in fabric.endpoints():
        yield port_header(node, port) + "\n#in out : 0  1  2"
        for (inward, outward), vls in node.sl2vl.items():
            row = " ".join(f"{vl:<2}" for vl in vls)
            if node.is_switch:
                yield f"{inward:<3} {outward:<3} : {row}"
            elif inward == port:
                yield f"0   0   : {row}"


def slvl(fabric: Fabric) -> Iterator[str]:
    for node in fabric.switches:
        for (inward, outward), vls in node.sl2vl.items():
            pairs = " ".join(f"0x{vls[sl]:x}{vls[sl + 1]:x}" for sl in range(0, 16, 2))
            yield f"{node.guid:#018x} {inward} {outward} {pairs}"


Format = Callable[[Fabric], Iterator[str]]


def render(form: Format, fabric: Fabric) -> bytes:
    """Names are Latin-1, so that they can stand for any bytes."""
    return "".join(line + "\n" for line in form(fabric)).encode("latin-1")


def ring(size: int, lmc: int = 0) -> Fabric:
    """Switches with a host each on port 3, routed as a line that leaves one cable idle."""
    fabric = Fabric()
    switches = [fabric.add("SW", f"sw{i}", 4) for i in range(size)]
    for i, switch in enumerate(switches):
        host = fabric.add("CA", f"host{i}", 2)
        connect((switch, 1), (switches[(i + 1) % size], 2))
        connect((switch, 3), (host, 1))
        host.lids[1] = range(i + 1 << lmc, i + 2 << lmc)
        switch.lids[0] = range(1001 + i, 1002 + i)
        for j, other in enumerate(switches):
            other.table.update(dict.fromkeys(host.lids[1], 3 if i == j else 1 if i > j else 2))
    return fabric


def route_clockwise(fabric: Fabric, lids: range) -> None:
    for switch in fabric.switches:
        switch.table.update({lid: 1 for lid in lids if switch.table.get(lid) == 2})
