"""A user's notebook cell, as it ran at 5683839. It uses what bdcc9da lacked, and is never edited to pass."""

import repro_kit as kit

quick = {"mxnet": "1.0.0.post4", "device": "cpu"}
result = kit.run("snippet.py", against="mxnet=1.5.0", **quick)
assert (result.verdict, result.first_step) == ("diverges", None)
assert result.reason == f"{result.finding} {result.scope}"
assert set(result.to_dict()) == {
    *("verdict", "first_step", "reason", "curves", "baseline", "steps", "spec", "stack", "readback"),
    *("details", "good_side_details", "updates", "evened", "outputs", "seconds", "memory_mb", "command"),
}
assert (result.to_dict()["updates"], result.to_dict()["evened"]) == (0, False)

found = kit.explain("snippet.py", against={"mxnet": "1.5.0"}, out="small.py", **quick)
assert isinstance(found, kit.Explanation) and found.exit_code() == 0
assert (found.wrong, found.phase, list(found.operators)) == ("run", "forward", ["relu"])
assert found.verdict == "diverges" and found.evidence and "relu" in found.reproducer
assert not found.suspects and found.summary and found.command.startswith("repro-kit explain")
assert {"block", "line", "workaround"} <= set(dir(found))

report = kit.write_report(result, "bug.ipynb", findings=[found])
assert (report.included, report.edited, report.left_out) == (("snippet.py",), (), {})
assert kit.replay(report.notebook, trust=True).reproduces
assert kit.replay_panel(report.notebook).results == []
assert "gelu" in kit.cases()["gelu_gradient"].source.lower()
