"""sweep: a verdict for every combination of some settings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import replace
from typing import Any

from repro_kit.core.advice import A_BASELINE_FILE, AGAINST_A_RELEASE
from repro_kit.core.doors import call_through, current_door
from repro_kit.core.errors import KitError, Stopped
from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec, as_spec, spelled
from repro_kit.core.text import count_of, listed
from repro_kit.investigate.comparison import FAILING, PASSING, Against, Comparison, SavedBaseline
from repro_kit.investigate.sweep.executors import Relay, dask_cluster, local_cores
from repro_kit.investigate.sweep.grid import Cell, anchored, plan_cells, read_grid
from repro_kit.investigate.sweep.result import Outcome, Sweep
from repro_kit.investigate.sweep.same_files import hashes_of, require_same
from repro_kit.programs import program_of
from repro_kit.record.baseline_file import load_baseline
from repro_kit.stacks.machine import cores, require_linux


def sweep(
    workload: str | Spec,
    *,
    over: Mapping[str, Sequence[Any]],
    scheduler: str | None = None,
    against: Against = None,
    baseline: SavedBaseline = None,
    listener: Listener | None = None,
    **settings: Any,
) -> Sweep:
    """Judge every combination in `over`, on this machine's cores or on the Dask cluster at `scheduler`."""
    spec, comparison = as_spec(workload, settings), Comparison.read(against, baseline)
    listener, grid = listener or Listener(), read_grid(over)
    cells = plan_cells(spec, grid)
    program = program_of(spec)
    if comparison.is_reference and not program.has_reference:
        raise KitError(f"A script has no stored baseline. Add {AGAINST_A_RELEASE} or {A_BASELINE_FILE}.")
    words = [w for name, each in grid.items() for w in ("--over", f"{name}={','.join(map(spelled, each))}")]
    words += ["--scheduler", scheduler] if scheduler else []
    empty = Sweep(
        "", spec.changed(dict.fromkeys(grid)).command("sweep", [*words, *comparison.words]), grid, ()
    )

    specs = [cell.spec for cell in cells if cell.spec]
    if scheduler:
        portable = _portable(comparison, spec)
        cells = list(map(_for_a_worker, cells))
        with dask_cluster(scheduler) as executor:
            # It is the workers that have the cards, or not.
            asked = executor.submit(_settle, [anchored(each) for each in specs], portable, grid, None)
            device, where = _answer(asked, listener)
            runs = _run_cells(executor, cells, device, portable, None, listener, empty)
    else:
        require_linux()
        device, where = _settle(specs, comparison, grid, listener)
        is_alone = "gpu" in (device, *grid.get("device", ()))
        at_once = 1 if is_alone else max(1, cores() // max(each.threads or 1 for each in specs))
        relay = Relay(listener)
        with local_cores(at_once, relay) as executor:
            runs = _run_cells(executor, cells, device, comparison, relay, listener, empty)
    summary = f"{_tally(runs, grid)} Cells were judged against {comparison}, and ran {where}."
    return replace(empty, summary=summary, runs=runs)


def _for_a_worker(cell: Cell) -> Cell:
    if cell.spec is None:
        return cell
    spec = anchored(cell.spec)
    return replace(cell, spec=spec, files=hashes_of(spec))


def _portable(comparison: Comparison, spec: Spec) -> Comparison:
    good = anchored(spec.changed(comparison.against))
    against = {name: getattr(good, name, value) for name, value in comparison.against.items()}
    saved = comparison.baseline
    return Comparison(against, load_baseline(saved) if isinstance(saved, str) else saved)


def _settle(
    specs: list[Spec], comparison: Comparison, grid: Mapping[str, Any], listener: Listener | None
) -> tuple[str | None, str]:
    if "device" in grid:
        return None, "on the devices that they name"
    return comparison.settle_device(specs, listener or Listener())


def _judge_cell(cell: Cell, device: str | None, comparison: Comparison, listener: Listener | None) -> Outcome:
    assert cell.spec
    try:
        require_same(cell.files)
        result = comparison.judge(
            replace(cell.spec, device=device or cell.spec.device), listener or Listener()
        )
    except Stopped:
        raise
    except KitError as error:
        return Outcome(cell.settings, "cannot-tell", str(error))
    stack = result.recording.spec.stack_name if result.recording else ""
    return Outcome(cell.settings, result.verdict, result.finding, result.first_step, stack)


def _run_cells(
    executor: Executor,
    cells: list[Cell],
    device: str | None,
    comparison: Comparison,
    relay: Listener | None,
    listener: Listener,
    empty: Sweep,
) -> tuple[Outcome, ...]:
    done = {at: Outcome(c.settings, "cannot-tell", c.why_not) for at, c in enumerate(cells) if not c.spec}
    running = {
        executor.submit(call_through, current_door(), _judge_cell, cell, device, comparison, relay): at
        for at, cell in enumerate(cells)
        if cell.spec
    }

    def so_far() -> tuple[Outcome, ...]:
        return tuple(done[at] for at in sorted(done))

    listener.progress("search", f"Judging {count_of(len(cells), 'cell')}", len(done), len(cells))
    while running:
        listener.raise_if_stopped()
        for future in wait(running, 0.1, FIRST_COMPLETED).done:
            at = running.pop(future)
            if not future.cancelled() and type(future.exception()).__name__ == "KilledWorker":
                done[at] = Outcome(cells[at].settings, "cannot-tell", "Every Dask worker that tried it died.")
            else:
                done[at] = _answer(future, listener)
            text = f"Judged {len(done)} of {count_of(len(cells), 'cell')}"
            listener.progress("search", text, len(done), len(cells))
            listener.found(replace(empty, summary=f"{text}.", runs=so_far()).to_dict())
    return so_far()


def _answer(future: Future[Any], listener: Listener) -> Any:
    while not wait([future], 0.1).done:
        listener.raise_if_stopped()
    if future.cancelled():
        raise KitError(
            "The connection to the Dask scheduler was lost. Sweep again: finished runs are cached."
        )
    if isinstance(missing := future.exception(), ImportError):
        raise KitError(f"Install this repro-kit on the Dask scheduler and on every worker: {missing}.")
    return future.result()


def _tally(runs: Sequence[Outcome], grid: Mapping[str, Sequence[Any]]) -> str:
    counts = Counter(run.verdict for run in runs)
    verdicts = [f"{counts[name]} {name}" for name in (*PASSING, *FAILING, "cannot-tell") if counts[name]]
    sentences = [f"{count_of(len(runs), 'cell')}: {listed(verdicts)}."]
    judged = [run for run in runs if run.verdict != "cannot-tell"]
    for name in grid:
        failing = {run.settings[name] for run in judged if run.verdict in FAILING}
        passing = {run.settings[name] for run in judged if run.verdict in PASSING}
        if failing and passing - failing:
            shown = ", ".join(spelled(value) for value in grid[name] if value in failing)
            sentences.append(f"Failures come only with {name} = {shown}.")
    return " ".join(sentences)
