"""Checks the structure of src/: no include against the layering, and no circle of calls.

usage: structure.py TOP BUILD    BUILD has compile_commands.json, and the objects that it names
"""

import graphlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Each part of the daemon may include those before it.
LAYERS = "common settings runtime core ranks ports discover signaller records control".split()
MAY_INCLUDE = {part: LAYERS[:at] for at, part in enumerate(LAYERS)} | {
    "core": ["common"],
    "daemon": LAYERS,
    "routes": ["common"],
    "cli": [*LAYERS, "routes"],
    "slurm": ["common", "settings", "runtime", "control"],
}


def bad_includes(src: Path) -> Iterator[str]:
    for file in sorted(src.rglob("*.[ch]")):
        name = file.relative_to(src)
        part = name.parts[0]
        if part not in MAY_INCLUDE:
            yield f"src/{name}: {part} has no place in the layering"
            continue
        for header in re.findall(r'^\s*#\s*include\s+["<](.*)[">]', file.read_text(), re.MULTILINE):
            for found in (file.parent / header).resolve(), (src / header).resolve():
                if not found.is_file() or not found.is_relative_to(src):
                    continue
                if found.relative_to(src).parts[0] not in (part, *MAY_INCLUDE[part]):
                    yield f"src/{name}: {part} may not include {header}"
                break


def symbols(build: Path, src: Path) -> Iterator[tuple[str, str, bool]]:
    """The source file, the name, and whether the file defines it, for each global symbol."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if source.is_relative_to(src) and entry["output"].startswith("src/"):
            listing = subprocess.check_output(["nm", "-gP", build / entry["output"]], text=True)
            for name, kind, *_ in map(str.split, listing.splitlines()):
                yield f"src/{source.relative_to(src)}", name, kind != "U"


def circles(src: Path, build: Path) -> Iterator[str]:
    found = list(symbols(build, src))
    homes = {name: file for file, name, defined in found if defined}
    calls = graphlib.TopologicalSorter[str]()
    for file, name, defined in found:
        if not defined and name in homes:
            calls.add(homes[name], file)
    try:
        calls.prepare()
    except graphlib.CycleError as error:
        yield "these files call each other in a circle: " + " -> ".join(error.args[1])


def main() -> int:
    src, build = Path(sys.argv[1]).resolve() / "src", Path(sys.argv[2]).resolve()
    faults = [*bad_includes(src), *circles(src, build)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
