"""The plain way to check a fabric: walk every route, one pair at a time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from model import Fabric, Node, Port

Lane = tuple[Node, int, int]  # switch, out port, VL
Edge = tuple[Lane, Lane]


class Broken(Exception):
    def __init__(self, cause: str, node: Node) -> None:
        super().__init__(cause)
        self.key = cause, node.guid


def between_switches(lane: Lane) -> bool:
    return lane[0].links[lane[1]][0].is_switch


@dataclass
class Reference:
    fabric: Fabric
    with_sl2vl: bool

    def vl(self, node: Node, inward: int, outward: int, sl: int) -> int | None:
        if not self.with_sl2vl:
            return sl
        row = node.sl2vl.get((inward, outward))
        return row[sl] if row else None

    def host_drops(self, source: Port, sl: int) -> bool:
        node, port = source
        return self.with_sl2vl and not node.is_switch and self.vl(node, port, 0, sl) == 15

    def walk(self, source: Port, target: Port, lid: int) -> set[Edge]:
        """The dependencies of one route, or Broken for the first thing that stops it."""
        here = source if source[0].is_switch else source[0].links[source[1]]
        sl = 0 if self.fabric.sls is None else self.fabric.sls.get((source, lid))
        if sl is None:
            raise Broken("no-sl", here[0])
        if self.host_drops(source, sl):
            raise Broken("vl15", here[0])
        lanes: list[Lane] = []
        while here[0].is_switch:
            node, inward = here
            outward = node.table.get(lid)
            if outward is None:
                raise Broken("no-entry" if node.table else "no-table", node)
            if outward == 0:
                here = node, 0
                break
            if outward not in node.links:
                raise Broken("dead-port", node)
            vl = self.vl(node, inward, outward, sl)
            if vl is None or vl == 15:
                raise Broken("no-vl" if vl is None else "vl15", node)
            passed = [lane[0] for lane in lanes]
            if node in passed:
                circle = passed[passed.index(node) :]
                raise Broken("forwarding-loop", min(circle, key=lambda n: n.guid))
            lanes.append((node, outward, vl))
            here = node.links[outward]
        if here != target:
            raise Broken("wrong-host", node)
        return {(a, b) for a, b in zip(lanes, lanes[1:]) if between_switches(b)}

    def wander(self, source: Port, target: Port, lid: int) -> tuple[set[Edge], bool]:
        """Tries every path that adaptive routing allows a route whose static path arrives.

        Returns their dependencies, and whether any loses the packet.
        """
        sl = 0 if self.fabric.sls is None else self.fabric.sls[source, lid]
        edges: set[Edge] = set()

        def loses(here: Port, path: list[Lane]) -> bool:
            node, inward = here
            if not node.is_switch:
                return here != target
            ports = {node.table.get(lid, -1)}
            if lid in node.group_of:
                ports |= node.port_groups[node.group_of[lid]]
            ports &= {0, *node.links}
            lost = not ports or (0 in ports and (node, 0) != target)
            for port in ports - {0}:
                vl = self.vl(node, inward, port, sl)
                if vl is None or vl == 15:
                    lost = True
                    continue
                lane = node, port, vl
                if path and between_switches(lane):
                    edges.add((path[-1], lane))
                if lane not in path:
                    lost |= loses(node.links[port], [*path, lane])
            return lost

        return edges, loses(source if source[0].is_switch else source[0].links[source[1]], [])

    def check_adaptive(self, all_paths: bool) -> tuple[set[Edge], bool]:
        """wander() for every pair, but for LIDs to which some static route is broken."""
        edges: set[Edge] = set()
        lost = False
        endpoints = self.fabric.endpoints(all_paths)
        for target in endpoints:
            sources = [source for source in endpoints if source != target]
            for lid in target[0].lids[target[1]]:
                try:
                    for source in sources:
                        self.walk(source, target, lid)
                except Broken:
                    continue
                for source in sources:
                    more, loses = self.wander(source, target, lid)
                    edges |= more
                    lost |= loses
        return edges, lost

    def flood(self, source: Port, mlid: int) -> set[Edge]:
        """The dependencies of one sender's packets to one group; none unless it is a member."""
        entry = source if source[0].is_switch else source[0].links[source[1]]
        if entry[1] not in entry[0].groups.get(mlid, ()) or self.host_drops(source, 0):
            return set()

        def copies(node: Node, inward: int) -> Iterator[Lane]:
            for port in node.groups.get(mlid, set()) & node.links.keys() - {inward}:
                vl = self.vl(node, inward, port, 0)
                if vl is not None and vl != 15 and between_switches((node, port, vl)):
                    yield node, port, vl

        edges: set[Edge] = set()
        pending = list(copies(*entry))
        while pending:
            lane = pending.pop()
            for following in copies(*lane[0].links[lane[1]]):
                if (lane, following) not in edges:
                    edges.add((lane, following))
                    pending.append(following)
        return edges

    def check(
        self, all_paths: bool, multicast: bool
    ) -> tuple[int, Counter[tuple[str, int]], set[Edge]]:
        """The number of routes, those broken by cause and switch, and the dependencies."""
        routes = 0
        broken: Counter[tuple[str, int]] = Counter()
        edges: set[Edge] = set()
        endpoints = self.fabric.endpoints(all_paths)
        for source in endpoints:
            for target in endpoints:
                for lid in target[0].lids[target[1]] if source != target else ():
                    routes += 1
                    try:
                        edges |= self.walk(source, target, lid)
                    except Broken as fault:
                        broken[fault.key] += 1
        for mlid in {mlid for node in self.fabric.nodes for mlid in node.groups if multicast}:
            for source in self.fabric.endpoints():
                edges |= self.flood(source, mlid)
        return routes, broken, edges


def has_cycle(edges: set[Edge]) -> bool:
    sorter: TopologicalSorter[Lane] = TopologicalSorter()
    for a, b in edges:
        sorter.add(b, a)
    try:
        sorter.prepare()
    except CycleError:
        return True
    return False
