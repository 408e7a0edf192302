import pytest

from repro_kit import Listener
from repro_kit.core.workloads import WORKLOADS
from repro_kit.experiment.baselines import stored_path
from repro_kit.experiment.comparison import run_experiment
from repro_kit.record.baseline_file import load_baseline
from tools.make_baselines import stored_specs

SPECS = [spec for workload in WORKLOADS for spec in stored_specs(workload)]
# The other data comes from sites that a machine with only package indexes cannot reach.
# The everyday check has every optimizer once, and every workload.
CASES = [
    pytest.param(
        spec,
        id=stored_path(spec).stem,
        marks=[]
        if spec.dataset in ("builtin", "ptb") and (spec.workload == "ptb-lm" or spec.optimizer == "adam")
        else [pytest.mark.full],
    )
    for spec in SPECS
]


@pytest.mark.parametrize("spec", CASES)
def test_a_stored_baseline_still_reproduces(spec):
    result = run_experiment(spec, Listener())
    assert result.verdict == "matches" and result.origin.kind == "stored", result.reason
    assert result.recording.inputs == load_baseline(stored_path(spec)).inputs


def test_every_stored_file_comes_from_the_command():
    assert set(stored_path(SPECS[0]).parent.iterdir()) == set(map(stored_path, SPECS))
