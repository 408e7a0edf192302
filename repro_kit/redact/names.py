"""Which names hold secrets, in a field where a `token` is mostly a word and a `key` mostly picks a column."""

import functools
import re
from collections.abc import Mapping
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
    r"|^(?:user_|login_|card_)?pin(?:_code)?$"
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
_HINT = re.compile(r"(?i)pass|pw|pswd|secret|cred|token|key|auth|pat(?![ht])|login|pin(?![a-z])")
_NO_VALUE = re.compile(
    rf"(?i:[01]|true|false|yes|no|none|null|~|\?\?\?|\*+|\.\.\.)?|{REMOVED}\s*"
    r"|(?i:(?:bearer|basic|token|key) +)?"
    r"(?:%(?:\(\w+\))?[srd]|\{[\w.]*(?:![rs])?\}|\{\{ ?[\w.]+ ?\}\}|\$\{[\w.]+(?::\w+)?\}|\$[A-Z_][A-Z_\d]*)?"
)
_FILE = re.compile(r"[\w./~-]+\.(?:json|ya?ml|txt|pem|key|ini|cfg|toml|env)")
_SMALLEST_VOCABULARY = 10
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


def is_vocabulary(entries: int, whole_numbers: int) -> bool:
    """In one, `password` is a word and its value is that word's number."""
    return entries == whole_numbers >= _SMALLEST_VOCABULARY


def is_secret(name: str, value: str, usage: Usage = "setting") -> bool:
    """Whether this value of a variable, flag or key is one."""
    kind, value = _kind(name), value.strip()
    if kind is None or _NO_VALUE.fullmatch(value) or _NO_VALUE.fullmatch(f"{value} "):
        return False
    if (kind != "sure" or _words_of(name).endswith("token")) and _MARKER.fullmatch(value):
        return False
    if kind == "sure":
        return not _means_something_else(name, value)
    if _is_plain(name, value):
        return False
    if (kind, usage) in (("token", "login"), ("token", "setting"), ("key", "login")):
        return True
    return _looks_random(value)


def _means_something_else(name: str, value: str) -> bool:
    is_folder = _words_of(name).endswith("pwd") and re.match(r"/|~/|\.\.?(/|$)", value)
    is_file = "pass" not in name.lower() and _FILE.fullmatch(value)
    is_status = name == "PASS" and value.lower() in ("pass", "passed", "ok")
    return bool(is_folder or is_file or is_status)


def _is_plain(name: str, value: str) -> bool:
    """A small number, punctuation, or a word of the name itself, as in `ROOT_TOKEN = "ROOT"`."""
    words = _words_of(name)
    return bool(re.fullmatch(r"\d{1,3}|\d*\.\d+|\W+", value)) or value.lower() in (words, *words.split("_"))


def _looks_random(value: str) -> bool:
    return is_a_jumble(value) and bool(re.fullmatch(r"[\w+/=.:-]{12,}", value))


def is_a_jumble(value: str) -> bool:
    """Of letters and digits, unlike `resnet50_v1` or `bertencoder0_weight`."""
    runs = re.findall(r"[A-Za-z0-9]{10,}", value)
    return any(len(re.findall(r"\d+|\D+", run)) >= 4 for run in runs)


def secret_variables(variables: Mapping[str, str], usage: Usage = "login") -> list[str]:
    return [value for name, value in variables.items() if is_secret(name, value, usage)]
