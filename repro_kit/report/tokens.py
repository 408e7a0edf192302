"""Recognising tokens and passwords, in a field where `token` is mostly a word of a sentence."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

REMOVED = "REMOVED"
_SURELY_SECRET = re.compile(
    r"(?i:pass(word|wd|phrase)|secret|credentials?|authorization|(api|access|private|secret|license)[-_]?key"
    r"|(api|auth|access|bearer|session|refresh|hf|hub|gh|github|gitlab|slack|wandb)[-_]?token)$|^(TOKEN|--token)$"
)
_NAME = r"(?<![\w-])(?P<name>[\w-]{0,60}?(?i:pass(?:word|wd|phrase)|secret|credentials?|token|key))"
_QUOTED = re.compile(
    _NAME + r"""['"]?\]?[ ]{0,8}(?:[:=]|,[ ]?default=)[ ]{0,8}[bru]?(['"])(?P<value>[^'"\s\\]{1,4000})\2"""
)
_BARE = re.compile(_NAME + r"(?P<link>=|:[ ]{0,8}|[ ])(?P<value>[^\s'\"&,;\\]{1,4000})")
_BY_SHAPE = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{20,}|pypi-[\w-]{40,}"
    r"|sk-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,2000}\.eyJ[\w.-]{8,})"
    r"|(?<=Bearer )[\w.~+/=-]{16,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w\s+/=:,\\]|-(?!-))*(?:-----END [A-Z ]{0,20}KEY-----)?"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^\s/'\"]{1,500}@")
_SIGNED_URL = re.compile(r"(?i)([?&](?:[\w-]{0,30}signature|sig|auth|token|key)=)[^\s&'\"]+")
_CREDENTIAL_FILE = re.compile(
    r"(?i)(^|[-_. ])(secrets?|credentials?|creds|passwords?|passwd|netrc|api[-_]?keys?|service[-_]?account)"
    r"($|[-_. ])"
    r"|^((\w+[-_])?token|auth|kaggle|shadow)(\.(txt|json|ya?ml))?$|^id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(pem|key|p12|pfx|jks|keystore|kdbx|env)$"
)


def is_credential_file(name: str) -> bool:
    return bool(_CREDENTIAL_FILE.search(name))


def _is_opaque(value: str) -> bool:
    """Unlike `[CLS]`, `4096` or `resnet50_v1`."""
    has_both = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(re.fullmatch(r"[\w+/=.-]{12,}", value) and has_both and re.search(r"[A-Za-z0-9]{10}", value))


def is_secret(name: str, value: str) -> bool:
    """Whether this value of a variable, flag or key is one."""
    if _SURELY_SECRET.search(name):
        is_template = re.fullmatch(r"%[sr]|\$?\{\w*\}|\$[A-Z_]+", value)
        return not is_template and value.lower() not in ("", "0", "1", "true", "false", "none", "null")
    return bool(re.search(r"(?i)token$|key$|(^|[-_])(auth|pat|pass|secret)($|[-_])", name)) and _is_opaque(
        value
    )


def secret_values(variables: Mapping[str, str], args: Sequence[str] = ()) -> Iterator[str]:
    flags = [(name, value) for name, value in pairwise(args) if name[:1] == "-" and value[:1] != "-"]
    joined = [(name, value) for name, _, value in (word.partition("=") for word in args)]
    return (value for name, value in (*variables.items(), *flags, *joined) if is_secret(name, value))


def assigned_values(source: str) -> list[str]:
    """A script's own secrets, which it may go on to print."""
    return [found["value"] for found in _QUOTED.finditer(source) if is_secret(found["name"], found["value"])]


def without_assigned_tokens(text: str) -> str:
    """Only `name = "value"`, which is safe to rewrite in source code."""
    return _QUOTED.sub(lambda found: _blanked(found, is_secret(found["name"], found["value"])), text)


def without_tokens(text: str) -> str:
    text = _LOGIN_IN_URL.sub("", _BY_SHAPE.sub(REMOVED, text))
    return _BARE.sub(_bare, without_assigned_tokens(_SIGNED_URL.sub(rf"\1{REMOVED}", text)))


def _bare(found: re.Match[str]) -> str:
    name, link, value = found.group("name", "link", "value")
    if link == " " and (not name.startswith("--") or value.startswith("-")):
        return found[0]
    # Prose has `the secret: patience`, so after a colon the value must look the part.
    is_prose = link.startswith(":") and not re.search(r"\d", value) and not re.search(r"[-_]", name)
    return _blanked(found, is_secret(name, value) and not is_prose)


def _blanked(found: re.Match[str], is_wanted: bool) -> str:
    start, end = (at - found.start() for at in found.span("value"))
    return found[0][:start] + REMOVED + found[0][end:] if is_wanted else found[0]
