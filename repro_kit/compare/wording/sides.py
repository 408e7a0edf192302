"""Saying which side a value is from."""

import os
from typing import NamedTuple

from repro_kit.compare.align import Alignment
from repro_kit.core.releases import short_name


class Sides(NamedTuple):
    """Such as "on MXNet 1.6.0"."""

    run: str = "in the run"
    baseline: str = "in the baseline"

    def both(self, ours: str, theirs: str) -> str:
        return f"{ours} {self.run} against {theirs} {self.baseline}"


def sides_of(aligned: Alignment) -> Sides:
    """By their releases, where those differ. A built-in workload's baseline often has another of each."""
    specs = aligned.run.spec, aligned.baseline.spec
    labels: list[list[str]] = [[], []]
    for title, given in (("MXNet", [s.mxnet for s in specs]), ("GluonNLP", [s.gluonnlp for s in specs])):
        names = [os.path.basename(name.rstrip("/")) for name in given if name]
        if len(set(names)) == len(specs):
            for label, name in zip(labels, names, strict=True):
                label.append(f"{title} {short_name(name, beside=names)}")
    return Sides(*(f"on {' with '.join(label)}" for label in labels)) if labels[0] else Sides()
