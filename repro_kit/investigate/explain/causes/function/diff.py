"""The lines in which some changes differ: as a diff to read, and as places to ask git about."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from repro_kit.investigate.explain.causes.function.changes import Change, Changes
from repro_kit.investigate.explain.causes.function.findings import Edit
from repro_kit.investigate.explain.causes.function.source import Definition

_CONTEXT = 2  # lines, around those that differ
Lines = dict[int, str]  # by their numbers


def diff_of(chosen: Sequence[Change], changes: Changes) -> str:
    """From our release to theirs, without docstrings and empty lines."""
    lines: list[str] = []
    heading: list[str] = []
    for change in _with_what_explains_them(chosen, changes):
        ours = (change.ours or change.home).module.file
        theirs = change.theirs.module.file if change.theirs else ours
        files = [f"--- {ours} ({changes.ours.release})", f"+++ {theirs} ({changes.theirs.release})"]
        if files != heading:
            lines += (heading := files)
        lines += _hunks(change)
    return "\n".join(lines) + "\n"


def edits_of(chosen: Sequence[Change], changes: Changes) -> tuple[list[Edit], list[Edit]]:
    """In our release and in theirs. A method that a class only inherits was not edited for it."""
    ours, theirs = [], []
    for change in _with_what_explains_them(chosen, changes):
        one, other = (
            each if each and _is_own(each, change) else None for each in (change.ours, change.theirs)
        )
        ours += _edits(change, one, other)
        theirs += _edits(change, other, one)
    return ours, theirs


def _with_what_explains_them(chosen: Sequence[Change], changes: Changes) -> list[Change]:
    """A class's other bases are why it has another method."""
    heirs = {each.home for each in chosen if _is_inherited_otherwise(each)}
    bases = [each for each in changes.candidates if each.is_of_bases and each.home in heirs]
    return list(dict.fromkeys([*bases, *chosen, *changes.helpers_of(chosen)]))


def _is_inherited_otherwise(change: Change) -> bool:
    return bool(change.ours and change.theirs and change.ours.owner != change.theirs.owner)


def _is_own(definition: Definition, change: Change) -> bool:
    return not change.member or definition.owner == change.home.name


def _edits(change: Change, here: Definition | None, there: Definition | None) -> list[Edit]:
    if not here:
        return [Edit(there.module.file, "", [], there.name)] if there else []
    lines, others = _shown(change, here), _shown(change, there)
    numbers, differing = list(lines), []
    for kind, start, end, _, _ in _matcher(lines, others).get_opcodes():
        if kind != "equal":
            differing += numbers[start:end] or numbers[max(0, start - 1) : start + 1]
    return [Edit(here.module.file, here.module.text, differing)]


def _hunks(change: Change) -> Iterator[str]:
    ours, theirs = _shown(change, change.ours), _shown(change, change.theirs)
    our_lines, their_lines = list(ours.values()), list(theirs.values())
    for group in _matcher(ours, theirs).get_grouped_opcodes(_CONTEXT):
        our_numbers, their_numbers = list(ours)[group[0][1] :], list(theirs)[group[0][3] :]
        yield f"@@ -{min(our_numbers, default=0)} +{min(their_numbers, default=0)} @@ {_title(change)}"
        for kind, our_start, our_end, their_start, their_end in group:
            yield from ((" " if kind == "equal" else "-") + line for line in our_lines[our_start:our_end])
            if kind != "equal":
                yield from (f"+{line}" for line in their_lines[their_start:their_end])


def _matcher(one: Lines, other: Lines) -> SequenceMatcher[str]:
    return SequenceMatcher(None, list(one.values()), list(other.values()), autojunk=False)


def _title(change: Change) -> str:
    if change.ours and change.theirs and _is_inherited_otherwise(change):
        return f"{change.name} (-: from {change.ours.owner}, +: from {change.theirs.owner})"
    return change.name


def _shown(change: Change, definition: Definition | None) -> Lines:
    if not definition:
        return {}
    lines = definition.lines
    if change.is_of_bases and (node := definition.as_class):
        last = max((base.end_lineno or 0 for base in node.bases), default=node.lineno)
        return {number: lines[number] for number in range(node.lineno, last + 1)}
    return {number: line for number, line in lines.items() if line.strip()}
