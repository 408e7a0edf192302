"""Taking the user's name, home path, host name and tokens out of text."""

import contextlib
import os
import re
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

from repro_kit.core.spec import OPTIMIZERS, SETTINGS
from repro_kit.core.workloads import WORKLOADS
from repro_kit.inputs.datasets import DATASETS
from repro_kit.io import paths
from repro_kit.redact.in_python import secrets_in_python
from repro_kit.redact.in_settings import secrets_in_settings
from repro_kit.redact.in_text import secrets_in_text, with_stand_ins
from repro_kit.redact.known_secrets import KnownSecrets, Replacer, spellings
from repro_kit.redact.names import REMOVED, Usage, secret_variables
from repro_kit.redact.python_source import with_each_string_and_comment

CACHE = "CACHE"  # stands for the kit's cache, which holds the stacks
# Accounts and hosts by these names point to nobody, and the words mean other things in a report.
_COMMON_WORDS = """
    root test tests tester user users admin guest ubuntu debian centos fedora linux docker runner jovyan
    jupyter notebook vagrant nobody default local localhost host home server node worker master main build
    builder data train training model models loss step epoch batch eval valid work workspace python conda
    numpy gluon bert cuda demo temp dense layer label random pretrained baseline report repro script desktop
    laptop mark will bill grant password passwd secret token api_key apikey credentials missing unset
    unknown example dummy disabled offline anonymous placeholder testing
"""
_ORDINARY = {*_COMMON_WORDS.split(), *OPTIMIZERS, *WORKLOADS, *DATASETS, *SETTINGS}
# Not in the middle of another path, but after a printed line end, a colour or a compiler's flag.
_PATH_START = r"(?:(?<![\w.~-])|(?<=\\[nt])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=-[IL]))"
_PATH_END = r"(?![\w-]|\.\w)"
_ANY_HOME = re.compile(rf"(?=/){_PATH_START}(?:/home/|/Users/|/mnt/[a-z]/Users/)[\w@-]+(?:\.[\w-]+)*")
# What IPython does not run as Python: a shell command, or a magic that does more than time its code.
_MAGIC = re.compile(
    r"\A\s*+%%(?!time|capture|prun)(?s:.*)|(?m:^)[ \t]*+(?:\w++ ?= ?)?(?:!(?!=)|%(?!time|prun)[a-z])[^\r\n]*"
)
_AS_A_WORD = r"(?<![^\W_])(?<!\d\.){}(?![^\W_]|\.\d)"


def _user_names() -> set[str]:
    names = {os.environ.get(name, "") for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(ImportError, KeyError):
        import pwd

        names.add(pwd.getpwuid(os.getuid()).pw_name)
    return (names | {Path.home().name}) - {""}


def _host_names() -> set[str]:
    whole = {socket.gethostname(), os.environ.get("HOSTNAME", "")}
    return (whole | {name.partition(".")[0] for name in whole}) - {"", "localhost"}


def _is_ordinary(name: str) -> bool:
    return len(name) < 4 or name.isdigit() or name.lower() in _ORDINARY


def _name_pattern(name: str, before: str, after: str) -> re.Pattern[str]:
    """A distinctive name anywhere. An ordinary word only where its neighbours make it a name."""
    word = re.escape(name)
    if _is_ordinary(name):
        return re.compile(rf"({before}){word}{_PATH_END}|(?<![\w-]){word}(?={after})")
    return re.compile(rf"(?<![A-Za-z0-9])(){word}(?![A-Za-z0-9])")


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(texts, key=lambda text: (-len(text), text))


def _with_places(text: str, places: Mapping[str, str]) -> str:
    if not any(place in text for place in places):
        return text
    either = "|".join(map(re.escape, _longest_first(places)))
    return re.sub(f"{_PATH_START}(?:{either}){_PATH_END}", lambda found: places[found[0]], text)


class Scrubber:
    """`places` maps the paths of what travels to their names in the report."""

    def __init__(self, places: Mapping[str, str], known: KnownSecrets | None = None) -> None:
        home = {str(each): "~" for each in (Path.home(), Path.home().resolve()) if each.name}
        kit = {str(paths.home()): CACHE, str(paths.WORKER_DIR.parent): "repro_kit"}
        self._homes, self._places = home, {**home, **kit, **places}
        known = known or KnownSecrets()
        ambient = [value for value in secret_variables(os.environ, "words") if len(value) >= 8]
        # A password such as `test` would take ordinary words with it. Beside its name it still goes.
        sure = {each for value in (*known.values, *ambient) for each in spellings(value)}
        distinct = {each for each in sure if len(each) >= 6 and not _is_ordinary(each)}
        doubtful = {
            each
            for each in (sure | known.guesses) - distinct
            if not _is_ordinary(each) or (each.isdigit() and len(each) >= 4)
        }
        self._without_known = Replacer(dict.fromkeys(distinct, REMOVED))
        # Of a shorter one, only what `repr` prints.
        quoted = {repr(each): repr(REMOVED) for each in known.values if len(each) < 4}
        self._without_doubtful = Replacer(dict.fromkeys(doubtful, REMOVED) | quoted, _AS_A_WORD)
        self._with_edited_lines = Replacer(known.lines)
        as_user = (
            r"(?i:/(?:home|users?|scratch)/|-of-|~|\b(?:user(?:name)?|logname)['\"]?[=:] ?['\"]?|--user )"
        )
        as_host = r"(?i:\w@|://|\bhost(?:name)?['\"]?[=:] ?['\"]?|--host )"
        self._names = [
            *((n, _name_pattern(n, as_host, r":\d+:\d"), "host") for n in _longest_first(_host_names())),
            *((n, _name_pattern(n, as_user, r"@[A-Za-z]"), "user") for n in _longest_first(_user_names())),
        ]

    def text(self, text: str) -> str:
        return self.name(self._without_homes(_with_places(self._without_secrets(text), self._places)))

    def output(self, text: str) -> str:
        """What is only read, and so can also lose short secrets that a replay might need as words."""
        return self._without_doubtful(self.text(self._with_edited_lines(text)))

    def name(self, text: str) -> str:
        """Only the user's and the host's names."""
        for name, pattern, stand_in in self._names:
            if name in text:
                text = pattern.sub(rf"\g<1>{stand_in}", text)
        return text

    def source(self, code: str) -> str:
        """Python, changed only inside its strings and comments, so that it still runs."""
        return with_each_string_and_comment(with_stand_ins(code, secrets_in_python(code)), self.text)

    def cell(self, code: str) -> str:
        return _MAGIC.sub(lambda found: self.text(found[0]), self.source(code))

    def settings_file(self, text: str, suffix: str) -> str:
        return self.text(with_stand_ins(text, secrets_in_settings(text, suffix)))

    def private_part(self, text: str) -> str | None:
        """What stops this text from travelling unchanged."""
        if self._without_secrets(text, "words") != text:
            return "what looks like a token or password"
        if self._without_homes(text) != text:
            return "a home path"
        return "a user or host name" if self.name(text) != text else None

    def _without_homes(self, text: str) -> str:
        return _ANY_HOME.sub("~", _with_places(text, self._homes))

    def _without_secrets(self, text: str, usage: Usage = "setting") -> str:
        text = self._without_known(text)
        return with_stand_ins(text, secrets_in_text(text, usage))
