"""After the cause: a way round, and suspects."""

from collections.abc import Mapping
from dataclasses import replace

from repro_kit.experiment.result import Result
from repro_kit.investigate.comparison import FAILING, PASSING, Comparison
from repro_kit.investigate.explain.causes.diagnosis import Cause, diagnose_one_stack
from repro_kit.investigate.explain.reproducer import Reproducer
from repro_kit.investigate.explain.result import Explanation
from repro_kit.investigate.explain.session import Session, open_session
from repro_kit.investigate.explain.suspects import suspect_commits
from repro_kit.investigate.explain.tape import taped_like
from repro_kit.investigate.explain.workaround import Change, WorkaroundSearch, as_flags, in_words
from repro_kit.operators.oracles import CLEARLY_WRONG
from repro_kit.operators.sides import first_mismatch
from repro_kit.plan import make_plan
from repro_kit.spec import SETTINGS, Spec
from repro_kit.stacks.catalog import title
from repro_kit.stacks.clone import Clone


def workaround_search(
    session: Session,
    found: Explanation,
    reproducer: Reproducer | None,
    comparison: Comparison,
    result: Result | None,
) -> WorkaroundSearch:
    listener, side = session.listener, session.sides["run"]
    run, good = side.replayer.plan, session.sides["good"].replayer.plan if "good" in session.sides else None
    if found.wrong == "good" and good:  # for the suspects alone
        run, good = good, run

    def switch_helps(variables: Mapping[str, str]) -> bool:
        assert reproducer
        case, key = reproducer.found.case, reproducer.found.mismatch.key
        before, after = side.compute(case), replace(side, environment=variables).compute(case)
        if before.error or after.error:
            return not after.error
        return bool(first_mismatch(case, {key: before.values[key]}, {key: after.values[key]}, CLEARLY_WRONG))

    def is_healthy(change: Change) -> bool:
        changed = run.spec.changed(change)
        if result and good and result.verdict in FAILING and found.wrong != "both":
            return _same_good_side(comparison, changed, good.spec).judge(changed, listener).verdict in PASSING
        with open_session(make_plan(changed), None, listener) as other:
            tapes = other.tapes(taped_like(result), ("run",))
            return (
                tapes["run"].run.can_be_a_good_side
                and not diagnose_one_stack(tapes, other.sides, listener).fault
            )

    only_gluonnlp_differs = (
        good and good.spec.mxnet == run.spec.mxnet and good.spec.gluonnlp != run.spec.gluonnlp
    )
    is_gluonnlp = not reproducer and ((found.line or "").startswith("gluonnlp/") or only_gluonnlp_differs)
    return WorkaroundSearch(
        run,
        None if found.wrong == "both" else good,
        "gluonnlp" if is_gluonnlp else "mxnet",
        reproducer.found.case if reproducer else None,
        found.reproducer,
        switch_helps,
        is_healthy,
        session.folder,
        listener,
    )


def _same_good_side(comparison: Comparison, changed: Spec, good: Spec) -> Comparison:
    """A change that is tried on the run must not reach the side that it is judged against."""
    if not comparison.against:
        return comparison
    against = {
        name: getattr(good, name) for name in SETTINGS if getattr(good, name) != getattr(changed, name)
    }
    return replace(comparison, against=against or {"mxnet": good.mxnet})


def with_leads(
    found: Explanation, cause: Cause, search: WorkaroundSearch, clone: Clone | None
) -> Explanation:
    sentences, change = [found.summary], None
    if found.wrong == "good":
        sentences.append("The run itself needs no way round.")
    elif change := search.find():
        found = replace(found, workaround=as_flags(change))
        sentences.append(f"A way round, confirmed by running it, is to {in_words(change)}.")
    else:
        sentences.append("No flag, variable or nearby release that was tried makes the run healthy.")
    if clone and found.operators:
        good = getattr(search.good.spec, search.axis) if search.good else (change or {}).get(search.axis)
        if clone.axis != search.axis:
            sentences.append(
                f"No commits are listed, since the difference is in {title(search.axis)} and the clone is not."
            )
        elif not (ends := search.boundary(good)):
            sentences.append("No commits are listed, since there is no good release to start from.")
        else:
            lines = [place.operator.line for place in cause.divergence or ()]
            case = None if cause.divergence else search.case
            suspects, sentence = suspect_commits(
                clone, ends, case, lines, [*found.operators, found.block or ""]
            )
            found = replace(found, suspects=suspects)
            sentences.append(sentence)
    return replace(found, summary=" ".join(sentences))
