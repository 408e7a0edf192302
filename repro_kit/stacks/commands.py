"""Running another program for as long as the user lets it."""

import contextlib
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from repro_kit.core.events import Listener

_UNTIL_INPUT_CLOSES = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & exec "$@" 3<&-'


def run_logged(
    command: Sequence[str],
    log: Path,
    listener: Listener,
    *,
    folder: Path | None = None,
    tick: Callable[[], None] = lambda: None,
) -> int:
    """Its exit code. It ends, with all that it started, on Stop or when this process does."""
    with (
        log.open("wb") as out,
        subprocess.Popen(
            ["sh", "-c", _UNTIL_INPUT_CLOSES, "sh", *command],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=out,
            start_new_session=True,
        ) as process,
    ):
        while process.poll() is None:
            listener.raise_if_stopped()
            tick()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    return process.returncode


def last_lines(log: Path, count: int) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-count:])
