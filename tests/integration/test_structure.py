"""The check behind tools/lint, on small trees that break its rules."""

import json
import subprocess
import sys
from pathlib import Path

from node import TOP


def lint(top: Path, files: dict[str, str]) -> tuple[int, str]:
    build = top / "build"
    for name, text in files.items():
        for directory in top, build:
            (directory / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "src" / name).write_text(text)
    entries = [{"file": f"../src/{n}", "output": f"src/{n}.o"} for n in files if n.endswith(".c")]
    for entry in entries:
        command = ["cc", "-c", "-I../src", entry["file"], "-o", entry["output"]]
        subprocess.run(command, cwd=build, check=True)
    (build / "compile_commands.json").write_text(json.dumps(entries))
    command = [sys.executable, str(TOP / "tests/lint/structure.py"), str(top), str(build)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.returncode, result.stderr


def calls(caller: str, callee: str) -> str:
    return f"void {callee}(void); void {caller}(void) {{ {callee}(); }}"


def test_a_circle_of_three_files_fails_and_a_chain_does_not(tmp_path: Path) -> None:
    chain = {"core/a.c": calls("a", "b"), "core/b.c": calls("b", "c")}
    assert lint(tmp_path, chain | {"core/c.c": calls("c", "d")}) == (0, "")
    status, text = lint(tmp_path, chain | {"core/c.c": calls("c", "a")})
    assert status == 1 and "circle" in text and all(f"src/core/{n}.c" in text for n in "abc")


def test_an_include_may_go_down_the_layers_and_not_up(tmp_path: Path) -> None:
    headers = {"core/core.h": "", "records/jobs.h": ""}
    assert lint(tmp_path, headers | {"records/a.h": '#include "core/core.h"'}) == (0, "")
    for include in "records/jobs.h", "../records/jobs.h":
        expected = f"src/core/a.h: core may not include {include}\n"
        assert lint(tmp_path, {"core/a.h": f'#include "{include}"'}) == (1, expected)
