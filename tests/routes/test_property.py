"""Compares the program with the all-pairs checker on random fabrics, in random formats.

PSMQ_SEEDS=FIRST:END chooses other fabrics.
"""

from __future__ import annotations

import os
import unittest
from collections import Counter, deque
from functools import partial
from random import Random
from typing import Any

import model
from harness import Case
from model import Fabric, Node, Port
from reference import Broken, Reference, has_cycle

SEEDS = range(*map(int, os.environ.get("PSMQ_SEEDS", "0:300").split(":")))
NAMES = ["", "node", "a b ", "{x}", '"', "' - '", "} LID:0009", "\xe9\xff\x1b[2J", "# lid 3 lmc 1"]
FORMATS: dict[str, list[model.Format]] = {
    "s": [model.subnet_list, model.netdiscover, model.netdiscover_ports],
    "f": [model.fdbs, model.dump_fts, model.lfts_dump, partial(model.dump_fts, tail="")],
    "m": [model.mcfdbs, model.multicast_grid, partial(model.multicast_grid, brief=True)],
}


def wire(rng: Random) -> Fabric:
    fabric = Fabric()
    switches = [
        fabric.add("SW", rng.choice(NAMES), rng.choice([24, 36, 80, 254]))
        for _ in range(rng.randint(1, 8))
    ]

    def free_port(node: Node) -> Port:
        return node, rng.choice([p for p in range(1, node.ports + 1) if p not in node.links])

    ring = rng.random() < 0.7
    pairs = [
        (node, switches[i - 1] if ring else rng.choice(switches[:i] or switches))
        for i, node in enumerate(switches)
    ]
    pairs += [(rng.choice(switches), rng.choice(switches)) for _ in range(rng.choice([0, 0, 1, 3]))]
    for a, b in pairs:
        if a is not b:
            model.connect(free_port(a), free_port(b))
    for node in switches + [rng.choice(switches) for _ in range(rng.randint(1, 4))]:
        if node.links and rng.random() < 0.1:
            continue
        host = fabric.add(rng.choice(["CA", "CA", "Rt"]), rng.choice(NAMES), rng.choice([1, 1, 2]))
        model.connect((host, 1), free_port(node))
        if host.ports == 2 and rng.random() < 0.7:
            model.connect((host, 2), free_port(rng.choice(switches)))
    rng.shuffle(fabric.nodes)
    return fabric if len(fabric.nodes) > len(switches) + 1 else wire(rng)


def address(rng: Random, fabric: Fabric, lmc: int) -> None:
    switch_lids = rng.choice([1, 1 << lmc])
    slots = iter(rng.sample(range(1, 60), 59))
    for node in fabric.nodes:
        for port in [0] if node.is_switch else sorted(node.links):
            base = next(slots) << lmc
            node.lids[port] = range(base, base + (switch_lids if node.is_switch else 1 << lmc))


def spread(rng: Random, root: Node) -> dict[Node, int]:
    """A random tree of shortest paths: for each switch but the root, its port towards it."""
    toward: dict[Node, int] = {}
    queue = deque([root])
    while queue:
        links = list(queue.popleft().links.values())
        for peer, port in rng.sample(links, len(links)):
            if peer.is_switch and peer is not root and peer not in toward:
                toward[peer] = port
                queue.append(peer)
    return toward


def route(rng: Random, fabric: Fabric) -> None:
    for node, port in fabric.endpoints():
        last, outward = (node, 0) if node.is_switch else node.links[port]
        for lid in node.lids[port]:
            for switch, toward in {**spread(rng, last), last: outward}.items():
                switch.table[lid] = toward
    for mlid in rng.sample(range(0xC000, 0xC400), rng.randint(0, 2)):
        for switch in fabric.switches:
            members = [0] + [p for p, (peer, _) in switch.links.items() if not peer.is_switch]
            switch.groups[mlid] = {port for port in members if rng.random() < 0.5}
        for switch, toward in spread(rng, rng.choice(fabric.switches)).items():
            peer, back = switch.links[toward]
            switch.groups[mlid].add(toward)
            peer.groups[mlid].add(back)
        if rng.random() < 0.3:
            switch = rng.choice(fabric.switches)
            switch.groups[mlid] ^= {rng.choice([*switch.links, switch.ports])}


def assign_lanes(rng: Random, fabric: Fabric, with_sls: bool, per_port: bool) -> None:
    sls, vls = rng.sample(range(15), rng.randint(1, 3)), rng.sample(range(15), rng.randint(1, 2))
    rows = [rng.choices(vls, k=16) for _ in range(rng.randint(1, 3))]
    for node in fabric.switches:
        node.sl2vl = {(i, o): rng.choice(rows) for i in [0, *node.links] for o in node.links}
    if with_sls:
        lids = [lid for node, port in fabric.endpoints() for lid in node.lids[port]]
        fabric.sls = {}
        for node in fabric.nodes:
            shared = {lid: rng.choice(sls) for lid in lids}
            for port in node.lids:
                for lid in lids:
                    fabric.sls[(node, port), lid] = rng.choice(sls) if per_port else shared[lid]


def damage(rng: Random, fabric: Fabric, host_rows: bool) -> None:
    switch = rng.choice(fabric.switches)
    node, port = rng.choice(fabric.endpoints())
    lid = rng.choice(node.lids[port])
    kind = rng.randrange(9)
    if kind == 0:
        switch.table.pop(lid, None)
    elif kind == 1:
        switch.table.clear()
    elif kind == 2:
        switch.table[lid] = rng.choice([0, 254, rng.randint(1, switch.ports)])
    elif kind == 3:
        switch.sl2vl[rng.choice(list(switch.sl2vl))] = rng.choices([15, 15, 1], k=16)
    elif kind == 4 and len(switch.sl2vl) > 1:
        del switch.sl2vl[rng.choice(list(switch.sl2vl))]
    elif kind == 5 and fabric.sls:
        for own in node.lids:
            fabric.sls.pop(((node, own), lid), None)
    elif kind == 6 and host_rows and not node.is_switch:
        node.sl2vl[port, 0] = rng.choices([15, 0], k=16)
    else:
        for some in rng.sample(fabric.switches, min(3, len(fabric.switches))):
            some.table[lid] = rng.choice(list(some.links))


def group_ports(rng: Random, fabric: Fabric) -> None:
    """Mostly ports on shortest paths, as a subnet manager gives; now and then any port at all."""
    share, wild = rng.choice([0.05, 0.3, 1]), rng.choice([0, 0, 0.01, 0.05])
    for node, port in fabric.endpoints():
        last = node if node.is_switch else node.links[port][0]
        for lid in node.lids[port]:
            trees = [spread(rng, last) for _ in range(3)]
            for switch in fabric.switches:
                if lid not in switch.table or rng.random() > share:
                    continue
                ports = {tree[switch] for tree in trees if switch in tree}
                if rng.random() < wild:
                    ports.add(rng.choice([*switch.links, 0, switch.ports, 254]))
                number = rng.choice([n for n in range(400) if n not in switch.port_groups])
                switch.port_groups[number] = ports
                switch.group_of[lid] = number


class Property(Case):
    def test_agrees_with_walking_every_pair(self) -> None:
        seen: Counter[str] = Counter()
        for seed in SEEDS:
            with self.subTest(seed=seed):
                report = self.compare(Random(seed))
                seen.update([report["verdict"], *(fault["cause"] for fault in report["broken"])])
                seen["multicast step"] += any(not s["route"]["destination"] for s in report["loop"])
                seen["change of VL"] += len({step["vl"] for step in report["loop"]}) > 1
        print(dict(seen))
        self.assertEqual(len(+seen), 13, "the fabrics no longer cover every outcome")

    def test_adaptive_routing_agrees_with_trying_every_path(self) -> None:
        seen: Counter[str] = Counter()
        for seed in SEEDS:
            with self.subTest(seed=seed):
                report = self.compare_adaptive(Random(seed))
                seen["possible loop" if report["loop_is_adaptive"] else report["verdict"]] += 1
                seen["lost by a choice"] += bool(report["damage"])
        print(dict(seen))
        self.assertEqual(len(+seen), 5, "the fabrics no longer cover every outcome")

    def compare_adaptive(self, rng: Random) -> Any:
        forms: dict[str, model.Format] = {"s": model.netdiscover}
        forms["f" if rng.random() < 0.5 else "adaptive"] = model.far
        if rng.random() < 0.3:
            forms["c"] = model.path_records
        if rng.random() < 0.4:
            forms["d"] = model.sl2vl_dump
        all_paths, multicast = rng.random() < 0.2, rng.random() < 0.2

        fabric = wire(rng)
        address(rng, fabric, rng.choice([0, 0, 0, 1]))
        route(rng, fabric)
        assign_lanes(rng, fabric, "c" in forms, True)
        if rng.random() < 0.2:
            damage(rng, fabric, True)
        group_ports(rng, fabric)

        args = self.dumps(fabric, m=model.mcfdbs, **forms)
        report = self.report(*args, *["-a"] * all_paths, *["-M"] * multicast)
        reference = Reference(fabric, "d" in forms)
        _, broken, static = reference.check(all_paths, multicast)
        chosen, lost = reference.check_adaptive(all_paths)
        cyclic = has_cycle(static | chosen)
        self.assertEqual(
            report["verdict"], "broken-routes" if broken or lost else "loop" if cyclic else "clean"
        )
        self.assertEqual(report["dependencies"], len(static | chosen))
        self.assertEqual((bool(report["loop"]), bool(report["damage"])), (cyclic, lost))
        self.assertEqual(report["loop_is_adaptive"], cyclic and not has_cycle(static))
        self.verify_examples(reference, report)
        return report

    def compare(self, rng: Random) -> Any:
        lmc = rng.choice([0, 0, 1, 2])
        forms = {flag: rng.choice(choices) for flag, choices in FORMATS.items()}
        if rng.random() < 0.5:
            keyed_by_node = forms["s"] is not model.netdiscover_ports and rng.random() < 0.5
            forms["c"] = model.psl if keyed_by_node else model.path_records
        if rng.random() < 0.5:
            forms["d"] = rng.choice([model.sl2vl_dump, model.slvl])
        all_paths, multicast = rng.random() < 0.4, rng.random() < 0.5
        flags = ["-a"] * all_paths + ["-M"] * multicast

        fabric = wire(rng)
        address(rng, fabric, lmc)
        route(rng, fabric)
        assign_lanes(rng, fabric, "c" in forms, forms.get("c") is model.path_records)
        if rng.random() < 0.5:
            for _ in range(rng.randint(1, 4)):
                damage(rng, fabric, forms.get("d") is model.sl2vl_dump)
            # Damage can take away all that shows how many LIDs a port has.
            if lmc:
                forms["s"] = model.netdiscover

        report = self.report(*self.dumps(fabric, **forms), *flags)
        reference = Reference(fabric, "d" in forms)
        routes, broken, edges = reference.check(all_paths, multicast)
        cyclic = has_cycle(edges)
        self.assertEqual(
            report["verdict"], "broken-routes" if broken else "loop" if cyclic else "clean"
        )
        self.assertEqual((report["lmc"], report["routes"]), (lmc, routes))
        self.assertEqual(
            {(f["cause"], int(f["guid"], 16)): f["routes"] for f in report["broken"]}, broken
        )
        self.assertEqual(report["dependencies"], len(edges))
        self.assertEqual(bool(report["loop"]), cyclic)
        self.verify_examples(reference, report)
        return report

    def verify_examples(self, reference: Reference, report: Any) -> None:
        """Each step of the cycle, and each fault, must come about on the route given for it."""
        by_lid = {node.lids[port][0]: (node, port) for node, port in reference.fabric.endpoints()}
        by_guid = {f"{node.guid:#018x}": node for node in reference.fabric.switches}

        def follow(route: Any) -> Any:
            source = by_lid[route["source"]["lid"]]
            if route["destination"] is None:
                return reference.flood(source, route["dlid"])
            target = by_lid[route["destination"]["lid"]]
            self.assertNotEqual(source, target)
            if choice := route["choice"]:
                self.assertEqual(by_guid[choice["guid"]].group_of[route["dlid"]], choice["group"])
                return reference.wander(source, target, route["dlid"])[0]
            return reference.walk(source, target, route["dlid"])

        lanes = [(by_guid[step["guid"]], step["port"], step["vl"]) for step in report["loop"]]
        self.assertEqual(len(set(lanes)), len(lanes))
        for step, lane, following in zip(report["loop"], lanes, lanes[1:] + lanes[:1]):
            self.assertIn((lane, following), follow(step["route"]))
            self.assertEqual(lane[0].links[lane[1]], (following[0], step["next_port"]))
        for fault in report["broken"]:
            with self.assertRaises(Broken) as caught:
                follow(fault["example"])
            self.assertEqual(caught.exception.key, (fault["cause"], int(fault["guid"], 16)))


if __name__ == "__main__":
    unittest.main()
