"""Finding tokens and passwords in text that has no known syntax, such as output or a comment."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from repro_kit.redact.names import REMOVED, Usage, is_secret, is_sure, is_suspect, may_name_a_secret

# The name is looked for first, so that each place in the text is read once.
_NAME = re.compile(r"(?<![\w.-])[\w.-]++(?=\\?['\"]|[ \t]*+[:=!]|[ \t])")
_TO_A_QUOTE = re.compile(
    r"""(?:\\?['"])?\]?[ \t]*+(?::[ ]?[A-Za-z][\w.\[\] |]{0,40}?=|[:=!]=|=>|[:=]|,[ ]?default=|is\b)[ \t]*+"""
    r"""(?:os\.(?:getenv|environ\.get)\(['"]\w+['"], ?)?"""
)
_TO_A_DEFAULT = re.compile(r"""['"],[ \t]*+""")
_TAKES_A_DEFAULT = re.compile(r"""(?:environ\.get|env|setdefault)\(['"]$""")
_QUOTED = re.compile(
    r"""[bruf]{0,2}(?P<quote>\"{3}|'{3}|\\?['"])(?P<value>(?:(?!(?P=quote))(?:\\.|[^\\\n]))*+)(?P=quote)"""
)
_LINK = re.compile(r"[ \t]*+(?:=(?!=)|:(?![:=/])|is(?= [^\s\d]{0,40}\d))[ \t]*+|[ \t]++")
# `&`, `;` and `,` belong to the value unless another setting or a space follows.
_BARE_WORD = re.compile(r"""(?:[^\s'"`&;,\\]|[&;,](?![\w-]{1,40}=|[\s'"]|$))++""")
# Up to a comment, the next setting, or a field that a program fills in.
_REST_OF_LINE = re.compile(r"(?:[^\s\\]|\\(?![nr])|[ \t]++(?![#%{\r\n]|$|\w{1,40}[=:]))++")
_OPENS_A_LINE = re.compile(r"(?:\A|[\r\n]|\\n)\ufeff?[ \t]*(?:[#;-]+ *|(?P<magic>%(?:set_)?env +))?\Z")
_NOT_A_VALUE = re.compile(
    rf"{REMOVED}|[\w.]+[(\[]|(?:self|args|opts?|cfg|config)\.|(?:str|string|bytes|int|bool|None)\b|[(\[{{]|--|[|>][+-]?$"
    r"|%(?:\(\w+\)|[-\d.]*[srdf]\b)"
)
_BY_SHAPE = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{20,}|pypi-[\w-]{40,}"
    r"|sk-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,2000}\.eyJ[\w.-]{8,})"
    r"|(?<=Bearer )[\w.~+/=-]{16,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w\s+/=:,\\]|-(?!-))*(?:-----END [A-Z ]{0,20}KEY-----)?"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)(?:(?P<user>[^\s/'\":]{0,200}+):)?(?P<value>[^\s/'\"]{1,500})@")
_SIGNED_URL = re.compile(r"(?i)[?&](?:[\w-]{0,30}signature|sig|auth|token|key)=(?P<value>[^\s&'\"\\,)\]]+)")
_CREDENTIAL_FILE = re.compile(
    r"(?i)(^|[-_. ])(secrets?|credentials?|creds|passwords?|passwd|netrc|api[-_]?keys?|service[-_]?account)"
    r"($|[-_. ])"
    r"|^((\w+[-_])?token|auth|kaggle|shadow)(\.(txt|json|ya?ml))?$|^id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.(pem|key|p12|pfx|jks|keystore|kdbx|env)$"
)


def is_credential_file(name: str) -> bool:
    return bool(_CREDENTIAL_FILE.search(name))


class Secret(NamedTuple):
    """A stretch of text to replace."""

    start: int
    end: int
    values: tuple[str, ...]  # as a program would print them
    stand_in: str = REMOVED
    is_guess: bool = False  # it may be a variable or a word of a sentence

    def moved(self, by: int) -> "Secret":
        return self._replace(start=self.start + by, end=self.end + by)


def with_stand_ins(text: str, secrets: Iterable[Secret]) -> str:
    parts, done = [], 0
    for secret in sorted(secrets, key=lambda secret: (secret.start, -secret.end)):
        if secret.start >= done:
            parts += [text[done : secret.start], secret.stand_in]
        done = max(done, secret.end)
    return "".join([*parts, text[done:]])


def secrets_in_text(text: str, usage: Usage = "setting") -> Iterator[Secret]:
    for found in _BY_SHAPE.finditer(text):
        yield Secret(*found.span(), (found[0],))
    for found in _SIGNED_URL.finditer(text):
        if is_secret("password", found["value"]):
            yield Secret(*found.span("value"), (found["value"],), is_guess=True)
    for found in _LOGIN_IN_URL.finditer(text):
        if is_secret("password", found["value"]):
            is_filled_in = found["user"] and not is_secret("password", found["user"])  # as by `%s`
            span, stand_in = (found.span("value"), REMOVED) if is_filled_in else (found.span(), "")
            yield Secret(*span, (found["value"],), stand_in, is_guess=found["user"] is None)
    done = 0
    for name in _NAME.finditer(text) if may_name_a_secret(text) else ():
        is_worth_a_look = name.start() >= done and may_name_a_secret(name[0]) and is_suspect(name[0])
        if is_worth_a_look and (secret := _value_after(name, usage)):
            if is_secret(name[0], secret.values[0], "words" if secret.is_guess else usage):
                yield secret
            # Once, even where it was no secret, or a line of `key=key=key=` would take quadratic time.
            done = secret.end if is_sure(name[0]) or secret.end - secret.start > 200 else done


def _value_after(name: re.Match[str], usage: Usage) -> Secret | None:
    text, before = name.string, name.string[max(0, name.start() - 60) : name.start()]
    is_flag, line = name[0].startswith("--"), _OPENS_A_LINE.search(before)
    is_magic = bool(line and line["magic"])
    links = [_TO_A_QUOTE]
    links += [_TO_A_DEFAULT] if is_flag or _TAKES_A_DEFAULT.search(before) else []
    links += [_LINK] if is_flag or is_magic else []
    for link in filter(None, (each.match(text, name.end()) for each in links)):
        if (quoted := _QUOTED.match(text, link.end())) and not quoted["value"].startswith("--"):
            # In `input("Password: ") + "x"`, the first quote closes a string.
            if before.endswith(quoted["quote"]) and quoted["quote"] not in link[0]:
                return None
            return Secret(*quoted.span("value"), (quoted["value"],))
    if not (bare_link := _LINK.match(text, name.end())):
        return None
    sign, start = bare_link[0].strip(), bare_link.end()
    is_spaced = bare_link[0] != sign
    if not (sign or is_flag or is_magic) or not (word := _BARE_WORD.match(text, start)):
        return None
    takes_the_line = is_magic or bool(line and sign and is_spaced and is_sure(name[0]))
    rest = _REST_OF_LINE.match(text, start) if takes_the_line else None
    value = rest[0] if rest else word[0].rstrip(")]") if "{" in word[0] else word[0].rstrip(")]}")
    is_code = value == name[0] or _NOT_A_VALUE.match(value) or (sign == ":" and value[:1] in "*&!")
    # Prose has `the secret: patience`.
    is_prose = sign == ":" and not line and name[0].isalpha() and not re.search(r"\d", value)
    is_prose = is_prose and (usage == "words" or "pass" not in name[0].lower())
    is_stated = (is_flag and sign == "=") or is_magic or (name[0].isupper() and not is_spaced)
    return Secret(start, start + len(value), ("" if is_code or is_prose else value,), is_guess=not is_stated)
