"""What an administrator sees: verdicts on real dumps, damaged files, reports and options."""

from __future__ import annotations

import json
import os
import pty
import re
import shutil
import subprocess
import time
import unittest
from pathlib import Path

import model
from fat_tree import FatTree
from harness import DUMPS, PROGRAM, Case
from model import ring, route_clockwise

MINHOP, LASH = DUMPS / "ring5-minhop", DUMPS / "ring6-lash"
LST, NET, FDBS, FTS, LFTS, MCFDBS, GRID = (
    (MINHOP / name).read_bytes()
    for name in [
        "opensm-subnet.lst",
        "ibnetdiscover.out",
        "opensm.fdbs",
        "dump_fts.out",
        "opensm-lfts.dump",
        "opensm.mcfdbs",
        "dump_fts-M.out",
    ]
)
LANES = {
    flag: (LASH / name).read_bytes()
    for flag, name in dict(
        s="opensm-subnet.lst", f="opensm.fdbs", c="path-records.dump", d="opensm-sl2vl.dump"
    ).items()
}


class Verdicts(Case):
    def test_every_format_of_one_fabric_shows_the_same_loop(self) -> None:
        for topology, unicast, multicast in [
            (LST, FDBS, MCFDBS),
            (NET, FTS, GRID),
            (LST, LFTS, GRID),
        ]:
            report = self.report(
                "-M", *self.files(s=topology, f=unicast, m=multicast, against=FDBS)
            )
            self.assertEqual(
                (report["verdict"], report["hosts"], report["switches"]), ("loop", 10, 5)
            )
            self.assertEqual(
                (len(report["loop"]), report["dependencies"], report["differences"]), (5, 10, [])
            )

    def test_lash_is_clean_only_with_its_sls_and_the_report_says_so(self) -> None:
        self.assertEqual(self.verdict(LASH), "clean")
        text = self.run_program(*self.files(s=LANES["s"], f=LANES["f"])).stdout
        self.assertRegex(text, "lash, dfsssp, nue and torus-2QoS.*\n\nVerdict: loop\n$")

    def test_a_loop_on_second_lids_is_found_without_being_told_the_lmc(self) -> None:
        fabric = ring(5, lmc=1)
        route_clockwise(fabric, range(1, 99, 2))
        args = self.dumps(fabric)
        self.assertEqual(self.verdict(*args), "loop")
        report = self.report(*args, "-l", "0")
        self.assertEqual(report["verdict"], "clean")
        self.assertIn("the input shows LMC 1", report["notes"][0]["message"])
        self.refused("-l 2 does not fit", *args, "-l", "2")

    def test_a_long_loop_needs_no_deep_stack(self) -> None:
        fabric = ring(300)
        route_clockwise(fabric, range(1, 301))
        self.assertEqual(len(self.report(*self.dumps(fabric, f=model.lfts_dump))["loop"]), 300)

    def test_a_link_that_is_down_from_either_end_is_dead(self) -> None:
        down = re.sub(rb"(\{sw-1\} LID:0004 PN:02 \} PHY=4x LOG=)ACT", rb"\1DWN", LST)
        report = self.report(*self.files(s=down, f=FDBS))
        self.assertEqual(
            {(f["cause"], f["switch"], *f["ports"]) for f in report["broken"]},
            {("dead-port", "sw-0", 1), ("dead-port", "sw-1", 2)},
        )

    def test_a_host_without_a_lid_or_with_anothers_is_unreachable(self) -> None:
        for lid, cause in [(0, "no-lid"), (2, "wrong-host")]:
            fabric = ring(3)
            fabric.nodes[-1].lids[1] = range(lid, lid + 1)
            self.assertEqual(
                [f["cause"] for f in self.report(*self.dumps(fabric))["broken"]], [cause]
            )

    def test_two_hosts_back_to_back_need_no_tables(self) -> None:
        fabric = model.Fabric()
        a, b = fabric.add("CA", "a", 1), fabric.add("CA", "b", 1)
        model.connect((a, 1), (b, 1))
        a.lids[1], b.lids[1] = range(1, 2), range(2, 3)
        report = self.report(*self.dumps(fabric))
        self.assertEqual((report["verdict"], report["routes"]), ("clean", 2))

    def test_both_sls_of_a_path_that_is_listed_twice_are_checked(self) -> None:
        fabric = ring(3)
        fabric.sls = {(source, lid): 0 for source in fabric.endpoints() for lid in (1, 2, 3)}
        args, once = self.dumps(fabric), model.render(model.psl, fabric)
        again = f"{fabric.nodes[-1].guid:#018x} 1 15\n".encode()
        for paths in once + again, again + once:
            report = self.report(*args, *self.files(c=paths))
            self.assertEqual([(f["cause"], f["routes"]) for f in report["broken"]], [("vl15", 1)])
            self.assertIn("several SLs", report["notes"][0]["message"])

    def test_the_benchmarks_fat_tree_is_clean_in_every_format(self) -> None:
        tree = FatTree(8)
        for name in [
            "opensm-subnet.lst",
            "opensm.fdbs",
            "opensm.mcfdbs",
            "ibnetdiscover.out",
            "dump_fts.out",
            "paths.psl",
            "ibdiagnet.slvl",
        ]:
            tree.write(self.dir / name)
        report = self.report("-M", "--against", "dump_fts.out")
        self.assertEqual(
            (report["verdict"], report["routes"], len(report["files"])), ("clean", 128 * 127, 6)
        )
        self.assertEqual(
            self.verdict("-a", "-s", "ibnetdiscover.out", "-f", "dump_fts.out"), "clean"
        )


class Against(Case):
    def test_names_the_switches_that_lost_or_changed_their_tables(self) -> None:
        fabric = ring(4)
        args = self.dumps(fabric)
        fabric.switches[1].table.clear()
        fabric.switches[2].table.update({1: 1, 9: 1})
        del fabric.switches[2].table[2]
        fabric.add("SW", "stranger", 4)
        args += self.files(against=model.render(model.dump_fts, fabric))
        report = self.report(*args)
        lost, changed, stranger = report["differences"]
        self.assertEqual((report["verdict"], stranger["kind"]), ("differs", "not-in-topology"))
        self.assertEqual((lost["switch"], lost["kind"], lost["lost"]), ("sw1", "lost", 4))
        self.assertEqual(
            [changed[key] for key in ("switch", "changed", "lost", "added")], ["sw2", 1, 1, 1]
        )
        self.assertEqual(changed["first"], {"lid": 1, "port": 2, "port_against": 1})
        self.assertRegex(
            self.run_program(*args).stdout,
            '"sw1" 0x.* lost its table: no entries in against, 4 in f',
        )

    def test_a_loop_outranks_a_difference(self) -> None:
        report = self.report(*self.files(s=LST, f=FDBS, against=b""))
        self.assertEqual((report["verdict"], len(report["differences"])), ("loop", 5))


class DamagedFiles(Case):
    def test_a_table_cut_in_its_last_line_is_broken_though_every_route_arrives(self) -> None:
        for flag, whole, lengths in [
            ("f", LANES["f"], (2, 6, 14, 17, 22, 26)),
            ("c", LANES["c"], (8, 14, 17)),
            ("d", LANES["d"][: LANES["d"].rindex(b"\n#")], (4, 30)),
        ]:
            for length in lengths:
                with self.subTest(flag=flag, length=length):
                    report = self.report(*self.files(**{**LANES, flag: whole[:-length]}))
                    self.assertEqual(report["verdict"], "broken-routes")
                    self.assertIn("cut short", report["damage"][0]["message"])
                    self.assertEqual(report["damage"][0]["line"], whole[:-length].count(b"\n") + 1)

    def test_a_cut_port_number_is_not_read_as_a_shorter_one(self) -> None:
        brief = re.sub(rb" : \(.*", b" ", FTS)
        report = self.report(
            *self.files(s=LST, f=brief[: brief.rindex(b"0x000f") + len(b"0x000f 00")])
        )
        self.assertEqual(
            ([f["cause"] for f in report["broken"]], len(report["damage"])), (["no-entry"], 1)
        )

    def test_a_cut_multicast_table_counts_only_with_multicast(self) -> None:
        for table in MCFDBS[:-4], MCFDBS[:-23], MCFDBS[: MCFDBS.index(b" \n\n")]:
            args = self.files(s=LST, f=FDBS, m=table)
            self.assertEqual(
                (self.verdict(*args), self.verdict(*args, "-M")), ("loop", "broken-routes")
            )
        self.assertEqual(self.verdict("-M", *self.files(s=LST, f=FDBS, m=MCFDBS.rstrip())), "loop")

    def test_a_topology_cut_between_lines_is_never_clean(self) -> None:
        fabric = ring(5)
        route_clockwise(fabric, range(1, 6))
        fabric.nodes.sort(key=lambda node: (node.name[-1], node.is_switch))
        for form in model.subnet_list, model.netdiscover:
            lines = model.render(form, fabric).splitlines(keepends=True)
            args = self.dumps(fabric)
            for count in range(1, 9):
                self.files(s=b"".join(lines[:-count]))
                self.assertIn(self.run_program(*args).returncode, (1, 2))
        self.files(
            s=b"".join(model.render(model.subnet_list, fabric).splitlines(keepends=True)[:-4])
        )
        self.refused("topology seems cut short", *args)

    def test_a_lid_with_two_ports_is_damage(self) -> None:
        report = self.report(*self.files(s=LST, f=FDBS + b"0x0001 : 002  : 01   : yes\n"))
        self.assertEqual(report["verdict"], "broken-routes")
        self.assertIn("LID 1 twice", report["damage"][0]["message"])

    def test_tables_from_before_a_switch_died_show_the_dead_ports(self) -> None:
        alive = b"".join(line for line in LST.splitlines(keepends=True) if b"{sw-4}" not in line)
        report = self.report("-M", *self.files(s=alive, f=FDBS, m=MCFDBS))
        self.assertEqual({f["switch"] for f in report["broken"]}, {"sw-0", "sw-3"})
        self.assertEqual([damage["file"] for damage in report["damage"]], ["f", "m"])
        self.assertIn("0x0002c90200400020 is not in the topology", report["damage"][0]["message"])

    def test_an_empty_table_file_is_broken(self) -> None:
        report = self.report(*self.files(s=LST, f=b""))
        self.assertEqual([f["cause"] for f in report["broken"]], ["no-table"] * 5)

    def test_no_stray_line_is_skipped(self) -> None:
        sets = [
            ("s", dict(s=NET, f=FTS)),
            ("f", dict(s=NET, f=FTS)),
            ("m", dict(s=LST, f=FDBS, m=MCFDBS)),
            ("m", dict(s=LST, f=FDBS, m=GRID)),
            *((flag, LANES) for flag in LANES),
        ]
        for flag, files in sets:
            lines = files[flag].splitlines(keepends=True)
            stray = b"".join([*lines[:12], b"what \x1b[2J\n", *lines[12:]])
            self.refused(
                rf"{flag}:13: not a line of .*what \\x1b\[2J", *self.files(**{**files, flag: stray})
            )

    def test_what_cannot_be_read_gets_its_file_line_and_cause(self) -> None:
        for flag, old, new, message in [
            ("s", b"Ports:01", b"Ports:FF", "s:1: .*limit of 254 ports"),
            ("s", b"LID:0001", b"LID:C000", "s:1: .*limit of 49151 unicast LIDs"),
            ("s", b"LID:0002", b"LID:0003", "s:2: .*LID 2 here and LID 3"),
            ("s", b"PN:03", b"PN:01", "s:2: .*different cable"),
            ("s", b"PN:03", b"PN:05", "s:1: port 5 is on a node with 4 ports"),
            ("s", b"LOG=ACT", b"LOG=UP", "s:1: the link's state"),
            ("s", b"SPD=10\n", b"SPD=10", "s:1: two cables"),
            ("f", b"0x0003", b"0xC003", "f:5: .*limit of 49151"),
            ("f", b"0x0003 : 004", b"0x0003 : 256", "f:5: .*limit of 254"),
            ("f", b"0x0003 : 004", b"0x0003 : 0x4", "f:5: not a line"),
            ("f", b"yes", b"yes" * 2000, "f:3: the line is longer than 4096"),
            ("f", b"yes", b"yes" * 99999, "f:3: the line is longer than 4096"),
            ("f", b"LID ", b"PLFT_NUM: 1\nLID ", "f:2: .*adaptive routing"),
            ("f", b"dump_", b"\x1f\x8b", "f:1: the file is compressed"),
            ("c", b"0x0002 : 0 ", b"0x0002 : 16", "c:3: SL 16"),
            ("d", b"base LID 2,", b"base LID 9,", "d:\\d+: .*same sweep"),
        ]:
            with self.subTest(message):
                self.assertIn(old, LANES[flag])
                self.refused(
                    message, *self.files(**{**LANES, flag: LANES[flag].replace(old, new, 1)})
                )
        self.refused("s:30: the file is cut short", *self.files(s=LST[:-30], f=FDBS))
        self.refused("s: the topology is empty", *self.files(s=b"", f=FDBS))
        self.refused(
            "f:1: the file is UTF-16", *self.files(s=LST, f=FDBS.decode().encode("utf-16"))
        )
        self.refused(
            "f:1: .*carriage returns", *self.files(s=LST, f=b"#\r" + FDBS.replace(b"\n", b"\r"))
        )
        self.refused("m:2: the blanks", *self.files(s=LST, f=FDBS, m=re.sub(b" +", b" ", GRID)))

    def test_files_read_the_same_however_they_were_saved(self) -> None:
        expected = self.report(*self.files(**LANES))["dependencies"]
        for old, new in [
            (rb"\n", b"\r\n"),
            (rb"\A", b"\xef\xbb\xbf"),
            (rb"\n\Z", b""),
            (rb" *\n", b"\n"),
            (rb"\n", b" \t\n\n# remark\n  "),
            (rb"  +", b"\t"),
        ]:
            report = self.report(
                *self.files(**{flag: re.sub(old, new, text) for flag, text in LANES.items()})
            )
            self.assertEqual((report["verdict"], report["dependencies"]), ("clean", expected), new)

    def test_ibdiagnets_and_old_headers_and_tools_errors_are_read(self) -> None:
        for unicast in [
            FDBS.replace(b"dump_", b"__osm_ucast_mgr_dump_"),
            FDBS.replace(b"dump_", b"\nosm_ucast_mgr_dump_").replace(b"LID ", b"PLFT_NUM: 0\nLID "),
        ]:
            self.assertEqual(
                self.verdict(*self.files(s=LST.replace(b" SPD=10", b""), f=unicast)), "loop"
            )
        failed = FTS.replace(
            b"15 valid lids dumped", b"/usr/sbin/ibroute: iberror: failed: dump tables"
        )
        report = self.report(*self.files(s=NET, f=failed))
        self.assertEqual((report["verdict"], report["notes"][0]["count"]), ("loop", 5))


class Reports(Case):
    def test_the_text_gives_counts_ages_and_the_cycle(self) -> None:
        args = self.files(s=LST, f=FDBS)
        os.utime(self.dir / "f", (0, time.time() - 7205))
        text = self.run_program(*args).stdout
        self.assertRegex(
            text, r"\A10 hosts, 5 switches, LMC 0\n +topology +s \(age .*\n +unicast +f \(age 2h\)"
        )
        self.assertRegex(
            text,
            r'1\. "sw-0" 0x0002c90200400000 port 1 VL 0 -> "sw-1" port 2\n'
            r' +because of "node0000[01] HCA-1" \(LID \d\) to "node0000[45] HCA-1"',
        )
        self.assertEqual(self.verdict(*args, "--max-age", "3h"), "loop")
        self.refused("f: its age, 2h.* is over --max-age 1h", *args, "--max-age", "1h")

    def test_broken_routes_take_a_few_lines_however_many_there_are(self) -> None:
        fabric = ring(60)
        for switch in fabric.switches:
            switch.table.clear()
        text = self.run_program(*self.dumps(fabric)).stdout
        self.assertIn("Broken routes: 3540 of 3540", text)
        self.assertIn("and 40 more", text)
        self.assertLess(text.count("\n"), 60)

    def test_names_stay_text_everywhere(self) -> None:
        fabric = ring(5)
        route_clockwise(fabric, range(1, 6))
        names = [
            '"];x[a="\\',
            "\x1b[2J\xff\x00",
            "a \n\n# b",
            "} LID:0009 PN:01 } &lt;",
            "n\xc3\xa9",
        ]
        for switch, name in zip(fabric.switches, names):
            switch.name = name
        args = self.dumps(fabric)
        shown = ['"];x[a="\\x5c', "\\x1b[2J\\xff\\x00", "a \\x0a\\x0a# b", names[3], "né"]
        self.assertEqual([step["switch"] for step in self.report(*args)["loop"]], shown)
        self.assertNotIn("\x1b", self.run_program(*args, "--dot", "loop.dot").stdout)
        picture = (self.dir / "loop.dot").read_text(encoding="utf-8")
        self.assertIn(r'[label="\"];x[a=\"\\x5c\n0x0002c90200400000"];', picture)
        self.assertIn("&amp;lt;", picture)
        self.assertEqual(picture.count('" -> "'), 5)

    def test_a_picture_replaces_an_old_one_but_never_a_dump(self) -> None:
        args = self.files(**LANES, dot=b"old")
        self.assertEqual(self.verdict(*args), "clean")
        self.assertIn("No credit loop", (self.dir / "dot").read_text(encoding="utf-8"))
        self.refused("would overwrite", *args, "--dot", "./f")
        self.refused("cannot write", *args, "--dot", "none/loop.dot")
        self.assertEqual((self.dir / "f").read_bytes(), LANES["f"])

    def test_an_error_is_json_too(self) -> None:
        done = self.run_program(*self.files(s=LST, f=b"\nhello\n"), "--json")
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stdout, r'"error": \{\s+"file": "f",\s+"line": 2,')

    def test_running_out_of_memory_is_json_too(self) -> None:
        fabric = ring(40)
        for switch in fabric.switches:
            switch.table[0xBFFF] = 1
        fabric.nodes[-1].lids[1] = range(0xBF00, 0xBF01)
        command = [PROGRAM, "--json", *self.dumps(fabric, f=model.dump_fts)]
        if b"__asan_init" in Path(PROGRAM).read_bytes():
            # The sanitizer needs terabytes of address space, but can refuse a large block itself.
            for node in fabric.switches:
                node.ports = 254
            self.dumps(fabric, f=model.dump_fts)
            options = "allocator_may_return_null=1:max_allocation_size_mb=1:detect_leaks=0"
            runs = [["env", f"ASAN_OPTIONS={options}", *command]]
        else:
            runs = [["prlimit", f"--data={kib << 10}", *command] for kib in range(512, 4096, 32)]
        messages = set()
        for run in runs:
            done = subprocess.run(run, cwd=self.dir, capture_output=True, check=False)
            report = json.loads(done.stdout)
            self.assertEqual(done.returncode, 2 if "error" in report else 1)
            messages.add(report.get("error", {}).get("message"))
        self.assertIn("out of memory", messages)

    def test_a_slow_run_shows_progress_and_notices_a_rewrite(self) -> None:
        os.mkfifo(self.dir / "pipe")
        master, slave = pty.openpty()
        with subprocess.Popen(
            [PROGRAM, *self.files(s=LST), "-f", "pipe"], cwd=self.dir, stderr=slave
        ) as run:
            os.close(slave)
            with (self.dir / "pipe").open("wb") as pipe:
                # More than a pipe holds, so the program is reading by the time this returns.
                pipe.write(b"\n" * 2_000_000)
                time.sleep(1.05)
                os.utime(self.dir / "s", (0, 0))
                pipe.write(FDBS)
            shown = b""
            while not shown.endswith(b"\n"):
                shown += os.read(master, 4096)
        os.close(master)
        self.assertEqual(run.returncode, 2)
        self.assertRegex(shown, rb"Reading the unicast tables.*s: the file was rewritten")


class Options(Case):
    def test_ibdmchks_command_lines_work(self) -> None:
        self.files(s=LST, f=FDBS, m=MCFDBS)
        self.assertEqual(self.verdict(*"-v -u -r roots -s s -f f -m m -l 0 -M -a".split()), "loop")
        self.assertEqual(
            self.verdict(*"--subnet s --fdb f --mcfdb m --lmc 0 --MFT --all".split()), "loop"
        )
        self.refused("design mode", "-t", "topo")

    def test_sl_files_are_found_only_when_no_file_is_named(self) -> None:
        for path in LASH.iterdir():
            shutil.copy(path, self.dir)
        self.assertEqual(self.verdict(), "clean")
        self.assertEqual(self.verdict("-s", "opensm-subnet.lst", "-f", "opensm.fdbs"), "loop")

    def test_what_is_missing_is_named(self) -> None:
        self.refused("none: No such file", "none")
        self.refused("Is a directory", "-s", ".", "-f", ".")
        self.refused("no opensm.fdbs.*-D 0x43", *self.files(s=LST))
        for made, advice in [
            ("ibnetdiscover.out", "no dump_fts.out .* dump_fts >dump_fts.out 2>&1"),
            ("ibdiagnet.lst", "no ibdiagnet.fdbs .* Run ibdiagnet -r,"),
            ("ibdiagnet2.log", "no ibdiagnet2.fdbs .* ibdiagnet -r --enable_output fdbs"),
            ("opensm-subnet.lst", "no opensm.fdbs .* -D 0x43"),
        ]:
            (self.dir / made).write_bytes(LST)
            self.refused(advice, ".")
        self.refused("no opensm.mcfdbs", LASH, "-M")
        self.refused("from 0 to 7", LASH, "-l", "8")
        self.refused("--max-age", LASH, "--max-age", "soon")
        self.refused("two unicast files", LASH, "-f", "a", "-f", "b")


if __name__ == "__main__":
    unittest.main()
