"""Runs on a stack's Python 3.6: each script that it is given, and what the worker says of its error."""

import importlib
import json
import sys
import types
from pathlib import Path

# As start.py loads it: the host's package needs a newer Python.
sys.modules["_repro_worker"] = types.ModuleType("_repro_worker")
sys.modules["_repro_worker"].__path__ = [str(Path(__file__).resolve().parents[2] / "repro_kit" / "worker")]
failure = importlib.import_module("_repro_worker.failure")

described = []
for script in sys.argv[1:]:
    try:
        exec(compile(Path(script).read_text(), script, "exec"), {"__name__": "__main__"})
        described.append(None)
    except BaseException as error:
        described.append(failure.describe_error(error))
print(json.dumps(described))
