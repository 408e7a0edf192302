"""IPython's own syntax: prompts, magics and shell commands."""

import re

# These magics only time or silence the Python that they hold, so that Python still runs.
_WRAPPING_CELL = re.compile(r"\A\s*%%(time|timeit|capture|prun)\b.*")
_WRAPPING_LINE = re.compile(r"(?m)^([ \t]*)%(?:time|timeit|prun)(?: +-[nrp] *\d+| +-[a-z])* +(?=\S)")
_SHELL_CALL = "get_ipython()."


def without_magics(typed: str) -> tuple[str, list[int]]:
    """Each magic becomes a call on get_ipython(), which does nothing in a run. Also gives their lines, from 0."""
    from IPython.core.inputtransformer2 import TransformerManager

    typed = _WRAPPING_LINE.sub(r"\1", _WRAPPING_CELL.sub("#", typed))
    leading_space = typed[: len(typed) - len(typed.lstrip())]
    # IPython drops the empty lines at the top, which would move the others.
    source = "\n" * leading_space.count("\n") + TransformerManager().transform_cell(typed)
    if _SHELL_CALL not in source:
        return source, []
    kept = {line.strip() for line in source.splitlines()} | {""}
    skipped = [at for at, line in enumerate(typed.split("\n")) if line.strip() not in kept]
    return source, skipped[:1] if typed.lstrip().startswith("%%") else skipped
