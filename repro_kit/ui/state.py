"""All that a panel knows. The page and the saved notebook are drawn from this, and from nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from repro_kit.charts.overlay import free_colour
from repro_kit.investigate.comparison import FAILING
from repro_kit.ui.answers import Answer
from repro_kit.ui.fields import Choices

_MOST_SET_ASIDE = 10


@dataclass(frozen=True)
class Request:
    """The form at one moment."""

    choices: Choices
    settings: Mapping[str, str]  # as the page shows them, by label
    files: Mapping[str, str] = field(default_factory=dict)  # the stamp of each file that it reads, by path
    brief_settings: Mapping[str, str] = field(default_factory=dict)  # how a label names the long ones


@dataclass(frozen=True)
class Entry:
    """One press of the panel's main button, and what came of it."""

    number: int
    request: Request
    answer: Answer | None = None  # None until it is over
    findings: Mapping[str, Answer] = field(default_factory=dict)  # by verb, newest first
    is_hidden: bool = False
    is_restored: bool = False  # from before the cell was last run
    included: tuple[str, ...] = ()  # what is ticked to travel in its report, as words for `include`
    colour: str = ""  # of its curve, once it has an answer

    @property
    def has_failed(self) -> bool:
        return self.answer is not None and self.answer.is_error


@dataclass(frozen=True)
class Job:
    number: int  # of its entry
    verb: str | None = None  # None for the entry's own run, or else the step that follows it up


@dataclass(frozen=True)
class State:
    given: Request  # by the cell
    form: Request
    entries: tuple[Entry, ...] = ()
    selected: int | None = None  # None is the newest
    metric: str | None = None  # None is the one that decided the verdict
    running: Job | None = None
    queued: Request | None = None
    set_aside: tuple[Request, ...] = ()  # settings that the user chose and that were replaced, newest last
    is_offering: bool = True  # those, until the user runs a form of their own
    stamps: Mapping[str, str] = field(default_factory=dict)  # of the files, as they are now
    bin: tuple[Entry, ...] = ()  # the removed entries, newest last

    @property
    def shown(self) -> Entry | None:
        return self.entry(self.selected) or (self.entries[-1] if self.entries else None)

    @property
    def offer(self) -> Request | None:
        """What one click brings back."""
        others = [each for each in self.set_aside if each.settings != self.form.settings]
        return others[-1] if others and self.is_offering else None

    def last_run_of(self, request: Request) -> Entry | None:
        return next((e for e in reversed(self.entries) if e.request.settings == request.settings), None)

    def entry(self, number: int | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.number == number), None)

    def other_settings(self, entry: Entry) -> dict[str, tuple[str, str]]:
        """By label: the entry's value, and the form's."""
        then, now = entry.request.settings, self.form.settings
        pairs = {label: (then.get(label, ""), now.get(label, "")) for label in (*then, *now)}
        return {label: pair for label, pair in pairs.items() if pair[0] != pair[1]}

    def changed_files(self, entry: Entry) -> list[str]:
        return [path for path, stamp in entry.request.files.items() if self.stamps.get(path) != stamp]

    def is_current(self, entry: Entry) -> bool:
        return not (self.other_settings(entry) or self.changed_files(entry))

    def edited(self, form: Request) -> State:
        return replace(self, form=form)

    def loaded(self, form: Request) -> State:
        """The whole form is replaced. What it held is offered back, unless a run has those settings."""
        is_kept = any(each.settings == self.form.settings for each in (form, *self._requests()))
        state = replace(self, form=form) if is_kept else replace(self.setting_aside(), form=form)
        # Taken ones go to the back, so that each click offers another.
        return replace(
            state, set_aside=tuple(sorted(state.set_aside, key=lambda r: r.settings != form.settings))
        )

    def setting_aside(self) -> State:
        if self.form.settings == self.given.settings:  # the cell brings those back
            return self
        others = (each for each in self.set_aside if each.settings != self.form.settings)
        return replace(self, set_aside=(*others, self.form)[-_MOST_SET_ASIDE:], is_offering=True)

    def with_stamps(self, stamps: Mapping[str, str]) -> State:
        """An error goes as soon as the settings or files that caused it have changed."""
        state = replace(self, stamps=stamps)
        kept = (entry for entry in self.entries if not entry.has_failed or state.is_current(entry))
        return replace(state, entries=tuple(kept))

    def started(self, request: Request) -> State:
        entries = tuple(entry for entry in self.entries if not entry.has_failed)
        number = 1 + max((entry.number for entry in (*entries, *self.bin)), default=0)
        return replace(
            self,
            entries=(*entries, Entry(number, request)),
            selected=None,
            metric=None,
            running=Job(number),
            queued=None,
        )

    def followed_up(self, job: Job) -> State:
        return replace(self, running=job, selected=job.number)

    def finished(self, answer: Answer, files: Mapping[str, str]) -> State:
        """`files` are those that the run turned out to read."""
        job, state = self.running, replace(self, running=None)
        entry = job and self.entry(job.number)
        assert job and entry
        if job.verb:
            earlier = entry.findings.get(job.verb)
            # Stopping a second search must not cost the first one's answer.
            is_partial = answer.found and not answer.is_whole_finding
            is_less = earlier and (
                earlier.found if answer.is_stopped else is_partial and earlier.is_whole_finding
            )
            kept = earlier if earlier and is_less else answer
            if earlier and earlier.offers and not kept.offers:  # a report that failed keeps its ticks
                kept = replace(kept, offers=earlier.offers)
            return state.updated(replace(entry, findings=newest_first(entry.findings, job.verb, kept)))
        entry = replace(
            entry, answer=answer, request=replace(entry.request, files={**files, **entry.request.files})
        )
        # Run All would otherwise add the same run every time.
        if twin := next((each for each in self.entries if each.is_restored and _is_rerun(entry, each)), None):
            state = replace(state._without(entry), selected=self.selected or twin.number)
            entry = replace(entry, number=twin.number, findings=twin.findings, included=twin.included)
            entry = replace(entry, colour=twin.colour)
        return state.updated(entry).coloured()

    def coloured(self) -> State:
        """Each curve gets a colour once, and keeps it whatever becomes of the others."""
        state = self
        for entry in self.entries:
            if entry.answer and entry.answer.result and not entry.colour:
                colour = state.next_colour(is_bad=entry.answer.badge in FAILING)
                state = state.updated(replace(entry, colour=colour))
        return state

    def next_colour(self, *, is_bad: bool = False) -> str:
        return free_colour([each.colour for each in (*self.bin, *self.entries) if each.colour], is_bad=is_bad)

    def updated(self, entry: Entry) -> State:
        return replace(self, entries=tuple(entry if e.number == entry.number else e for e in self.entries))

    def removed(self, number: int) -> State:
        entry = self.entry(number)
        if entry is None or (self.running and self.running.number == number):
            return self
        return replace(self._without(entry), bin=(*self.bin, entry))

    def with_removal_undone(self) -> State:
        entries = sorted((*self.entries, *self.bin[-1:]), key=lambda entry: entry.number)
        return replace(self, entries=tuple(entries), bin=self.bin[:-1])

    def _without(self, entry: Entry) -> State:
        return replace(
            self,
            entries=tuple(each for each in self.entries if each.number != entry.number),
            selected=None if self.selected == entry.number else self.selected,
        )

    def _requests(self) -> list[Request]:
        return [entry.request for entry in self.entries if not entry.has_failed]


def newest_first(findings: Mapping[str, Answer], verb: str, answer: Answer) -> dict[str, Answer]:
    """So that an answer comes right under the button that asked for it."""
    return {verb: answer} | {other: each for other, each in findings.items() if other != verb}


def _is_rerun(entry: Entry, earlier: Entry) -> bool:
    ours, theirs = entry.request, earlier.request
    return (
        (ours.settings, ours.files) == (theirs.settings, theirs.files)
        and entry.answer is not None
        and earlier.answer is not None
        and entry.answer.plain == earlier.answer.plain
    )
