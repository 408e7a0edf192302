"""Run the commands of the three worked paths, and put their output and charts into the docs.

    python -m tools.walkthroughs CLONE_OF_GLUON_NLP

Each command stands in its page as `<!-- repro-kit WORDS -->`. The worked example in verdicts.md is made here too.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from PIL import Image

import repro_kit
from repro_kit.compare.curve_gaps import lay_over
from tools.doc_tables import DOCS, table, write_section

PAGES = ("reporter", "maintainer", "learner")
_COMMAND = re.compile(r"(?s)<!-- (repro-kit [^\n]*) -->\n.*?<!-- end -->")
_UPSTREAMS_CODE = re.compile(
    r"(?ms)^(The diff:|The workaround, as code:(?=\n# ))\n(.*?)(?=\n\n(?:The workaround|Chart:|What differs))"
)
_EXAMPLES = [("1.6.0", "0.8.3"), ("1.7.0", "0.10.0"), ("1.6.0", "0.9.1")]


def transcript(command: str, folder: Path, page: str) -> str:
    words = [sys.executable, "-P", "-m", "repro_kit", *shlex.split(command)[1:]]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"{command} failed: {done.stdout}{done.stderr}")
    said = done.stdout.replace(f"{folder}{os.sep}", "").replace(str(Path.home()), "~")
    said = _UPSTREAMS_CODE.sub(
        lambda found: f"{found[1]} ({len(found[2].splitlines())} lines, left out here)", said
    )
    lines = [part for line in said.splitlines() for part in _wrapped(line)]
    text = "\n".join(["```text", f"$ {command}", *lines, "```"])
    if chart := re.search(r"(?m)^Chart: (.*)", said):
        name = f"pictures/{page}-{sum(1 for _ in DOCS.glob(f'pictures/{page}-*')) + 1}.png"
        Image.open(folder / chart[1]).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
            DOCS / name
        )
        text += f"\n\n![The chart that this command writes]({name})"
    return text


def _wrapped(line: str) -> list[str]:
    is_a_command = re.match(r"\s*(To find the cause: )?repro-kit ", line)
    label = re.match(r"[A-Z][a-z ]{3,14}  +", line)  # of a row in explain's table
    indent = " " * (label.end() if label else 6 if line.startswith(" ") else 0)
    return (
        [line]
        if is_a_command
        else textwrap.wrap(line, 110, subsequent_indent=indent, break_on_hyphens=False) or [""]
    )


def write_page(page: str, folder: Path) -> None:
    for old in DOCS.glob(f"pictures/{page}-*"):
        old.unlink()
    file = DOCS / f"{page}.md"
    file.write_text(
        _COMMAND.sub(
            lambda found: f"<!-- {found[1]} -->\n{transcript(found[1], folder, page)}\n<!-- end -->",
            file.read_text(),
        )
    )


def worked_example() -> str:
    rows = []
    for mxnet, gluonnlp in _EXAMPLES:
        result = repro_kit.run("bert-pretrain", mxnet=mxnet, gluonnlp=gluonnlp, device="cpu")
        assert result.recording and result.good_side
        first = lay_over("loss", result.recording.curves["loss"], result.good_side)[0]
        rows.append(
            [
                result.recording.spec.stack_name,
                f"{first.value:.7f}",
                f"{first.gap:.1e}",
                f"`{result.verdict}`",
            ]
        )
    assert result.good_side
    opening = (
        f"At step 1 of `bert-pretrain` the baseline's loss is {first.expected:.7f}, and its band is "
        f"{result.good_side.bands['loss'][0]:.1e}. So a gap of up to {first.tolerance:.1e} matches, and one of over "
        f"{first.limits.diverging:.1e} diverges."
    )
    header = ["release", "loss at step 1", "gap", "verdict on all 20 steps"]
    return f"{textwrap.fill(opening, 120)}\n\n{table(header, rows)}"


def main(clone: str) -> None:
    (DOCS / "pictures").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(repro_kit.cases()["mkldnn_predict_mode"].script, Path(folder, "train.py"))
        Path(folder, "gluon-nlp").symlink_to(Path(clone).resolve())
        for page in PAGES:
            write_page(page, Path(folder))
    write_section("verdicts.md", "example", worked_example())


if __name__ == "__main__":
    main(*sys.argv[1:])
