"""Has IPython show the kit's results, which hold only data. Light to import, and harmless outside IPython."""

import sys
from typing import Any

from repro_kit.core.text import Shown


def show_results_in_notebooks() -> None:
    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        shell.display_formatter.mimebundle_formatter.for_type(Shown, _bundle)


def _bundle(result: Shown) -> dict[str, Any]:
    from repro_kit.ui.display import bundle

    return bundle(result)
