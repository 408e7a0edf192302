"""What a script's workload names: a file, a notebook or a module, and the modules beside it that it imports."""

import ast
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec
from repro_kit.programs.script.notebook import CodeCell, code_only, is_notebook, read_cells
from repro_kit.programs.script.pasted.adapting import adapted
from repro_kit.programs.script.pasted.syntax import parsed

_IMPORTS_GLUONNLP = re.compile(rb"(?m)^(\xef\xbb\xbf)?[ \t]*(from +|import +([\w. ]+, *)*)gluonnlp\b")
_NAMES_A_GPU = re.compile(r"(?i:gpu|cuda)|^(Context|Device)$")


def main_file(spec: Spec) -> Path | None:
    """None for a module that is not in the run's folder, and so must come with a package."""
    if spec.module is None:
        return Path(spec.workload)
    stem = Path(spec.directory or ".", *spec.module.split("."))
    return next(filter(os.path.isfile, (stem / "__main__.py", stem.with_suffix(".py"))), None)


def import_root(spec: Spec) -> Path:
    """The folder that Python puts first on its path."""
    return Path(
        os.path.abspath(spec.directory or ".") if spec.module else os.path.abspath(spec.workload + "/..")
    )


def stored_code(file: Path) -> bytes:
    """What counts of the file. A notebook's outputs change whenever it is saved, and run nothing."""
    return code_only(file) if is_notebook(file) else file.read_bytes()


def cells_of(spec: Spec) -> list[CodeCell]:
    """Empty for what is no notebook."""
    return read_cells(Path(spec.workload)) if is_notebook(Path(spec.workload)) and not spec.module else []


def own_modules(spec: Spec) -> list[Path]:
    """What it imports from its own folder, as far as its source shows. A run lists the rest."""
    main, top = main_file(spec), import_root(spec)
    if main is None:
        return []
    main = Path(os.path.abspath(main))
    found = {main, *_files_of(top, spec.module or "")}
    waiting = list(found)
    while waiting:
        for module in set(_imported_by(waiting.pop(), top)) - found:
            found.add(module)
            waiting.append(module)
    return sorted(found - {main})


def imports_gluonnlp(spec: Spec) -> bool:
    main = main_file(spec)
    files = [main, *own_modules(spec)] if main else []
    return any(_IMPORTS_GLUONNLP.search(code_or_nothing(file)) for file in files)


def names_a_gpu(spec: Spec) -> bool:
    """In its code or its arguments. Comments do not count, and code that cannot be read here may."""
    if not ((main := main_file(spec)) and main.is_file()) or _NAMES_A_GPU.search(" ".join(spec.args or ())):
        return True
    for tree in (parsed(code_or_nothing(file)) for file in [main, *own_modules(spec)]):
        if tree is None:
            return True
        prose = {
            id(node.value)
            for node in ast.walk(tree)
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        }
        words = (
            word for node in ast.walk(tree) if id(node) not in prose for _, word in ast.iter_fields(node)
        )
        if any(isinstance(word, str) and _NAMES_A_GPU.search(word) for word in words):
            return True
    return False


def is_valid_here(spec: Spec) -> bool:
    """Whether this Python, which is later than a worker's, can read all of its code."""
    main = main_file(spec)
    return bool(main) and all(
        parsed(code_or_nothing(file)) for file in filter(None, [main, *own_modules(spec)])
    )


def code_or_nothing(file: Path) -> bytes:
    """As plain Python 3."""
    try:
        if is_notebook(file):
            return "\n".join(cell.code.source for cell in read_cells(file)).encode()
        content = file.read_bytes()
        return code.source.encode() if (code := adapted(content)) else content
    except (OSError, KitError):  # the run says what is wrong with it
        return b""


@functools.lru_cache(maxsize=512)  # a form asks a hundred times for each edit
def _imports_in(code: bytes) -> list[ast.Import | ast.ImportFrom]:
    return [
        node for node in ast.walk(parsed(code) or ast.Pass()) if isinstance(node, ast.Import | ast.ImportFrom)
    ]


def _imported_by(source: Path, top: Path) -> Iterator[Path]:
    for node in _imports_in(code_or_nothing(source)):
        base, package = top, ""
        if isinstance(node, ast.ImportFrom):
            base = source.parents[min(node.level, len(source.parents)) - 1] if node.level else top
            package = node.module or ""
        for alias in node.names:
            yield from _files_of(base, f"{package}.{alias.name}")


def _files_of(folder: Path, dotted: str) -> Iterator[Path]:
    for part in filter(None, dotted.split(".")):
        yield from filter(os.path.isfile, (folder / f"{part}.py", folder / part / "__init__.py"))
        folder /= part
