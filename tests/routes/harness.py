"""Runs the program named by $PSMQ_ROUTES on dumps in a scratch directory."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import model

PROGRAM = os.path.abspath(os.environ["PSMQ_ROUTES"])
DUMPS = Path(__file__).resolve().parent / "dumps"
STATUS = {"clean": 0, "loop": 1, "broken-routes": 1, "differs": 1}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)

    def run_program(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [PROGRAM, *args],
            cwd=self.dir,
            capture_output=True,
            check=False,
            encoding="utf-8",
            env=dict(os.environ, OSM_TMP_DIR=str(self.dir)),
        )

    def files(self, **by_flag: bytes) -> list[str]:
        """Writes each file under the name of its flag, and returns the arguments."""
        args = []
        for flag, content in by_flag.items():
            (self.dir / flag).write_bytes(content)
            args += [f"-{flag}" if len(flag) == 1 else f"--{flag}", flag]
        return args

    def dumps(self, fabric: model.Fabric, **forms: model.Format) -> list[str]:
        forms = {"s": model.subnet_list, "f": model.fdbs, **forms}
        return self.files(**{flag: model.render(form, fabric) for flag, form in forms.items()})

    def report(self, *args: str | Path) -> Any:
        done = self.run_program("--json", *args)
        self.assertEqual(done.stderr, "")
        report = json.loads(done.stdout)
        self.assertEqual(done.returncode, STATUS[report["verdict"]])
        return report

    def verdict(self, *args: str | Path) -> Any:
        return self.report(*args)["verdict"]

    def refused(self, message: str, *args: str | Path) -> None:
        done = self.run_program(*args)
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        self.assertRegex(done.stderr, message)
