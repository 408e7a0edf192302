"""Which names hold secrets, in a field where a `token` is mostly a word and a `key` mostly picks a column."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Literal

REMOVED = "REMOVED"
# Decides for a name that could be either, such as `token`: in a login, in code or settings, or among words.
Usage = Literal["login", "setting", "words"]

_SERVICES = (
    "api|app|auth|oauth|access|bearer|refresh|private|secret|license|client|consumer|service|admin|webhook"
    "|security|signing|encryption|ssh|jwt|mysql|postgres|redis|smtp|ftp|sftp|proxy|login|hf|huggingface|gh|git"
    "|github|gitlab|slack|telegram|discord|wandb|comet|neptune|mlflow|kaggle|openai|anthropic|aws|s3|azure|gcp"
    "|google|pypi|subscription"
)
_SURE = re.compile(
    r"(?:pass(?:word|wd|phrase|code)s?|(?:api|secret|private|access)_?keys?|(?:api|auth|access)_?tokens?)(?:_|$)"
    r"|(?:secrets?|credentials?|(?<![a-z])creds|authorization|pwd|pswd)(?:_(?:value|str|string|prod|dev))?$"
    rf"|(?<![a-z])(?:{_SERVICES})_?(?:token|key|secret|pass|pw|pat|auth)(?:_|$)"
    r"|(?<![a-z])(?:hub|bot|session)_?token$|(?:^|(?:user|root|db|database|mail|my)_?)(?:pass|pw)$"
)
_ABOUT_A_SECRET = re.compile(
    r"^(?:no|is|has|ask|require|n|num|min|max)_"
    r"|(?:^|_)(?:file|filename|path|dir|folder|name|env|var|variable|field|column|col|header|prompt|label|help"
    r"|message|msg|error|hint|len|length|size|dim|count|index|idx|ids|type|kind|mode|method|format|pattern|regex"
    r"|prefix|url|uri|endpoint|host|port|region|user|username|required|enabled|expiry|timeout|policy|stdin)s?$"
    r"|token_id$"
)
_OF_A_MODEL = re.compile(
    r"(?:^|_)(?:pad|padding|eos|bos|sos|eod|eol|eot|unk|unknown|oov|cls|sep|mask|blank|null|start|begin|end|stop"
    r"|special|reserved|first|last|next|prev|src|tgt|source|target|input|output|word|lang|sort|bucket|cache|hash"
    r"|data|label|image|text|metric|loss|param|weight|state|layer|model|group|index|primary|query|feature)"
    r"_(?:token|key)$|(?:^|_)(?:per|new|extra|placeholder|sentinel|subword|wordpiece|split|separator)_token$"
)
_MAYBE = re.compile(r"(?:^|_)(token|key|auth|pat|pass)$")
_WORD = re.compile(r"s3|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_HINT = re.compile(r"(?i)pass|pw|pswd|secret|cred|token|key|auth|pat(?![ht])|login")
_NO_VALUE = re.compile(
    rf"(?i:[01]|true|false|yes|no|none|null|~|\?\?\?|\*+|\.\.\.)?|{REMOVED}\s*"
    r"|(?i:(?:bearer|basic|token|key) +)?"
    r"(?:%(?:\(\w+\))?[srd]|\{[\w.]*(?:![rs])?\}|\{\{ ?[\w.]+ ?\}\}|\$\{[\w.]+(?::\w+)?\}|\$[A-Z_][A-Z_\d]*)?"
)
_FILE = re.compile(r"[\w./~-]+\.(?:json|ya?ml|txt|pem|key|ini|cfg|toml|env)")
_MARKER = re.compile(r"<.*>|\[.*\]|__.*__|##.*|.*@@")


def may_name_a_secret(text: str) -> bool:
    """A quick look that spares parsing most files."""
    return bool(_HINT.search(text))


def _words_of(name: str) -> str:
    return "_".join(_WORD.findall(name[-200:].rpartition(".")[2])).lower()


@functools.lru_cache(maxsize=4096)
def _kind(name: str) -> str | None:
    """`sure`, or the last word of a name that could be either."""
    words = _words_of(name)
    if _ABOUT_A_SECRET.search(words) or _OF_A_MODEL.search(words):
        return None
    # With its dots, for `wandb.key`.
    if (
        name in ("TOKEN", "--token")
        or _SURE.search(words)
        or _SURE.fullmatch(_words_of(name.replace(".", "_")))
    ):
        return "sure"
    found = _MAYBE.search(words)
    return found[1] if found else None


def is_suspect(name: str) -> bool:
    return _kind(name) is not None


def is_sure(name: str) -> bool:
    return _kind(name) == "sure"


def name_within(group: str, key: str) -> str:
    """The name to judge an entry by. Under `secrets`, `wandb` is one and `region` is not."""
    if is_sure(group) and not _ABOUT_A_SECRET.search(_words_of(key)):
        return group
    return f"{group}.{key}" if is_suspect(key) and is_sure(f"{group}.{key}") else key


def is_secret(name: str, value: str, usage: Usage = "setting") -> bool:
    """Whether this value of a variable, flag or key is one."""
    kind, words, value = _kind(name), _words_of(name), value.strip()
    if kind is None or _NO_VALUE.fullmatch(value) or _NO_VALUE.fullmatch(f"{value} "):
        return False
    if (kind != "sure" or words.endswith("token")) and _MARKER.fullmatch(value):
        return False
    if kind == "sure":
        is_folder = words.endswith("pwd") and re.match(r"/|~/|\.\.?(/|$)", value)
        is_file = "pass" not in name.lower() and _FILE.fullmatch(value)
        is_status = name == "PASS" and value.lower() in ("pass", "passed", "ok")
        return not (is_folder or is_file or is_status)
    if re.fullmatch(r"\d{1,7}|\d*\.\d+", value) or value.lower() in (words, *words.split("_")):
        return False
    if usage == "login" and kind in ("token", "key"):
        return True
    if usage == "setting" and kind == "token":
        return value.isascii() and len(value) >= (12 if value.isalpha() and not name.isupper() else 8)
    return _looks_random(value)


def _looks_random(value: str) -> bool:
    """Unlike `resnet50_v1` or `bertencoder0_weight`."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", value)
    is_mixed = any(len(re.findall(r"\d+|\D+", run)) >= 4 for run in runs)
    return is_mixed and bool(re.fullmatch(r"[\w+/=.:-]{12,}", value))


def secret_variables(variables: Mapping[str, str], usage: Usage = "login") -> list[str]:
    return [value for name, value in variables.items() if is_secret(name, value, usage)]


def secret_arguments(args: Sequence[str]) -> dict[int, str]:
    """By position, the secret that is the word, as in `--password x`, or that ends it, as in `password=x`."""
    found = {}
    for at, word in enumerate(args):
        flag = args[at - 1] if at else ""
        name, _, value = word.partition("=")
        if re.fullmatch(r"-[\w.-]+", flag) and not word.startswith("--") and is_secret(flag, word):
            found[at] = word
        elif re.fullmatch(r"[\w.+-]+", name) and is_secret(name, value):
            found[at] = value
    return found


def without_secret_arguments(args: Sequence[str]) -> list[str]:
    secrets = secret_arguments(args)
    return [
        word.removesuffix(secrets[at]) + REMOVED if at in secrets else word for at, word in enumerate(args)
    ]
