"""Results that need no training, and reports edited as a stranger could."""

import json
import math
from dataclasses import replace
from pathlib import Path

from repro_kit.core.curves import Curve
from repro_kit.core.spec import Spec
from repro_kit.experiment.result import FreeRuns, Result
from repro_kit.io.storage import file_hash
from repro_kit.programs.script.files import SCRIPT
from repro_kit.record.baseline import Baseline, Noise
from repro_kit.record.recording import Recording
from repro_kit.report.consent import Consent
from repro_kit.report.export import export

KEPT = Path(__file__).with_name("version-1.ipynb")
KEPT_2 = Path(__file__).with_name("version-2.ipynb")  # written by commit 5683839


def result_of(spec, *, metric="loss", read=(), details="", **fields):
    """A divergence at step 2. `read` has the files that a script opened."""
    good = Curve((1, 2, 3), (3.0, 2.0, 1.0), "loss")
    inputs = {str(path): file_hash(Path(path)) for path in read}
    if spec.is_script:
        inputs[SCRIPT] = file_hash(Path(spec.workload))
    run = Recording(
        spec, "finished", {metric: replace(good, y=(3.0, 2.5, 2.0))}, details=details, inputs=inputs
    )
    baseline = Baseline(spec, {}, inputs, {metric: good}, Noise({metric: (1e-6,) * 3}))
    finding = f"The {metric} differs from step 2."
    return replace(
        Result(spec, "diverges", finding, first_step=2, recording=run, good_side=baseline), **fields
    )


def in_lockstep(result, metric="loss", steps=3):
    """The same verdict, after free runs that parted by chaos."""
    good = Curve(tuple(range(1, steps + 1)), tuple(3 / step for step in range(1, steps + 1)), "loss")
    run = replace(good, y=(3.0, *(value + 0.25 for value in good.y[1:-1]), math.nan))
    good_side = replace(result.good_side, curves={metric: good}, noise=Noise({metric: (0.1,) * steps}))
    return replace(result, free_runs=FreeRuns({metric: run}, good_side))


def exported(result, findings=(), include=()):
    return export(result, findings, Consent.given(include)).contents


def script(text="print('loss=1')\n", name="train.py", **settings):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Spec(name, **settings)


def data_of(path):
    return json.loads("".join(json.loads(Path(path).read_text())["cells"][-1]["source"]))


def edited(source=KEPT, *, spec=(), **changes):
    """A copy in the current folder, with other data."""
    notebook, data = json.loads(Path(source).read_text()), data_of(source) | changes
    data["spec"] |= dict(spec)
    notebook["cells"][-1]["source"] = json.dumps(data)
    Path("edited.ipynb").write_text(json.dumps(notebook))
    return Path("edited.ipynb")
