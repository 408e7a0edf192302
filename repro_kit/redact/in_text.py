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
_BEARER = re.compile(r"Bearer (?P<value>[\w.~+/=-]{16,})")
# Only where `-p` is known to take a password: `mkdir -p` takes a folder.
LOGIN_PROGRAM = r"(?:mysql\w*|mariadb|sshpass|mongo\w*|login)"
_PASSWORD_FLAG = re.compile(
    rf"""\b{LOGIN_PROGRAM}\b[^\n;|&]{{0,200}}? -p[ =]?(?:\\?['"])?(?P<value>[^\s'"\\-][^\s'"\\]*)"""
)
# As in `curl -u name:password`. Without the colon it is only a name.
_LOGIN_FLAG = re.compile(
    r"""(?<![\w-])(?:-u|--user|--auth|--login)(?:['"], ?|[ =])(?:\\?['"])?"""
    r"""[A-Za-z][\w.@-]*:(?P<value>[^\s'"\\/][^\s'"\\]*)"""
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
    from repro_kit.redact.token_shapes import random_spans, token_spans  # detect-secrets is slow to import

    for start, end in token_spans(text):
        yield Secret(start, end, (text[start:end],))
    if usage != "words":  # data is full of random names
        for start, end in random_spans(text):
            yield Secret(start, end, (text[start:end],))
    for pattern, is_guess in (
        (_BEARER, False),
        (_PASSWORD_FLAG, True),
        (_LOGIN_FLAG, True),
        (_SIGNED_URL, True),
    ):
        for found in pattern.finditer(text):
            if is_secret("password", found["value"]):
                yield Secret(*found.span("value"), (found["value"],), is_guess=is_guess)
    yield from _logins_in_urls(text)
    if may_name_a_secret(text):
        yield from _named_secrets(text, usage)


def _logins_in_urls(text: str) -> Iterator[Secret]:
    for found in _LOGIN_IN_URL.finditer(text):
        if is_secret("password", found["value"]):
            is_filled_in = found["user"] and not is_secret("password", found["user"])  # as by `%s`
            span, stand_in = (found.span("value"), REMOVED) if is_filled_in else (found.span(), "")
            yield Secret(*span, (found["value"],), stand_in, is_guess=found["user"] is None)


def _named_secrets(text: str, usage: Usage) -> Iterator[Secret]:
    done = 0
    for name in _NAME.finditer(text):
        if name.start() < done or not (may_name_a_secret(name[0]) and is_suspect(name[0])):
            continue
        if secret := _Mention(name).value(usage):
            if is_secret(name[0], secret.values[0], "words" if secret.is_guess else usage):
                yield secret
            # Once, even where it was no secret, or a line of `key=key=key=` would take quadratic time.
            if is_sure(name[0]) or secret.end - secret.start > 200:
                done = secret.end


class _Mention:
    """A secret's name in text. What stands around it says whether a value follows, and where that ends."""

    def __init__(self, found: re.Match[str]) -> None:
        self._name, self._text, self._end = found[0], found.string, found.end()
        self._before = found.string[max(0, found.start() - 60) : found.start()]
        line = _OPENS_A_LINE.search(self._before)
        self._opens_a_line = line is not None
        self._is_magic = bool(line and line["magic"])
        self._is_flag = self._name.startswith("--")

    def value(self, usage: Usage) -> Secret | None:
        for link in self._links_to_a_quote():
            quoted = _QUOTED.match(self._text, link.end())
            if quoted and not quoted["value"].startswith("--"):
                # In `input("Password: ") + "x"`, the first quote closes a string.
                if self._before.endswith(quoted["quote"]) and quoted["quote"] not in link[0]:
                    return None
                return Secret(*quoted.span("value"), (quoted["value"],))
        return self._bare_value(usage)

    def _links_to_a_quote(self) -> Iterator[re.Match[str]]:
        links = [_TO_A_QUOTE]
        if self._is_flag or _TAKES_A_DEFAULT.search(self._before):
            links.append(_TO_A_DEFAULT)
        if self._is_flag or self._is_magic:
            links.append(_LINK)
        return filter(None, (link.match(self._text, self._end) for link in links))

    def _bare_value(self, usage: Usage) -> Secret | None:
        if not (link := _LINK.match(self._text, self._end)):
            return None
        sign, start = link[0].strip(), link.end()
        is_spaced = link[0] != sign
        if not (sign or self._is_flag or self._is_magic):
            return None
        is_an_entry = self._opens_a_line and bool(sign) and is_spaced and is_sure(self._name)
        if (value := self._text_from(start, takes_the_line=self._is_magic or is_an_entry)) is None:
            return None
        is_stated = (
            (self._is_flag and sign == "=") or self._is_magic or (self._name.isupper() and not is_spaced)
        )
        is_no_value = self._is_code(sign, value) or self._is_prose(sign, value, usage)
        return Secret(start, start + len(value), ("" if is_no_value else value,), is_guess=not is_stated)

    def _text_from(self, start: int, *, takes_the_line: bool) -> str | None:
        if not (word := _BARE_WORD.match(self._text, start)):
            return None
        if takes_the_line and (rest := _REST_OF_LINE.match(self._text, start)):
            return rest[0]
        return word[0].rstrip(")]" if "{" in word[0] else ")]}")

    def _is_code(self, sign: str, value: str) -> bool:
        is_a_yaml_reference = sign == ":" and value[:1] in "*&!"
        return value == self._name or bool(_NOT_A_VALUE.match(value)) or is_a_yaml_reference

    def _is_prose(self, sign: str, value: str, usage: Usage) -> bool:
        """As in `the secret: patience`."""
        if sign != ":" or self._opens_a_line or not self._name.isalpha() or re.search(r"\d", value):
            return False
        return usage == "words" or "pass" not in self._name.lower()
