"""Dumps as sites capture them: through a terminal, with errors mixed in, or incomplete."""

from __future__ import annotations

import re
import unittest

import model
from harness import Case
from model import ring, route_clockwise

SOUND = ring(5)
NET = model.render(model.netdiscover, SOUND)
PORTS = model.render(model.netdiscover_ports, SOUND)
LST = model.render(model.subnet_list, SOUND)
FTS = model.render(model.dump_fts, SOUND)
LFTS = model.render(model.lfts_dump, SOUND)
FDBS = model.render(model.fdbs, SOUND)
PROMPT = b"[root@sm ~]# "
FAILED_IBROUTE = (
    b"ibwarn: [7] mad_rpc: _do_madrpc failed; dport (Lid 31)\nnodeinfo\n"
    + b"0000 0000 0000 0000 0000 0000 0000 0000\n" * 4
    + b"ibroute: iberror: failed: dump tables: node info failed: valid addr?\n"
)
WARNING = b"ibwarn: [7] mad_rpc: _do_madrpc failed; dport (Lid 31)\n"
UNREAD = b"SubnGet(LFT) failed on switch 'sw1' DR path slid 0; dlid 0; 0,1 Node GUID 0x8\n"


def timeout(attribute: int) -> bytes:
    return (
        b"./libibnetdisc/query_smp.c:186; umad (DR path slid 0; dlid 0; 0,1,1 Attr %#x:0) "
        b"bad status 110; Connection timed out\n" % attribute
    )


def looped() -> model.Fabric:
    """Each switch is needed for the loop, and so is each host."""
    fabric = ring(5)
    for i, switch in enumerate(fabric.switches):
        switch.table.update({(i + hops) % 5 + 1: 1 if hops < 3 else 2 for hops in range(1, 5)})
    return fabric


def remove(fabric: model.Fabric, *names: str) -> model.Fabric:
    fabric.nodes = [node for node in fabric.nodes if node.name not in names]
    for node in fabric.nodes:
        node.links = {port: far for port, far in node.links.items() if far[0].name not in names}
    return fabric


class Noise(Case):
    def test_what_a_terminal_adds_is_counted_and_changes_nothing(self) -> None:
        for before, after, count in [
            (b"=~=~= PuTTY log 2026.03.03 =~=~=\n" + PROMPT + b"cmd\n", PROMPT, 3),
            (b"Hostname: sm\n0 updates\nsm:~ # cmd\n\x1b[?2004l\r", b"[1] 77\n$ exit\n", 5),
            (b"\x1b]0;sm\x07% cmd\n\x1bkcmd\x1b\\\x1b(B\x1b[m", b"Script done on Tue\n", 2),
            (b"SW1 [standalone: master] # cmd\n", b"CA01:~ # exit\n{2}root@sm# ", 3),
            (b"", b"\n*** WARNING ***: this command has been replaced by dump_fts\n\n", 1),
        ]:
            for files in dict(s=NET, f=FTS), dict(s=LST, f=FDBS), dict(s=PORTS, f=LFTS):
                saved = {k: (before + v + after).replace(b"\n", b"\r\n") for k, v in files.items()}
                report = self.report(*self.files(**saved))
                self.assertEqual((report["verdict"], report["routes"]), ("clean", 20))
                self.assertEqual([note["count"] for note in report["notes"]], [count] * 2)

    def test_one_log_of_both_commands_serves_as_both_files(self) -> None:
        log = PROMPT + b"ibnetdiscover\n" + NET + PROMPT + b"dump_fts\n" + FTS + PROMPT
        self.assertEqual(self.verdict(*self.files(s=log, f=log)), "clean")

    def test_a_later_commands_failure_is_not_blamed_on_discovery(self) -> None:
        log = NET + PROMPT + b"ibroute\n" + FTS + FAILED_IBROUTE
        self.assertEqual(self.verdict(*self.files(s=log, f=log)), "clean")
        self.refused("discovery failed", *self.files(s=NET + FAILED_IBROUTE, f=FTS))
        self.refused("discovery failed", *self.files(s=log + timeout(0x11), f=FTS))

    def test_a_failed_command_between_whole_tables_is_noted(self) -> None:
        tables = FTS.replace(b"dumped \n", b"dumped \n" + PROMPT + b"ibroute\n" + FAILED_IBROUTE)
        report = self.report(*self.files(s=NET, f=tables))
        self.assertEqual(report["verdict"], "clean")
        self.assertEqual([note["count"] for note in report["notes"]], [5, 35])

    def test_multicast_tables_are_read_through_noise_but_not_past_a_cut(self) -> None:
        fabric = ring(3)
        fabric.switches[0].groups[0xC000] = {3}
        grid = model.render(model.multicast_grid, fabric)
        args = [*self.dumps(fabric), "-M"]
        logged = PROMPT + b"dump_fts -M\n" + grid + PROMPT
        self.assertEqual(self.verdict(*args, *self.files(m=logged)), "clean")
        cut = grid[: grid.rindex(b"0 valid")]
        self.assertEqual(self.verdict(*args, *self.files(m=cut)), "broken-routes")
        self.refused("could not be read", *args, *self.files(m=UNREAD + grid))

    def test_a_damaged_line_of_data_is_never_taken_for_noise(self) -> None:
        for flag, whole in ("s", NET), ("s", PORTS), ("s", LST), ("f", FTS), ("f", FDBS):
            lines = whole.splitlines(keepends=True)
            for i in 2, len(lines) // 2, len(lines) - 1:
                if lines[i].strip() and not (flag == "s" and b"???" in lines[i]):
                    damaged = b"".join([*lines[:i], b"?" + lines[i][1:], *lines[i + 1 :]])
                    files = self.files(**{"s": NET, "f": FTS, flag: damaged})
                    self.refused(f"{flag}:{i + 1}: not a line", *files)

    def test_a_message_that_broke_into_a_line_is_named(self) -> None:
        for at in b"0x0003 00", b"0x0003 001 : (Sw", b"0x0003 001 : (Switch portguid 0x01: 'x')":
            self.refused(
                "f:6: a table could not be read", *self.files(s=NET, f=FTS.replace(at, at + UNREAD))
            )
        cut = FTS[: FTS.index(b"0x0003 00") + 9] + WARNING
        self.refused("f:6: .*broke into a line", *self.files(s=NET, f=cut))

    def test_an_entry_that_a_warning_split_is_put_together(self) -> None:
        tables = model.render(model.dump_fts, looped())
        start = tables.index(b"0x0003")
        for at in range(start, tables.index(b"\n", start) + 1):
            report = self.report(*self.files(s=NET, f=tables[:at] + WARNING * 2 + tables[at:]))
            self.assertEqual((report["verdict"], report["broken_routes"]), ("loop", 0), at)
            self.assertEqual([n["count"] for n in report["notes"] if n["file"]], [2], at)

    def test_a_file_of_another_kind_is_refused_at_its_first_line(self) -> None:
        self.refused("s:1: not a line of a subnet list", *self.files(s=FTS, f=FTS))
        self.refused("f:1: not a line of a unicast", *self.files(s=NET, f=b"y\n" * 1_100_000))


class NeverCleanUnchecked(Case):
    def test_a_topology_with_no_route_has_no_verdict(self) -> None:
        alone = b'Ca\t1 "H-0000000000000010"\t\t# "alone"\n'
        self.refused("nothing was checked", *self.files(s=alone, f=b""))
        self.refused("nothing was checked", *self.dumps(remove(ring(2), "sw1", "host1")))

    def test_a_timeout_counts_only_if_it_can_hide_something(self) -> None:
        for attribute in 0x10, 0x12, 0xFF90:
            self.assertEqual(self.verdict(*self.files(s=timeout(attribute) + NET, f=FTS)), "clean")
        for line in timeout(0x11), timeout(0x15), b"ibwarn: [7] discover: skipping port\n":
            self.refused("s:1: discovery failed part", *self.files(s=line + NET, f=FTS))
        for line in timeout(0x11), timeout(0x12):
            self.refused("f:1: discovery failed part", *self.files(s=NET, f=line + FTS))

    def test_a_loop_is_reported_despite_a_timeout_that_hid_no_lid(self) -> None:
        args = self.dumps(looped())
        self.files(s=timeout(0x11) + model.render(model.netdiscover, looped()))
        self.assertEqual(self.verdict(*args), "loop")

    def test_the_tables_show_a_switch_that_discovery_missed_in_silence(self) -> None:
        seen = remove(ring(5), "sw3", "host3", "sw4", "host4")
        self.refused('incomplete: .* port 1 of "sw2"', *self.dumps(seen))

    def test_a_missing_host_is_clean_only_if_it_would_be_with_the_host(self) -> None:
        report = self.report(*self.dumps(remove(ring(5), "host2")))
        self.assertEqual(report["verdict"], "clean")
        self.assertIn("1 LID that no port", report["notes"][0]["message"])
        for hosts in ["host2"], ["host0", "host2"]:
            self.refused("a credit loop if those", *self.dumps(remove(looped(), *hosts)))

    def test_a_table_that_was_not_read_is_not_taken_for_misrouting(self) -> None:
        self.refused("f:1: a table could not be read", *self.files(s=NET, f=UNREAD + FTS))
        for lids in range(6), range(64, 71):
            fabric = ring(max(lids))
            fabric.switches[1].table.update(dict.fromkeys(lids, 0))
            self.refused(f"all zeros .* to {max(lids)},", *self.dumps(fabric, f=model.dump_fts))
        lacking = FTS[: FTS.rindex(b"Unicast")] + FAILED_IBROUTE
        self.refused('could not read the tables of 1 of .*"sw4"', *self.files(s=NET, f=lacking))

    def test_a_later_block_that_was_not_read_is_named_as_the_likely_cause(self) -> None:
        for stale in True, False:
            fabric = ring(70)
            table = fabric.switches[66].table
            table.update({lid: table[max(lid - 64, 1)] for lid in range(65, 71 if stale else 68)})
            del table[64]
            report = self.report(*self.dumps(fabric, f=model.dump_fts))
            self.assertEqual(report["verdict"], "broken-routes")
            self.assertEqual('"sw66" repeats its previous 64' in str(report["notes"]), stale)

    def test_two_captures_of_the_tables_do_not_add_up(self) -> None:
        reset = ring(5)
        reset.switches[2].table = {}
        forms: list[model.Format] = [model.dump_fts, model.lfts_dump, model.fdbs]
        for form in forms:
            whole, lost = model.render(form, SOUND), model.render(form, reset)
            self.assertEqual(self.verdict(*self.files(s=NET, f=whole + whole)), "clean")
            for tables in whole + lost, lost + whole:
                report = self.report(*self.files(s=NET, f=tables))
                self.assertEqual(report["verdict"], "broken-routes")
                self.assertIn("several captures", report["damage"][0]["message"])

    def test_a_table_may_come_in_ranges(self) -> None:
        low = re.sub(rb"0x000[45] .*\n", b"", FTS).replace(b"-0x5]", b"-0x3]")
        high = re.sub(rb"0x000[123] .*\n", b"", FTS).replace(b"[0x0-", b"[0x4-")
        self.assertEqual(self.verdict(*self.files(s=NET, f=low + high)), "clean")

    def test_two_captures_of_the_topology_do_not_add_up(self) -> None:
        later = ring(5)
        del later.switches[1].links[1], later.switches[2].links[2]
        for form in model.netdiscover, model.netdiscover_ports, model.subnet_list:
            whole = model.render(form, SOUND)
            self.assertEqual(self.verdict(*self.files(s=whole + whole, f=FTS)), "clean")
            self.refused("several captures", *self.files(s=whole + model.render(form, later), f=FTS))
        alone = model.render(model.netdiscover, remove(ring(1), "sw0"))
        self.refused("several captures", *self.files(s=NET + alone.replace(b"008", b"028"), f=FTS))
        chassis = NET[: NET.index(b"\nvendid", 1)]
        self.assertEqual(self.verdict(*self.files(s=chassis + NET, f=FTS)), "clean")

    def test_multicast_tables_cut_after_any_line_are_not_clean(self) -> None:
        fabric = ring(3)
        for switch, ports in zip(fabric.switches, [{1, 3}, {1, 2, 3}, {2, 3}]):
            switch.groups = {0xC000: ports, 0xC001: ports}
        args = [*self.dumps(fabric), "-M"]
        forms: list[model.Format] = [model.multicast_grid, model.mcfdbs]
        for form in forms:
            lines = model.render(form, fabric).splitlines(keepends=True)
            self.assertEqual(self.verdict(*args, *self.files(m=b"".join(lines))), "clean")
            for count in range(4, len(lines)):
                report = self.report(*args, *self.files(m=b"".join(lines[:count])))
                self.assertIn("cut short", report["damage"][0]["message"])
        grid = model.render(model.multicast_grid, fabric)
        for before in b"", grid[: grid.rindex(b"Multicast")]:
            failed = self.files(m=before + FAILED_IBROUTE)
            self.refused("could not read the multicast table", *args, *failed)
            self.assertEqual(self.verdict(*args[:-1], *failed), "clean")

    def test_tables_cut_after_any_line_say_so(self) -> None:
        fabric = ring(3)
        idle = fabric.add("SW", "idle", 4)
        idle.lids[0], idle.table = range(9, 10), dict.fromkeys([1, 2, 3], 1)
        model.connect((idle, 1), (fabric.switches[0], 4))
        args = self.dumps(fabric)
        forms: list[model.Format] = [model.dump_fts, model.lfts_dump, model.fdbs]
        for form in forms:
            lines = model.render(form, fabric).splitlines(keepends=True)
            for count in range(1, len(lines)):
                for ending in b"", b"^C\n" + PROMPT:
                    self.files(f=b"".join(lines[:count]) + ending)
                    report = self.report(*args)
                    self.assertEqual(report["verdict"], "broken-routes")
                    self.assertIn("cut short", report["damage"][0]["message"])
        interrupted = FTS[: FTS.rindex(b"0x0003 00") + 9] + b"^C\n" + PROMPT
        self.refused("cut short by Ctrl-C", *self.files(s=NET, f=interrupted))

    def test_tables_that_never_have_a_count_are_whole_at_their_top_lid(self) -> None:
        self.assertEqual(self.verdict(*self.files(s=NET, f=re.sub(b".*dumped", b"", FTS))), "clean")

    def test_lid_65535_is_no_lid_and_hides_no_loop(self) -> None:
        fabric = ring(6)
        route_clockwise(fabric, range(1, 7))
        fabric.nodes[-1].lids[1] = fabric.switches[0].lids[0] = range(65535, 65536)
        for form in model.netdiscover, model.netdiscover_ports, model.subnet_list:
            report = self.report(*self.dumps(fabric, s=form))
            self.assertEqual([fault["cause"] for fault in report["broken"]], ["no-lid"])
            self.assertEqual(len(report["loop"]), 6)


if __name__ == "__main__":
    unittest.main()
