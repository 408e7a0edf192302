"""repro-kit demo"""

import argparse
import base64
import os
import tempfile
from pathlib import Path
from typing import Any

from repro_kit.cli.arguments import add_verbose
from repro_kit.cli.lab import OWN_KERNEL
from repro_kit.cli.terminal import OUTPUT_FOLDER, TerminalListener
from repro_kit.core.errors import KitError
from repro_kit.core.spec import Spec, kit_command
from repro_kit.experiment.result import Result
from repro_kit.experiment.sides import plan_sides
from repro_kit.io import paths
from repro_kit.io.outputs import DEMO, Output, free_name
from repro_kit.stacks.machine import require_linux

FIRST_NOTEBOOK = "bert-pretrain.ipynb"
_NEXT = {
    "run bert-pretrain --mxnet 1.6.0 --gluonnlp 0.9.1": "catch a real bug",
    "lab": "do it with widgets, or take the course",
    "cases": "more real regressions",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    text = "for the notebook and the chart (repro-out)"
    parser.add_argument("--out", type=Path, default=OUTPUT_FOLDER, metavar="FOLDER", help=text)
    add_verbose(parser)


def execute(arguments: argparse.Namespace) -> int:
    require_linux()
    spec = Spec("bert-pretrain")
    name = free_name(arguments.out.expanduser() / FIRST_NOTEBOOK, DEMO, beside=[".png"])
    notebook, picture = Output.at(name, DEMO), Output.at(name.with_suffix(".png"), DEMO)
    with TerminalListener(verbose=arguments.verbose) as listener:
        # Done here, since a notebook without a browser has nowhere to show progress.
        plan = plan_sides(spec, {}, listener).run
        plan.program.inputs(plan.spec, listener)
        plan.stack(listener)
        listener.progress("train", f"Running {FIRST_NOTEBOOK}")
        outputs = _execute(notebook)
    panel = next(output["metadata"]["repro_kit"] for output in outputs if "repro_kit" in output["metadata"])
    print(f"Notebook: {notebook.path}")
    for image in (output["data"]["image/png"] for output in outputs if "image/png" in output["data"]):
        picture.write(base64.b64decode(image))
        print(f"Chart: {picture.path}")
    tips = (f"  {kit_command()} {words:50} # {why}" for words, why in _NEXT.items())
    print("\nTry next:", *tips, f"\n{panel['answer']}", sep="\n")
    return Result(spec, panel["verdict"], "").exit_code()


def _execute(notebook: Output) -> list[dict[str, Any]]:
    import papermill
    from jupyter_client.manager import AsyncKernelManager
    from traitlets.config import Config

    class UninterruptedKernel(AsyncKernelManager):
        async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:  # type: ignore[override]
            """Jupyter's own sends SIGINT first, which a kernel still in its last request logs as an error."""
            await self.request_shutdown()
            await self.finish_shutdown()

    os.environ.update(OWN_KERNEL)
    no_ports = Config({"KernelManager": {"transport": "ipc"}})
    with tempfile.TemporaryDirectory(prefix="repro-kit-") as scratch:
        executed = Path(scratch, FIRST_NOTEBOOK)
        try:
            done = papermill.execute_notebook(
                paths.notebooks_dir() / FIRST_NOTEBOOK,
                executed,
                progress_bar=False,
                kernel_name="python3",
                config=no_ports,
                kernel_manager_class=UninterruptedKernel,
            )
        except papermill.PapermillExecutionError as error:
            notebook.write(executed.read_bytes())
            raise KitError(f"The notebook failed: {error.evalue} It is saved as {notebook.path}.") from None
        notebook.write(executed.read_bytes())
    return [output for cell in done.cells for output in cell.get("outputs", ()) if "data" in output]
