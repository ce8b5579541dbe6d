"""Today's fabrics: adaptive routing, aggregation nodes, and what ibdiagnet2 writes."""

from __future__ import annotations

import re
import unittest

import model
from fat_tree import FatTree
from harness import Case
from model import ring, route_clockwise

AGGREGATION = "Mellanox Technologies Aggregation Node"


def adaptive_ring() -> model.Fabric:
    """Each switch may also send clockwise to the host two switches on, which closes the ring."""
    fabric = ring(5)
    fabric.switches[4].table[1] = 1
    for i, switch in enumerate(fabric.switches):
        switch.port_groups = {0: set(), 1: {3}, 12: {1}}
        switch.group_of = {i + 1: 1, (i + 1) % 5 + 1: 12, (i + 2) % 5 + 1: 12}
    return fabric


FAR = model.render(model.far, adaptive_ring())
LAST_SWITCH = FAR.rindex(b"Switch")


class AdaptiveRouting(Case):
    def with_far(self, text: bytes) -> list[str]:
        return self.dumps(adaptive_ring()) + self.files(adaptive=text)

    def test_a_loop_that_only_choices_close_is_possible_and_names_the_groups(self) -> None:
        self.assertEqual(self.verdict(*self.dumps(adaptive_ring())), "clean")
        report = self.report(*self.with_far(FAR))
        self.assertEqual((report["verdict"], report["loop_is_adaptive"]), ("loop", True))
        choices = [step["route"]["choice"] for step in report["loop"]]
        self.assertEqual(len(choices), 5)
        self.assertEqual(
            {(c["switch"], c["group"]) for c in choices if c}, {("sw3", 12), ("sw4", 12)}
        )
        self.assertRegex(
            self.run_program(*self.with_far(FAR), "--dot", "dot").stdout,
            '(?s)adaptive routing on 5 switches.*Possible credit loop.*"sw4" picks .* group 12',
        )
        self.assertIn("by group 12 of sw4", (self.dir / "dot").read_text(encoding="utf-8"))

    def test_the_far_file_is_found_however_the_others_are_named(self) -> None:
        (self.dir / "ibdiagnet2.lst").write_bytes(model.render(model.subnet_list, ring(5)))
        (self.dir / "ibdiagnet2.far").write_bytes(FAR)
        self.assertEqual(self.verdict("."), "loop")
        (self.dir / "ibdiagnet2.fdbs").write_bytes(model.render(model.fdbs, adaptive_ring()))
        for args in ".", "", "-s ibdiagnet2.lst -f ibdiagnet2.fdbs":
            self.assertEqual(self.verdict(*args.split()), "loop")
        tables = self.files(f=model.render(model.dump_fts, adaptive_ring()))
        self.assertEqual(self.verdict("-s", "ibdiagnet2.lst", *tables), "loop")
        (self.dir / "ibdiagnet2.far").unlink()
        (self.dir / "ibdiagnet2.ar").write_bytes(b"dump_ar: Switch 0x0002c90200400000\n")
        for args in ".", "-f ibdiagnet2.fdbs":
            self.refused("ibdiagnet2.ar:1: not a line of an adaptive routing table", *args.split())

    def test_a_fat_tree_that_may_take_any_way_up_is_clean(self) -> None:
        tree = FatTree(6)
        for name in "opensm-subnet.lst", "ibdiagnet2.far":
            tree.write(self.dir / name)
        report = self.report(".")
        # Each of 54 cables up from a leaf leads to 3 up and 2 down, each up from a middle switch
        # to 5 down, and each down from a core to 3 down.
        self.assertEqual(
            [report[key] for key in ("verdict", "adaptive_switches", "dependencies")],
            ["clean", 36, 54 * (5 + 5 + 3)],
        )

    def test_a_choice_that_loses_packets_is_broken_but_a_dead_port_is_never_chosen(self) -> None:
        for port, verdict in (3, "broken-routes"), (4, "clean"):
            fabric = ring(3)
            fabric.switches[1].port_groups[7] = {port}
            fabric.switches[1].group_of[1] = 7
            self.assertEqual(self.verdict(*self.dumps(fabric, f=model.far)), verdict)

    def test_what_is_not_understood_is_refused(self) -> None:
        for old, new, message in [
            (b"version: 3", b"version: 4", "version 4 are not understood"),
            (b"PLFT_NUM: 0", b"PLFT_NUM: 1", "several tables"),
            (b"Free", b"Loose", "not a line of an adaptive"),
            (b"1,", b"1-2,", "not a line of an adaptive"),
            (b"1,", b"255,", "limit of 254"),
            (b"WHBF", b"Weight", "not a line of an adaptive"),
            (b"Groups Definition:", b"Groups:", "not a line of an adaptive"),
            (b"12     0", b"13     0", "group 12, which the switch does not define"),
            (b"0x0002  1 ", b"0x0002  2 ", "LID 2; are the files .* same sweep"),
            (b"0x0002  1 ", b"0x0001  1 ", "LID 1 twice"),
            (b"Switch 0x0002", b"Switch 0x0003", "not in the topology"),
        ]:
            with self.subTest(new):
                self.assertIn(old, FAR)
                self.refused(message, *self.with_far(FAR.replace(old, new, 1)))

    def test_a_switchs_settings_are_noted(self) -> None:
        report = self.report(*self.with_far(FAR.replace(b"\nGroups", b"FR Enabled = 1\nGroups")))
        self.assertEqual((report["verdict"], report["notes"][0]["count"]), ("loop", 5))

    def test_a_file_cut_anywhere_among_its_switches_has_no_verdict(self) -> None:
        fabric = adaptive_ring()
        fabric.switches[-1].group_of[5] = 12
        whole = model.render(model.far, fabric)
        args = self.with_far(whole[:-1])
        self.assertEqual(self.verdict(*args), "loop")
        for length in 0, *range(LAST_SWITCH - 3, len(whole) - 1):
            self.files(adaptive=whole[:length])
            self.assertEqual(self.run_program(*args).returncode, 2, length)

    def test_switches_that_a_whole_file_leaves_out_are_static(self) -> None:
        for text in FAR[:LAST_SWITCH] + b"# File closed\n", FAR[: FAR.index(b"Switch")]:
            self.assertEqual(self.verdict(*self.with_far(text)), "clean")

    def test_a_static_check_of_switches_that_can_do_more_says_so(self) -> None:
        fabric = ring(3)
        fabric.switches[0].device = 0xD2F2
        self.assertIn("only the static", self.report(*self.dumps(fabric))["notes"][0]["message"])


class Ibdiagnet2(Case):
    def test_an_aggregation_node_is_an_endpoint_only_with_all_paths(self) -> None:
        for form, device, name, ports, hosts in [
            (model.subnet_list, 0xCF09, "renamed", 1, 4),
            (model.subnet_list, 0xCF090000, "renamed", 1, 4),
            (model.netdiscover, 0xCF09, "renamed", 1, 4),
            (model.netdiscover, 0xCF09, AGGREGATION, 2, 4),
            (model.netdiscover_ports, 0xCF09, AGGREGATION, 1, 4),
            (model.netdiscover, 0x101B, AGGREGATION, 1, 5),
        ]:
            with self.subTest(form=form.__name__, device=device):
                fabric = ring(5)
                for i, switch in enumerate(fabric.switches):
                    switch.table.update({(i + 1) % 5 + 1: 1, (i + 2) % 5 + 1: 1})
                    switch.table.update({(i + 3) % 5 + 1: 2, (i + 4) % 5 + 1: 2})
                node = fabric.nodes[-1]
                node.device, node.name, node.ports = device, name, ports
                args = self.dumps(fabric, s=form)
                report = self.report(*args)
                self.assertEqual(
                    (report["hosts"], report["aggregation_nodes"], report["verdict"]),
                    (hosts, 5 - hosts, "loop" if hosts == 5 else "clean"),
                )
                self.assertTrue(self.report(*args, "-a")["loop"])

    def test_a_ports_label_is_not_its_guid(self) -> None:
        fabric = ring(5)
        route_clockwise(fabric, range(1, 6))
        fabric.sls = {(source, lid): 0 for source in fabric.endpoints() for lid in range(1, 6)}
        args = self.dumps(fabric, c=model.path_records)
        plain = model.render(model.netdiscover, fabric)
        for label in rb"(\1)", rb"(1/\1/2)", rb"(sw\1p1)", rb"[ext \1]":
            self.files(s=re.sub(rb"\[(\d+)\]", rb"[\1]" + label, plain))
            self.assertEqual(self.verdict(*args), "loop", label)

    def test_a_hosts_row_in_a_slvl_file_counts(self) -> None:
        fabric = ring(3)
        for switch in fabric.switches:
            switch.sl2vl = {(i, o): [0] * 16 for i in range(4) for o in range(1, 4)}
        for vls, causes in ("0x01", []), ("0xf1", ["vl15"]):
            for ports in "0 1", "1 0", "0 0":
                row = f"{fabric.nodes[-1].guid:#018x} {ports} {vls}{' 0x23' * 7}\n".encode()
                args = self.dumps(fabric) + self.files(d=row + model.render(model.slvl, fabric))
                self.assertEqual([f["cause"] for f in self.report(*args)["broken"]], causes)


if __name__ == "__main__":
    unittest.main()
