"""The settings that a script printed about itself."""

import re
from collections.abc import Iterator

from repro_kit.logs.names import metric_kind, role_of

_OPENING = re.compile(r"Namespace\(|\b(?i:args|arguments|config|hyperparameters|options)[:=] ?\{")
_TOKEN = re.compile(r"""'[^']{0,2000}+'|"[^"]{0,2000}+"|[(\[{}\]),]|Namespace\(|INFO:""")
_PAIR = re.compile(r"""\s*+['"]?([\w.-]{1,80}+)['"]?\s*+[=:](.*)""")
_VERSION = re.compile(
    r"(?i)\b(mxnet|gluonnlp)(?:[-_](?:cu[0-9]++|mkl)++)?+"
    r"(?:==| version:? ?|[:=]? |-)v?([0-9]++\.[0-9]++\.[\w.]*\w)"
)
_LONGEST_LIST = 2000
_COMMAND_WITHIN = 20_000
_SCRIPT = re.compile(r"(?<![\w-])([\w-]++\.py|(?<=-m )[\w.]++) ++--\w")
_FLAG = re.compile(r" --([\w-]++)(?:[= ](?!--)(\S++))?")
_ENVIRONMENT = re.compile(r"\b(MXNET_\w++)=(\S++)")
_ASSIGNMENT = re.compile(r"""\b(\w++)['"]? ?[=:] ?['"]?([\w./+-]++)(?!:)""")
_MEASURE = re.compile(r"(?<![\w-])(\w[\w-]*+)\W{1,4}(?:[0-9]++\.[0-9]|nan)")
_ALONE = re.compile(r"(?:INFO:\w++:|export )?\s*+-{0,2}([A-Za-z][\w-]{1,60}+) ?[=:] ?([\w./+-]{1,200}+)\s*+")


def split_settings(line: str) -> Iterator[str | dict[str, str]]:
    """The line in order, as plain text and as the contents of each `Namespace(...)` or `args: {...}`."""
    if len(line) < _LONGEST_LIST and (listed := _listed(line)):
        yield listed
        return
    start = 0
    if "Namespace(" in line or "{" in line:
        while opening := _OPENING.search(line, start):
            yield line[start : opening.start()]
            found, start = _read_pairs(line, opening.end())
            yield found
    yield line[start:]


def _listed(line: str) -> dict[str, str]:
    """The options of a command line, or a line such as `lr=0.1 batch_size=32` that holds no metric."""
    if ".py" in line and "python" in line and " --" in line:
        found = _options(line)
    elif "(" not in line and ("batch_size" in line or "optimizer" in line):
        found = dict(_ASSIGNMENT.findall(line))
    else:
        return {}
    # A command that lost its newline runs on into the log.
    has_metric = any(map(_is_known_metric, _MEASURE.findall(line)))
    has_counter = any(name.lower() in ("epoch", "step", "iter") for name in found)
    if len(found) < 2 or has_metric or has_counter:
        return {}
    return found


def _is_known_metric(name: str) -> bool:
    return role_of(name) == "metric" and metric_kind(name) != "other"


def _options(command: str) -> dict[str, str]:
    flags = {name.replace("-", "_"): value or "True" for name, value in _FLAG.findall(command)}
    return dict(_ENVIRONMENT.findall(command)) | {name: value.strip("'\"`") for name, value in flags.items()}


def command_in(text: str) -> tuple[str, dict[str, str]]:
    """The script of the first command line near the start of a paste, and the settings up to there."""
    settings: dict[str, str] = {}
    for line in text[:_COMMAND_WITHIN].splitlines():
        settings |= stray_settings(line)
        if len(line) < _LONGEST_LIST and (script := _SCRIPT.search(line)):
            return script[1], settings | _options(line)
    return "", {}


def _read_pairs(line: str, start: int) -> tuple[dict[str, str], int]:
    """The `name=value` pairs up to the closing bracket, and where they end. A nested comma parts nothing."""
    found: dict[str, str] = {}

    def keep(text: str) -> None:
        if pair := _PAIR.match(text):
            found[pair[1]] = pair[2].strip().strip("'\"")

    depth = 0
    for token in _TOKEN.finditer(line, start):
        mark = token[0]
        if mark in ("(", "[", "{", "Namespace("):
            depth += 1
        elif mark in ")]}" and depth:
            depth -= 1
        elif mark in ")]}" or mark == "INFO:":  # the logger's next line ends a list that was cut short
            keep(line[start : token.start()])
            return found, token.start() if mark == "INFO:" else token.end()
        elif mark == "," and not depth:
            keep(line[start : token.start()])
            start = token.end()
    keep(line[start:])
    return found, len(line)


def stray_settings(line: str) -> dict[str, str]:
    """Versions such as `mxnet==1.4.1`, and a setting on a line of its own, such as `lr: 0.1`."""
    if len(line) > 300:
        return {}
    if alone := _ALONE.fullmatch(line):
        name, value = alone.groups()
        is_number = value.lstrip("+-")[:1].isdigit() or value.lower() in ("nan", "inf")
        role = role_of(name)
        if name.startswith("MXNET_") or (role == "ignored" and _is_option(name)):
            return {name: value}
        if not is_number and metric_kind(name) == "other" and name.islower():
            return {name: value}
    lower = line.lower()
    if "mxnet" in lower or "gluonnlp" in lower:
        return {match[1].lower(): match[2] for match in _VERSION.finditer(line)}
    return {}


def _is_option(name: str) -> bool:
    return bool(re.search(r"(?i)^lr$|learning|size|seed|momentum|^wd$|decay|dropout|clip|warmup", name))
