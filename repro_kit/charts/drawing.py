"""From a chart to a picture, offline, in a process whose death costs only the picture."""

import base64
import contextlib
import io
import json
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

from repro_kit.charts.render import WIDTH, ChartSpec
from repro_kit.core.errors import KitError, exit_in_words

_NOT_DRAWN = (
    "The program that draws charts {ending}. It reserves a great deal of address space, so under `ulimit -v` it "
    "cannot start. The verdict and the numbers are not affected."
)
_running: list[subprocess.Popen[bytes]] = []  # at most one, kept since its start takes a second
_one_at_a_time = threading.Lock()


def picture(chart: ChartSpec) -> bytes:
    """A PNG. Where the chart cannot be drawn, that is what it says."""
    try:
        return _draw(chart, as_svg=False)
    except KitError as why:
        from PIL import Image, ImageDraw

        notice, out = Image.new("RGBA", (WIDTH, 60), "white"), io.BytesIO()
        ImageDraw.Draw(notice).text((10, 10), textwrap.fill(str(why), 100), "black")
        notice.save(out, "PNG")
        return out.getvalue()


def chart_file(chart: ChartSpec, suffix: str) -> bytes:
    """A page holds the drawing and no script, so a metric's name cannot become code."""
    drawn = _draw(chart, as_svg=suffix != ".png")
    page = b'<!doctype html>\n<meta charset="utf-8">\n<title>repro-kit</title>\n%b\n'
    return page % drawn if suffix == ".html" else drawn


def _draw(chart: ChartSpec, *, as_svg: bool) -> bytes:
    with _one_at_a_time:
        process, answer = _running.pop() if _running else _start(), b""
        assert process.stdin and process.stdout
        try:
            with contextlib.suppress(OSError):
                process.stdin.write(json.dumps([as_svg, chart]).encode() + b"\n")
                process.stdin.flush()
                answer = process.stdout.readline()
        finally:
            if answer.endswith(b"\n"):
                _running.append(process)
            else:
                _end(process)
    if not answer.endswith(b"\n"):
        raise KitError(_NOT_DRAWN.format(ending=exit_in_words(process.returncode)))
    return base64.b64decode(answer)


def _end(process: subprocess.Popen[bytes]) -> None:
    """It gets a moment to end by itself, so that its return code is its own."""
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _start() -> subprocess.Popen[bytes]:
    """It ends when this process does, since its input closes."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("renderer.py"))]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True)
