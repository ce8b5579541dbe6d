"""Captures made with the real tools on ibsim. Run by tests/routes/simulate."""

from __future__ import annotations

import fcntl
import os
import subprocess
import unittest
from pathlib import Path

from harness import Case

SWITCHES, HOSTS = 8, 20  # in a ring, and on each switch
SHIM = next(Path("/usr/lib").glob("*/umad2sim/libumad2sim.so"))
NODE_INFO, SWITCH_INFO, PORT_INFO, TABLE = 17, 18, 21, 25


def network() -> str:
    text = ""
    for i in range(SWITCHES):
        text += f'Switch 24 "sw{i}"\n[1] "sw{(i + 1) % SWITCHES}"[2]\n'
        text += f'[2] "sw{(i - 1) % SWITCHES}"[1]\n'
        text += "".join(f'[{3 + j}] "n{i}-{j}"[1]\n' for j in range(HOSTS)) + "\n"
        text += "".join(f'Hca 1 "n{i}-{j}"\n[1] "sw{i}"[{3 + j}]\n\n' for j in range(HOSTS))
    return text


class Simulated(Case):
    def setUp(self) -> None:
        super().setUp()
        (self.dir / "net").write_text(network(), encoding="ascii")
        (self.dir / "roots").write_text("0x200000\n", encoding="ascii")
        here = str(self.dir)
        self.env = dict(os.environ, SIM_HOST="n0-0", OSM_TMP_DIR=here, OSM_CACHE_DIR=here)
        self.env.update(HOME=here, SHELL="/bin/bash", TERM="xterm", S=f"env LD_PRELOAD={SHIM}")
        self.sim = subprocess.Popen(
            ["stdbuf", "-o0", "ibsim", "-s", "net"],
            cwd=self.dir,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.enterContext(self.sim)
        self.addCleanup(self.sim.kill)
        self.tell()

    def tell(self, command: str = "") -> None:
        """Gives the simulator a command, and waits for its next prompt."""
        assert self.sim.stdin and self.sim.stdout
        if command:
            self.sim.stdin.write(command.encode() + b"\n")
        said = b""
        while not said.endswith(b"sim> "):
            more = self.sim.stdout.read(1)
            self.assertTrue(more, said)
            said += more

    def shell(self, command: str) -> None:
        """$S runs a tool on the simulator."""
        subprocess.run(
            ["bash", "-c", command], cwd=self.dir, env=self.env, check=False, capture_output=True
        )

    def route(self, engine: str = "updn") -> None:
        self.shell(f"$S opensm -o -D 0x43 -f log -R {engine} -a roots")
        self.shell("$S ibnetdiscover >s; $S dump_fts >f")

    def check(self, verdict: str, *args: str) -> None:
        report = self.report(*args)
        self.assertEqual((report["verdict"], report["hosts"]), (verdict, SWITCHES * HOSTS))

    def remove_switch_during(self, command: str, output: str) -> None:
        """The tool blocks on a small pipe, and so is caught in the middle of its work."""
        read, write = os.pipe()
        fcntl.fcntl(write, fcntl.F_SETPIPE_SZ, 4096)
        with subprocess.Popen(["bash", "-c", command], cwd=self.dir, env=self.env, stdout=write):
            os.close(write)
            with open(read, "rb", buffering=0) as pipe:
                first = pipe.read(1)
                self.tell('Unlink "sw4"')
                (self.dir / output).write_bytes(first + pipe.readall())
        self.tell('ReLink "sw4"')

    def test_whole_captures_give_the_verdict_of_the_routing_engine(self) -> None:
        for engine, verdict in ("updn", "clean"), ("minhop", "loop"):
            self.route(engine)
            for command in [
                "$S ibnetdiscover >s 2>&1; $S dump_fts >f 2>&1",
                "$S ibnetdiscover -p >s 2>&1; $S dump_lfts -n >f 2>&1",
                "$S ibnetdiscover -g -s >s 2>&1; $S dump_fts -a >f 2>&1",
                "for lid in $($S ibswitches | grep -oP 'lid \\K\\d+') 1 999; do"
                " $S ibroute $lid; done >f 2>&1",
                "script -c '$S ibnetdiscover' s; script -c '$S dump_lfts' f",
                "printf '%s\\n' '$S ibnetdiscover' '$S dump_fts' exit | script s; cp s f",
            ]:
                with self.subTest(engine=engine, command=command):
                    self.shell(command)
                    self.check(verdict, "-s", "s", "-f", "f", "--against", "opensm.fdbs")
            self.shell("script -c '$S dump_mfts' m")
            self.check(verdict, "-s", "s", "-f", "f", "-m", "m", "-M")

    def test_a_switch_that_does_not_answer_is_named_as_the_cause(self) -> None:
        self.route()
        for attribute, command, cause in [
            (NODE_INFO, "$S ibnetdiscover >s2 2>&1", "discovery failed part of the way"),
            (PORT_INFO, "script -c '$S ibnetdiscover' s2", "discovery failed part of the way"),
            (SWITCH_INFO, "$S dump_fts >f2 2>&1", "discovery failed part of the way"),
            (TABLE, "$S dump_fts >f2 2>&1", "a table could not be read"),
            (TABLE, "script -c '$S dump_fts' f2", "a table could not be read"),
            (TABLE, "$S dump_fts >f2", "a table that it could not read"),
            (NODE_INFO, "$S ibnetdiscover >s2; $S dump_fts >f2", None),
        ]:
            with self.subTest(attribute=attribute, command=command):
                self.tell(f'Error "sw4" 100 {attribute}')
                self.shell(f"cp s s2; cp f f2; {command}")
                self.refused(cause or "the topology is incomplete", "-s", "s2", "-f", "f2")

    def test_a_switch_removed_part_of_the_way(self) -> None:
        self.route()
        self.remove_switch_during("$S dump_fts 2>&1", "f2")
        self.refused("a table could not be read|message broke into", "-s", "s", "-f", "f2")
        self.route()
        self.remove_switch_during("$S dump_fts 2>/dev/null", "f2")
        done = self.run_program("-s", "s", "-f", "f2")
        self.assertRegex(done.stdout + done.stderr, "could not read|switch stops answering")
        self.route()
        self.remove_switch_during("$S stdbuf -oL ibnetdiscover -s 2>&1", "s2")
        done = self.run_program("-s", "s2", "-f", "f")
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout + done.stderr, "discovery (failed|stopped)")

    def test_a_switch_that_stops_answering_in_mid_table_is_named(self) -> None:
        self.route()
        # The pipe holds less than two blocks of a table, so the third is still to be read.
        last = (self.dir / "f").read_text(encoding="ascii").rsplit("Unicast", 1)[1]
        name = last[last.index("(") + 1 : last.index(")")]
        with subprocess.Popen(
            ["bash", "-c", "$S stdbuf -oL dump_fts 2>/dev/null"],
            cwd=self.dir,
            env=self.env,
            stdout=subprocess.PIPE,
            bufsize=0,
            pipesize=4096,
        ) as tool:
            assert tool.stdout
            text = b""
            while not text.endswith(f"({name}):\n".encode()):
                text += tool.stdout.readline()
            text += b"".join(tool.stdout.readline() for _ in range(3))
            self.tell(f'Error "{name}" 100 {TABLE}')
            (self.dir / "f").write_bytes(text + tool.stdout.read())
        self.assertIn(f'"{name}" repeats', self.run_program("-s", "s", "-f", "f").stdout)

    def test_ibroute_warns_in_mid_line_of_a_host_that_is_off(self) -> None:
        self.route()
        self.tell('Unlink "n7-19"')
        self.shell("for l in $($S ibswitches | grep -oP 'lid \\K\\d+'); do $S ibroute $l; done &>f")
        self.assertRegex((self.dir / "f").read_text(encoding="ascii"), ".ibwarn")
        self.check("clean", "-s", "s", "-f", "f")

    def test_a_switch_removed_between_the_two_commands(self) -> None:
        self.route()
        self.tell('Unlink "sw4"')
        self.shell("$S dump_fts >f 2>&1")
        report = self.report("-s", "s", "-f", "f")
        self.assertEqual(report["verdict"], "broken-routes")
        self.assertRegex(report["damage"][0]["message"], 'lacks the tables of 1 .*"sw4"')


if __name__ == "__main__":
    unittest.main()
