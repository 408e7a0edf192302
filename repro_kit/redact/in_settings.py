"""Finding the values that a YAML, JSON, TOML or INI file gives to a secret's name."""

import contextlib
import re
import tomllib
from collections.abc import Iterator

import yaml

from repro_kit.redact.in_text import Secret
from repro_kit.redact.names import REMOVED, is_secret, is_sure, is_vocabulary, may_name_a_secret, name_within
from repro_kit.redact.python_source import STRING_OR_COMMENT

_SUFFIXES = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
_SMALL_JSON = 20_000  # bytes; a larger one is data
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+\s++)*+")
_SECTION_OR_KEY = re.compile(
    r"""(?m)^\ufeff?(?P<indent>[ \t]*+)(?:\[++(?P<section>[^\]\n]*+)\]"""
    r"""|(?:export +)?['"]?(?P<key>\w[\w. -]*+)['"]?[ \t]*+[=:][ \t]*+)"""
)
_LINE = re.compile(r"[^\r\n]*")
_NEXT_LINE = re.compile(r"\r?\n(?P<indent>[ \t]++)(?![#;])[^\r\n]++")
_TOML_STRING = rf"'(?!'')[^'\n]*+'|{STRING_OR_COMMENT.pattern}"
_TOML_PART = re.compile(_TOML_STRING + r"|[\[\]\n]", STRING_OR_COMMENT.flags)


def is_settings_file(suffix: str, size: int) -> bool:
    return suffix in _SUFFIXES or (suffix == ".json" and size < _SMALL_JSON)


def secrets_in_settings(text: str, suffix: str) -> list[Secret]:
    if not may_name_a_secret(text):
        return []
    if suffix in (".yaml", ".yml", ".json"):
        with contextlib.suppress(yaml.YAMLError, RecursionError, ValueError):
            return list(_in_tree(text, is_json=suffix == ".json"))
    return [] if suffix == ".json" else list(_in_lines(text, is_toml=suffix == ".toml"))


def _in_tree(text: str, is_json: bool) -> Iterator[Secret]:
    # JSON is YAML too but for its tabs, and only YAML's parser tells where a value stands.
    readable = re.sub("[\x7f-\x9f\ud800-\udfff]", "x", text.replace("\t", " ") if is_json else text)
    waiting = [("", document) for document in yaml.compose_all(readable, yaml.SafeLoader)]
    seen = set()  # an alias is the node that it names
    while waiting:
        name, node = waiting.pop()
        if (visit := (id(node), name if isinstance(node, yaml.ScalarNode) else is_sure(name))) in seen:
            continue
        seen.add(visit)
        if isinstance(node, yaml.MappingNode):
            waiting += _named_entries(name, node)
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(name if is_sure(name) else "", item) for item in node.value]
            words = [item.value if isinstance(item, yaml.ScalarNode) else "" for item in node.value]
            for flag, word, item in zip(words, words[1:], node.value[1:], strict=False):
                waiting += [(flag, item)] if flag.startswith("--") and not word.startswith("-") else []
        elif isinstance(node, yaml.ScalarNode) and _is_secret_scalar(name, node):
            lead_in = _ANCHOR_AND_TAG.match(text, node.start_mark.index, node.end_mark.index)
            start = lead_in.end() if lead_in else node.start_mark.index
            quote = '"' if is_json else node.style if node.style in ("'", '"') else ""
            end = start + len(text[start : node.end_mark.index].rstrip())
            yield Secret(start, end, (node.value,), f"{quote}{REMOVED}{quote}")


def _is_secret_scalar(name: str, node: yaml.ScalarNode) -> bool:
    return is_secret(name, node.value) and (is_sure(name) or node.tag.endswith(":str"))


def _named_entries(group: str, node: yaml.MappingNode) -> list[tuple[str, yaml.Node]]:
    entries = [(key.value if isinstance(key, yaml.ScalarNode) else "", value) for key, value in node.value]
    if is_vocabulary(len(entries), sum(value.tag.endswith(":int") for _, value in entries)):
        return []
    label = next((v.value for key, v in entries if key == "name" and isinstance(v, yaml.ScalarNode)), "value")
    return [(name_within(group, label if key == "value" else key), value) for key, value in entries]


def _in_lines(text: str, is_toml: bool) -> Iterator[Secret]:
    section, at = "", 0
    while found := _SECTION_OR_KEY.search(text, at):
        at = found.end()
        if found["key"] is None:
            section = found["section"]
            continue
        name = name_within(section, found["key"].strip())
        if is_toml:
            values, at = _toml_values(text, at)
        elif is_sure(name):
            values, at = _ini_values(text, at, len(found["indent"]))
        else:
            values, _ = _ini_values(text, at, indent=None)
        yield from (secret for secret in values if is_secret(name, secret.values[0]))


def _ini_values(text: str, start: int, indent: int | None) -> tuple[list[Secret], int]:
    """The rest of the line, and the lines that are indented further."""
    line = _LINE.match(text, start)
    end = line.end() if line else start
    while indent is not None and (more := _NEXT_LINE.match(text, end)) and len(more["indent"]) > indent:
        end = more.end()
    value = text[start:end].rstrip()
    if quoted := re.fullmatch(r"""(['"])((?:\\.|(?!\1).)*+)\1(?:\s++[#;].*)?""", value):
        return [Secret(start + 1, start + quoted.end(2), (quoted[2],))], end
    # Only some readers take ` #` for a comment.
    return [Secret(start, start + len(value), (value, re.split(r"\s[#;]", value)[0]))], end


def _toml_values(text: str, start: int) -> tuple[list[Secret], int]:
    """A number, a string, or the strings of an array. An inline table is left to the search of plain text."""
    if number := re.compile(r"[+-]?\d[\w.:+-]*+").match(text, start):
        return [Secret(*number.span(), (number[0],), f'"{REMOVED}"')], number.end()
    values: list[Secret] = []
    depth = 0
    for part in _TOML_PART.finditer(text, start):
        depth += (part[0] == "[") - (part[0] == "]")
        if part[0] == "\n" and depth <= 0:
            return values, part.end()
        if part[0][0] in "'\"" and text[start] != "{":
            with contextlib.suppress(tomllib.TOMLDecodeError):
                value = tomllib.loads(f"value = {part[0]}")["value"]
                values.append(Secret(*part.span(), (value,), f"{part[0][0]}{REMOVED}{part[0][0]}"))
    return values, len(text)
