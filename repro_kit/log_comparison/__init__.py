"""Comparing printed logs, which have no measured noise.

`pairing` matches up the curves of two runs, and `gaps` measures each pair against `thresholds`. `verdicts` turns
that into a typed finding, `endings` weighs any failure, and `wording` says it. A log alone goes to `symptoms`, which
asks `shapes` about each curve. `comparison` is the way in.
"""
