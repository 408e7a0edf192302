"""What import-linter cannot see: imports by a string."""

import ast
import fnmatch
import graphlib
import re

import grimp
from support import ROOT

SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in (ROOT / "repro_kit").rglob("*.py")
}


def imported_by_string(module):
    """Patterns for all that it could import. A name that cannot be read stands for its whole package."""
    for node in ast.walk(SOURCES[module]):
        if isinstance(node, ast.Call) and re.search(r"(import_module|__import__)$", ast.unparse(node.func)):
            match node.args[0]:
                case ast.Constant(name):
                    yield name
                case ast.JoinedStr(parts):
                    yield "".join(part.value if isinstance(part, ast.Constant) else "*" for part in parts)
                case _:
                    yield module.rpartition(".")[0] + ".*"


def test_there_is_no_import_circle_even_through_a_function_or_a_string():
    static = grimp.build_graph("repro_kit", cache_dir=None)
    graph = {module: static.find_modules_directly_imported_by(module) for module in SOURCES}
    for module in SOURCES:
        for pattern in imported_by_string(module):
            graph[module] |= set(fnmatch.filter(SOURCES, pattern)) - {module}
    assert "repro_kit.investigate.bisect.search" in graph["repro_kit.investigate.registry"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)
