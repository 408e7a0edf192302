"""A user's notebook cell, as it ran at bdcc9da. It uses each public name, and is never edited to pass."""

import repro_kit as kit


class Phases(kit.Listener):
    def progress(self, phase, text, done=0, total=0):
        phases.add(phase)


phases = set()
spec = kit.Spec("nmt", optimizer="nag", device="cpu")
bad = spec.changed({"mxnet": "1.0.0.post4"})
assert kit.Spec.from_dict(bad.to_dict()) == bad and bad.command().startswith("repro-kit run nmt --mxnet")
assert (bad.is_script, bad.stack_name, bad.cached_op_flags) == (False, "MXNet 1.0.0.post4", {})
assert (bad.maths(), len(bad.settings())) == ({"optimizer": "nag"}, 3)
try:
    kit.Spec("nmt", steps=0)
except kit.KitError as error:
    refused = str(error)
assert "steps must be" in refused

result = kit.run(bad, listener=Phases())
assert isinstance(result, kit.Result) and "train" in phases
assert (result.verdict, result.first_step, result.exit_code()) == ("diverges", 1, 1)
assert (result.spec, result.against, result.command) == (bad, {}, bad.command())
assert result.reason == f"{result.finding} {result.scope}"
assert len(result.curves["loss"]) == len(result.baseline["loss"]) == len(result.table()) == 20

short = bad.changed({"steps": 2})
saved = kit.save_baseline(short, "saved.json")
assert isinstance(saved, kit.Baseline) and saved.spec.steps == 2
saved.save("copy.json")

found = kit.bisect(spec, bad="mxnet=1.0.0.post4", good="mxnet=1.5.0", among=["1.0.0.post4", "1.5.0"])
assert isinstance(found, kit.Bisection) and found.link.endswith("1.0.0...1.5.0")
assert (found.last_good, found.first_bad) == ("1.5.0", "1.0.0.post4")
assert (found.suspects, found.skipped, len(found.tried)) == (("1.5.0",), (), 2)

least = kit.minimize(short, mxnet="1.5.0", baseline=saved)
assert isinstance(least, kit.Minimized) and "--mxnet 1.0.0.post4" in least.nearest_passing
assert (least.needed, least.steps, least.layers, least.confirmed) == ({}, 2, 1, True)

place = kit.locate(short, baseline="copy.json")
assert isinstance(place, kit.Location) and (place.step, place.phase, place.name) == (None, None, None)

grid = kit.sweep(spec, over={"mxnet": ["1.0.0.post4", "1.5.0"]})
assert isinstance(grid, kit.Sweep) and [run.verdict for run in grid.runs] == ["diverges", "matches"]
assert list(grid.table()["mxnet"]) == ["1.0.0.post4", "1.5.0"]
assert [each.exit_code() for each in (found, least, place, grid)] == [0, 0, 0, 1]
assert all(each.summary and each.command == each.to_dict()["command"] for each in (found, least, place, grid))

texts = "step 1 loss=2.5\nstep 2 loss=2.0", "step 1 loss=2.5\nstep 2 loss=nan"
logs = kit.compare_logs(*texts, against=1)
assert isinstance(logs, kit.LogComparison)
assert (logs.verdict, logs.first_step, len(logs.runs)) == ("diverges", 2, 2)
assert logs.reason in logs.describe() and logs.suggestion in logs.describe() and "nan" in logs.to_csv()

report = kit.write_report(result, "bug.ipynb", findings=[found])
assert isinstance(report, kit.Report) and report.picture.is_file() and report.issue.is_file()
assert (report.included, report.edited, report.left_out) == ((), (), {})
again = kit.replay(report.notebook, trust=False)
assert isinstance(again, kit.Replay) and again.summary.startswith("It reproduces")
assert (again.reproduces, again.differences, again.result.curves) == (True, {}, again.reported.curves)

case = kit.cases()["nag_runs_as_sgd"]
assert isinstance(case, kit.Case) and case.title and case.story and case.upstream and case.script
assert case.phase == "update" and case.shown_good in case.good and case.shown_bad in case.bad
puzzle = kit.mystery(2)
assert isinstance(puzzle, kit.Mystery) and puzzle.script and puzzle.good != puzzle.bad
assert not puzzle.is_solved_by(puzzle.bad, "update") and "Not yet" in puzzle.check(puzzle.bad, "update")

assert kit.run_panel(short, baseline="copy.json").results[0].verdict == "matches"
assert kit.search_panel("locate", short, baseline="copy.json").results[0].exit_code() == 0
assert kit.logs_panel(*texts).results[0].verdict == "diverges"
kit.mystery_panel(puzzle)
