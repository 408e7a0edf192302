"""Judge every workload on every release, and rewrite the table in docs/releases.md: python -m tools.release_table"""

import math
import re
import subprocess
import sys

from repro_kit.core.events import Listener
from repro_kit.core.spec import Spec
from repro_kit.core.workloads import WORKLOADS
from repro_kit.experiment.comparison import run_experiment
from repro_kit.record.recording import Variation
from repro_kit.runs.plan import Plan, make_plan
from repro_kit.runs.train import train
from repro_kit.stacks import catalog
from tools.doc_tables import hardware, table, write_section

GELU_GAP_TO_TANH = """
import gluonnlp, mxnet, numpy
x = numpy.linspace(-4, 4, 4096).reshape(64, 64)
tanh = x / 2 * (1 + numpy.tanh((2 / numpy.pi) ** 0.5 * (x + 0.044715 * x ** 3)))
print(abs(gluonnlp.model.GELU()(mxnet.nd.array(x)).asnumpy() - tanh).max())
"""


def reason_for_refusing(plan: Plan) -> tuple[str, str]:
    """The catalog's reason, and what really happens when the run is tried regardless."""
    spec = plan.spec
    oldest = catalog.ladder("gluonnlp")[0].name if plan.program.needs_gluonnlp(spec) else None
    run = train(plan.changed({"gluonnlp": spec.gluonnlp or oldest}), Listener())
    if run.status == "finished":
        sys.exit(f"The catalog refuses {spec!r}, yet it trains.")
    return str(plan.refusal), "tried anyway: `" + re.sub(r" \(/.*|\. .*", "", str(run.ending)) + "`"


def reason_for_differing(plan: Plan) -> tuple[str, str]:
    """One cause is known, and it is checked here. Anything else needs a person to look."""
    plain = plan.changed({"hybridize": False, "steps": 1})
    ours, theirs = (
        train(side, Listener(), Variation(watch="blocks"), cached=True).trace.tensors[0]
        for side in filter(None, (plain, plain.reference()))
    )
    pairs = zip(ours, theirs, strict=True)
    first = next(one.name for one, good in pairs if math.dist(one.sums, good.sums) > 1e-5 * good.norm)
    stack = plan.stack(Listener())
    command = [str(stack.python), "-c", GELU_GAP_TO_TANH]
    gap = float(subprocess.run(command, env=stack.environment(), capture_output=True, check=True).stdout)
    if not (first.endswith("0.ffn") and gap < 1e-5):  # the exact GELU is 4.7e-4 from the approximation
        sys.exit(f"{plan.spec!r} first differs in {first}, for no known reason.")
    return (
        "GELU is approximated with tanh: by GluonNLP on MXNet before 1.4, which has no erf, and by MKL-DNN in 1.7",
        f"its GELU agrees with the tanh formula within 1e-5, and `{first}` is the first block to differ",
    )


def main() -> None:
    notes: dict[str, dict[str, None]] = {}
    rows = []
    for release in catalog.ladder("mxnet") + catalog.ladder("mxnet", mkl=True):
        row = [release.name]
        for workload in WORKLOADS:
            plan = make_plan(Spec(workload, mxnet=release.name, device="cpu"))
            cell: str = run_experiment(plan.spec, Listener(), cached_run=True).verdict
            if cell != "matches":
                reason, evidence = reason_for_refusing(plan) if plan.refusal else reason_for_differing(plan)
                notes.setdefault(reason, {})[evidence] = None
                cell += f" ({list(notes).index(reason) + 1})"
            row.append(cell)
        print(*row, sep="  ", flush=True)
        rows.append(row)
    explained = [(number, reason, "<br>".join(notes[reason])) for number, reason in enumerate(notes, 1)]
    tables = [
        table(["MXNet", *WORKLOADS], rows),
        table(["note", "reason", "evidence"], explained),
        hardware(),
    ]
    write_section("releases.md", "verdicts", "\n\n".join(tables))


if __name__ == "__main__":
    main()
