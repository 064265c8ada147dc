"""Fails if a top-level module of `src` imports from a higher layer, or is in an import cycle.

Modules of one layer may import each other. Test code is exempt.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# From the highest to the lowest, as in ARCHITECTURE.md. `index` is the crate in `index/`.
LAYERS = [
    ["cli", "serve", "python"],
    ["collection", "study"],
    ["render", "rows"],
    ["audit"],
    ["region", "dataset"],
    ["search", "indexing", "eval"],
    ["snapshot", "codes", "train"],
    ["model", "keypoint", "cuda"],
    ["photo"],
    ["support", "error", "index"],
]
DEPTHS = {module: depth for depth, layer in enumerate(LAYERS) for module in layer}
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|'(?:[^'\\]|\\.)'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
INLINE_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)


def read_code(path: Path) -> str:
    """The Rust file at `path`, without its comments, literals and inline tests."""
    return INLINE_TESTS.sub("", COMMENT_OR_LITERAL.sub("", path.read_text(encoding="utf-8")))


def parse_first_segments(tree: str) -> Iterator[str]:
    """The first segment of each path in the use tree that `tree` begins with: `a` and `c` of `{a::b, c}`."""
    depth = 0
    is_first = True
    for match in re.finditer(r"\w+|[{},]", tree):
        token = match[0]
        depth += (token == "{") - (token == "}")
        if is_first and token.isidentifier():
            yield token
        if depth == 0:
            return
        is_first = depth == 1 and token in "{,"


def find_reexports() -> dict[str, str]:
    """The module that defines each name that `lib.rs` re-exports."""
    owners = {}
    for module, tree in re.findall(r"pub use (\w+)::([^;]+);", read_code(SOURCE / "lib.rs")):
        for name in re.findall(r"(\w+)\s*(?:[,}]|$)", tree):
            owners[name] = module.removeprefix("patchdex_")
    return owners


def find_imports() -> Iterator[tuple[Path, str, str]]:
    """Each file with its module, and another module that it refers to."""
    owners = find_reexports()
    for path in sorted(SOURCE.rglob("*.rs")):
        parts = path.relative_to(SOURCE).with_suffix("").parts
        if parts[0] in ("lib", "main") or parts[-1].endswith("tests"):
            continue
        nesting = len(parts) - (parts[-1] == "mod")
        code = read_code(path)
        roots = re.finditer(rf"\bcrate::|^\S[^\n]*?\b(?:super::){{{nesting}}}", code, re.MULTILINE)
        names = {name for root in roots for name in parse_first_segments(code[root.end() :])}
        for imported in sorted({owners.get(name, name) for name in names} - {parts[0]}):
            yield path, parts[0], imported


def find_violations() -> Iterator[str]:
    graph: TopologicalSorter[str] = TopologicalSorter()
    for path, module, imported in find_imports():
        name = path.relative_to(SOURCE.parent)
        if unknown := {module, imported} - DEPTHS.keys():
            yield f"{name}: {', '.join(sorted(unknown))} is in no layer"
        elif DEPTHS[imported] < DEPTHS[module]:
            yield f"{name}: {module} imports {imported}, which is in a higher layer"
        else:
            graph.add(imported, module)
    try:
        graph.prepare()
    except CycleError as error:
        yield f"import cycle: {' -> '.join(error.args[1])}"


if __name__ == "__main__":
    sys.exit("\n".join(find_violations()) or None)
