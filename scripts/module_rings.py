"""Fails if top-level modules of a crate import each other, directly or in a ring.

Usage: module_rings.py SRC_DIR...

A module imports another by a path that starts at `crate`, or that climbs there with `super`. A name that lib.rs
re-exports counts for the module that defines it.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|r(#*)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
PATH_START = re.compile(r"\b(crate::|(?:super::)+)")
REEXPORT = re.compile(r"\buse (?:self::|crate::)?(\w+)::([^;]+);")


def code_of(file: Path) -> str:
    return COMMENT_OR_LITERAL.sub(" ", file.read_text())


def first_names(rest: str) -> Iterator[str]:
    """The first name of each path that `rest` starts with: `a` for `a::b`, and `a` and `c` for `{a::b, c}`."""
    depth = 0
    starts_path = True
    for match in re.finditer(r"\w+|[{},*]", rest):
        token = match[0]
        depth += (token == "{") - (token == "}")
        if starts_path and token not in "{},":
            yield token
        starts_path = depth == 1 and token in "{,"
        if depth == 0:
            return


def imports(source: Path) -> dict[str, set[str]]:
    """For each top-level module, the others that it imports."""
    files = [file for file in sorted(source.rglob("*.rs")) if file != source / "lib.rs"]
    graph = {file.relative_to(source).parts[0].removesuffix(".rs"): set() for file in files}
    owners = {module: module for module in graph}
    for module, names in REEXPORT.findall(code_of(source / "lib.rs")):
        if module in graph:
            owners = dict.fromkeys(re.findall(r"\w+", names), module) | owners
    for file in files:
        parts = file.relative_to(source).with_suffix("").parts
        depth = len(parts) - (parts[-1] == "mod")
        code = code_of(file)
        for start in PATH_START.finditer(code):
            if start[0] == "crate::" or start[0].count("super") >= depth:
                names = first_names(code[start.end() :])
                graph[parts[0]] |= {owners[name] for name in names if name in owners} - {parts[0]}
    return graph


def main() -> None:
    for source in sys.argv[1:]:
        try:
            graphlib.TopologicalSorter(imports(Path(source))).prepare()
        except graphlib.CycleError as error:
            ring = " -> ".join(reversed(error.args[1]))
            sys.exit(f"{source}: these modules import each other: {ring}")


if __name__ == "__main__":
    main()
